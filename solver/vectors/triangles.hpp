// The triangular factors of block reflectors I − V·T·Vᴴ.
#pragma once

#include "ooc/algebra/blas.hpp"
#include "solver/vectors/reflector_kernels.hpp"

namespace eigenstream {

/// Turns each diag(tau) in `t` into T. `gram` holds VᴴV, and is destroyed.
template <Scalar T>
void join_triangles(Queue& queue, Stack<T> gram, Stack<T> t) {
  constexpr Index least_joined_by_products = 64;
  const Index width = t.first.cols;
  for (Index size = 1; size < std::min(width, least_joined_by_products); size *= 2) {
    for (const bool second_pass : {false, true}) {
      launch(queue, {size, ceil_div(width, 2 * size) * size, t.count},
             kernels::JoinTriangles<T>{gram, t, size, second_pass});
    }
  }
  for (Index size = least_joined_by_products; size < width; size *= 2) {
    for (const Range pair : split({0, width}, 2 * size)) {
      const Range first{pair.begin, pair.begin + size};
      const Range second{first.end, pair.end};
      if (second.empty()) continue;
      const Stack<T> half = gram(first, second - size);
      gemm<T>(queue, Op::plain, Op::plain, 1, gram(first, second), t(second, second), 0, half);
      gemm<T>(queue, Op::plain, Op::plain, -1, t(first, first), half, 0, t(first, second));
    }
  }
}

}  // namespace eigenstream
