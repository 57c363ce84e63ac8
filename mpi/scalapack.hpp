// All eigenpairs of a matrix in the ranks' combined RAM, by ScaLAPACK's p?syevd and p?heevd.
#pragma once

#include <vector>

#include "mpi/block_cyclic.hpp"
#include "ooc/comm/communicator.hpp"

namespace eigenstream {

struct ScalapackPlan {
  CyclicAxis rows;
  CyclicAxis cols;
  Index work = 0;  ///< lengths of the workspaces
  Index real_work = 0;
  Index integer_work = 0;
  Index bytes = 0;  ///< of the matrix, the vectors and the workspaces, on the rank that has most

  /// The layout on `rank`, with the shape of its local array and no data.
  BlockCyclicMatrix layout(int rank, ScalarType type) const;
};

/// Pure. Throws a usage error, with the number of ranks that would do, when a workspace overflows 32 bits.
ScalapackPlan plan_scalapack(Index n, ScalarType type, int ranks);

/// Collective. Both arrays are local parts in the plan's layout. Destroys the lower triangle of `matrix`, fills
/// `vectors`, and gives every rank the ascending eigenvalues.
template <Scalar T>
std::vector<Real<T>> solve_with_scalapack(Communicator& processes, const ScalapackPlan& plan, View<T> matrix,
                                          View<T> vectors);

}  // namespace eigenstream
