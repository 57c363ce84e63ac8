#include "solver/sparse/run_rows.hpp"

namespace eigenstream::sparse {

void sum_pieces(Index rows, Totals totals, const std::function<Sums(Range)>& work) {
  constexpr Index piece_rows = 4096;
  const auto pieces = split({0, rows}, piece_rows);
  std::vector<Sums> sums(pieces.size());
#pragma omp parallel for schedule(static) if (pieces.size() > 1)
  for (std::size_t k = 0; k < pieces.size(); ++k) sums[k] = work(pieces[k]);
  for (const Sums piece : sums) totals.add(piece);
}

}  // namespace eigenstream::sparse
