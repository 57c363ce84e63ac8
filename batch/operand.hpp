// The stacks that a batch job reads and writes: in host memory, in device memory or in a file.
#pragma once

#include <cstdint>
#include <span>

#include "batch/status.hpp"
#include "ooc/io/layout.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream::batch {

class StackFile;
class StackWriter;

/// `device` is the memory of the context's own GPU; work that fills it must have finished before a job is called. A
/// CPU context takes it for host memory.
enum class Place : std::uint8_t { host, device };

struct StackShape {
  Index count = 0;
  Index rows = 0;
  Index cols = 0;

  Index item_entries() const { return rows * cols; }
  bool operator==(const StackShape&) const = default;
};

/// In entries. An input's may be zero or negative.
struct Strides {
  Index item = 0;
  Index row = 0;
  Index col = 0;
  bool operator==(const Strides&) const = default;
};

/// Those of a stack with no gaps, whose items have this order.
constexpr Strides dense_strides(StackShape shape, Order order = Order::row_major) {
  const Index item = shape.rows * shape.cols;
  return order == Order::row_major ? Strides{item, shape.cols, 1} : Strides{item, 1, shape.rows};
}

/// Entry (i, j) of item k is at data + k·strides.item + i·strides.row + j·strides.col. A stack of vectors has one
/// column.
template <class Byte>
struct ErasedStack {
  Byte* data = nullptr;
  ScalarType type = ScalarType::float64;
  StackShape shape;
  Strides strides;
  Place place = Place::host;

  /// Whether it has no gaps and this order. The stride of an axis of length 1 does not matter.
  bool is_dense(Order order) const {
    const Strides dense = dense_strides(shape, order);
    return (shape.count == 1 || strides.item == dense.item) && (shape.rows == 1 || strides.row == dense.row) &&
           (shape.cols == 1 || strides.col == dense.col);
  }
  ErasedStack items(Range range) const {
    return {data + range.begin * strides.item * size_of(type),
            type,
            {range.size(), shape.rows, shape.cols},
            strides,
            place};
  }
  operator ErasedStack<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {data, type, shape, strides, place};
  }
};

using StackView = ErasedStack<std::byte>;
using ConstStackView = ErasedStack<const std::byte>;

/// The stack with no gaps at `data`.
template <class T>
auto dense_stack(T* data, StackShape shape, Order order = Order::row_major, Place place = Place::host) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  return ErasedStack<Byte>{reinterpret_cast<Byte*>(data), scalar_type<std::remove_const_t<T>>, shape,
                           dense_strides(shape, order), place};
}

/// Host memory and files are converted to the working type. Device memory must have it.
struct Input {
  Input() = default;
  Input(ConstStackView memory) : view(memory) {}
  Input(StackView memory) : view(memory) {}
  Input(const StackFile& stack);
  /// Each column is an item of one column.
  Input(const Source& columns);

  ConstStackView view;  ///< of a file, the type and shape alone
  const Source* file = nullptr;
};

/// It has the working type, or its real type for values, and overlaps no other operand.
struct Output {
  Output() = default;
  Output(StackView memory) : view(memory) {}
  Output(StackWriter& writer) : file(&writer) {}

  StackView view;
  StackWriter* file = nullptr;
};

/// One status for each item, in host memory or in a file of int8. It may be left empty.
struct StatusOutput {
  StatusOutput() = default;
  StatusOutput(std::span<Status> statuses) : memory(statuses) {}
  StatusOutput(StackWriter& writer) : file(&writer) {}

  std::span<Status> memory;
  StackWriter* file = nullptr;
};

struct SolveOutputs {
  Output x;
  StatusOutput status;
};

/// Copy between a host stack and the block from (entry, item) on of the matrix whose column k is item k row by row.
/// Both use the calling thread's OpenMP team.
void gather(const Input& from, Index entry, Index item, AnyView block);
void scatter(AnyConstView block, Index entry, Index item, const Output& to);

/// On one thread, and with no regard for items that underflow.
void gather_part(const Input& from, Index entry, Index item, AnyView block);

}  // namespace eigenstream::batch
