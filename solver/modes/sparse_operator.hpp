// A sparse matrix as an operator: the strips, formats and halos of conjugate gradients, for a block of vectors.
#pragma once

#include "solver/iterative/filter.hpp"
#include "solver/iterative/operator.hpp"
#include "solver/sparse/tiled_rows.hpp"

namespace eigenstream {

struct GroupBuffers {
  /// For a worker that needs `halo` rows of the others, and sends `sent` of its own.
  GroupBuffers(Layout& layout, Index rows, Index halo, Index sent, ScalarType type);

  // A column for each row of a group of vectors.
  AnyView current;  ///< this and the next end with the halo
  AnyView previous;
  AnyView leaving;
  std::int32_t* leaving_rows;
};

/// The survey's scaled matrix. The survey outlives it.
class SparseOperator final : public Operator {
 public:
  SparseOperator(Context& context, const sparse::Survey& survey, ScalarType type);

  /// Collective. Builds the strips, in the device memory that all workspaces leave, and returns their format.
  Storage load();

  /// Collective, after load().
  bool streamed() const;

  Range rows(Side side) const override { return side == Side::left ? Range{} : survey_.share; }
  void multiply(Op op, AnyView x, AnyView y, double share) override;
  void filter(std::span<const FilterStep> steps, AnyView x, AnyView y);

 private:
  void exchange_halo();
  void take_step(const FilterStep& step, AnyView result);

  Context& context_;
  const sparse::Survey& survey_;
  Allocated<GroupBuffers> buffers_;
  std::optional<sparse::StripMaker> maker_;
  std::optional<sparse::TiledRows> strips_;
};

}  // namespace eigenstream
