// Makes each vector's largest entry real and positive, for vectors that are seen whole or in blocks of rows.
#pragma once

#include "ooc/algebra/algebra.hpp"

namespace eigenstream {

class Phases {
 public:
  /// Each vector is searched in this many interleaved parts.
  Phases(Layout& layout, Index count, ScalarType type, Index stripes = 32);

  /// For a few long vectors.
  static Index stripes_for(DeviceKind kind, Index rows) {
    return kind == DeviceKind::cuda ? std::clamp<Index>(rows / 1024, 32, 4096) : 1;
  }

  /// Forgets the vectors seen so far.
  void clear(Queue& queue) const { fill_zero(queue, entries_); }
  /// Blocks come from the top down.
  void observe(Queue& queue, AnyConstView block, Index first_row = 0) const;
  /// Collective, where the workers have seen different rows of the same vectors.
  void agree(Context& context) const;

  void apply(Queue& queue, AnyView block, Index first_row = 0) const;
  /// Gives other vectors the same factors.
  void follow(Queue& queue, AnyView block) const { apply(queue, block, -1); }

 private:
  View<Index> candidates_;
  View<Index> rows_;
  AnyView entries_;
};

}  // namespace eigenstream
