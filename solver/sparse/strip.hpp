// Consecutive rows of a sparse matrix on a device. Every format is a padded part, a tail of compressed rows, or both:
// ELL and sliced ELL have only the first, CSR only the second, and the hybrid format has ELL with a tail.
#pragma once

#include <cstdint>

#include "ooc/device/layout.hpp"

namespace eigenstream::sparse {

/// A warp reads one entry of each of a slice's rows at once.
constexpr int slice_rows = 32;

/// Padding is a zero in the row's own column.
struct Strip {
  int width = 0;  ///< of ELL, whose entry k of row i is number i + k·stride
  int stride = 0;
  std::int32_t* slice_starts = nullptr;  ///< of sliced ELL, where each slice is an ELL matrix of its own width
  std::int32_t* cols = nullptr;
  void* values = nullptr;

  std::int32_t* tail_starts = nullptr;
  std::int32_t* tail_cols = nullptr;
  void* tail_values = nullptr;
  int lanes = 1;  ///< the GPU threads that share a row; 1 if there is a padded part

  struct Run {
    int begin = 0;
    int end = 0;
    int step = 1;
  };

  EIGENSTREAM_PORTABLE Run padded_of(Index row) const {
    const auto i = static_cast<unsigned>(row);
    if (slice_starts == nullptr) return {static_cast<int>(i), width * stride, stride};
    const std::int32_t* slice = slice_starts + i / slice_rows;
    return {slice[0] + static_cast<int>(i % slice_rows), slice[1], slice_rows};
  }

  EIGENSTREAM_PORTABLE Run tail_of(Index i) const {
    return tail_starts == nullptr ? Run{} : Run{tail_starts[i], tail_starts[i + 1]};
  }

  /// T is the type of the strip's entries.
  template <Scalar T, class Value>
  EIGENSTREAM_PORTABLE Value padded_product(Index i, const Value* x) const {
    return product(padded_of(i), cols, static_cast<const T*>(values), x);
  }

  /// One lane's part of it.
  template <Scalar T, class Value>
  EIGENSTREAM_PORTABLE Value tail_product(Run run, int lane, int lane_count, const Value* x) const {
    return product({run.begin + lane, run.end, lane_count}, tail_cols, static_cast<const T*>(tail_values), x);
  }

 private:
  /// A GPU takes four entries at a time, or as many as its registers hold, and reads the last again in place of any
  /// past the end: with no branch between them, their loads are all under way at once.
  template <Scalar T, class Value>
  EIGENSTREAM_PORTABLE static Value product(Run run, const std::int32_t* j, const T* a, const Value* x) {
#ifdef __CUDA_ARCH__
    constexpr int entries_at_once = sizeof(Value) > 32 ? 1 : 4;
#else
    constexpr int entries_at_once = 1;
#endif
    Value sum{};
    for (int k = run.begin; k < run.end; k += entries_at_once * run.step) {
      T left[entries_at_once];
      Value right[entries_at_once];
      for (int u = 0, at = k; u < entries_at_once; ++u, at += at + run.step < run.end ? run.step : 0) {
        left[u] = a[at];
        right[u] = x[j[at]];
      }
      for (int u = 0; u < entries_at_once; ++u) sum += (k + u * run.step < run.end ? left[u] : T{0}) * right[u];
    }
    return sum;
  }
};

/// The sizes of a strip's arrays.
struct StripShape {
  /// With room for the steps of Strip::product in 32 bits.
  static constexpr Index most_entries = Index{1} << 28;

  Index rows = 0;
  Index width = 0;
  bool sliced = false;
  Index padded = 0;  ///< entries, with the padding
  bool has_tail = false;
  Index tail = 0;

  Strip carve(Layout& layout, ScalarType type) const;
  Index bytes(ScalarType type) const;
};

}  // namespace eigenstream::sparse
