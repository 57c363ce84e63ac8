// What the kernels are given: a run of items in device memory, and how the threads of a team share one item.
#pragma once

#include "batch/options.hpp"
#include "batch/status.hpp"

namespace eigenstream::batch::core {

/// Statuses that only pass between kernels. Mixed precision leaves an item `stalled`, and double makes it `redone`.
constexpr Status stalled{-2};
constexpr Status redone{-1};

/// For a second solver: after mixed precision, or after a library whose result failed the check.
EIGENSTREAM_PORTABLE constexpr bool awaits_redo(Status status) {
  return status == stalled || status == Status::inaccurate;
}

template <class T>
struct Strided {
  T* data = nullptr;
  Index item = 0;
  Index row = 0;
  Index col = 0;

  EIGENSTREAM_PORTABLE T& operator()(Index k, Index i, Index j) const { return data[k * item + i * row + j * col]; }
  EIGENSTREAM_PORTABLE Strided transposed() const { return {data, item, col, row}; }
};

/// The largest errors of the items that passed the check, and whether the statuses are worth reading.
struct Tally {
  float residual = 0;
  float orthogonality = 0;
  int exceptional = 0;  ///< 1 if any status is not `good`

  EIGENSTREAM_PORTABLE void add(Tally other) {
    *this = {std::max(residual, other.residual), std::max(orthogonality, other.orthogonality),
             exceptional | other.exceptional};
  }
};

/// The same for all items of a job. A wide SVD is that of the transposes, so rows ≥ cols.
struct Recipe {
  Problem problem = Problem::svd;
  ScalarType type = ScalarType::float64;
  Index rows = 0;
  Index cols = 0;
  Index sides = 0;  ///< right-hand sides; for an inverse, the identity's columns
  bool vectors = true;
  bool transposed = false;
  bool mixed = false;
  bool overlap = false;      ///< the eigenproblem is A·z = λ·B·z
  bool completes = false;    ///< U is square, and the SVD fills its first `cols` columns
  bool tridiagonal = false;  ///< the project's own eigensolver is QL, and its SVD starts with that
  bool staged = false;       ///< the large solver's stages take the items, in place of teams
  Part triangle = Part::whole;
  Verify verify = Verify::probe;
  Method method = Method::direct;  ///< never `automatic`
  double asymmetry = 0;            ///< what rounding explains, relative to an item's largest entry
  double bound = 0;

  EIGENSTREAM_PORTABLE bool solves() const { return problem == Problem::solve || problem == Problem::inverse; }
};

template <Scalar T>
struct Chunk : Recipe {
  Index count = 0;
  Strided<const T> a;
  Strided<const T> b;
  Strided<T> left;   ///< U, the eigenvectors or X
  Strided<T> right;  ///< Vᴴ
  Strided<Real<T>> values;
  Status* status = nullptr;
  Tally* tally = nullptr;
  bool redo = false;  ///< only the items that await it

  Chunk items(Range range) const {
    const auto from = [&](auto stack) {
      stack.data += range.begin * stack.item;
      return stack;
    };
    return {*this,        range.size(),         from(a), from(b), from(left), from(right),
            from(values), status + range.begin, tally,   redo};
  }
};

/// A team is `groups` groups, which take columns or pairs of them, of `width` threads, which take their rows.
struct Formation {
  int groups = 1;
  int width = 1;  ///< a power of two, at most a warp

  /// Small teams share a warp.
  int block_threads() const { return std::max(groups * width, 32); }
};

/// A vendor's routine runs between `load` and `finish`, in place of the middle of `whole`.
enum class Phase : std::uint8_t { whole, load, finish };

/// What that routine works on. `second` is Vᴴ or the right-hand sides.
struct LibraryOperands {
  void* a = nullptr;
  void* second = nullptr;
  void* values = nullptr;
};

}  // namespace eigenstream::batch::core
