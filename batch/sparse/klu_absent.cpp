// Stands in for klu.cpp in a build without SuiteSparse.
#include "batch/sparse/pivoting.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream::sparse {

std::unique_ptr<PivotingSolver> make_pivoting_solver(Index /*order*/, std::vector<PlacedValue> /*values*/,
                                                     Symmetry /*mirror*/) {
  throw usage_error("solving sparse systems of one pattern needs SuiteSparse, and this build is without it",
                    "install it (libsuitesparse-dev on Debian) and build again");
}

}  // namespace eigenstream::sparse
