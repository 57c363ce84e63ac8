#include "solver/sparse/survey.hpp"

#include <fmt/core.h>

#include <bit>
#include <map>
#include <numeric>

#include "ooc/comm/team.hpp"
#include "ooc/core/pages.hpp"
#include "ooc/io/entries.hpp"
#include "ooc/io/input/compressed.hpp"

namespace eigenstream::sparse {
namespace {

/// What the vectors cost a row, in entries of the matrix.
constexpr double row_cost = 4;

/// Sums over a row's entries, in doubles so that the workers can add them up.
struct RowSums {
  double length = 0;
  double size = 0;         ///< Σ |a_ij| + |a_ji|
  Complex128 mismatch{0};  ///< Σ (a_ij − conj(a_ji))·w_j: with irregular weights, no differences cancel
};

std::uint64_t scrambled(std::uint64_t bits) {
  bits *= 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 31)) * 0xbf58476d1ce4e5b9;
  return bits ^ (bits >> 29);
}

double irregular_weight(Index j) { return 1 + static_cast<double>(scrambled(j + 1) >> 11) * 0x1p-53; }

/// What a pass keeps of some entries. Those of any parts of the matrix merge, in any order.
struct Tally {
  /// Each entry adds a hash that its mirror image takes away, so a matrix that is not Hermitian all but never gives 0.
  std::uint64_t imbalance = 0;
  double largest = 0;
  Index unsound_row = std::numeric_limits<Index>::max();  ///< the first with an entry that is not finite

  template <Scalar T>
  void add(Index i, Index j, T value) {
    if (!is_finite(value)) unsound_row = std::min(unsound_row, i);
    largest = std::max(largest, entry_size(value));
    const auto bits = [](double part) { return std::bit_cast<std::uint64_t>(part + 0.0); };
    std::uint64_t hash = scrambled(scrambled((std::min(i, j) << 32) + std::max(i, j)) ^ bits(real(value)));
    if constexpr (is_complex<T>) hash = scrambled(hash ^ bits(i < j ? value.im : -value.im));
    const bool counts = i == j ? imag(value) != 0 : !(value == T{0});
    imbalance += !counts ? 0 : i < j ? hash : -hash;
  }

  void merge(const Tally& other) {
    *this = {imbalance + other.imbalance, std::max(largest, other.largest), std::min(unsound_row, other.unsound_row)};
  }
};

constexpr Index rows_of_piece = 1 << 12;

/// All threads touch the memory first: one alone would take as long for that as they take to read the matrix.
template <class Item>
std::vector<Item> zeros_for_rows(Index count) {
  std::vector<Item> items;
  items.reserve(count);
  auto* bytes = reinterpret_cast<volatile char*>(items.data());
#pragma omp parallel for schedule(static) if (count > 64 * rows_of_piece)
  for (Index offset = 0; offset < count * Index{sizeof(Item)}; offset += page_bytes) bytes[offset] = 0;
  items.resize(count);
  return items;
}

Tally tally_compressed(const CompressedRows& matrix, Range rows, std::vector<double>& diagonal) {
  const auto pieces = split(rows, rows_of_piece);
  std::vector<Tally> tallies(pieces.size());
  dispatch(matrix.values.type, [&]<Scalar T>() {
#pragma omp parallel for schedule(dynamic) if (pieces.size() > 1)
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
      const IndexList cols = matrix.cols;
      const T* values = matrix.values.as<T>().data;
      Tally tally;
      for (Index i = pieces[piece].begin; i < pieces[piece].end; ++i) {
        double on_diagonal = 0;
        for (Index k = matrix.starts[i], end = matrix.starts[i + 1]; k < end; ++k) {
          tally.add(i, cols[k], values[k]);
          on_diagonal += cols[k] == i ? double{real(values[k])} : 0.0;
        }
        diagonal[i] = on_diagonal;
      }
      tallies[piece] = tally;
    }
  });
  Tally total;
  for (const Tally& tally : tallies) total.merge(tally);
  return total;
}

Range part_to_read(const Communicator& workers, Index n) {
  return {n * workers.rank() / workers.size(), n * (workers.rank() + 1) / workers.size()};
}

