#include "solver/vectors/signs.hpp"

#include "ooc/comm/team.hpp"
#include "ooc/device/launch.hpp"
#include "solver/vectors/sign_kernels.hpp"

namespace eigenstream {

Phases::Phases(Layout& layout, Index count, ScalarType type, Index stripes)
    : candidates_(layout.take<Index>(stripes, count)),
      rows_(layout.take<Index>(count, 1)),
      entries_(layout.take(count, 1, type)) {}

void Phases::observe(Queue& queue, AnyConstView block, Index first_row) const {
  const View<Index> candidates = candidates_.corner(std::min(block.rows, candidates_.rows), block.cols);
  dispatch(block.type, [&]<Scalar T>() {
    launch(queue, {candidates.rows, block.cols}, kernels::FindCandidates<T>{block.as<T>(), candidates});
    launch(queue, {block.cols},
           kernels::UpdateLeaders<T>{block.as<T>(), first_row, candidates, {rows_.data, entries_.as<T>().data}});
  });
}

void Phases::agree(Context& context) const {
  if (context.workers().size() == 1) return;
  const Index count = entries_.rows;
  // The rows are only copied, so any type of their size will do.
  const auto as_bytes = [&](Index* rows) { return View<double>{reinterpret_cast<double*>(rows), count, 1, count}; };
  std::vector<Index> rows(count);
  context.get(as_bytes(rows_.data), as_bytes(rows.data()));
  Matrix<Complex128> entries = fetch(context, entries_);

  const auto all_rows = all_gather(context.workers(), rows);
  const auto all_entries = all_gather(context.workers(), std::vector(entries.data(), entries.data() + count));
  for (Index j = 0; j < count; ++j) {
    const auto best = std::ranges::max_element(all_entries, {}, [&](const auto& some) { return abs2(some[j]); });
    entries(j, 0) = (*best)[j];
    rows[j] = all_rows[best - all_entries.begin()][j];
  }
  AnyMatrix rounded(count, 1, entries_.type);
  dispatch(entries_.type, [&]<Scalar T>() {
    for (Index j = 0; j < count; ++j) rounded.view().as<T>()(j, 0) = scalar_cast<T>(entries(j, 0));
  });
  context.put(rounded.view(), entries_);
  context.put(as_bytes(rows.data()), as_bytes(rows_.data));
}

void Phases::apply(Queue& queue, AnyView block, Index first_row) const {
  dispatch(block.type, [&]<Scalar T>() {
    launch(queue, {block.rows, block.cols},
           kernels::ApplyPhases<T>{block.as<T>(), first_row, {rows_.data, entries_.as<T>().data}});
  });
}

}  // namespace eigenstream
