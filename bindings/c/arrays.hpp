// The caller's arrays: checked, and read and written as matrices in place, whatever their strides and wherever they
// are.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "eigenstream.h"
#include "ooc/io/input/open.hpp"

namespace eigenstream::library {

int type_code(Element element);

void store_as(const std::vector<double>& values, void* to, ScalarType type);

Part triangle_of(const eigenstream_array& array);

/// An array in memory. Axes that it lacks have the length 1.
struct Strided {
  /// Throws a usage error, which names the argument, unless the description makes sense.
  Strided(const eigenstream_array& array, const std::string& name);

  /// Whether it has no gaps and no repeats, in some order of its axes.
  bool dense() const;
  Index entries() const { return shape[0] * shape[1] * shape[2]; }

  std::byte* data;
  Element element;
  int dimensions;
  std::array<Index, 3> shape{1, 1, 1};
  std::array<Index, 3> strides{};
  std::optional<int> gpu;
};

/// A matrix or a vector, in memory or in a file; or any array, as the hints make a matrix of it.
std::unique_ptr<Source> open_matrix(const eigenstream_array* array, const std::string& name,
                                    const ReadOptions& reading);

/// Of the first two axes. Blocks have the array's type.
std::unique_ptr<Sink> matrix_sink(const Strided& array);

/// A vector of 64-bit integers in host memory, with no gaps.
std::span<const Index> index_span(const eigenstream_array* array, const std::string& name);

}  // namespace eigenstream::library
