#include "batch/sparse/analysis.hpp"

#include <fmt/core.h>

#include "batch/sparse/pivoting.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

/// A longer schedule would take hundreds of megabytes, and every system would read them all.
constexpr Index most_schedule_terms = Index{1} << 24;

/// While a schedule is made, a term is in a growing vector with its level, and then in its place.
constexpr Index bytes_to_make_a_term = 56;

constexpr Index most_samples_tried = 16;

Index placed_count(const SparsePattern& pattern) {
  const auto is_mirrored = [&](SparsePattern::Place place) { return pattern.mirror && place.row != place.col; };
  return std::ssize(pattern.places) + std::ranges::count_if(pattern.places, is_mirrored);
}

/// With their mirror images, by column and then by row.
std::vector<sparse::PlacedValue> placed_values(const SparsePattern& pattern) {
  if (pattern.order < 1 || pattern.places.empty()) throw usage_error("the pattern has no entries");
  const Range inside{0, narrow(pattern.order)};
  std::vector<sparse::PlacedValue> values;
  values.reserve(placed_count(pattern));
  for (std::int32_t k = 0; k < narrow(2 * pattern.places.size()) / 2; ++k) {
    const auto [row, col] = pattern.places[k];
    if (!inside.contains(row) || !inside.contains(col)) {
      throw usage_error(fmt::format("the pattern has ({}, {}), outside a matrix of order {}", row, col, pattern.order),
                        "count rows and columns from 0");
    }
    values.push_back({row, col, k, false});
    if (pattern.mirror && row != col) values.push_back({col, row, k, true});
  }
  std::ranges::sort(values, {}, &sparse::PlacedValue::place);
  const auto twice = std::ranges::adjacent_find(
      values, [](const auto& a, const auto& b) { return a.place() == b.place() && a.mirrored != b.mirrored; });
  if (twice != values.end()) {
    throw usage_error(fmt::format("the pattern is said to be one triangle, but has both ({0}, {1}) and ({1}, {0}), "
                                  "counted from 1",
                                  twice->row + 1, twice->col + 1),
                      "if it is the whole matrix, call it general");
  }
  return values;
}

sparse::Ordering choose_ordering(const sparse::PivotingSolver& pivoting, const Source* samples) {
  if (samples == nullptr) return pivoting.ordering();
  const MatrixInfo& info = samples->info();
  Matrix<Complex128> values(info.rows, 1);
  // Outages come in runs, so the samples are spread over the batch.
  const Index tried = std::min(info.cols, most_samples_tried);
  for (Index k = 0; k < tried; ++k) {
    samples->read(0, k * info.cols / tried, values.view());
    if (auto ordering = pivoting.ordering_for(values.view())) return *std::move(ordering);
  }
  return pivoting.ordering();
}

}  // namespace

SparseAnalysis::SparseAnalysis(const SparsePattern& pattern, const Source* samples, std::optional<SparseBudget> budget)
    : footprint_{pattern.order, placed_count(pattern)}, value_count_(std::ssize(pattern.places)) {
  if (budget) footprint_.require(budget->host_bytes, budget->complex, budget->sides);
  const auto values = placed_values(pattern);
  if (samples != nullptr) check_value_count(samples->info(), value_count_);
  const Symmetry mirror = pattern.mirror.value_or(Symmetry::symmetric);
  pivoting_ = sparse::make_pivoting_solver(order(), values, mirror);
  footprint_.factor_entries = std::max(pivoting_->factor_entries(), footprint_.entries);
  Index schedule_bytes = gibibyte;
  if (budget) {
    footprint_.require(budget->host_bytes, budget->complex, budget->sides);
    const Index room = footprint_.room(budget->host_bytes) - footprint_.ordering_bytes();
    schedule_bytes = std::min(budget->host_bytes / 2, room - footprint_.solving_bytes(budget->complex, budget->sides));
    // A sample is factored as a complex matrix, and again beside that if it needs a matching.
    if (room < footprint_.kept_bytes() + 2 * footprint_.solving_bytes(true, 0)) samples = nullptr;
  }
  const Index most_terms = std::min(most_schedule_terms, schedule_bytes / bytes_to_make_a_term);
  schedule_ = std::make_shared<sparse::Schedule>(values, mirror, choose_ordering(*pivoting_, samples),
                                                 structural_rank() == order() ? most_terms : 0);
}

Index SparseAnalysis::structural_rank() const { return pivoting_->structural_rank(); }

void check_value_count(const MatrixInfo& values, Index value_count) {
  if (values.rows == value_count) return;
  throw usage_error(fmt::format("{} has {} values for each system, and the pattern has {} entries", values.name,
                                values.rows, value_count),
                    "give one value for each entry, zeros included, in the pattern's order");
}

}  // namespace eigenstream
