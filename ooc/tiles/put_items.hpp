// Index arrays and other structures on their way to a device, whose queues copy only numbers.
#pragma once

#include "ooc/tiles/context.hpp"

namespace eigenstream::sparse {

template <class Byte>
ErasedView<Byte> column_in(std::span<Byte> bytes, ScalarType type) {
  const Index count = std::ssize(bytes) / size_of(type);
  return {bytes.data(), count, 1, count, type};
}

/// Finished on return. The bytes are a whole number of 4-byte words.
inline void put_bytes(Context& context, std::span<const std::byte> from, std::span<std::byte> to) {
  constexpr ScalarType word = ScalarType::float32;
  if (!from.empty()) context.put(column_in(from, word), column_in(to.first(from.size()), word));
}

template <class Item>
void put_items(Context& context, std::span<const Item> from, Item* to) {
  put_bytes(context, std::as_bytes(from), std::as_writable_bytes(std::span(to, from.size())));
}

}  // namespace eigenstream::sparse