std::string entry_text(Complex128 value) {
  return value.im == 0 ? fmt::format("{}", value.re) : fmt::format("{}{:+}i", value.re, value.im);
}

std::vector<RowSums> sum_rows(Communicator& workers, const Source& matrix) {
  const Index n = matrix.info().rows;
  std::vector<RowSums> rows(n);
  matrix.read_entries(part_to_read(workers, n), {0, n}, [&](Index i, Index j, Complex128 value) {
    for (const Index row : {i, j}) ++rows[row].length;
    for (const Index row : {i, j}) rows[row].size += std::abs(value.re) + std::abs(value.im);
    rows[i].mismatch += value * irregular_weight(j);
    rows[j].mismatch -= conj(value) * irregular_weight(i);
  });
  workers.sum(&rows.front().length, n * Index{sizeof(RowSums) / sizeof(double)});
  return rows;
}

/// Names the entry of row i that differs most from its mirror image.
Error asymmetry_in(const Source& matrix, Index i, const std::string& fix) {
  const MatrixInfo& info = matrix.info();
  std::map<Index, std::array<Complex128, 2>> pairs;
  matrix.read_entries({i, i + 1}, {0, info.rows}, [&](Index, Index j, Complex128 value) { pairs[j][0] += value; });
  matrix.read_entries({0, info.rows}, {i, i + 1}, [&](Index j, Index, Complex128 value) { pairs[j][1] += value; });
  const auto& [j, pair] = *std::ranges::max_element(
      pairs, {}, [](const auto& entry) { return magnitude(entry.second[0] - conj(entry.second[1])); });
  return usage_error(fmt::format("{0} is not {1}: entry ({2}, {3}) is {4}, and ({3}, {2}) is {5}, counted from 1",
                                 info.name, is_complex_type(info.type) ? "Hermitian" : "symmetric", i + 1, j + 1,
                                 entry_text(pair[0]), entry_text(pair[1])),
                     fix);
}

template <class Length>
std::vector<Index> share_rows(Index n, const Length& length_of, Index entries, int workers, Index alignment) {
  const double total = static_cast<double>(entries) + row_cost * static_cast<double>(n);
  std::vector<Index> starts;
  double before = 0;
  for (Index i = 0; i < n && std::ssize(starts) < workers; before += static_cast<double>(length_of(i++)) + row_cost) {
    if (before * workers >= total * static_cast<double>(starts.size()) && i % alignment == 0) starts.push_back(i);
  }
  starts.resize(workers + 1, n);
  return starts;
}

}  // namespace

void require_hermitian(Communicator& workers, const Source& matrix, Leeway leeway, const std::string& fix) {
  const auto rows = sum_rows(workers, matrix);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (magnitude(rows[i].mismatch) > leeway.relative * rows[i].size + leeway.absolute * rows[i].length)
      throw asymmetry_in(matrix, i, fix);
  }
}

Survey::Survey(Communicator& workers, const Source& matrix, Index share_alignment)
    : source(matrix), alignment(share_alignment), diagonal(zeros_for_rows<double>(matrix.info().rows)) {
  const Index n = matrix.info().rows;
  const CompressedRows* compressed = matrix.compressed_rows();
  std::vector<double> counts(compressed != nullptr ? 0 : n);
  Tally mine;
  if (compressed != nullptr) {
    mine = tally_compressed(*compressed, part_to_read(workers, n), diagonal);
  } else {
    matrix.read_entries(part_to_read(workers, n), {0, n}, [&](Index i, Index j, Complex128 value) {
      mine.add(i, j, value);
      if (value != Complex128{0}) ++counts[i];
      if (i == j) diagonal[i] += value.re;
    });
    workers.sum(counts.data(), n);
  }
  Tally tally;
  for (const auto& theirs : all_gather(workers, std::vector{mine})) tally.merge(theirs.front());
  if (tally.unsound_row < n) {
    matrix.read_entries({tally.unsound_row, tally.unsound_row + 1}, {0, n}, [&](Index i, Index j, Complex128 value) {
      if (!is_finite(value)) refuse_entry(matrix.info(), value, i, j);
    });
  }
  largest = tally.largest;
  exactly_hermitian = matrix.info().hermitian || tally.imbalance == 0;
  if (workers.size() > 1) workers.sum(diagonal.data(), n);

  const auto length_of = [&](Index i) {
    return compressed != nullptr ? compressed->starts[i + 1] - compressed->starts[i] : static_cast<Index>(counts[i]);
  };
  double least = diagonal.front();
  double greatest = least;
  Index total = 0;
  Index longest = 0;
#pragma omp parallel for schedule(static) reduction(min : least) reduction(max : greatest, longest) \
    reduction(+ : total) if (n > rows_of_piece)
  for (Index i = 0; i < n; ++i) {
    least = std::min(least, diagonal[i]);
    greatest = std::max(greatest, diagonal[i]);
    longest = std::max(longest, length_of(i));
    total += length_of(i);
  }
  least_diagonal = least;
  greatest_diagonal = greatest;
  entries = total;
  static_cast<void>(narrow<std::int32_t>(longest));

  const auto starts = share_rows(n, length_of, entries, workers.size(), alignment);
  share = {starts[workers.rank()], starts[workers.rank() + 1]};
  lengths = zeros_for_rows<std::int32_t>(share.size());
#pragma omp parallel for schedule(static) if (share.size() > rows_of_piece)
  for (Index i = share.begin; i < share.end; ++i) lengths[i - share.begin] = static_cast<std::int32_t>(length_of(i));
  if (workers.size() > 1) find_halo(workers, starts);
}

