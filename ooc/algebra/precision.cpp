#include "ooc/algebra/precision.hpp"

#include "ooc/device/launch.hpp"

namespace eigenstream {
namespace {

template <class From, class To>
void change_parts(Queue& queue, AnyConstView from, AnyView to) {
  using Kernel = kernels::ChangePrecision<From, To>;
  const Index parts = is_complex_type(to.type) ? 2 : 1;
  const Index rows = to.rows * parts;
  const Index stride = ceil_div(rows, Kernel::rows_at_once);
  launch(queue, {stride, to.cols},
         Kernel{{reinterpret_cast<const From*>(from.data), rows, to.cols, from.ld * parts},
                {reinterpret_cast<To*>(to.data), rows, to.cols, to.ld * parts},
                stride});
}

}  // namespace

void change_precision(Queue& queue, AnyConstView from, AnyView to) {
  if (from.type == to.type) return queue.copy(from, to);
  (is_single(to.type) ? change_parts<double, float> : change_parts<float, double>)(queue, from, to);
}

}  // namespace eigenstream
