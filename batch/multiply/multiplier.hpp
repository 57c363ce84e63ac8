// A matrix that stays on the device, and multiplies frames as they come.
#pragma once

#include <optional>

#include "batch/check/product_check.hpp"
#include "batch/port.hpp"

namespace eigenstream::batch {

struct MultiplierOptions {
  std::optional<ScalarType> type;  ///< of frames and products; by default the fixed matrix's
  Order order = Order::row_major;  ///< of each frame and of its product
  Verify verify = Verify::probe;   ///< for frames in host memory: a column of each, every column, or none
};

/// It belongs to one worker, and is not collective. It holds a workspace, so the context may run other jobs while it
/// lives, but multipliers are destroyed in the reverse order of their making, and before their context.
class Multiplier {
 public:
  /// Copies the matrix, which is not needed afterwards. Throws a usage error if it does not fit or is not finite.
  Multiplier(Context& context, const Source& source, const MultiplierOptions& options = {});

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  ScalarType type() const { return type_; }

  /// products[k] ← fixed·frames[k], complete on return. Frames are cols() × n and products rows() × n, for any n. Both
  /// have type() and the options' order, perhaps with gaps between lines and between items. Pinned host memory is the
  /// fastest. Throws an error with the code `check` if a product is wrong.
  void multiply(ConstStackView frames, StackView products);

  /// The largest relative error that the check has seen, if it has run.
  std::optional<double> residual() const { return check_.worst(); }

 private:
  void check_stack(const char* name, ConstStackView stack, StackShape shape) const;
  Port port(ConstStackView stack, Range wanted, bool written) const;
  void enqueue(Queue& queue, StackView frames, StackView products) const;

  Context& context_;
  Index rows_;
  Index cols_;
  ScalarType type_;
  Order order_;
  Workspace memory_;
  AnyView fixed_;
  ProductCheck check_;
};

/// What a multiplier takes of `room` bytes of an arena. Throws the usage error that it would.
Index multiplier_bytes(Index rows, Index cols, ScalarType type, Index room);

}  // namespace eigenstream::batch
