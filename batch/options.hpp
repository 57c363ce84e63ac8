// What a caller may choose about a batch job.
#pragma once

#include <cstdint>
#include <optional>

#include "ooc/io/layout.hpp"

namespace eigenstream::batch {

enum class Verify : std::uint8_t { probe, full, none };

enum class Problem : std::uint8_t { svd, eig, solve, inverse };

enum class Method : std::uint8_t {
  automatic,
  direct,    ///< the project's fastest kernels for the shape
  portable,  ///< its general kernels: on the CPU without SIMD, on a GPU without the LU in registers
  vendor,    ///< LAPACK or cuSOLVER, between the same screening and the same check
};

struct Options {
  /// The working type, which is complex if an input is. By default the inputs' own, and double if either is.
  std::optional<ScalarType> type;
  bool vectors = true;          ///< svd and eig
  Part triangle = Part::whole;  ///< eig: the half to use. With `whole`, an item whose halves disagree fails.
  bool mixed = false;           ///< solve and inverse, in a double type: factor in single precision, and refine
  Verify verify = Verify::probe;
  Method method = Method::automatic;
  bool full_matrices = false;  ///< svd: U and Vᴴ are both square
};

}  // namespace eigenstream::batch
