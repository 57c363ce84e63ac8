// For portable kernels in which several of a GPU's threads share the terms of a sum.
#pragma once

#include "ooc/device/launch.hpp"

/// Before a loop whose loads a GPU's thread should have under way together.
#ifdef __CUDA_ARCH__
#define EIGENSTREAM_SEVERAL_LOADS _Pragma("unroll 8")
#define EIGENSTREAM_IN_REGISTERS _Pragma("unroll")
#else
#define EIGENSTREAM_SEVERAL_LOADS
#define EIGENSTREAM_IN_REGISTERS
#endif

namespace eigenstream {

/// `threads` neighbours on a GPU, and one thread on the CPU. All of them get the same bits of a result.
template <int threads>
struct LaneGroup {
  static constexpr int on_gpu = threads;
#ifdef __CUDA_ARCH__
  static constexpr int count = threads;
#else
  static constexpr int count = 1;
#endif

  /// For a launch as the points (lane, row) where there are several lanes, and as the points (row) otherwise.
  EIGENSTREAM_PORTABLE static Index own(Index i) { return count > 1 ? i : 0; }
  EIGENSTREAM_PORTABLE static Index row(Index i, Index j) { return count > 1 ? j : i; }

  template <Scalar T>
  EIGENSTREAM_PORTABLE static T total(T x) {
    if constexpr (is_complex<T>) {
      return {total(x.re), total(x.im)};
    } else {
      return combine(x, [](T a, T b) { return a + b; });
    }
  }

  EIGENSTREAM_PORTABLE static double product(double x) {
    return combine(x, [](double a, double b) { return a * b; });
  }

  /// None of the numbers is NaN.
  template <class Number>
  EIGENSTREAM_PORTABLE static Number largest(Number x) {
    return combine(x, [](Number a, Number b) { return a > b ? a : b; });
  }

 private:
  template <class Number, class Operation>
  EIGENSTREAM_PORTABLE static Number combine(Number x, [[maybe_unused]] Operation operation) {
#ifdef __CUDA_ARCH__
#pragma unroll
    for (int mask = count / 2; mask > 0; mask /= 2) x = operation(x, __shfl_xor_sync(0xFFFFFFFFU, x, mask));
#endif
    return x;
  }
};

using WarpLanes = LaneGroup<32>;
using OneLane = LaneGroup<1>;

/// Calls kernel(lane, task, k) for each of the WarpLanes, with task < tasks and k < count.
template <class Kernel>
void launch_warps(Queue& queue, Index tasks, Index count, const Kernel& kernel) {
  launch(queue, {queue.kind() == DeviceKind::cuda ? WarpLanes::on_gpu : 1, tasks, count}, kernel);
}

}  // namespace eigenstream
