#include "solver/sparse/pack.hpp"

#include "ooc/algebra/precision.hpp"
#include "ooc/io/input/compressed.hpp"
#include "ooc/tiles/put_items.hpp"
#include "solver/sparse/run_rows.hpp"

namespace eigenstream::sparse {
namespace {

/// That one thread converts at a time.
constexpr Index entries_of_share = 1 << 14;

/// A piece of compressed rows, in a staging slot or in the mailbox.
struct Piece {
  Piece(Layout& layout, Index rows, Index entries, ScalarType type)
      : starts(layout.take<std::int32_t>(rows + 1, 1).data),
        cols(layout.take<std::int32_t>(entries, 1).data),
        values(layout.take(entries, 1, type)) {}

  std::int32_t* starts;  ///< from the piece's first entry, so that a row which began earlier has a negative one
  std::int32_t* cols;
  AnyView values;
};

void put_row_places(Context& context, std::span<const std::int32_t> lengths, const Strip& strip) {
  const Index rows = std::ssize(lengths);
  if (strip.slice_starts != nullptr) {
    std::vector<std::int32_t> starts{0};
    for (const Range slice : split({0, rows}, slice_rows))
      starts.push_back(starts.back() + slice_rows * std::ranges::max(lengths.subspan(slice.begin, slice.size())));
    put_items<std::int32_t>(context, starts, strip.slice_starts);
  }
  if (strip.tail_starts != nullptr) {
    std::vector<std::int32_t> starts(rows + 1);
    for (Index i = 0; i < rows; ++i) starts[i + 1] = starts[i] + std::max(lengths[i] - strip.width, 0);
    put_items<std::int32_t>(context, starts, strip.tail_starts);
  }
}

/// The end of the longest run of rows from `first` on that fits, with the entries from `entry` on. It has one row at
/// least.
Index end_of_piece(const RowSupply& supply, Index first, Index entry, Index room, Index entry_bytes) {
  Index low = first + 1;
  for (Index high = std::ssize(supply.lengths); low < high;) {
    const Index middle = (low + high + 1) / 2;
    const bool fits =
        (middle - first) * Index{sizeof(std::int32_t)} + (supply.start(middle) - entry) * entry_bytes <= room;
    low = fits ? middle : low;
    high = fits ? high : middle - 1;
  }
  return low;
}

void fill_piece(const RowSupply& supply, Range rows, Range entries, const Piece& piece) {
  const auto shares = split({0, entries.size()}, entries_of_share);
#pragma omp parallel if (shares.size() > 1)
  {
#pragma omp for schedule(static) nowait
    for (Index i = 0; i <= rows.size(); ++i)
      piece.starts[i] = static_cast<std::int32_t>(supply.start(rows.begin + i) - entries.begin);
#pragma omp for schedule(dynamic) nowait
    for (const Range share : shares)
      supply.give(share + entries.begin, piece.cols + share.begin, piece.values.row_range(share));
  }
}

template <Scalar From, Scalar To>
void give_scaled(const Survey& survey, Range entries, std::int32_t* cols, To* values) {
  const CompressedRows& matrix = *survey.source.compressed_rows();
  const IndexList given_cols = matrix.cols;
  const From* given = matrix.values.as<From>().data + entries.begin;
  const Range share = survey.share;
  const double scale = std::ldexp(1.0, survey.exponent);
  for (Index k = 0; k < entries.size(); ++k) {
    const Index col = given_cols[entries.begin + k];
    values[k] = scalar_cast<To>(scalar_cast<Wide<From>>(given[k]) * scale);
    // The halo has no place for the column of a zero.
    cols[k] = share.contains(col)   ? static_cast<std::int32_t>(col - share.begin)
              : given[k] == From{0} ? 0
                                    : survey.local_col(col);
  }
}

}  // namespace

RowSupply supply_of(const HostRows& rows, std::span<const std::int32_t> lengths) {
  const auto give = [&rows](Range entries, std::int32_t* cols, AnyView values) {
    dispatch(values.type, [&]<Scalar T>() {
      for (Index k = 0; k < entries.size(); ++k) {
        cols[k] = rows.entries[entries.begin + k].col;
        values.as<T>()(k, 0) = scalar_cast<T>(rows.entries[entries.begin + k].value);
      }
    });
  };
  return {lengths, [&rows](Index row) { return rows.starts[row]; }, give};
}

RowSupply supply_of(const Survey& survey, Range rows) {
  const CompressedRows& matrix = *survey.source.compressed_rows();
  const Index first_row = survey.share.begin + rows.begin;
  const Index before = matrix.starts[first_row];
  const auto give = [&survey, before, type = matrix.values.type](Range entries, std::int32_t* cols, AnyView values) {
    dispatch(type, [&]<Scalar From>() {
      dispatch(values.type,
               [&]<Scalar To>() { give_scaled<From>(survey, entries + before, cols, values.as<To>().data); });
    });
  };
  return {std::span(survey.lengths).subspan(rows.begin, rows.size()),
          [&matrix, first_row, before](Index row) { return matrix.starts[first_row + row] - before; }, give};
}

void pack_strip(Context& context, const RowSupply& rows, Index first_row, const Strip& strip, ScalarType type,
                std::span<std::byte> mailbox) {
  Queue& queue = context.compute();
  put_row_places(context, rows.lengths, strip);
  const Index entry_bytes = size_of(type) + Index{sizeof(std::int32_t)};
  const Index room = std::ssize(mailbox) - 4 * arena_alignment;
  for (Index row = 0, entry = 0; row < std::ssize(rows.lengths);) {
    const Range some{row, end_of_piece(rows, row, entry, room, entry_bytes)};
    const Range entries{entry, std::min(rows.start(some.end), entry + room / entry_bytes)};
    auto& slot = context.staging().next();
    wait_for(slot.free);
    Layout staged(slot.buffer->bytes());
    fill_piece(rows, some, entries, Piece(staged, some.size(), entries.size(), type));
    constexpr ScalarType word = ScalarType::float32;
    context.upload(queue, column_in(slot.buffer->bytes().first(staged.used()), word),
                   column_in(mailbox.first(staged.used()), word));
    slot.free = queue.record();

    Layout layout(mailbox);
    const Piece piece(layout, some.size(), entries.size(), type);
    dispatch(type, [&]<Scalar T>() {
      run_rows(queue, {.rows = some.size()},
               PackRows<T>{{},
                           strip,
                           some.begin,
                           narrow(first_row + some.begin),
                           piece.starts,
                           piece.cols,
                           piece.values.as<T>().data,
                           narrow(entries.size())});
    });
    entry = entries.end;
    if (entry == rows.start(some.end)) row = some.end;
  }
}

void round_strip(Queue& queue, const StripShape& shape, const Strip& from, const Strip& to, ScalarType type) {
  const auto column = [](void* data, Index count, ScalarType stored) {
    return AnyView{static_cast<std::byte*>(data), count, 1, count, stored};
  };
  const auto copy_indices = [&](std::int32_t* given, std::int32_t* copied, Index count) {
    constexpr ScalarType word = ScalarType::float32;
    if (given != nullptr && count > 0) queue.copy(column(given, count, word), column(copied, count, word));
  };
  copy_indices(from.slice_starts, to.slice_starts, ceil_div(shape.rows, slice_rows) + 1);
  copy_indices(from.cols, to.cols, shape.padded);
  copy_indices(from.tail_starts, to.tail_starts, shape.rows + 1);
  copy_indices(from.tail_cols, to.tail_cols, shape.tail);
  const ScalarType wide = make_scalar_type(is_complex_type(type), false);
  change_precision(queue, column(from.values, shape.padded, wide), column(to.values, shape.padded, type));
  change_precision(queue, column(from.tail_values, shape.tail, wide), column(to.tail_values, shape.tail, type));
}

}  // namespace eigenstream::sparse
