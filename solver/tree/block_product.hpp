// A product with a matrix that is a list of small dense blocks. One launch does any number of rows of blocks.
#pragma once

#include "ooc/device/device.hpp"

namespace eigenstream {

/// The most rows of a block, which is also the number of poles in the smallest cluster.
constexpr Index block_height = 64;

/// The Chebyshev nodes that stand for a cluster's poles or roots.
template <std::floating_point R>
constexpr Index node_count = sizeof(R) == sizeof(double) ? 24 : 16;

/// A cluster's place among a node's poles. It starts at a pole, so that a difference from it is accurate relative to
/// the width, however narrow the cluster is.
struct Interval {
  double low = 0;
  double width = 0;  ///< in squares for an SVD
  double scale = 1;  ///< a power of two that brings its expansion near 1, and so within single precision's range
};

struct Block {
  enum class Kind : std::uint8_t {
    // These multiply rows of the vectors.
    leaf,
    near,
    from_roots,
    // These multiply an expansion.
    from_child,
    far,
    from_parent,
    to_poles,
    to_zero_pole
  };

  Kind kind = Kind::near;
  Range source;  ///< the rows that it multiplies
  Interval to;
  Interval from;
  Index leaf_begin = 0;
  Range rows;         ///< as its BlockRow's
  Index operand = 0;  ///< where its entries start

  EIGENSTREAM_PORTABLE static bool reads_vectors(Kind kind) { return kind <= Kind::from_roots; }
};

/// The entries of its blocks lie side by side, as one matrix. With no blocks, it copies its rows.
struct BlockRow {
  Range rows;
  Range blocks;
  bool adds = false;  ///< to the rows, whose earlier blocks were in the batch before
};

/// The leading dimension of a block's entries.
EIGENSTREAM_PORTABLE constexpr Index padded_height(Range rows) { return round_up(rows.size(), 8); }

/// Everything is on the device.
template <std::floating_point R>
struct BlockProduct {
  const BlockRow* rows = nullptr;
  Index count = 0;
  Index tallest = 0;
  const Block* blocks = nullptr;
  const R* operands = nullptr;
  View<const R> vectors;
  View<const R> expansions;
  View<R> result;
  const Index* places = nullptr;  ///< where each row goes in the result; null for where it is
};

namespace cpu {
template <std::floating_point R>
void multiply_blocks(const BlockProduct<R>& product);
}  // namespace cpu

namespace cuda {
template <std::floating_point R>
void multiply_blocks(Queue& queue, const BlockProduct<R>& product);
}  // namespace cuda

}  // namespace eigenstream
