// What the block iteration knows of its matrix: how to multiply a block of vectors, whose rows the workers share.
#pragma once

#include "ooc/algebra/algebra.hpp"
#include "solver/state/problem_size.hpp"

namespace eigenstream {

class Operator {
 public:
  virtual ~Operator() = default;

  /// This worker's rows of the vectors. An eigenproblem has none on the left.
  virtual Range rows(Side side) const = 0;

  /// Collective: y ← op(A)·x, for this worker's rows of both. `share` is the product's part of its stage's work.
  virtual void multiply(Op op, AnyView x, AnyView y, double share) = 0;
};

/// For a product that is no sweep over tiles.
inline void note_progress(Context& context, double share) {
  context.scheduler().run(Task{{}, [](Queue& /*queue*/) {}, share});
}

constexpr Range even_share(Index length, Index worker, Index workers) {
  return {length * worker / workers, length * (worker + 1) / workers};
}

/// Collective: y ← op(A)·x, where every worker has all of x and gets all of y.
using WholeProduct = std::function<void(Op op, AnyView x, AnyView y, double share)>;

/// Whole blocks, which one worker alone does without.
struct WholeBlocks {
  WholeBlocks(Layout& layout, const ProblemSize& problem, Index width);

  AnyView x;
  AnyView y;
};

/// A matrix that multiplies whole vectors, as a tiled one does. The workers keep even shares of their rows.
class WholeOperator final : public Operator {
 public:
  /// For blocks of up to `width` vectors.
  WholeOperator(Context& context, const ProblemSize& problem, Index width, WholeProduct product);

  Range rows(Side side) const override;
  void multiply(Op op, AnyView x, AnyView y, double share) override;

  /// Collective. The whole of some vectors, which is good until the next product.
  AnyView gather(Side side, AnyView mine) const;

 private:
  Context& context_;
  const ProblemSize& problem_;
  WholeProduct product_;
  Allocated<WholeBlocks> blocks_;
};

}  // namespace eigenstream
