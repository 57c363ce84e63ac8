// A matrix in a checkpoint, as rectangles named by their place. Any tiling on any workers can read it back.
#pragma once

#include "ooc/checkpoint/store.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream {

/// The most bytes in one piece, for a problem of order n. It grows with n to keep the manifest short.
Index checkpoint_piece_bytes(Index n);

/// Views are on the device, and hold the given rows and columns. Copies run in the compute queue's order.
class SavedMatrix {
 public:
  SavedMatrix(Context& context, CheckpointStore& store, std::string name, Index n);

  /// Where the columns in the last checkpoint end.
  Index columns() const;

  /// Carries all that the last checkpoint has of the matrix over to the next.
  void keep() const;

  void save(Range rows, Range cols, AnyConstView block, CheckpointStore::Lifetime lifetime);

  /// Leaves alone the entries that were not saved.
  void restore(Range rows, Range cols, AnyView block);

  /// The same from the matrix's conjugate transpose.
  void restore_adjoint(Range rows, Range cols, AnyView block);

 private:
  struct Rectangle {
    std::string name;
    Range rows;
    Range cols;
  };

  using Visit = std::function<void(Range rows, Range cols, AnyView on_host)>;
  void for_each_overlap(Range rows, Range cols, ScalarType type, const Visit& visit);
  AnyView buffer_for(Index rows, Index cols, ScalarType type);

  Context& context_;
  CheckpointStore& store_;
  std::string name_;
  Index piece_bytes_;
  std::vector<Rectangle> saved_;
  std::vector<std::byte> buffer_;
  const Rectangle* buffered_ = nullptr;
};

}  // namespace eigenstream
