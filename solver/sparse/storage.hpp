// Chooses the storage format for the matrix at hand.
#pragma once

#include "solver/sparse/vectors.hpp"

namespace eigenstream::sparse {

/// Collective. From the lengths of the rows and the budgets alone, so that every run chooses alike.
Storage suitable_storage(const StripMaker& maker, ScalarType type);

/// Collective. Fills in the result's entries, trials and storage, and returns the matrix in that storage and in the
/// type of p. It overwrites p and q.
std::unique_ptr<TiledRows> choose_storage(StripMaker& maker, const CgVectors& vectors, Storage wanted,
                                          CgResult& result);

}  // namespace eigenstream::sparse
