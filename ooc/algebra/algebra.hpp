// Matrix operations on views whose scalar type is known at run time, so that an algorithm is compiled once for all
// four types. The operands of one call have one type, and are on the device unless a comment says otherwise.
#pragma once

#include "ooc/algebra/algebra_kernels.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream {

/// A zero-initialized matrix in ordinary host memory, too small to count against a budget.
class AnyMatrix {
 public:
  AnyMatrix() = default;
  AnyMatrix(Index rows, Index cols, ScalarType type)
      : rows_(rows), cols_(cols), type_(type), bytes_(rows * cols * size_of(type)) {}

  bool empty() const { return bytes_.empty(); }
  AnyView view() { return {bytes_.data(), rows_, cols_, std::max<Index>(rows_, 1), type_}; }
  AnyConstView view() const { return {bytes_.data(), rows_, cols_, std::max<Index>(rows_, 1), type_}; }
  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  /// Collective.
  void sum_over(Communicator& workers);

 private:
  Index rows_ = 0;
  Index cols_ = 0;
  ScalarType type_ = ScalarType::float64;
  std::vector<std::byte> bytes_;
};

/// One matrix as the buffers of an Allocated.
struct OneMatrix {
  OneMatrix(Layout& layout, Index rows, Index cols, ScalarType type) : matrix(layout.take(rows, cols, type)) {}
  AnyView matrix;
};

/// c ← alpha·op(a)·op(b) + beta·c. If the inner dimension is zero, beta is 0 or 1. With room in `halves`, a
/// GPU makes a large single-precision product from half-precision ones, so checks give none.
void gemm(Queue& queue, Op op_a, Op op_b, double alpha, AnyConstView a, AnyConstView b, double beta, AnyView c,
          std::span<std::byte> halves = {});

enum class Hand : std::uint8_t { left, right };

/// x ← op(L)⁻¹·x or x·op(L)⁻¹, for the lower triangle L.
void solve_triangular(Queue& queue, Hand hand, Op op, AnyConstView lower, AnyView x);

void fill_zero(Queue& queue, AnyView a);
void impose(Queue& queue, kernels::Pattern pattern, AnyView a);

/// to ← factor·from, where the two are the same matrix or do not overlap.
void copy(Queue& queue, AnyConstView from, AnyView to, double factor = 1);
void copy_adjoint(Queue& queue, AnyConstView from, AnyView to);
void conjugate(Queue& queue, AnyView a);

/// to += factor·from·diag(weights), where `weights` is a real column or empty.
void add_scaled(Queue& queue, AnyConstView from, AnyView to, double factor, AnyConstView weights = {});

/// a ← diag(weights)·a or a·diag(weights), for a real column of weights.
void scale_rows(Queue& queue, AnyView a, AnyConstView weights);
void scale_columns(Queue& queue, AnyView a, AnyConstView weights);

/// From the host to the top of a real column, rounded to its type.
void put_real_column(Context& context, std::span<const double> values, AnyView column);

/// The block from (row, col) on of the seed's endless Gaussian matrix, in the order of `queue`.
void fill_random(Context& context, Queue& queue, AnyView a, std::uint64_t seed, Index row = 0, Index col = 0);

/// Both wait for the compute queue.
Matrix<Complex128> fetch(Context& context, AnyConstView a);
std::vector<double> fetch_real_column(Context& context, AnyConstView column);

/// Sums of squares for up to `cols` columns, in double precision.
class ColumnSquares {
 public:
  ColumnSquares(Layout& layout, Index cols) : sums_(layout.take<double>(stripes, cols)) {}

  void clear(Queue& queue) const { fill_zero(queue, AnyView(sums_)); }
  void add(Queue& queue, AnyConstView a, double weight = 1) const;
  std::vector<double> sums(Context& context) const;

  /// All three steps, and the square roots.
  std::vector<double> norms(Context& context, AnyConstView a) const;

 private:
  static constexpr Index stripes = 32;
  View<double> sums_;
};

}  // namespace eigenstream
