// The secular equation of one merge, 1/ρ + Σ z_i² / (d_i − λ) = 0, and the eigenvectors that its roots stand for.
// A root is kept as its nearest pole and an offset, so that every d_i − λ is known to high relative accuracy.
// For an SVD the poles are squares, d_i² − σ², and the table holds d_i, which gives their differences as accurately.
#pragma once

#include "ooc/device/lanes.hpp"

#ifdef __CUDACC__
#define EIGENSTREAM_REDUCTION(clause) _Pragma("unroll 4")
#else
#define EIGENSTREAM_PRAGMA(text) _Pragma(#text)
#define EIGENSTREAM_REDUCTION(clause) EIGENSTREAM_PRAGMA(omp simd clause)
#endif

namespace eigenstream {

/// The columns of a level's table, which has a row for each row of the matrix. Within a node, the undeflated poles
/// come first, ascending, and the deflated ones after them. Indices are whole numbers, exact in a double.
namespace field {
enum : std::uint8_t {
  pole,
  origin,  ///< the pole nearest to this row's root
  offset,
  weight,        ///< z as recomputed from the roots (Gu and Eisenstat), which is what makes the vectors orthogonal
  inverse_norm,  ///< of this row's eigenvector
  source,        ///< the row of the node's order that belongs in this row of its children's order
  rotation_first,
  rotation_second,
  cosine,
  sine,
  left_inverse_norm,  ///< stored for an SVD alone
  merged_first_row,   ///< this and the later ones are needed only while the level is built
  merged_last_row,
  coupling,
  unit,       ///< what the node's poles have been divided by
  first_row,  ///< of the children's eigenvector matrix
  last_row,
  node_begin,
  kept_end,
  inverse_rho,
  count
};

constexpr Index stored_count(bool singular) { return singular ? merged_first_row : left_inverse_norm; }
}  // namespace field

/// a / b within two roundings, for b far from overflow and underflow. A GPU's exact division branches, which keeps the
/// iterations of a sum from overlapping.
EIGENSTREAM_PORTABLE inline double quotient(double a, double b) {
#ifdef __CUDA_ARCH__
  double inverse = 0;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(b));
  const double error = fma(-b, inverse, 1.0);
  inverse = fma(fma(error, error, error), inverse, inverse);
  const double result = a * inverse;
  return fma(fma(-b, result, a), inverse, result);
#else
  return a / b;
#endif
}

EIGENSTREAM_PORTABLE inline double pole_gap(bool squared, double a, double b) {
  return squared ? (a - b) * (a + b) : a - b;
}

struct SecularRoot {
  double origin = 0;
  double offset = 0;
};