void Survey::find_halo(Communicator& workers, const std::vector<Index>& share_starts) {
  std::vector<bool> needed(diagonal.size());
  source.read_entries(share, {0, std::ssize(diagonal)}, [&](Index, Index j, Complex128 value) {
    if (!share.contains(j) && value != Complex128{0}) needed[j] = true;
  });
  std::vector<Index> asked_of;
  std::vector<Range> one_each;
  for (int owner = 0; owner < workers.size(); ++owner) {
    const Index begin = std::ssize(halo.needed);
    for (Index j = share_starts[owner]; j < share_starts[owner + 1]; ++j) {
      if (needed[j]) halo.needed.push_back(narrow(j));
    }
    halo.from.push_back({begin, std::ssize(halo.needed)});
    asked_of.push_back(halo.from.back().size());
    one_each.push_back({owner, owner + 1});
  }

  const auto parcels = []<class Item>(std::vector<Item>& items, const std::vector<Range>& ranges) {
    return parcels_of(std::as_writable_bytes(std::span(items)), ranges, sizeof(Item));
  };
  std::vector<Index> asked_by(workers.size());
  workers.deliver(parcels(asked_of, one_each), parcels(asked_by, one_each));
  for (const Index count : asked_by) {
    halo.to.push_back(Range{0, count} + std::ssize(halo.sent));
    halo.sent.resize(halo.to.back().end);
  }
  workers.deliver(parcels(halo.needed, halo.from), parcels(halo.sent, halo.to));

  for (std::int32_t& row : halo.sent) row = local_col(row);
  halo.exported = halo.sent;
  std::ranges::sort(halo.exported);
  halo.exported.erase(std::ranges::unique(halo.exported).begin(), halo.exported.end());
  for (std::int32_t& row : halo.sent)
    row = narrow(std::ranges::lower_bound(halo.exported, row) - halo.exported.begin());
}

std::int32_t Survey::local_col(Index col) const {
  if (share.contains(col)) return narrow(col - share.begin);
  return narrow(share.size() + (std::ranges::lower_bound(halo.needed, col) - halo.needed.begin()));
}

std::vector<Parcel> parcels_of(std::span<std::byte> entries, std::span<const Range> ranges, Index entry_bytes) {
  std::vector<Parcel> parcels;
  for (int peer = 0; peer < std::ssize(ranges); ++peer) {
    const Range range = ranges[peer];
    if (!range.empty())
      parcels.push_back({peer, entries.subspan(range.begin * entry_bytes, range.size() * entry_bytes)});
  }
  return parcels;
}

Error not_positive_definite(const Source& matrix, const std::string& evidence) {
  return usage_error(fmt::format("{} is not positive definite: {}", matrix.info().name, evidence),
                     "conjugate gradients cannot solve an indefinite or singular system, so check its signs and "
                     "boundary conditions, or use a direct solver");
}

}  // namespace eigenstream::sparse
