// The deflation that turns two solved nodes into one secular equation. It is serial within a node. The host runs it for
// one large tree, and the device for a forest of many small ones.
#pragma once

#include "solver/tree/secular.hpp"

namespace eigenstream {

/// The solved nodes of one depth, side by side: their values, and the outer rows of their right vectors.
struct Frontier {
  static constexpr Index number_columns = 4;
  static constexpr Index list_columns = 3;

  Frontier(View<double> numbers, View<Index> lists)
      : values(numbers.data),
        first_row(numbers.col_range({1, 2}).data),
        last_row(numbers.col_range({2, 3}).data),
        coupling(numbers.col_range({3, 4}).data),
        ascending(lists.data),
        kept(lists.col_range({1, 2}).data),
        deflated(lists.col_range({2, 3}).data) {}

  /// Takes row i from the table of a level whose secular equations have been solved.
  EIGENSTREAM_PORTABLE void advance(View<const double> table, bool singular, Index i) const {
    const double origin = table(i, field::origin);
    const double offset = table(i, field::offset);
    const double root = singular && offset != 0 ? std::sqrt(origin * origin + offset) : origin + offset;
    values[i] = root * table(i, field::unit);
    first_row[i] = table(i, field::merged_first_row);
    last_row[i] = table(i, field::merged_last_row);
  }

  double* values;
  double* first_row;
  double* last_row;
  // A merge has its own rows of the rest.
  double* coupling;
  Index* ascending;  ///< the node's rows in the order of their values, which the caller of a merge fills in
  Index* kept;
  Index* deflated;
};

/// One node while it is deflated. Its rows are named by their places in its children.
class Merge {
 public:
  EIGENSTREAM_PORTABLE Merge(Range rows, Index middle, const Frontier& frontier, View<double> table)
      : rows_(rows), middle_(middle), frontier_(frontier), table_(table) {}

  // Each of these three fills the node's rows of the table.

  /// As LAPACK's dlaed2, for the entry that joins the children.
  EIGENSTREAM_PORTABLE void deflate_tridiagonal(double coupling) {
    const double rho = 2 * std::fabs(coupling);
    double largest = 0;
    for (Index i = rows_.begin; i < rows_.end; ++i) {
      z(i) = take_meeting_row(i) * (i >= middle_ && coupling < 0 ? -std::sqrt(0.5) : std::sqrt(0.5));
      largest = std::fmax(largest, std::fmax(std::fabs(d(i)), std::fabs(z(i))));
    }
    const double tolerance = 4 * std::numeric_limits<double>::epsilon() * largest;

    for (Index place = rows_.begin; place < rows_.end; ++place) {
      const Index q = frontier_.ascending[place];
      if (rho * std::fabs(z(q)) <= tolerance) {
        deflate(q);
        continue;
      }
      if (kept_ > 0) deflate_last_if_close(q, tolerance);
      keep(q);
    }
    finish(rho, 1);
  }

  /// As LAPACK's dlasd2, for the two entries of the row that joins the children. In their vectors the node is diag(d)
  /// with the row z in place of the first child's zero. A node that is not `square` has a null vector.
  EIGENSTREAM_PORTABLE void deflate_bidiagonal(double alpha, double beta, bool square) {
    const Index zero = middle_ - 1;
    const Index null = square ? -1 : rows_.end - 1;

    // Each node has its own scale, since its squares must not underflow.
    double largest = std::fmax(std::fmax(std::fabs(alpha), std::fabs(beta)), std::numeric_limits<double>::denorm_min());
    for (Index i = rows_.begin; i < rows_.end; ++i) largest = std::fmax(largest, d(i));
    const double unit = std::ldexp(1.0, std::ilogb(largest));
    for (Index i = rows_.begin; i < rows_.end; ++i) {
      d(i) /= unit;
      z(i) = take_meeting_row(i) * ((i < middle_ ? alpha : beta) / unit);
    }
    const double tolerance = 4 * std::numeric_limits<double>::epsilon() * (largest / unit);

    if (null >= 0) rotate(null, zero, rotation(null, zero));
    if (std::fabs(z(zero)) <= tolerance) z(zero) = tolerance;
    keep(zero);
    for (Index place = rows_.begin; place < rows_.end; ++place) {
      const Index q = frontier_.ascending[place];
      if (q == zero || q == null) continue;
      if (std::fabs(z(q)) <= tolerance) {
        deflate(q);
        continue;
      }
      if (kept_ > 1) deflate_last_if_close(q, tolerance);
      keep(q);
    }
    if (null >= 0) deflate(null);
    if (kept_ > 1) d(kept_row(1)) = std::fmax(d(kept_row(1)), tolerance / 2);

    double rho = 0;
    for (Index place = 0; place < kept_; ++place) rho += z(kept_row(place)) * z(kept_row(place));
    for (Index place = 0; place < kept_; ++place) z(kept_row(place)) /= std::sqrt(rho);
    finish(rho, unit);
  }

