// Compares the storage formats on the matrix at hand.
#pragma once

#include "solver/sparse/vectors.hpp"

namespace eigenstream::sparse {

/// Collective. Fills in the result's entries, trials and storage, and returns the matrix in that storage and in the
/// type of p. It overwrites p and q.
std::unique_ptr<TiledRows> choose_storage(StripMaker& maker, const CgVectors& vectors, Storage wanted,
                                          CgResult& result);

}  // namespace eigenstream::sparse
