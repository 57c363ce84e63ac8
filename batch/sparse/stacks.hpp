// A batch's operands, wherever they are, as matrices whose column k is item k row by row.
#pragma once

#include "batch/operand.hpp"
#include "ooc/io/source.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::sparse {

/// Of device memory, only the context's thread may read.
class StackReader final : public Source {
 public:
  StackReader(Context& context, const batch::Input& input);
  StackReader(Context& context, const Source& source) : context_(context), source_(&source), info_(source.info()) {}

  const MatrixInfo& info() const override { return info_; }
  void read(Index entry, Index item, AnyView block) const override;
  Grain grain(Range /*entries*/, Range /*items*/) const override { return Grain::columns; }

  bool is_in_place() const { return input_.view.place == batch::Place::device; }

  /// Throws a usage error for device memory of another type.
  void require_type(ScalarType type) const;

  /// The items, for the compute queue's next work: where they are, or copied to `buffer` once it is `free`.
  AnyConstView on_device(Range items, AnyView buffer, const Event& free) const;

 private:
  Context& context_;
  const Source* source_ = nullptr;
  batch::Input input_;
  MatrixInfo info_;
};

class StackSink final : public Sink {
 public:
  /// Throws a usage error unless the output has this shape and type.
  StackSink(Context& context, const batch::Output& output, batch::StackShape shape, ScalarType type);

  void write(Index entry, Index item, AnyConstView block) override;
  AnyView memory() override;

  bool is_in_place() const { return output_.view.place == batch::Place::device; }

  /// Where the device is to make these items: in their own place, or else in `buffer`.
  AnyView place_on_device(Range items, AnyView buffer) const;

  /// Passes on what the compute queue has made there. After the event, the place may be used again.
  Event write_from(AnyConstView place, Index item);

 private:
  Context& context_;
  batch::Output output_;
};

}  // namespace eigenstream::sparse
