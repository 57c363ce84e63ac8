// The pivoting solver, over SuiteSparse's KLU.
#include <klu.h>

#include "batch/sparse/pivoting.hpp"
#include "batch/sparse/replay.hpp"
#include "ooc/algebra/accuracy.hpp"
#include "ooc/core/error.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream::sparse {
namespace {

/// A diagonal entry is the pivot while it is this large beside its column's largest. Shared pivots must suit other
/// values too, and the diagonal keeps the fill low; a system on its own gets stricter ones.
constexpr double shared_pivot_threshold = 0.01;
constexpr std::array<double, 2> own_pivot_thresholds{0.1, 1};

/// A matching from the pattern alone may put any entry on the diagonal. One is sought among the entries of at least
/// each of these sizes in turn.
constexpr std::array<double, 5> matching_thresholds{0.7, 0.3, 0.1, 1e-2, 1e-4};

/// Rounding a singular matrix leaves it a condition number of 1/ε or more; a little less where its entries were
/// differences, as when an outage is subtracted.
constexpr double singular_condition(bool single) { return single ? 1 / epsilon_of(ScalarType::float32) : 1e14; }

klu_common klu_settings(double pivot_threshold = 1) {
  klu_common common;
  klu_defaults(&common);
  common.tol = pivot_threshold;
  common.scale = 0;
  return common;
}

void check_klu(const klu_common& common) {
  if (common.status == KLU_OUT_OF_MEMORY) throw std::bad_alloc();
  if (common.status == KLU_TOO_LARGE) throw usage_error("the factors of this pattern are too large for KLU");
  if (common.status < 0) throw machine_error("KLU failed with status " + std::to_string(common.status));
}

struct FreeKlu {
  void operator()(klu_symbolic* symbolic) const {
    klu_common common = klu_settings();
    klu_free_symbolic(&symbolic, &common);
  }
  /// The real routine frees complex factors too.
  void operator()(klu_numeric* numeric) const {
    klu_common common = klu_settings();
    klu_free_numeric(&numeric, &common);
  }
};

/// The pattern in compressed columns, with no place twice.
struct KluPattern {
  KluPattern(Index order, std::vector<PlacedValue> sorted, Symmetry symmetry)
      : values(std::move(sorted)), mirror(symmetry), starts(order + 1) {
    rows.reserve(values.size());
    entry_of_value.reserve(values.size());
    const PlacedValue* previous = nullptr;
    for (const PlacedValue& value : values) {
      if (previous == nullptr || previous->row != value.row || previous->col != value.col) {
        rows.push_back(value.row);
        ++starts[value.col + 1];
      }
      entry_of_value.push_back(narrow(rows.size() - 1));
      previous = &value;
    }
    for (Index j = 0; j < order; ++j) starts[j + 1] += starts[j];
    klu_common common = klu_settings();
    symbolic.reset(klu_analyze(narrow(order), starts.data(), rows.data(), &common));
    check_klu(common);
  }

  Ordering ordering(const int* pivot_rows) const {
    const int n = symbolic->n;
    return {{pivot_rows, pivot_rows + n},
            {symbolic->Q, symbolic->Q + n},
            {symbolic->R, symbolic->R + symbolic->nblocks + 1}};
  }

  std::vector<PlacedValue> values;
  Symmetry mirror;
  std::vector<int> entry_of_value;
  // KLU only reads these, but does not say const.
  mutable std::vector<int> starts;
  mutable std::vector<int> rows;
  std::unique_ptr<klu_symbolic, FreeKlu> symbolic;
};

/// The factors of a matrix whose rows, and then columns, are scaled by powers of two to a largest entry near 1.
template <Scalar W>
class KluFactors {
 public:
  KluFactors(const KluPattern& pattern, const W* values, double pivot_threshold)
      : pattern_(pattern), entries_(pattern.rows.size(), W{0}), common_(klu_settings(pivot_threshold)) {
    for (std::size_t k = 0; k < pattern.values.size(); ++k) {
      const PlacedValue& value = pattern.values[k];
      entries_[pattern.entry_of_value[k]] +=
          value_of({.value = value.value, .mirrored = value.mirrored}, values, pattern.mirror);
    }
    equilibrate();
    numeric_.reset((is_complex<W> ? klu_z_factor : klu_factor)(pattern.starts.data(), pattern.rows.data(),
                                                               numbers(entries_), symbolic(), &common_));
    check_klu(common_);
    if (common_.status == KLU_SINGULAR) numeric_.reset();
  }

  bool has_small_pivot(bool single) {
    if (!numeric_) return true;
    (is_complex<W> ? klu_z_rcond : klu_rcond)(symbolic(), numeric_.get(), &common_);
    check_klu(common_);
    return !(common_.rcond >= smallest_trusted_pivot(single));
  }

