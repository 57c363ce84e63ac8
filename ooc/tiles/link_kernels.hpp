// The kernel that adds what has arrived from another worker.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream::kernels {

template <Scalar T>
struct AddArrival {
  View<const T> from;
  View<T> to;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const { to(i, j) = to(i, j) + from(i, j); }
};

}  // namespace eigenstream::kernels
