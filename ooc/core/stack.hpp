// Equally shaped, equally spaced matrices: the operand of a batched operation.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream {

template <class T>
struct Stack {
  View<T> first;
  Index stride = 0;  ///< entries from one matrix to the next
  Index count = 1;

  EIGENSTREAM_PORTABLE View<T> operator[](Index k) const {
    return {first.data + k * stride, first.rows, first.cols, first.ld};
  }
  Stack operator()(Range r, Range c) const { return {first(r, c), stride, count}; }
  Stack corner(Index r, Index c) const { return {first.corner(r, c), stride, count}; }
  Stack items(Range r) const { return {(*this)[r.begin], stride, r.size()}; }

  template <class U>
    requires std::same_as<U, const T> && (!std::is_const_v<T>)
  operator Stack<U>() const {
    return {first, stride, count};
  }
};

template <class T>
using ConstStack = std::type_identity_t<Stack<const T>>;

}  // namespace eigenstream