  bool is_singular(bool single) {
    if (!numeric_) return true;
    if (!(row_condition() * epsilon_of(make_scalar_type(false, single)) < 1)) return true;
    if (!has_small_pivot(single)) return false;
    (is_complex<W> ? klu_z_condest : klu_condest)(pattern_.starts.data(), numbers(entries_), symbolic(), numeric_.get(),
                                                  &common_);
    check_klu(common_);
    return !(common_.condest < singular_condition(single));
  }

  Ordering ordering() const { return pattern_.ordering(numeric_->Pnum); }

  /// The values whose entries, once scaled, are at least this large.
  std::vector<PlacedValue> values_from(double size) const {
    std::vector<PlacedValue> large;
    for (std::size_t k = 0; k < pattern_.values.size(); ++k) {
      if (rough_size(entries_[pattern_.entry_of_value[k]]) >= size) large.push_back(pattern_.values[k]);
    }
    return large;
  }

  void solve(std::vector<W>& vector) {
    for (std::size_t i = 0; i < vector.size(); ++i) vector[i] = vector[i] * row_scales_[i];
    divide(vector);
    for (std::size_t j = 0; j < vector.size(); ++j) vector[j] = vector[j] * col_scales_[j];
  }

 private:
  static double* numbers(std::vector<W>& vector) { return reinterpret_cast<double*>(vector.data()); }
  klu_symbolic* symbolic() const { return pattern_.symbolic.get(); }

  /// By the scaled matrix.
  void divide(std::vector<W>& vector) {
    (is_complex<W> ? klu_z_solve : klu_solve)(symbolic(), numeric_.get(), symbolic()->n, 1, numbers(vector), &common_);
    check_klu(common_);
  }

  void divide_by_transpose(std::vector<W>& vector) {
    if constexpr (is_complex<W>) {
      klu_z_tsolve(symbolic(), numeric_.get(), symbolic()->n, 1, numbers(vector), 0, &common_);
    } else {
      klu_tsolve(symbolic(), numeric_.get(), symbolic()->n, 1, numbers(vector), &common_);
    }
    check_klu(common_);
  }

  /// The condition number in the ∞-norm, by a round of Hager's method from the replay's probe: its largest unknown
  /// names a row of A⁻¹, which a solve with Aᵀ measures. KLU's own estimate is in the 1-norm, in which sound grids of
  /// thousands of buses pass single precision's limit.
  double row_condition() {
    std::vector<W> vector(symbolic()->n, W{0});
    for (std::size_t k = 0; k < entries_.size(); ++k) vector[pattern_.rows[k]] += magnitude(entries_[k]);
    const auto largest = [&] { return std::ranges::max_element(vector, {}, rough_size<W>); };
    const double norm = real(*largest());
    for (int i = 0; i < symbolic()->n; ++i) vector[i] = probe_entry(i);
    divide(vector);
    const auto row = largest();
    std::ranges::fill(vector, W{0});
    *row = 1;
    divide_by_transpose(vector);
    double sum = 0;
    for (const W entry : vector) sum += magnitude(entry);
    return norm * sum;
  }

  void equilibrate() {
    row_scales_.resize(symbolic()->n);
    for (std::size_t k = 0; k < entries_.size(); ++k) {
      row_scales_[pattern_.rows[k]] = larger(row_scales_[pattern_.rows[k]], rough_size(entries_[k]));
    }
    for (double& scale : row_scales_) scale = power_of_two(normalizing_exponent(scale));
    for (int j = 0; j < symbolic()->n; ++j) {
      double largest = 0;
      for (int k = pattern_.starts[j]; k < pattern_.starts[j + 1]; ++k) {
        entries_[k] = entries_[k] * row_scales_[pattern_.rows[k]];
        largest = larger(largest, rough_size(entries_[k]));
      }
      col_scales_.push_back(power_of_two(normalizing_exponent(largest)));
      for (int k = pattern_.starts[j]; k < pattern_.starts[j + 1]; ++k) entries_[k] = entries_[k] * col_scales_[j];
    }
  }

  const KluPattern& pattern_;
  std::vector<W> entries_;
  std::vector<double> row_scales_;
  std::vector<double> col_scales_;
  klu_common common_;
  std::unique_ptr<klu_numeric, FreeKlu> numeric_;
};

template <Scalar W>
bool all_finite(View<const W> column) {
  return std::all_of(column.data, column.data + column.rows, [](W entry) { return rough_size(entry) < unbounded; });
}

/// Returns the backward error of x, whose entries it leaves representable in `type`.
template <Scalar W>
double refine_with(KluFactors<W>& factors, const ScheduleView& schedule, const W* values, const W* b, W* x,
                   Index stride, ScalarType type) {
  constexpr int most_steps = 4;
  std::vector<W> correction(schedule.order);
  for (Index i = 0; i < schedule.order; ++i) correction[i] = b[i * stride];
  for (int step = 1;; ++step) {
    factors.solve(correction);
    double x_norm = 0;
    for (Index j = 0; j < schedule.order; ++j) {
      W& entry = x[j * stride];
      entry = step == 1 ? correction[j] : entry + correction[j];
      if (is_single(type)) entry = scalar_cast<W>(scalar_cast<Complex64>(entry));
      x_norm = larger(x_norm, rough_size(entry));
    }
    double error = 0;
    for (const PivotRow& row : std::span(schedule.rows, schedule.order)) {
      const auto residual = row_residual(schedule, row, values, b[row.row * stride], x, stride, x_norm);
      correction[row.row] = residual.value;
      error = larger(error, residual.error);
    }
    if (error <= 4 * epsilon_of(type) || step == most_steps) return error;
  }
}

class KluSolver final : public PivotingSolver {
 public:
  explicit KluSolver(KluPattern pattern) : pattern_(std::move(pattern)) {}

