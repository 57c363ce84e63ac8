#include "batch/operand.hpp"

#include "batch/stack_file.hpp"
#include "ooc/tiles/transfer.hpp"

namespace eigenstream::batch {
namespace {

/// Calls `visit(entry of the stack, entry of the block)` for the whole block, which has the stack's type.
template <class StackByte, class BlockByte, class Visit>
void pair_entries(ErasedStack<StackByte> stack, Index entry, Index item, ErasedView<BlockByte> block, Visit visit) {
  dispatch(stack.type, [&]<Scalar T>() {
    auto* data = reinterpret_cast<std::conditional_t<std::is_const_v<StackByte>, const T, T>*>(stack.data);
    const auto entries = block.template as<T>();
    const auto [item_stride, row_stride, col_stride] = stack.strides;
    for (Index e = 0; e < block.rows; ++e) {
      auto* first = data + (entry + e) / stack.shape.cols * row_stride + (entry + e) % stack.shape.cols * col_stride;
      for (Index k = 0; k < block.cols; ++k) visit(first[(item + k) * item_stride], entries(e, k));
    }
  });
}

/// The same block of a stack that is dense and row-major.
template <class Byte>
ErasedView<Byte> block_of(ErasedStack<Byte> stack, Index entry, Index item, AnyConstView like) {
  const Index entries = stack.shape.item_entries();
  const ErasedView<Byte> whole(stack.data, entries, stack.shape.count, entries, stack.type);
  return whole({entry, entry + like.rows}, {item, item + like.cols});
}

/// Rounding to single precision would turn an item of tiny numbers into zeros or noise without a trace. A NaN in their
/// place makes it fail instead.
void mark_underflow(const Input& from, Index item, AnyView block) {
  const Index reals = block.rows * (is_complex_type(block.type) ? 2 : 1);
  const auto is_normal = [](float x) { return std::fabs(x) >= std::numeric_limits<float>::min(); };
  Matrix<Complex128> exact(std::min<Index>(block.rows, 1024), 1);
  for (Index k = 0; k < block.cols; ++k) {
    const std::span rounded(reinterpret_cast<float*>(block({0, 1}, {k, k + 1}).data), reals);
    if (std::ranges::any_of(rounded, is_normal)) continue;
    for (const Range entries : split({0, block.rows}, exact.rows())) {
      gather_part(from, entries.begin, item + k, exact.view().corner(entries.size(), 1));
      if (std::count(exact.data(), exact.data() + entries.size(), Complex128{0}) < entries.size()) {
        std::ranges::fill(rounded, std::numeric_limits<float>::quiet_NaN());
      }
    }
  }
}

}  // namespace

Input::Input(const StackFile& stack)
    : view{.type = stack.info().type, .shape = {stack.count(), stack.rows(), stack.cols()}}, file(&stack) {}

Input::Input(const Source& columns)
    : view{.type = columns.info().type, .shape = {columns.info().cols, columns.info().rows, 1}}, file(&columns) {}

void gather_part(const Input& from, Index entry, Index item, AnyView block) {
  if (from.file != nullptr) return from.file->read(entry, item, block);
  if (from.view.is_dense(Order::row_major)) return convert(block_of(from.view, entry, item, block), block);
  const auto take = [](const auto& stored, auto& wanted) { wanted = stored; };
  if (block.type == from.view.type) return pair_entries(from.view, entry, item, block, take);
  std::vector<std::byte> bytes(block.rows * block.cols * size_of(from.view.type));
  const AnyView unconverted(bytes.data(), block.rows, block.cols, block.rows, from.view.type);
  pair_entries(from.view, entry, item, unconverted, take);
  convert(unconverted, block);
}

void gather(const Input& from, Index entry, Index item, AnyView block) {
  if (const auto* stack = dynamic_cast<const StackFile*>(from.file)) {
    stack->read_in_parts(entry, item, block);
  } else {
    const auto read = [&](Index i, Index j, AnyView part) { gather_part(from, entry + i, item + j, part); };
    for_each_part(block, read, from.file != nullptr ? Grain::columns : Grain::none);
  }
  if (is_single(block.type) && !is_single(from.view.type) && block.rows == from.view.shape.item_entries()) {
    mark_underflow(from, item, block);
  }
}

void scatter(AnyConstView block, Index entry, Index item, const Output& to) {
  if (to.file != nullptr) return to.file->write(entry, item, block);
  const AnyView parts(const_cast<std::byte*>(block.data), block.rows, block.cols, block.ld, block.type);
  for_each_part(parts, [&](Index i, Index j, AnyView part) {
    if (to.view.is_dense(Order::row_major)) return convert(part, block_of(to.view, entry + i, item + j, part));
    pair_entries(to.view, entry + i, item + j, AnyConstView(part), [](auto& stored, const auto& x) { stored = x; });
  });
}

}  // namespace eigenstream::batch
