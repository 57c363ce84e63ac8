#include "solver/iterative/thin.hpp"

#include "ooc/algebra/cpu/simd.hpp"
#include "ooc/device/launch.hpp"
#include "solver/iterative/cuda/thin.hpp"

namespace eigenstream {
namespace {

/// Shorter vectors stay in a cache, or take no longer than a launch.
constexpr Index least_thin_rows = 1024;
constexpr Index least_thin_rows_on_gpu = 1 << 16;
constexpr Index widest_block_on_host = 16;

/// Of these the block's part stays in a core's cache while the basis goes by.
constexpr Index thin_piece_rows = 1024;

/// The sums are added up by stripes, so that they do not depend on the number of threads.
constexpr Index most_thin_stripes = 64;
constexpr Index thin_entries_worth_a_team = 1 << 17;

/// Calls `work<count>(first)` for runs of `widest` columns, and then for single ones.
template <int widest, class Work>
EIGENSTREAM_INLINE void by_runs(Index cols, const Work& work) {
  const Index grouped = round_down(cols, widest);
  for (Index first = 0; first < grouped; first += widest) work.template operator()<widest>(first);
  for (Index first = grouped; first < cols; ++first) work.template operator()<1>(first);
}

/// The columns of x in a tile with four of y, for which there are registers.
template <int bytes>
constexpr int thin_tile_columns = bytes == 64 ? 4 : 2;

template <int bytes, int m, int n, class R>
EIGENSTREAM_INLINE void add_dots(View<const R> x, View<const R> y, View<double> totals) {
  using Pack = cpu::Pack<R, bytes>;
  const Index packed = round_down(x.rows, Pack::size);
  Pack sums[m][n];
  for (Index r = 0; r < packed; r += Pack::size) {
#pragma GCC unroll 4
    for (int i = 0; i < m; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < n; ++j) sums[i][j].parts += Pack(&x(r, i)).parts * Pack(&y(r, j)).parts;
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < m; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < n; ++j) totals(i, j) += sums[i][j].total();
  }
  for (Index r = packed; r < x.rows; ++r) {
    for (int k = 0; k < m * n; ++k) totals(k % m, k / m) += x(r, k % m) * y(r, k / m);
  }
}

template <int bytes, int m, int n, class R>
EIGENSTREAM_INLINE void add_combinations(R alpha, View<const R> x, View<const R> weights, View<R> y) {
  using Pack = cpu::Pack<R, bytes>;
  const Index packed = round_down(x.rows, Pack::size);
  R factors[m][n];
  for (int k = 0; k < m * n; ++k) factors[k % m][k / m] = alpha * weights(k % m, k / m);
  for (Index r = 0; r < packed; r += Pack::size) {
    Pack terms[m];
#pragma GCC unroll 4
    for (int i = 0; i < m; ++i) terms[i] = Pack(&x(r, i));
#pragma GCC unroll 4
    for (int j = 0; j < n; ++j) {
      Pack sum(&y(r, j));
#pragma GCC unroll 4
      for (int i = 0; i < m; ++i) sum.add(factors[i][j], terms[i]);
      sum.store(&y(r, j));
    }
  }
  for (Index r = packed; r < x.rows; ++r) {
    for (int k = 0; k < m * n; ++k) y(r, k / m) += factors[k % m][k / m] * x(r, k % m);
  }
}

/// Calls `work<bytes, m, n>(of_x, of_y)` with the columns of each tile.
template <class Work>
void for_each_thin_tile(Index x_cols, Index y_cols, const Work& work) {
  cpu::with_widest_vectors([&]<int bytes>() {
    by_runs<thin_tile_columns<bytes>>(x_cols, [&]<int m>(Index i) {
      by_runs<4>(y_cols, [&]<int n>(Index j) { work.template operator()<bytes, m, n>({i, i + m}, {j, j + n}); });
    });
  });
}

template <class R>
void multiply_across_here(View<const R> x, View<const R> y, View<R> products) {
  const auto stripes = split({0, x.rows}, round_up(ceil_div(x.rows, most_thin_stripes), thin_piece_rows));
  Matrix<double> sums(x.cols, y.cols * std::ssize(stripes));
#pragma omp parallel for schedule(static) if (x.rows * (x.cols + y.cols) > thin_entries_worth_a_team)
  for (Index k = 0; k < std::ssize(stripes); ++k) {
    for (Index first = stripes[k].begin; first < stripes[k].end; first += thin_piece_rows) {
      const Range rows{first, std::min(first + thin_piece_rows, x.rows)};
      for_each_thin_tile(x.cols, y.cols, [&]<int bytes, int m, int n>(Range i, Range j) {
        add_dots<bytes, m, n>(x(rows, i), y(rows, j), sums.view()(i, j + k * y.cols));
      });
    }
  }
  for (Index j = 0; j < y.cols; ++j) {
    for (Index i = 0; i < x.cols; ++i) {
      double total = 0;
      for (Index k = j; k < sums.cols(); k += y.cols) total += sums(i, k);
      products(i, j) = static_cast<R>(total);
    }
  }
}

template <class R>
void combine_columns_here(R alpha, View<const R> x, View<const R> weights, bool added, View<R> y) {
#pragma omp parallel for schedule(static) if (x.rows * (x.cols + y.cols) > thin_entries_worth_a_team)
  for (Index first = 0; first < x.rows; first += thin_piece_rows) {
    const Range rows{first, std::min(first + thin_piece_rows, x.rows)};
    for (Index j = 0; !added && j < y.cols; ++j) std::fill_n(&y(first, j), rows.size(), R{0});
    for_each_thin_tile(x.cols, y.cols, [&]<int bytes, int m, int n>(Range i, Range j) {
      add_combinations<bytes, m, n>(alpha, x(rows, i), weights(i, j), y(rows, j));
    });
  }
}

/// Complex numbers have twice the arithmetic for each byte, which hides the BLAS's copies.
bool thin_on_host(const Queue& queue, AnyConstView x, Index width) {
  return queue.kind() == DeviceKind::cpu && !is_complex_type(x.type) && x.rows >= least_thin_rows && width > 0 &&
         width <= widest_block_on_host;
}

/// Returns whether the shapes are thin and the queue is a GPU's, which has then done the work.
template <class Work>
bool run_thin_on_gpu(Queue& queue, Index rows, Index basis, Index width, const Work& work) {
  return rows >= least_thin_rows_on_gpu && std::min(basis, width) > 0 && basis <= cuda::widest_thin_basis &&
         width <= cuda::widest_thin_block && run_if_cuda(queue, work);
}

}  // namespace

