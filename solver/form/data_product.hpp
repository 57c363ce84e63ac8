// A formed matrix times a block of vectors, from its data and without its tiles.
#pragma once

#include "solver/form/held_data.hpp"

namespace eigenstream {

/// What one of so many workers that share a product goes through.
DataUse product_use(Index n, ScalarType type, Formation formation, Index vectors, int workers);

class DataProduct {
 public:
  enum class Sharing : std::uint8_t { workers, alone };

  /// For up to `vectors` at a time, in at most `room` bytes. `input` is as for HeldData.
  DataProduct(Context& context, const Source& input, ScalarType type, Index vectors, Index room,
              Sharing sharing = Sharing::workers);

  /// y ← scale()·A·x. If the workers share it, it is collective, with the same x on each. `share` is its part of the
  /// stage's work.
  void multiply(AnyConstView x, AnyView y, double share = 0);

 private:
  void add_through_features(AnyConstView x, AnyView y, double share);
  void add_kernel_strips(AnyConstView x, AnyView y, double share);

  Context& context_;
  Formation formation_;
  int place_;
  int sharers_;
  HeldData data_;
};

/// Collective. Subtracts the means of a kernel's rows and columns, which it finds in double precision.
void center_kernel(Context& context, FormedMatrix& kernel);

}  // namespace eigenstream
