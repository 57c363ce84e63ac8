// Factors, solves, refines and checks one system by replaying a schedule. A team is a block of GPU threads or one CPU
// thread: it has first() and size() to share out loops, sync(), max() over its members, and run() for levels.
#pragma once

#include <bit>

#include "batch/check/condition.hpp"
#include "batch/sparse/schedule.hpp"
#include "ooc/device/device.hpp"

/// Expands MACRO(T, F) for each type of the data and of the factors.
#define EIGENSTREAM_FOR_EACH_PRECISION(MACRO) \
  MACRO(float, float)                         \
  MACRO(double, double)                       \
  MACRO(double, float) MACRO(Complex64, Complex64) MACRO(Complex128, Complex128) MACRO(Complex128, Complex64)

namespace eigenstream::sparse {

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// In a row whose largest entry is near 1, a smaller pivot may be nothing but the rounding errors of a singular matrix.
constexpr double smallest_trusted_pivot(bool single) { return single ? 3e-5 : 1e-9; }

/// A probe gives only a lower bound on the condition number, so a system goes to KLU well before that reaches 1/ε.
constexpr double largest_trusted_condition(bool single) { return single ? 5e5 : 4e9; }

/// From ¼ to 1. Positive entries find the whole norm of the inverse of a network's matrix.
EIGENSTREAM_PORTABLE inline double probe_entry(int row) { return 3 * batch::core::uneven_one<float>(row) - 2; }

/// A column of each view is one system.
template <Scalar T, Scalar F>
struct Systems {
  ScheduleView schedule;
  Index sides = 1;  ///< right-hand sides, which are stored row by row
  View<const T> values;
  View<const T> rhs;
  View<T> x;
  double* errors = nullptr;  ///< the backward error, or infinity for a system to redo
  double acceptable = 0;     ///< the largest that will do where refinement stalls
  bool single = false;       ///< the factors, or the values as they were given, have single precision
  View<F> work;              ///< a work array for each team that runs at once
};

/// Between |x|/√2 and |x|, with no root to take. NaN counts as infinite, so that no maximum loses it.
template <Scalar T>
EIGENSTREAM_PORTABLE double rough_size(T x) {
  const double re = std::fabs(real(x));
  const double im = std::fabs(imag(x));
  if (!(re + im < unbounded)) return unbounded;
  return re > im ? re : im;
}

EIGENSTREAM_PORTABLE inline double larger(double a, double b) { return a > b ? a : b; }

/// The e for which size·2^e lies in [1, 2), or as near as a normal 2^e brings it.
EIGENSTREAM_PORTABLE inline int normalizing_exponent(double size) {
  const int exponent = 1023 - static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52);
  return exponent < -1022 ? -1022 : exponent;
}

EIGENSTREAM_PORTABLE inline double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

template <Scalar T>
EIGENSTREAM_PORTABLE Wide<T> value_of(Contribution part, const T* values, Symmetry mirror) {
  const auto value = scalar_cast<Wide<T>>(values[part.value]);
  return part.mirrored ? reflect(value, mirror) : value;
}

template <Scalar T>
struct RowResidual {
  Wide<T> value;
  double error;  ///< |r| / (Σ|a|·‖x‖∞ + |b|): over all rows, at least the normwise backward error
};

/// Entry j of the solution is x[j·stride].
template <Scalar T>
EIGENSTREAM_PORTABLE RowResidual<T> row_residual(const ScheduleView& schedule, PivotRow row, const T* values, T b,
                                                 const T* x, Index stride, double x_norm) {
  auto residual = scalar_cast<Wide<T>>(b);
  double row_norm = 0;
  for (int k = row.begin; k < row.end; ++k) {
    const Contribution part = schedule.contributions[k];
    const Wide<T> a = value_of(part, values, schedule.mirror);
    residual -= a * scalar_cast<Wide<T>>(x[part.col * stride]);
    row_norm += rough_size(a);
  }
  const double size = std::fabs(real(residual)) + std::fabs(imag(residual));
  const double scale = row_norm * x_norm + rough_size(b);
  if (!(size < unbounded && scale < unbounded)) return {residual, unbounded};
  if constexpr (std::same_as<Real<T>, float>) {
    // Such a row may have lost its digits in being rounded to single precision. The host has it as it was given.
    constexpr double least_normal = std::numeric_limits<float>::min();
    if (row_norm < least_normal || scale < least_normal) return {residual, unbounded};
  }
  return {residual, size == 0 ? 0 : size / scale};
}

template <class Work>
EIGENSTREAM_PORTABLE void apply_term(Term term, Work work) {
  using F = std::remove_reference_t<decltype(work[0])>;
  F& target = work[term.target & ~Term::then_invert];
  const F updated = target - work[term.left] * work[term.pivot] * work[term.right];
  target = (term.target & Term::then_invert) != 0 ? F{1} / updated : updated;
}

/// A term of the substitutions, for the vector and for the probe that lies `order` slots behind it.
template <class Work>
EIGENSTREAM_PORTABLE void apply_with_probe(Term term, Work work, Slot order) {
  const auto multiplier = work[term.left] * work[term.pivot];
  const auto of_vector = work[term.target] - multiplier * work[term.right];
  const auto of_probe = work[term.target + order] - multiplier * work[term.right + order];
  work[term.target] = of_vector;
  work[term.target + order] = of_probe;
}

