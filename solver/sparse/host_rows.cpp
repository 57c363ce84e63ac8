#include "solver/sparse/host_rows.hpp"

#include <bit>
#include <numeric>
#include <tuple>

#include "ooc/core/vector_width.hpp"

namespace eigenstream::sparse {

Strip StripShape::carve(Layout& layout, ScalarType type) const {
  const auto indices = [&](Index count) {
    return reinterpret_cast<std::int32_t*>(layout.take_bytes(count * Index{sizeof(std::int32_t)}).data());
  };
  Strip strip;
  if (sliced) strip.slice_starts = indices(ceil_div(rows, slice_rows) + 1);
  strip.cols = indices(padded);
  strip.values = layout.take_bytes(padded * size_of(type)).data();
  if (has_tail) strip.tail_starts = indices(rows + 1);
  strip.tail_cols = indices(tail);
  strip.tail_values = layout.take_bytes(tail * size_of(type)).data();
  strip.width = narrow(width);
  strip.stride = narrow(round_up(rows, slice_rows));
  // A lane takes four entries at a time.
  const Index quarters =
      padded > 0 ? 1 : std::clamp<Index>(ceil_div(tail, 4 * std::max<Index>(rows, 1)), 1, slice_rows);
  strip.lanes = narrow(std::bit_ceil(narrow<unsigned>(quarters)));
  return strip;
}

Index StripShape::bytes(ScalarType type) const {
  Layout layout;
  carve(layout, type);
  return layout.used();
}

std::vector<std::int32_t> HostRows::lengths() const {
  std::vector<std::int32_t> result(size());
  for (Index i = 0; i < size(); ++i) result[i] = narrow(starts[i + 1] - starts[i]);
  return result;
}

HostRows read_rows(const Survey& survey, Range rows) {
  HostRows result;
  for (Index i = rows.begin; i < rows.end; ++i) result.starts.push_back(result.starts.back() + survey.lengths[i]);
  auto& entries = result.entries;
  entries.resize(result.starts.back());
  std::vector<Index> ends = result.starts;
  const double scale = std::ldexp(1.0, survey.exponent);
  const Range global = rows + survey.share.begin;
  survey.source.read_entries(global, {0, std::ssize(survey.diagonal)}, [&](Index i, Index j, Complex128 value) {
    if (value == Complex128{0}) return;
    i -= global.begin;
    if (ends[i] == result.starts[i + 1]) throw usage_error(survey.source.info().name + " changed while it was read");
    entries[ends[i]++] = {survey.local_col(j), value * scale};
  });
  Index kept = 0;
  for (Index i = 0; i < rows.size(); ++i) {
    const std::span row(entries.data() + result.starts[i], entries.data() + ends[i]);
    if (!std::ranges::is_sorted(row, {}, &HostRows::Entry::col)) std::ranges::sort(row, {}, &HostRows::Entry::col);
    result.starts[i] = kept;
    for (const HostRows::Entry entry : row) {
      if (kept > result.starts[i] && entries[kept - 1].col == entry.col) {
        entries[kept - 1].value += entry.value;
      } else {
        entries[kept++] = entry;
      }
    }
  }
  result.starts.back() = kept;
  entries.resize(kept);
  return result;
}

std::vector<Coupling> take_couplings(HostRows& rows, Index part, Index part_size) {
  std::vector<Coupling> couplings;
  Index kept = 0;
  for (std::int32_t i = 0; i < rows.size(); ++i) {
    const auto row = rows[i];
    rows.starts[i] = kept;
    for (const auto [col, value] : row) {
      if (col / part_size == part) {
        rows.entries[kept++] = {narrow(col % part_size), value};
      } else {
        couplings.push_back({i, col, value});
      }
    }
  }
  rows.starts.back() = kept;
  rows.entries.resize(kept);
  std::ranges::sort(couplings, {},
                    [&](const Coupling& entry) { return std::tuple(entry.col / part_size, entry.row, entry.col); });
  return couplings;
}

RowFormat format_for(Storage storage, std::span<const std::int32_t> lengths) {
  if (storage != Storage::hyb || lengths.empty()) return {storage};
  std::vector<std::int32_t> sorted(lengths.begin(), lengths.end());
  const auto third = sorted.begin() + 2 * std::ssize(sorted) / 3;
  std::nth_element(sorted.begin(), third, sorted.end());
  return {storage, *third};
}

void GrowingShape::add(std::span<const std::int32_t> lengths) {
  cpu::with_widest_vectors([&]<int>() { add_here(lengths); });
}

inline void GrowingShape::add_here(std::span<const std::int32_t> lengths) {
  const bool sliced = format_.storage == Storage::sell;
  const auto width = static_cast<std::int32_t>(format_.hybrid_width);
  while (!lengths.empty()) {
    const Index count = sliced ? std::min(std::ssize(lengths), slice_rows - rows_ % slice_rows) : std::ssize(lengths);
    if (sliced && rows_ % slice_rows == 0) longest_ = 0;
    std::int32_t longest = 0;
    Index entries = 0;
    Index beyond = 0;
#pragma omp simd reduction(max : longest) reduction(+ : entries, beyond)
    for (Index i = 0; i < count; ++i) {
      longest = std::max(longest, lengths[i]);
      entries += lengths[i];
      beyond += std::max(lengths[i] - width, 0);
    }
    counted_ += sliced ? slice_rows * std::max<Index>(longest - longest_, 0) : beyond;
    longest_ = std::max<Index>(longest_, longest);
    entries_ += entries;
    rows_ += count;
    lengths = lengths.subspan(count);
  }
}

StripShape GrowingShape::shape() const {
  if (format_.storage == Storage::sell) return {.rows = rows_, .sliced = true, .padded = counted_};
  const Index width = format_.storage == Storage::ell ? longest_ : std::min(longest_, format_.hybrid_width);
  const Index tail = format_.storage == Storage::ell ? 0 : counted_;
  return {rows_, width, false, width * round_up(rows_, slice_rows), tail > 0, tail};
}

void pack_compressed(const HostRows& rows, const Strip& strip, ScalarType type) {
  std::ranges::transform(rows.starts, strip.tail_starts, narrow<std::int32_t, Index>);
  std::ranges::transform(rows.entries, strip.tail_cols, &HostRows::Entry::col);
  dispatch(type, [&]<Scalar T>() {
    std::ranges::transform(rows.entries, static_cast<T*>(strip.tail_values), scalar_cast<T, Complex128>,
                           &HostRows::Entry::value);
  });
}

}  // namespace eigenstream::sparse
