#include "batch/sparse/stacks.hpp"

#include <fmt/core.h>

#include "batch/stack_file.hpp"
#include "ooc/core/error.hpp"
#include "ooc/tiles/transfer.hpp"

namespace eigenstream::sparse {
namespace {

/// With no data unless the stack is in memory, and its items are dense, in row-major order and apart.
template <class Byte>
ErasedView<Byte> as_columns(const batch::ErasedStack<Byte>& stack) {
  const auto& [count, rows, cols] = stack.shape;
  const bool dense = (rows == 1 || stack.strides.row == cols) && (cols == 1 || stack.strides.col == 1);
  const Index stride = count > 1 ? stack.strides.item : rows * cols;
  if (!dense || stride < rows * cols) return {};
  return {stack.data, rows * cols, count, stride, stack.type};
}

template <class Byte>
bool is_on_device(const batch::ErasedStack<Byte>& stack) {
  return stack.place == batch::Place::device && stack.shape.count > 0;
}

template <class Byte>
void require_columns(const batch::ErasedStack<Byte>& stack) {
  if (!is_on_device(stack) || as_columns(stack).data != nullptr) return;
  throw usage_error("an operand of a sparse solve in device memory has gaps, or is not in row-major order",
                    "make it contiguous in C order");
}

}  // namespace

StackReader::StackReader(Context& context, const batch::Input& input)
    : context_(context),
      source_(input.file),
      input_(input),
      info_(input.file != nullptr ? input.file->info()
                                  : MatrixInfo{.name = "the array",
                                               .format = "memory",
                                               .rows = input.view.shape.item_entries(),
                                               .cols = input.view.shape.count,
                                               .type = input.view.type}) {
  require_columns(input.view);
}

void StackReader::read(Index entry, Index item, AnyView block) const {
  if (source_ != nullptr) return source_->read(entry, item, block);
  if (!is_on_device(input_.view)) return batch::gather_part(input_, entry, item, block);
  std::vector<std::byte> memory(block.rows * block.cols * size_of(info_.type));
  const AnyView unconverted(memory.data(), block.rows, block.cols, block.rows, info_.type);
  context_.get(as_columns(input_.view)({entry, entry + block.rows}, {item, item + block.cols}), unconverted);
  convert(unconverted, block);
}

void StackReader::require_type(ScalarType type) const {
  if (!is_on_device(input_.view) || info_.type == type) return;
  throw usage_error(
      fmt::format("an operand in device memory is {}, and the working type is {}", name_of(info_.type), name_of(type)),
      "convert it");
}

AnyConstView StackReader::on_device(Range items, AnyView buffer, const Event& free) const {
  const Range entries{0, info_.rows};
  const AnyConstView memory = as_columns(input_.view);
  if (is_on_device(input_.view)) return memory(entries, items);
  buffer = buffer(entries, {0, items.size()});
  if (memory.data == nullptr || memory.type != buffer.type || !context_.device().is_pinned(memory.data)) {
    read_to_device(context_, *this, 0, items.begin, buffer);
    return buffer;
  }
  Queue& upload = context_.device().queue(Lane::upload);
  upload.wait(free);
  context_.upload(upload, memory(entries, items), buffer);
  context_.compute().wait(upload.record());
  return buffer;
}

StackSink::StackSink(Context& context, const batch::Output& output, batch::StackShape shape, ScalarType type)
    : context_(context), output_(output) {
  require_columns(output.view);
  if (output.file != nullptr || (output.view.shape == shape && output.view.type == type)) return;
  throw usage_error("the solution does not have the shape of the right-hand sides, or not the working type",
                    fmt::format("make it {} x {} x {} of {}", shape.count, shape.rows, shape.cols, name_of(type)));
}

void StackSink::write(Index entry, Index item, AnyConstView block) {
  if (!is_on_device(output_.view)) return batch::scatter(block, entry, item, output_);
  context_.put(block, as_columns(output_.view)({entry, entry + block.rows}, {item, item + block.cols}));
}

AnyView StackSink::memory() { return is_on_device(output_.view) ? AnyView() : as_columns(output_.view); }

AnyView StackSink::place_on_device(Range items, AnyView buffer) const {
  const Range entries{0, buffer.rows};
  return is_on_device(output_.view) ? as_columns(output_.view)(entries, items) : buffer(entries, {0, items.size()});
}

Event StackSink::write_from(AnyConstView place, Index item) {
  return is_on_device(output_.view) ? nullptr : write_from_device(context_, place, *this, 0, item);
}

}  // namespace eigenstream::sparse