/// Scales each row by a power of two, and sets the probe. Returns the scaled matrix's ∞-norm, or infinity if a pivot
/// cannot be trusted.
template <Scalar F, Scalar T, class Team, class Work>
EIGENSTREAM_PORTABLE double factor_system(Team team, Work work, const ScheduleView& schedule, const T* values,
                                          bool single) {
  for (Slot slot = team.first(); slot < schedule.vector; slot += team.size()) work[slot] = F{0};
  team.sync();
  double norm = 0;
  for (int i = team.first(); i < schedule.order; i += team.size()) {
    const PivotRow row = schedule.rows[i];
    double largest = 0;
    double sum = 0;
    for (int k = row.begin; k < row.end; ++k) {
      const double size = rough_size(values[schedule.contributions[k].value]);
      largest = larger(largest, size);
      sum += size;
    }
    const int exponent = normalizing_exponent(largest);
    norm = larger(norm, sum * power_of_two(exponent));
    work[1 + i] = make_scalar<F>(exponent);
    work[schedule.vector + schedule.order + i] = make_scalar<F>(probe_entry(i));
    for (int k = row.begin; k < row.end; ++k) {
      const Contribution part = schedule.contributions[k];
      work[part.slot] += scalar_cast<F>(value_of(part, values, schedule.mirror) * power_of_two(exponent));
    }
  }
  team.sync();
  team.run(schedule.factor, [&](Term term) { apply_term(term, work); });
  for (int i = team.first(); i < schedule.order; i += team.size()) {
    if (!(rough_size(work[schedule.rows[i].pivot]) * smallest_trusted_pivot(single) < 1)) norm = unbounded;
  }
  return team.max(norm);
}

/// A lower bound on ‖A⁻¹‖∞, from the solved probe.
template <class Team, class Work>
EIGENSTREAM_PORTABLE double probed_size(Team team, Work work, const ScheduleView& schedule) {
  double size = 0;
  for (int i = team.first(); i < schedule.order; i += team.size()) {
    size = larger(size, rough_size(work[schedule.rows[i].pivot] * work[schedule.vector + schedule.order + i]));
  }
  return team.max(size);
}

/// Refines while that halves the backward error, which it returns. The probe may share the first solve's barriers.
template <Scalar F, Scalar T, class Team, class Work>
EIGENSTREAM_PORTABLE double solve_factored(Team team, Work work, const ScheduleView& schedule, const T* values,
                                           const T* b, T* x, Index stride, bool with_probe) {
  constexpr double good_enough = 4 * std::numeric_limits<Real<T>>::epsilon();
  constexpr int most_steps = 12;
  const auto set_right_side = [&](int i, Wide<T> entry) {
    work[schedule.vector + i] = scalar_cast<F>(entry * power_of_two(static_cast<int>(real(work[1 + i]))));
  };
  for (int i = team.first(); i < schedule.order; i += team.size()) {
    set_right_side(i, scalar_cast<Wide<T>>(b[schedule.rows[i].row * stride]));
  }
  team.sync();
  double previous = unbounded;
  for (int step = 1;; ++step) {
    if (with_probe && step == 1) {
      team.run(schedule.solve, [&](Term term) { apply_with_probe(term, work, schedule.order); });
    } else {
      team.run(schedule.solve, [&](Term term) { apply_term(term, work); });
    }
    double x_norm = 0;
    for (int i = team.first(); i < schedule.order; i += team.size()) {
      const PivotRow row = schedule.rows[i];
      T entry = scalar_cast<T>(work[row.pivot] * work[schedule.vector + i]);
      if (step > 1) entry += x[row.col * stride];
      x[row.col * stride] = entry;
      x_norm = larger(x_norm, rough_size(entry));
    }
    x_norm = team.max(x_norm);
    double error = 0;
    for (int i = team.first(); i < schedule.order; i += team.size()) {
      const PivotRow row = schedule.rows[i];
      const auto residual = row_residual(schedule, row, values, b[row.row * stride], x, stride, x_norm);
      set_right_side(i, residual.value);
      error = larger(error, residual.error);
    }
    error = team.max(error);
    if (error <= good_enough || error >= previous / 2 || step == most_steps) return error;
    previous = error;
  }
}

template <Scalar T, Scalar F, class Team, class Work>
EIGENSTREAM_PORTABLE void solve_system(Team team, Work work, const Systems<T, F>& systems, Index system) {
  const T* values = &systems.values(0, system);
  const double norm = factor_system<F>(team, work, systems.schedule, values, systems.single);
  double error = norm < unbounded ? 0 : unbounded;
  for (Index c = 0; c < systems.sides && error <= systems.acceptable; ++c) {
    error = larger(error, solve_factored<F>(team, work, systems.schedule, values, &systems.rhs(c, system),
                                            &systems.x(c, system), systems.sides, c == 0));
  }
  const double condition = norm * probed_size(team, work, systems.schedule);
  if (error > systems.acceptable || !(condition < largest_trusted_condition(systems.single))) error = unbounded;
  if (team.first() == 0) systems.errors[system] = error;
}

/// In cuda/replay.cu.
template <Scalar T, Scalar F>
void replay_on_gpu(Queue& queue, const Systems<T, F>& systems);

}  // namespace eigenstream::sparse
