// A sparse matrix as an operator: the strips, formats and halos of conjugate gradients, for a block of vectors.
#pragma once

#include "solver/iterative/filter.hpp"
#include "solver/iterative/operator.hpp"
#include "solver/sparse/tiled_rows.hpp"

namespace eigenstream {

struct InterleavedBuffers {
  /// For a worker that needs `halo` rows of the others, and sends `sent` of its own.
  InterleavedBuffers(Layout& layout, Index rows, Index halo, Index sent, ScalarType type);

  // A column for each row of a group of vectors. The first three end with the halo.
  AnyView current;  ///< a filter uses its memory in single precision, as it has the next two
  AnyView previous;
  AnyView source;
  AnyView leaving;
  std::int32_t* leaving_rows;
};

/// The survey's scaled matrix. The survey outlives it.
class SparseOperator final : public Operator, public RoughProducts {
 public:
  SparseOperator(Context& context, const sparse::Survey& survey, ScalarType type);

  /// Collective. Builds the strips, in the device memory that all workspaces leave, and returns their format. Without
  /// `rough`, there are no products in a lower precision than the operator's.
  Storage load(bool rough);

  Range rows(Side side) const override { return side == Side::left ? Range{} : survey_.share; }
  void multiply(Op op, AnyView x, AnyView y, double share) override;
  void filter(std::span<const FilterStep> steps, std::span<const double> thetas, AnyView residuals) override;
  void multiply_scaled(double factor, AnyView x, AnyView y) override;

 private:
  struct Pass;

  void interleave(AnyView columns, AnyView group);
  void exchange_halo(AnyView group);
  void take(const Pass& pass);

  Context& context_;
  const sparse::Survey& survey_;
  Allocated<InterleavedBuffers> buffers_;
  std::optional<sparse::StripMaker> maker_;
  std::optional<sparse::TiledRows> strips_;
  std::optional<sparse::TiledRows> rough_strips_;  ///< empty where the others are in single precision
};

}  // namespace eigenstream