  Index structural_rank() const override { return pattern_.symbolic->structural_rank; }
  Index factor_entries() const override {
    const klu_symbolic& symbolic = *pattern_.symbolic;
    return static_cast<Index>(symbolic.lnz + symbolic.unz) - symbolic.n + symbolic.nzoff;
  }
  Ordering ordering() const override { return pattern_.ordering(pattern_.symbolic->P); }

  std::optional<Ordering> ordering_for(View<const Complex128> values) const override {
    if (!all_finite(values)) return std::nullopt;
    KluFactors<Complex128> factors(pattern_, values.data, shared_pivot_threshold);
    if (factors.has_small_pivot(false)) return std::nullopt;
    const std::vector<std::int32_t> matched_rows = match_large_entries(factors);
    if (matched_rows.empty()) return factors.ordering();

    // KLU keeps a diagonal that has no gaps, so it is given the matrix with the matching there.
    std::vector<std::int32_t> new_row(matched_rows.size());
    for (std::int32_t j = 0; j < std::ssize(new_row); ++j) new_row[matched_rows[j]] = j;
    std::vector<PlacedValue> moved = pattern_.values;
    for (PlacedValue& value : moved) value.row = new_row[value.row];
    std::ranges::sort(moved, {}, &PlacedValue::place);
    const KluPattern matched(std::ssize(new_row), std::move(moved), pattern_.mirror);
    KluFactors<Complex128> better(matched, values.data, shared_pivot_threshold);
    if (better.has_small_pivot(false)) return factors.ordering();
    Ordering result = better.ordering();
    for (std::int32_t& row : result.rows) row = matched_rows[row];
    return result;
  }

  Verdict solve(const Schedule& schedule, const HostSystem& system) const override {
    return is_complex_type(system.x.type) ? solve_as<Complex128>(schedule.view(), system)
                                          : solve_as<double>(schedule.view(), system);
  }

 private:
  /// A row for each column. Empty if the diagonal will do as it is, or nothing better is found.
  std::vector<std::int32_t> match_large_entries(const KluFactors<Complex128>& factors) const {
    const int n = pattern_.symbolic->n;
    std::vector<bool> on_diagonal(n);
    for (const PlacedValue& value : factors.values_from(shared_pivot_threshold)) {
      if (value.row == value.col) on_diagonal[value.row] = true;
    }
    if (std::ranges::count(on_diagonal, true) == n) return {};
    for (const double threshold : matching_thresholds) {
      const KluPattern large(n, factors.values_from(threshold), pattern_.mirror);
      if (large.symbolic->structural_rank < n) continue;
      std::vector<std::int32_t> rows(n);
      for (int k = 0; k < n; ++k) rows[large.symbolic->Q[k]] = large.symbolic->P[k];
      return rows;
    }
    return {};
  }

  template <Scalar W>
  Verdict solve_as(const ScheduleView& schedule, const HostSystem& system) const {
    const ScalarType type = system.x.type;
    const Index sides = system.rhs.rows / schedule.order;
    const View<const W> values = system.values.as<W>();
    const View<const W> rhs = system.rhs.as<W>();
    Matrix<W> x(rhs.rows, 1);
    if (!all_finite(values) || !all_finite(rhs)) return {batch::Status::not_finite};
    if (structural_rank() < schedule.order) return {batch::Status::singular};
    for (const double threshold : own_pivot_thresholds) {
      KluFactors<W> factors(pattern_, values.data, threshold);
      if (factors.is_singular(is_single(type) || system.single_values)) return {batch::Status::singular};
      double error = 0;
      for (Index c = 0; c < sides; ++c) {
        error = larger(error, refine_with(factors, schedule, values.data, &rhs(c, 0), &x(c, 0), sides, type));
      }
      if (!all_finite<W>(x.view())) return {batch::Status::overflow};
      if (error > accuracy_bound(schedule.order, type)) continue;
      convert(x.view(), system.x);
      return {batch::Status::good, error};
    }
    return {batch::Status::inaccurate};
  }

  KluPattern pattern_;
};

}  // namespace

std::unique_ptr<PivotingSolver> make_pivoting_solver(Index order, std::vector<PlacedValue> values, Symmetry mirror) {
  return std::make_unique<KluSolver>(KluPattern(order, std::move(values), mirror));
}

}  // namespace eigenstream::sparse
