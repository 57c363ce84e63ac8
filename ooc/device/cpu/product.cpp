// Each thread takes a part of a product, or some items of a batch, to the BLAS, which inside a team keeps to the
// calling thread. OpenBLAS's own threads wait for one another at every block, and never divide the inner dimension,
// which is the only long one in a panel's Vᴴ·A.
#include <omp.h>

#include "ooc/device/cpu/lapack.hpp"

namespace eigenstream::cpu {
namespace {

// Costs are in multiply-adds, of which a core does about 16 in a cycle.
constexpr double packing_cost = 25;   ///< of an entry of A or B
constexpr double summing_cost = 100;  ///< of an entry of a partial product
constexpr double meeting_cost = 3e5;  ///< of the team

/// Partial products lie outside the budgets, so each thread's is small.
constexpr Index most_partial_entries = 1 << 16;

/// The sizes of a thread's part.
struct Part {
  Index rows;
  Index cols;
  Index inner;
};

Part cheapest_part(const Part& whole, Index threads) {
  const auto cost = [&](const Part& part) {
    const auto face = static_cast<double>(part.rows * part.cols);
    const auto depth = static_cast<double>(part.inner);
    return depth * (face + packing_cost * static_cast<double>(part.rows + part.cols)) +
           (part.inner < whole.inner ? summing_cost * face + meeting_cost : 0);
  };
  const auto share = [](Index size, Index parts, Index unit) {
    return std::min(size, round_up(ceil_div(size, parts), unit));
  };
  Part best = whole;
  double least = cost(whole) - meeting_cost;
  for (Index down = 1; down <= threads; ++down) {
    for (Index across = 1; down * across <= threads; ++across) {
      Part part{share(whole.rows, down, 8), share(whole.cols, across, 4), whole.inner};
      if (part.rows * part.cols <= most_partial_entries) part.inner = share(whole.inner, threads / (down * across), 8);
      if (cost(part) >= least) continue;
      best = part;
      least = cost(part);
    }
  }
  return best;
}

Product item_of(const Product& batch, Index k) {
  Product item = batch;
  const Index size = size_of(batch.c.type);
  item.a.data += k * batch.stride_a * size;
  item.b.data += k * batch.stride_b * size;
  item.c.data += k * batch.stride_c * size;
  return item;
}

Product part_of(const Product& whole, Range rows, Range cols, Range inner) {
  Product part = whole;
  part.a = whole.op_a == Op::plain ? whole.a(rows, inner) : whole.a(inner, rows);
  part.b = whole.op_b == Op::plain ? whole.b(inner, cols) : whole.b(cols, inner);
  part.c = whole.c(rows, cols);
  return part;
}

template <std::floating_point R>
void add_numbers(const std::byte* from, std::byte* to, Index bytes) {
  const Index count = bytes / Index{sizeof(R)};
#pragma omp simd
  for (Index i = 0; i < count; ++i) reinterpret_cast<R*>(to)[i] += reinterpret_cast<const R*>(from)[i];
}

void multiply_in_parts(const Product& whole) {
  const AnyView c = whole.c;
  const Part part = cheapest_part({c.rows, c.cols, whole.inner()}, omp_get_max_threads());
  const auto rows = split({0, c.rows}, part.rows);
  const auto cols = split({0, c.cols}, part.cols);
  const auto layers = split({0, whole.inner()}, part.inner);
  const Index faces = std::ssize(rows) * std::ssize(cols);
  const Index count = faces * std::ssize(layers);
  if (count <= 1) return multiply_alone(whole);

  // The first layer goes into C, and the others are added to it in their order.
  thread_local std::vector<std::byte> memory;
  const Index column_bytes = c.rows * size_of(c.type);
  memory.resize(std::max(std::ssize(memory), column_bytes * c.cols * (std::ssize(layers) - 1)));
  const auto partial = [&, data = memory.data()](Index layer) {
    return AnyView{data + column_bytes * c.cols * (layer - 1), c.rows, c.cols, c.rows, c.type};
  };
  const auto add = is_single(c.type) ? add_numbers<float> : add_numbers<double>;
  FirstFailure failure;
#pragma omp parallel
  {
#pragma omp for schedule(static) nowait
    for (Index k = 0; k < count; ++k) {
      Product layer = whole;
      if (k >= faces) {
        layer.beta = 0;
        layer.c = partial(k / faces);
      }
      const Product mine =
          part_of(layer, rows[k % std::ssize(rows)], cols[k % faces / std::ssize(rows)], layers[k / faces]);
      failure.guard([&] { multiply_alone(mine); });
    }
    if (layers.size() > 1) {
#pragma omp barrier
#pragma omp for schedule(static) nowait
      for (Index j = 0; j < c.cols; ++j) {
        for (Index layer = 1; layer < std::ssize(layers); ++layer) {
          add(partial(layer).col_range({j, j + 1}).data, c.col_range({j, j + 1}).data, column_bytes);
        }
      }
    }
  }
  failure.rethrow();
}

}  // namespace

void multiply(const Product& product) {
  if (product.count < std::min(4, omp_get_max_threads() + 1)) {
    for (Index k = 0; k < product.count; ++k) multiply_in_parts(item_of(product, k));
    return;
  }
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic)
  for (Index k = 0; k < product.count; ++k) failure.guard([&] { multiply_alone(item_of(product, k)); });
  failure.rethrow();
}

}  // namespace eigenstream::cpu