/// The `index`th root, for `count` strictly ascending poles `d`, nonzero `z` with ‖z‖ ≤ 1 and ρ > 0.
/// Each step solves a model with the root's two neighbouring poles that matches value and slope: Li's "fixed weight",
/// where the nearer pole keeps its own z², or his "middle way", where each side keeps its slope, changing from one to
/// the other when progress is slow. Bisection of a bracket is the safeguard. Newton's method finishes, since the
/// model's coefficients cancel where a cluster lies on one side of the root and a wide gap on the other.
template <bool squared = false, class Lanes = WarpLanes>
EIGENSTREAM_PORTABLE SecularRoot solve_secular(const double* d, const double* z, Index count, double inverse_rho,
                                               Index index, Index lane = 0) {
  if (count == 1) return {d[0], z[0] * z[0] / inverse_rho};
  constexpr double epsilon = std::numeric_limits<double>::epsilon();
  constexpr double least_offset = 1e-150;
  constexpr int model_steps = 8;
  constexpr int most_steps = 200;
  // No pole is nearer than the origin, so a Newton step of s·|x| leaves an error of s²·|x| at most.
  constexpr double newton_step = 5e-5;
  constexpr double final_step = 4e-9;

  const bool last = index == count - 1;
  const Index left = last ? index - 1 : index;
  const double gap = pole_gap(squared, d[left + 1], d[left]);
  double origin = d[index];
  double low = least_offset;
  double high = last ? (1 + 8 * epsilon) / inverse_rho : gap;
  double x = high / 2;
  double previous = 0;
  bool fixed_weight = true;
  bool bisected = false;
  for (int step = 0; step < most_steps; ++step) {
    // Far poles first: their terms are the small ones.
    double psi = 0;
    double psi_slope = 0;
    EIGENSTREAM_REDUCTION(reduction(+ : psi, psi_slope))
    for (Index i = lane; i <= left; i += Lanes::count) {
      const double ratio = quotient(z[i], pole_gap(squared, d[i], origin) - x);
      psi += z[i] * ratio;
      psi_slope += ratio * ratio;
    }
    double phi = 0;
    double phi_slope = 0;
    EIGENSTREAM_REDUCTION(reduction(+ : phi, phi_slope))
    for (Index i = count - 1 - lane; i > left; i -= Lanes::count) {
      const double ratio = quotient(z[i], pole_gap(squared, d[i], origin) - x);
      phi += z[i] * ratio;
      phi_slope += ratio * ratio;
    }
    psi = Lanes::total(psi);
    psi_slope = Lanes::total(psi_slope);
    phi = Lanes::total(phi);
    phi_slope = Lanes::total(phi_slope);
    const double f = inverse_rho + psi + phi;
    if (step == 0 && !last && f < 0) {
      origin = d[left + 1];
      x = -gap / 2;
      low = x;
      high = -least_offset;
    }
    if (std::fabs(f) <= 2 * epsilon * (inverse_rho + std::fabs(psi) + std::fabs(phi))) break;
    (f < 0 ? low : high) = x;
    const double correction = f / (psi_slope + phi_slope);
    if (std::fabs(correction) <= final_step * std::fabs(x)) return {origin, x - correction};
    if (std::fabs(correction) <= newton_step * std::fabs(x)) {
      x -= correction;
      continue;
    }

    // c + s₁/(p₁ − x) + s₂/(p₂ − x) = 0, where one of the poles p₁, p₂ is zero.
    const double p1 = pole_gap(squared, d[left], origin);
    const double p2 = pole_gap(squared, d[left + 1], origin);
    if (f * previous > 0 && std::fabs(f) > std::fabs(previous) / 10) fixed_weight = !fixed_weight;
    const bool stalled = step >= model_steps && !bisected && std::fabs(f) > std::fabs(previous) / 2;
    previous = f;
    if (fixed_weight && !last) {
      double& near = p1 == 0 ? psi_slope : phi_slope;
      const double ratio = z[p1 == 0 ? left : left + 1] / x;
      (p1 == 0 ? phi_slope : psi_slope) += std::fmax(near - ratio * ratio, 0.0);
      near = ratio * ratio;
    }
    const double c = f - (p1 - x) * psi_slope - (p2 - x) * phi_slope;
    const double s1 = (p1 - x) * (p1 - x) * psi_slope;
    const double s2 = (p2 - x) * (p2 - x) * phi_slope;
    const double a = c * (p1 + p2) + s1 + s2;
    const double b = s1 * p2 + s2 * p1;
    const double skew = c * gap - s1 + s2;
    const double root = (last ? -1 : 1) * std::sqrt(skew * skew + 4 * s1 * s2);
    double next = (a > 0) == !last ? 2 * b / (a + root) : (a - root) / (2 * c);
    bisected = stalled || !(low < next && next < high);
    if (bisected) {
      const double ratio = high / low;
      next = ratio > 4 || ratio < 0.25 ? low * std::sqrt(ratio) : (low + high) / 2;
      if (next <= low || next >= high) break;
    }
    x = next;
  }
  return {origin, x};
}

/// The rows whose equations a worker solves. Workers take them in turn, since deflated ones lie together.
struct RowShare {
  Index first = 0;
  Index stride = 1;

  EIGENSTREAM_PORTABLE Index row(Index turn) const { return first + stride * turn; }
};