std::span<std::byte> take_thin_sums(Layout& layout, Index rows, ScalarType type) {
  return layout.take_bytes(rows >= least_thin_rows_on_gpu ? cuda::thin_sums * size_of(type) : 0);
}

void multiply_across(Queue& queue, AnyConstView x, AnyConstView y, AnyView products, std::span<std::byte> sums) {
  const auto on_gpu = [&](auto& gpu) { cuda::multiply_across(gpu, x, y, products, sums); };
  if (!sums.empty() && run_thin_on_gpu(queue, x.rows, std::max(x.cols, y.cols), std::min(x.cols, y.cols), on_gpu))
    return;
  if (!thin_on_host(queue, x, std::min(x.cols, y.cols)))
    return gemm(queue, Op::adjoint, Op::plain, 1, x, y, 0, products);
  queue.run_on_host([=] {
    if (is_single(x.type)) return multiply_across_here(x.as<float>(), y.as<float>(), products.as<float>());
    multiply_across_here(x.as<double>(), y.as<double>(), products.as<double>());
  });
}

void combine_columns(Queue& queue, double alpha, AnyConstView x, AnyConstView weights, double beta, AnyView y) {
  const auto on_gpu = [&](auto& gpu) { cuda::combine_columns(gpu, alpha, x, weights, beta != 0, y); };
  if (run_thin_on_gpu(queue, x.rows, x.cols, y.cols, on_gpu)) return;
  if (!thin_on_host(queue, x, y.cols)) return gemm(queue, Op::plain, Op::plain, alpha, x, weights, beta, y);
  queue.run_on_host([=] {
    if (is_single(x.type))
      return combine_columns_here(static_cast<float>(alpha), x.as<float>(), weights.as<float>(), beta != 0,
                                  y.as<float>());
    combine_columns_here(alpha, x.as<double>(), weights.as<double>(), beta != 0, y.as<double>());
  });
}

void divide_columns(Queue& queue, AnyConstView lower, AnyView x) {
  if (!run_thin_on_gpu(queue, x.rows, x.cols, x.cols, [&](auto& gpu) { cuda::divide_columns(gpu, lower, x); }))
    solve_triangular(queue, Hand::right, Op::adjoint, lower, x);
}

void draw_columns(Context& context, AnyView x, std::uint64_t seed, Index row, Index col) {
  Queue& queue = context.compute();
  if (!run_thin_on_gpu(queue, x.rows, x.cols, x.cols, [&](auto& gpu) { cuda::draw_columns(gpu, x, seed, row, col); }))
    fill_random(context, queue, x, seed, row, col);
}

}  // namespace eigenstream
