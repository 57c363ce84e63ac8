// The data of a formed matrix on the device: as many features as there is room for, and genotypes still packed.
#pragma once

#include "ooc/algebra/algebra.hpp"
#include "solver/form/formed_matrix.hpp"
#include "solver/state/problem_size.hpp"

namespace eigenstream {

/// What the data are wanted for.
struct DataUse {
  Index n = 0;
  ScalarType type = ScalarType::float64;
  Formation formation;  ///< with the features that this worker goes through
  Index vectors = 0;    ///< multiplied at once; none to form tiles
};

struct DataBlocking {
  Index held = 1;   ///< features on the device at a time
  Index depth = 1;  ///< of those, in one product
  Index strip = 1;  ///< columns of a kernel that are made at a time, to multiply vectors
  Index halves_bytes = 0;
  bool stays_packed = false;  ///< genotypes multiply vectors without a piece to unpack them into
};

/// The best for `room` bytes, or the least if even that needs more.
DataBlocking fit_data(const DataUse& use, DeviceKind kind, Index room);

/// What that takes.
Index data_bytes(const DataUse& use, DeviceKind kind, Index room);

/// With which a product that is made once loses no time.
Index one_pass_bytes(DataUse use, DeviceKind kind);

struct DataBuffers {
  DataBuffers(Layout& layout, const DataUse& use, const DataBlocking& blocking);

  AnyView held;    ///< packed genotypes as words, or prepared data
  AnyView levels;  ///< of the held markers
  AnyView unpacked;
  AnyView inner;  ///< the data's adjoint times the vectors
  AnyView strip;
  View<double> squares;  ///< a kernel's terms
  View<double> means;
  std::span<std::byte> halves;
};

class HeldData {
 public:
  /// Takes at most `room` bytes. `input` is a FormedMatrix, or stands for one and gives way to a signal.
  HeldData(Context& context, const Source& input, const DataUse& use, Index room);

  const DataBuffers& buffers() const { return buffers_; }

  /// The parts of `features` that are on the device together.
  std::vector<Range> portions(Range features) const { return split(features, blocking_.held); }
  /// Reads one, unless it is there.
  void fetch(Range portion);

  /// Calls `work` for pieces of the held features, each n rows high and good from `first_row` down.
  void for_each_piece(Queue& queue, Index first_row, const std::function<void(AnyConstView piece)>& work) const;

  /// y += D·Dᴴ·x for the held features D.
  void add_product(Queue& queue, AnyConstView x, AnyView y) const;

  /// Adds what a piece gives to the matrix's block.
  void add_terms(Queue& queue, AnyConstView piece, Range rows, Range cols, AnyView block) const;
  /// Makes the entries from the sums over all features. A block on the diagonal becomes exactly Hermitian.
  void finish_block(Queue& queue, Range rows, Range cols, AnyView block) const;

 private:
  Context& context_;
  const Source& input_;
  const FormedMatrix& matrix_;
  DataBlocking blocking_;
  Allocated<DataBuffers> buffers_;
  Range held_;
};

}  // namespace eigenstream
