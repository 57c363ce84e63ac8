#include "solver/sparse/survey.hpp"

#include <fmt/core.h>

#include <map>
#include <numeric>

#include "ooc/io/entries.hpp"

namespace eigenstream::sparse {
namespace {

/// What the vectors cost a row, in entries of the matrix.
constexpr double row_cost = 4;

/// Sums over a row's entries, in doubles so that the workers can add them up.
struct RowSums {
  double length = 0;
  double diagonal = 0;
  double size = 0;         ///< Σ |a_ij| + |a_ji|
  Complex128 mismatch{0};  ///< Σ (a_ij − conj(a_ji))·w_j: with irregular weights, no differences cancel
};

double irregular_weight(Index j) {
  auto bits = static_cast<std::uint64_t>(j + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 31)) * 0xbf58476d1ce4e5b9;
  return 1 + static_cast<double>(bits >> 11) * 0x1p-53;
}

std::string entry_text(Complex128 value) {
  return value.im == 0 ? fmt::format("{}", value.re) : fmt::format("{}{:+}i", value.re, value.im);
}

std::vector<RowSums> sum_rows(Communicator& workers, const Source& matrix) {
  const Index n = matrix.info().rows;
  const bool compare = !matrix.info().hermitian;
  std::vector<RowSums> rows(n);
  const Range part{n * workers.rank() / workers.size(), n * (workers.rank() + 1) / workers.size()};
  matrix.read_entries(part, {0, n}, [&](Index i, Index j, Complex128 value) {
    if (!is_finite(value)) refuse_entry(matrix.info(), value, i, j);
    if (value == Complex128{0}) return;
    ++rows[i].length;
    if (i == j) rows[i].diagonal += value.re;
    if (!compare) return;
    for (const Index row : {i, j}) rows[row].size += std::abs(value.re) + std::abs(value.im);
    rows[i].mismatch += value * irregular_weight(j);
    rows[j].mismatch -= conj(value) * irregular_weight(i);
  });
  workers.sum(&rows.front().length, n * Index{sizeof(RowSums) / sizeof(double)});
  return rows;
}

/// Names the entry of row i that differs most from its mirror image.
Error asymmetry_in(const Source& matrix, Index i) {
  const MatrixInfo& info = matrix.info();
  std::map<Index, std::array<Complex128, 2>> pairs;
  matrix.read_entries({i, i + 1}, {0, info.rows}, [&](Index, Index j, Complex128 value) { pairs[j][0] += value; });
  matrix.read_entries({0, info.rows}, {i, i + 1}, [&](Index j, Index, Complex128 value) { pairs[j][1] += value; });
  const auto& [j, pair] = *std::ranges::max_element(
      pairs, {}, [](const auto& entry) { return magnitude(entry.second[0] - conj(entry.second[1])); });
  return usage_error(
      fmt::format("{0} is not {1}: entry ({2}, {3}) is {4}, and ({3}, {2}) is {5}, counted from 1", info.name,
                  is_complex_type(info.type) ? "Hermitian" : "symmetric", i + 1, j + 1, entry_text(pair[0]),
                  entry_text(pair[1])),
      "conjugate gradients need it to be; if a Matrix Market file holds one triangle, its banner must say so");
}

/// The solution is judged against the matrix as given, so slight differences can do no harm.
void check_rows(const Source& matrix, const std::vector<RowSums>& rows) {
  const ScalarType origin = matrix.info().rounding > 0 ? ScalarType::float32 : matrix.info().type;
  const double tolerance = std::max(1e-8, 16 * epsilon_of(origin));
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (magnitude(rows[i].mismatch) > tolerance * rows[i].size) throw asymmetry_in(matrix, i);
  }
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (rows[i].diagonal > 0) continue;
    throw not_positive_definite(matrix,
                                fmt::format("its diagonal entry {}, counted from 1, is {}", i + 1, rows[i].diagonal));
  }
}

std::vector<Index> share_rows(const std::vector<RowSums>& rows, int workers, Index alignment) {
  double total = 0;
  for (const RowSums& row : rows) total += row.length + row_cost;
  std::vector<Index> starts;
  double before = 0;
  for (Index i = 0; i < std::ssize(rows); before += rows[i++].length + row_cost) {
    if (i % alignment == 0 && before * workers >= total * static_cast<double>(starts.size())) starts.push_back(i);
  }
  starts.resize(workers + 1, std::ssize(rows));
  return starts;
}

}  // namespace

Survey::Survey(Communicator& workers, const Source& matrix, Index share_alignment)
    : source(matrix), alignment(share_alignment) {
  const auto rows = sum_rows(workers, matrix);
  check_rows(matrix, rows);
  const auto starts = share_rows(rows, workers.size(), alignment);
  share = {starts[workers.rank()], starts[workers.rank() + 1]};
  for (Index i = share.begin; i < share.end; ++i) lengths.push_back(narrow(static_cast<Index>(rows[i].length)));
  for (const RowSums& row : rows) diagonal.push_back(row.diagonal);
  const auto [least, greatest] = std::ranges::minmax(diagonal);
  exponent = std::clamp(-(std::ilogb(least) + std::ilogb(greatest)) / 2, -1022, 1022);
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