  /// For a node of one row, which is its only child.
  EIGENSTREAM_PORTABLE void pass_on() {
    z(rows_.begin) = 0;
    deflate(rows_.begin);
    finish(0, 1);
  }

  /// The poles that were not deflated.
  EIGENSTREAM_PORTABLE Index kept() const { return kept_; }
  /// They are listed in the table from the node's first row on.
  EIGENSTREAM_PORTABLE Index rotations() const { return rotations_; }

 private:
  struct Rotation {
    double cosine = 1;
    double sine = 0;
    double length = 0;
  };

  EIGENSTREAM_PORTABLE double& d(Index i) const { return frontier_.values[i]; }
  EIGENSTREAM_PORTABLE double& z(Index i) const { return frontier_.coupling[i]; }
  EIGENSTREAM_PORTABLE Index& kept_row(Index place) const { return frontier_.kept[rows_.begin + place]; }
  EIGENSTREAM_PORTABLE void keep(Index i) { kept_row(kept_++) = i; }
  EIGENSTREAM_PORTABLE void deflate(Index i) { frontier_.deflated[rows_.begin + deflated_++] = i; }

  /// The coupling starts as the rows of the children's vectors that meet in the middle.
  EIGENSTREAM_PORTABLE double take_meeting_row(Index i) const {
    double& entry = i < middle_ ? frontier_.last_row[i] : frontier_.first_row[i];
    const double taken = entry;
    entry = 0;
    return taken;
  }

  EIGENSTREAM_PORTABLE Rotation rotation(Index p, Index q) const {
    const double length = std::hypot(z(p), z(q));
    if (length < std::numeric_limits<double>::min()) return {.length = length};
    return {z(q) / length, -z(p) / length, length};
  }

  /// Moves all of z(p) into z(q).
  EIGENSTREAM_PORTABLE void rotate(Index p, Index q, Rotation by) {
    const auto turn = [&](double* row) {
      const double old = row[p];
      row[p] = by.cosine * old + by.sine * row[q];
      row[q] = by.cosine * row[q] - by.sine * old;
    };
    z(q) = by.length;
    z(p) = 0;
    turn(frontier_.first_row);
    turn(frontier_.last_row);
    const Index listed = rows_.begin + rotations_++;
    table_(listed, field::rotation_first) = static_cast<double>(p);
    table_(listed, field::rotation_second) = static_cast<double>(q);
    table_(listed, field::cosine) = by.cosine;
    table_(listed, field::sine) = by.sine;
  }

  /// Rotates the last kept row into `q`, if that leaves no more than `tolerance` between them. Both poles follow the
  /// rotation, so that the error does not grow along a chain of close ones.
  EIGENSTREAM_PORTABLE void deflate_last_if_close(Index q, double tolerance) {
    const Index p = kept_row(kept_ - 1);
    const double gap = d(q) - d(p);
    // Most poles are far apart, which shows without the rotation's root and divisions.
    if (std::fabs(gap * z(p) * z(q)) > 2 * tolerance * (z(p) * z(p) + z(q) * z(q))) return;
    const Rotation by = rotation(p, q);
    if (std::fabs(gap * by.cosine * by.sine) > tolerance) return;
    rotate(p, q, by);
    d(p) += gap * by.sine * by.sine;
    d(q) -= gap * by.sine * by.sine;
    deflate(p);
    --kept_;
  }

  /// For ‖z‖ ≤ 1 and poles that have been divided by `unit`.
  EIGENSTREAM_PORTABLE void finish(double rho, double unit) const {
    const double inverse_rho = kept_ > 0 ? 1 / rho : 0;
    for (Index i = rows_.begin; i < rows_.end; ++i) {
      const Index from = i - rows_.begin < kept_ ? frontier_.kept[i] : frontier_.deflated[i - kept_];
      // Loads first: a GPU's thread would otherwise wait for each in turn.
      const double pole = d(from);
      const double coupling = z(from);
      const double first_row = frontier_.first_row[from];
      const double last_row = frontier_.last_row[from];
      table_(from, field::source) = static_cast<double>(i);
      table_(i, field::pole) = pole;
      table_(i, field::coupling) = coupling;
      table_(i, field::unit) = unit;
      table_(i, field::first_row) = first_row;
      table_(i, field::last_row) = last_row;
      table_(i, field::node_begin) = static_cast<double>(rows_.begin);
      table_(i, field::kept_end) = static_cast<double>(rows_.begin + kept_);
      table_(i, field::inverse_rho) = inverse_rho;
    }
  }

  Range rows_;
  Index middle_;
  Frontier frontier_;
  View<double> table_;
  Index kept_ = 0;
  Index deflated_ = 0;
  Index rotations_ = 0;
};

}  // namespace eigenstream
