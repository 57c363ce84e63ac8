#include "solver/sparse/host_rows.hpp"

#include <bit>
#include <numeric>
#include <tuple>

namespace eigenstream::sparse {
namespace {

template <Scalar T>
void pack_row(std::span<const HostRows::Entry> row, std::int32_t own_col, const Strip& strip, Index i) {
  auto entry = row.begin();
  const auto pack = [&](Strip::Run run, std::int32_t* cols, void* values) {
    for (int k = run.begin; k < run.end; k += run.step) {
      const HostRows::Entry stored = entry != row.end() ? *entry++ : HostRows::Entry{own_col};
      cols[k] = stored.col;
      static_cast<T*>(values)[k] = scalar_cast<T>(stored.value);
    }
  };
  pack(strip.padded_of(i), strip.cols, strip.values);
  pack(strip.tail_of(i), strip.tail_cols, strip.tail_values);
}

}  // namespace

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
  for (const Index length : lengths) {
    if (format_.storage == Storage::sell) {
      if (rows_ % slice_rows == 0) longest_ = 0;
      counted_ += slice_rows * std::max<Index>(length - longest_, 0);
    } else {
      counted_ += std::max<Index>(length - format_.hybrid_width, 0);
    }
    longest_ = std::max(longest_, length);
    entries_ += length;
    ++rows_;
  }
}

StripShape GrowingShape::shape() const {
  if (format_.storage == Storage::sell) return {.rows = rows_, .sliced = true, .padded = counted_};
  const Index width = format_.storage == Storage::ell ? longest_ : std::min(longest_, format_.hybrid_width);
  const Index tail = format_.storage == Storage::ell ? 0 : counted_;
  return {rows_, width, false, width * round_up(rows_, slice_rows), tail > 0, tail};
}

void pack_strip(const HostRows& rows, Index first_row, const Strip& strip, ScalarType type) {
  if (strip.slice_starts != nullptr) {
    for (Index i = 0; i < rows.size(); ++i) {
      std::int32_t* slice = strip.slice_starts + i / slice_rows;
      slice[1] = std::max(slice[1], narrow(slice[0] + slice_rows * std::ssize(rows[i])));
    }
  }
  if (strip.tail_starts != nullptr) {
    for (Index i = 0; i < rows.size(); ++i) {
      strip.tail_starts[i + 1] = narrow(strip.tail_starts[i] + std::max<Index>(std::ssize(rows[i]) - strip.width, 0));
    }
  }
  const std::int32_t count = narrow(rows.size());
  const std::int32_t first = narrow(first_row + count) - count;
  constexpr Index rows_worth_a_team = 1 << 14;
  dispatch(type, [&]<Scalar T>() {
#pragma omp parallel for schedule(static) if (count > rows_worth_a_team)
    for (std::int32_t i = 0; i < count; ++i) pack_row<T>(rows[i], first + i, strip, i);
  });
}

}  // namespace eigenstream::sparse
