// Carries chunks of a job's operands between the host and the device, so that one is computed while the next arrives
// and the last leaves.
#pragma once

#include <functional>

#include "batch/operand.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::batch {

enum class Route : std::uint8_t {
  in_place,  ///< the device works on the caller's memory
  direct,    ///< one copy, from or to pinned memory
  staged,    ///< through the staging ring, where it is read, converted or reordered
};

/// One operand of a job. It is an input unless it is `written`.
struct Port {
  const char* name = "";
  StackShape shape;
  ScalarType type = ScalarType::float64;  ///< on the device
  bool written = false;
  Input input;
  Output output;
  Route route = Route::staged;

  ConstStackView given() const { return written ? ConstStackView(output.view) : input.view; }
  bool is_file() const { return input.file != nullptr || output.file != nullptr; }
  Index moved_bytes() const { return route == Route::in_place ? 0 : shape.item_entries() * size_of(type); }
};

/// Throws a usage error for memory that does not have the port's shape, or a type that it cannot take.
Route choose_route(Context& context, const Port& port);

/// Copies move bits, so a record's bytes can travel as floats.
AnyView as_words(std::span<std::byte> record);

/// Device memory for one chunk: its operands, and a record that the kernels leave for the host.
struct Berth {
  Berth(Layout& layout, std::span<const Port> ports, Index items, Index record_bytes);

  std::vector<std::byte*> operands;
  std::span<std::byte> record;
  Event free;
};

class Conveyor {
 public:
  explicit Conveyor(Context& context, std::span<const Port> ports) : context_(context), ports_(ports) {}

  /// Brings the inputs before the compute queue's next work, and says where each operand is.
  std::vector<StackView> bring(Berth& berth, Range items);

  /// Takes the outputs after the compute queue's work so far. `read_record` runs on another thread, chunk after chunk.
  /// The record fits a staging slot. All is done when the device has been synchronized.
  void take(Berth& berth, Range items, std::function<void(const std::byte*)> read_record);

 private:
  /// Host memory for a piece. A chunk's pieces share a slot where they fit, so that three chunks can be under way.
  AnyView stage(Index rows, Index cols, ScalarType type);
  void download(AnyConstView from, std::function<void(AnyConstView)> consume);

  Context& context_;
  std::span<const Port> ports_;
  StagingRing::Slot* slot_ = nullptr;
  Index slot_used_ = 0;
};

}  // namespace eigenstream::batch
