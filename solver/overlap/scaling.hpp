// A pencil (A, B) as one pass sees it: scaled by the diagonal of the matrix that is factored, so that units don't
// matter. A null B stands for the identity.
#pragma once

#include "ooc/algebra/algebra.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// Collective. The real parts.
std::vector<double> read_diagonal(Context& context, const Source& matrix);

struct PencilDiagonals {
  /// Collective.
  static PencilDiagonals read(Context& context, const Source& a, const Source* b);

  /// Whether B's is so uneven that scaling by it makes a difference.
  bool uneven_overlap() const;

  /// The powers of two D that bring the diagonal of D·F·D near 1, for F = A + shift·B, or F = B without a shift.
  std::vector<double> scaling(double shift) const;

  std::vector<double> a;
  std::vector<double> b;
};

/// The D with which D·B·D has a unit diagonal, where B's is positive.
std::vector<double> unit_scaling(std::vector<double> diagonal);

/// D·(M + shift·B)·D. A null M is zero. Everything outlives it.
class ScaledSource final : public Source {
 public:
  ScaledSource(const MatrixInfo& like, std::span<const double> scaling, const Source* m, double shift = 0,
               const Source* b = nullptr);

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override { combine(&Source::read, row, col, block); }
  void read_adjoint(Index row, Index col, AnyView block) const override {
    combine(&Source::read_adjoint, row, col, block);
  }
  Grain grain(Range rows, Range cols) const override;

 private:
  void combine(void (Source::*read_term)(Index, Index, AnyView) const, Index row, Index col, AnyView block) const;

  MatrixInfo info_;
  std::span<const double> scaling_;
  const Source* m_;
  double shift_;
  const Source* b_;
};

}  // namespace eigenstream
