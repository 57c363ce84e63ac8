// Carves matrices out of a block of memory. With no memory it only adds up their sizes, so that a plan measures a
// workspace with the very code that later uses it.
#pragma once

#include <span>
#include <stdexcept>

#include "ooc/core/stack.hpp"
#include "ooc/device/device.hpp"

namespace eigenstream {

/// Columns of all but small matrices start on a 32-byte sector or better.
constexpr Index leading_dimension(Index rows) { return rows < 64 ? std::max<Index>(rows, 1) : round_up(rows, 8); }

constexpr Index footprint(Index rows, Index cols, Index entry_bytes) {
  return round_up(leading_dimension(rows) * cols * entry_bytes, arena_alignment);
}

class Layout {
 public:
  Layout() = default;
  explicit Layout(std::span<std::byte> memory) : memory_(memory) {}

  Index used() const { return used_; }

  std::span<std::byte> take_bytes(Index bytes) {
    const Index offset = used_;
    used_ += round_up(bytes, arena_alignment);
    if (memory_.data() == nullptr) return {};
    if (used_ > std::ssize(memory_)) throw std::logic_error("a workspace is smaller than its layout");
    return memory_.subspan(offset, bytes);
  }

  template <class T>
  Stack<T> take(Index rows, Index cols, Index count) {
    const Index ld = leading_dimension(rows);
    auto* data = reinterpret_cast<T*>(take_bytes(ld * cols * count * Index{sizeof(T)}).data());
    return {{data, rows, cols, ld}, ld * cols, count};
  }

  template <class T>
  View<T> take(Index rows, Index cols) {
    return take<T>(rows, cols, 1).first;
  }

  AnyView take(Index rows, Index cols, ScalarType type) {
    const Index ld = leading_dimension(rows);
    return {take_bytes(ld * cols * size_of(type)).data(), rows, cols, ld, type};
  }

 private:
  std::span<std::byte> memory_;
  Index used_ = 0;
};

/// The bytes that Buffers(layout, arguments...) takes.
template <class Buffers, class... Arguments>
Index measure(const Arguments&... arguments) {
  Layout layout;
  [[maybe_unused]] const Buffers buffers(layout, arguments...);
  return layout.used();
}

}  // namespace eigenstream
