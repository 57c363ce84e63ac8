// A first pass over a sparse matrix: what its entries are like, and how its rows are shared out.
#pragma once

#include <cstdint>
#include <vector>

#include "ooc/comm/communicator.hpp"
#include "ooc/core/error.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream::sparse {

/// The entries that cross between workers. A worker's vector holds its own rows, and then those that it needs.
struct Halo {
  std::vector<std::int32_t> needed;    ///< rows of other workers, ascending
  std::vector<Range> from;             ///< of `needed`, for each worker
  std::vector<std::int32_t> exported;  ///< the places of its own rows that any other needs, ascending
  std::vector<std::int32_t> sent;      ///< indices into `exported`
  std::vector<Range> to;               ///< of `sent`, for each worker
};

/// For each worker whose range of the entries is not empty.
std::vector<Parcel> parcels_of(std::span<std::byte> entries, std::span<const Range> ranges, Index entry_bytes);

class Survey {
 public:
  /// Collective. Shares begin at multiples of `alignment`. Throws a usage error for an entry that is not finite.
  Survey(Communicator& workers, const Source& matrix, Index alignment);

  /// The place in this worker's vectors of a column that its rows have.
  std::int32_t local_col(Index col) const;

  const Source& source;
  Index alignment;
  Range share;                        ///< this worker's rows, with about as many entries as any other's
  std::vector<std::int32_t> lengths;  ///< of those rows, or more where entries are repeated or zero
  Index entries = 0;                  ///< the sum of all workers' lengths
  std::vector<double> diagonal;       ///< of the whole matrix
  double least_diagonal = 0;
  double greatest_diagonal = 0;
  double largest = 0;             ///< of the entries' real and imaginary parts
  bool exactly_hermitian = true;  ///< if not, it may still be so to rounding
  int exponent = 0;               ///< the devices hold 2^exponent·A; the survey's user sets it
  Halo halo;

 private:
  void find_halo(Communicator& workers, const std::vector<Index>& share_starts);
};

/// How far an entry may be from its mirror image.
struct Leeway {
  double relative = 0;  ///< to the entries of its row
  double absolute = 0;
};

/// Collective. Throws a usage error with this fix, which names the entry, unless the triangles agree that well.
void require_hermitian(Communicator& workers, const Source& matrix, Leeway leeway, const std::string& fix);

/// "NAME is not positive definite: EVIDENCE", with the fix.
Error not_positive_definite(const Source& matrix, const std::string& evidence);

}  // namespace eigenstream::sparse
