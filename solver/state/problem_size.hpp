// All that the sizes of a solve depend on, and what is known of its matrix.
#pragma once

#include "solver/state/side.hpp"
#include "solver/types.hpp"

namespace eigenstream {

struct ProblemSize {
  Index n = 0;  ///< the order, or an SVD's smaller dimension
  ScalarType type = ScalarType::float64;
  Index vectors = 0;  ///< at most, on each side; none for values alone
  int workers = 1;
  ResumePoint resume;
  bool generalized = false;
  Index long_side = 0;  ///< an SVD's larger dimension; 0 for an eigenproblem
  bool left = false;    ///< its left vectors are wanted, if any are
  bool right = true;
  Index reserved = 0;  ///< device memory that is held for another purpose throughout
  Formation formation;
  Index projected = 0;  ///< the columns that the direct method passes through its factors, in place of making vectors

  bool singular() const { return long_side > 0; }
  Index rows() const { return std::max(n, long_side); }
  Index length(Side side) const { return side == Side::left ? long_side : n; }

  /// Eigenvectors count as right ones.
  bool keeps(Side side) const { return vectors > 0 && (side == Side::left ? left : right); }

  std::vector<Side> sides() const {
    std::vector<Side> wanted;
    if (keeps(Side::right)) wanted.push_back(singular() ? Side::right : Side::symmetric);
    if (keeps(Side::left)) wanted.push_back(Side::left);
    return wanted;
  }

  Phase chase_phase() const { return singular() ? Phase::band_to_bidiagonal : Phase::band_to_tridiagonal; }
};

/// Of the matrix after it is multiplied by `scale`.
struct Invariants {
  double scale = 1;  ///< a power of two that keeps squares of entries far from overflow and underflow
  double trace = 0;  ///< of a Hermitian one
  double frobenius = 0;
};

/// One of a kind for the right vectors or the eigenvectors, and one for the left vectors.
template <class Item>
struct BySide {
  Item right;
  Item left;

  Item& operator[](Side side) { return side == Side::left ? left : right; }
  const Item& operator[](Side side) const { return side == Side::left ? left : right; }
};

}  // namespace eigenstream
