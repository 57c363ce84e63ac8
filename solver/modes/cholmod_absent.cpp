// Stands in for CHOLMOD in a build without it.
#include "solver/modes/cholesky.hpp"

namespace eigenstream {

bool has_sparse_cholesky() { return false; }

std::unique_ptr<SparseCholesky> analyse_cholesky(const HostMatrix& /*a*/, const HostMatrix& /*b*/) {
  throw std::logic_error("this build has no sparse Cholesky factorization");
}

}  // namespace eigenstream