namespace kernels {

/// The undeflated rows of the node that row `i` is in.
EIGENSTREAM_PORTABLE inline Range kept_rows(View<double> table, Index i) {
  return {static_cast<Index>(table(i, field::node_begin)), static_cast<Index>(table(i, field::kept_end))};
}

/// `Lanes` share the terms of one row's sums, here and below.
template <bool squared, class Lanes = WarpLanes>
struct SecularRoots {
  View<double> table;
  RowShare share;
  EIGENSTREAM_PORTABLE void operator()(Index first_index, Index second_index, Index /*k*/) const {
    const Index lane = Lanes::own(first_index);
    const Index j = share.row(Lanes::row(first_index, second_index));
    const Range kept = kept_rows(table, j);
    SecularRoot root{table(j, field::pole), 0};
    if (kept.contains(j)) {
      root = solve_secular<squared, Lanes>(&table(kept.begin, field::pole), &table(kept.begin, field::coupling),
                                           kept.size(), table(j, field::inverse_rho), j - kept.begin, lane);
    }
    if (lane > 0) return;
    table(j, field::origin) = root.origin;
    table(j, field::offset) = root.offset;
  }
};

/// ρ·ẑ_i² = (λ_i − d_i)·Π (d_i − λ_j)/(d_i − d_j). Only ẑ's direction matters, so ρ is left in.
template <bool squared, class Lanes = WarpLanes>
struct SecularWeights {
  View<double> table;
  RowShare share;
  EIGENSTREAM_PORTABLE void operator()(Index first_index, Index second_index, Index /*k*/) const {
    const Index lane = Lanes::own(first_index);
    const Index i = share.row(Lanes::row(first_index, second_index));
    const Range kept = kept_rows(table, i);
    if (!kept.contains(i)) {
      if (lane == 0) table(i, field::weight) = 0;
      return;
    }
    const double* d = &table(0, field::pole);
    const double* origin = &table(0, field::origin);
    const double* offset = &table(0, field::offset);
    const double pole = d[i];
    double product = 1;
    EIGENSTREAM_REDUCTION(reduction(* : product))
    for (Index j = kept.begin + lane; j < kept.end; j += Lanes::count) {
      product *= quotient(pole_gap(squared, pole, origin[j]) - offset[j], j == i ? -1 : pole_gap(squared, pole, d[j]));
    }
    product = Lanes::product(product);
    if (lane == 0) table(i, field::weight) = std::copysign(std::sqrt(product), table(i, field::coupling));
  }
};

/// Each eigenvector's norm, and the first and last rows of the merged node's eigenvector matrix. An SVD's right
/// vectors are those, and its left ones have the entries −1 and then d_i times theirs.
template <bool squared, class Lanes = WarpLanes>
struct SecularNorms {
  View<double> table;
  RowShare share;
  EIGENSTREAM_PORTABLE void operator()(Index first_index, Index second_index, Index /*k*/) const {
    const Index lane = Lanes::own(first_index);
    const Index j = share.row(Lanes::row(first_index, second_index));
    const Range kept = kept_rows(table, j);
    const double* first_row = &table(0, field::first_row);
    const double* last_row = &table(0, field::last_row);
    double squares = 1;
    double left_squares = 1;
    double first = first_row[j];
    double last = last_row[j];
    if (kept.contains(j)) {
      const double* d = &table(0, field::pole);
      const double* weight = &table(0, field::weight);
      const double origin = table(j, field::origin);
      const double offset = table(j, field::offset);
      squares = first = last = 0;
      // From each end towards the root. Added after the largest square, thousands of small ones would be lost whole,
      // and the norm's error would grow with n rather than with its square root.
      for (const Index direction : {1, -1}) {
        const Index start = direction > 0 ? kept.begin : kept.end - 1;
        const Index terms = direction > 0 ? j + 1 - kept.begin : kept.end - 1 - j;
        double side_squares = 0;
        double side_left_squares = 0;
        EIGENSTREAM_REDUCTION(reduction(+ : side_squares, side_left_squares, first, last))
        for (Index term = lane; term < terms; term += Lanes::count) {
          const Index i = start + direction * term;
          const double entry = quotient(weight[i], pole_gap(squared, d[i], origin) - offset);
          side_squares += entry * entry;
          if constexpr (squared) side_left_squares += (d[i] * entry) * (d[i] * entry);
          first += first_row[i] * entry;
          last += last_row[i] * entry;
        }
        squares += Lanes::total(side_squares);
        left_squares += Lanes::total(side_left_squares);
      }
      first = Lanes::total(first);
      last = Lanes::total(last);
    }
    if (lane > 0) return;
    const double inverse_norm = 1 / std::sqrt(squares);
    table(j, field::inverse_norm) = inverse_norm;
    table(j, field::left_inverse_norm) = 1 / std::sqrt(left_squares);
    table(j, field::merged_first_row) = first * inverse_norm;
    table(j, field::merged_last_row) = last * inverse_norm;
  }
};

}  // namespace kernels
}  // namespace eigenstream
