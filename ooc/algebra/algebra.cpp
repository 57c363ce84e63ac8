#include "ooc/algebra/algebra.hpp"

#include "ooc/algebra/blas.hpp"
#include "ooc/algebra/cuda/libraries.hpp"
#include "ooc/algebra/cuda/split_product.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "ooc/io/random.hpp"
#include "ooc/tiles/transfer.hpp"

namespace eigenstream {
namespace {

struct Combination {
  double alpha = 1;
  AnyConstView weights;
  bool transposed = false;
  bool conjugated = false;
  bool added = false;
  bool by_rows = false;
};

void combine_entries(Queue& queue, AnyConstView from, AnyView to, const Combination& how) {
  dispatch(to.type, [&]<Scalar T>() {
    launch(queue, {to.rows, to.cols},
           kernels::Combine<T>{from.as<T>(), to.as<T>(), static_cast<Real<T>>(how.alpha),
                               how.weights.as<Real<T>>().data, how.transposed, how.conjugated, how.added, how.by_rows});
  });
}

}  // namespace

void AnyMatrix::sum_over(Communicator& workers) {
  dispatch(type_, [&]<Scalar T>() { workers.sum(view().as<T>().data, rows_ * cols_); });
}

void gemm(Queue& queue, Op op_a, Op op_b, double alpha, AnyConstView a, AnyConstView b, double beta, AnyView c,
          std::span<std::byte> halves) {
  if (c.empty()) return;
  const Product product{op_a, op_b, alpha, a, b, beta, c};
  if (product.inner() == 0) return beta == 0 ? fill_zero(queue, c) : void();
  bool done = false;
  if (!halves.empty()) run_if_cuda(queue, [&](auto& q) { done = cuda::multiply_split(q, product, halves); });
  if (!done) queue.multiply(product);
}

void solve_triangular(Queue& queue, Hand hand, Op op, AnyConstView lower, AnyView x) {
  if (x.empty()) return;
  const bool left = hand == Hand::left;
  if (run_if_cuda(queue, [&](auto& q) { cuda::solve_triangular(q, left, op, lower, x); })) return;
  queue.run_on_host([=] { cpu::solve_triangular(left, op, lower, x); });
}

void fill_zero(Queue& queue, AnyView a) {
  dispatch(a.type, [&]<Scalar T>() { fill_zero<T>(queue, a.as<T>()); });
}

void impose(Queue& queue, kernels::Pattern pattern, AnyView a) {
  dispatch(a.type, [&]<Scalar T>() { launch(queue, {a.rows, a.cols}, kernels::Impose<T>{a.as<T>(), pattern}); });
}

void copy(Queue& queue, AnyConstView from, AnyView to, double factor) {
  dispatch(to.type, [&]<Scalar T>() { copy<T>(queue, from.as<T>(), to.as<T>(), static_cast<Real<T>>(factor)); });
}

void copy_adjoint(Queue& queue, AnyConstView from, AnyView to) {
  combine_entries(queue, from, to, {.transposed = true, .conjugated = true});
}

void conjugate(Queue& queue, AnyView a) {
  if (is_complex_type(a.type)) combine_entries(queue, a, a, {.conjugated = true});
}

void add_scaled(Queue& queue, AnyConstView from, AnyView to, double factor, AnyConstView weights) {
  combine_entries(queue, from, to, {.alpha = factor, .weights = weights, .added = true});
}

void scale_rows(Queue& queue, AnyView a, AnyConstView weights) {
  combine_entries(queue, a, a, {.weights = weights, .by_rows = true});
}

void scale_columns(Queue& queue, AnyView a, AnyConstView weights) {
  combine_entries(queue, a, a, {.weights = weights});
}

void put_real_column(Context& context, std::span<const double> values, AnyView column) {
  const Index count = std::ssize(values);
  if (count == 0) return;
  AnyMatrix rounded(count, 1, column.type);
  convert(View<const double>{values.data(), count, 1, count}, rounded.view());
  context.put(rounded.view(), column.row_range({0, count}));
}

void fill_random(Context& context, Queue& queue, AnyView a, std::uint64_t seed, Index row, Index col) {
  if (a.empty()) return;
  read_pieces_to_device(context, queue, a, [&](Index top, Index left, AnyView piece) {
    for_each_part(piece,
                  [&](Index i, Index j, AnyView part) { fill_gaussian(part, row + top + i, col + left + j, seed); });
  });
}

Matrix<Complex128> fetch(Context& context, AnyConstView a) {
  AnyMatrix narrow_copy(a.rows, a.cols, a.type);
  context.get(a, narrow_copy.view());
  Matrix<Complex128> wide(a.rows, a.cols);
  convert(narrow_copy.view(), wide.view());
  return wide;
}

std::vector<double> fetch_real_column(Context& context, AnyConstView column) {
  const Matrix<Complex128> wide = fetch(context, column);
  std::vector<double> values(column.rows);
  for (Index i = 0; i < column.rows; ++i) values[i] = wide(i, 0).re;
  return values;
}

void ColumnSquares::add(Queue& queue, AnyConstView a, double weight) const {
  dispatch(a.type,
           [&]<Scalar T>() { launch(queue, {stripes, a.cols}, kernels::AddSquares<T>{a.as<T>(), sums_, weight}); });
}

std::vector<double> ColumnSquares::sums(Context& context) const {
  Matrix<double> parts(stripes, sums_.cols);
  context.get(sums_, parts.view());
  std::vector<double> totals(sums_.cols);
  for (Index j = 0; j < sums_.cols; ++j) {
    for (Index stripe = 0; stripe < stripes; ++stripe) totals[j] += parts(stripe, j);
  }
  return totals;
}

std::vector<double> ColumnSquares::norms(Context& context, AnyConstView a) const {
  clear(context.compute());
  add(context.compute(), a);
  std::vector<double> found = sums(context);
  found.resize(a.cols);
  for (double& norm : found) norm = std::sqrt(norm);
  return found;
}

}  // namespace eigenstream
