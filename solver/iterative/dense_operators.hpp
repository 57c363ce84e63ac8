// The operators of the iterative method, for blocks of up to `width` vectors. The workers keep even shares of their
// rows.
#pragma once

#include "solver/iterative/operator.hpp"
#include "solver/state/panel_grid.hpp"

namespace eigenstream {

class EvenOperator : public Operator {
 public:
  Range rows(Side side) const override { return rows_of(side, context.workers().rank()); }

  /// Collective: the workers that `wants` names get all the rows of some vectors in `whole`.
  void gather(Side side, AnyView mine, AnyView whole, const std::function<bool(int worker)>& wants) const;

 protected:
  EvenOperator(Context& its_context, const ProblemSize& its_problem) : context(its_context), problem(its_problem) {}

  Range rows_of(Side side, int worker) const { return even_share(problem.length(side), worker, problem.workers); }

  Context& context;
  const ProblemSize& problem;
};

/// A worker gets only the rows of x that its tiles meet, and sends only those of y.
class TiledOperator final : public EvenOperator {
 public:
  /// One worker alone does without.
  struct Blocks {
    Blocks(Layout& layout, const ProblemSize& problem, Index tile, Index width);

    MetRows x;
    MetRows y;  ///< the same memory for an SVD, whose x and y take different courses
  };

  TiledOperator(Context& its_context, const ProblemSize& its_problem, const TiledMatrix& matrix, Index tile,
                Index width);

  void multiply(Op op, AnyView x, AnyView y, double share) override;

 private:
  const TiledMatrix& matrix_;
  PanelGrid grid_;
  Allocated<Blocks> blocks_;
};

/// A Hermitian matrix of which every worker needs all of x.
class WholeOperator final : public EvenOperator {
 public:
  /// Collective. Every worker gives all of x, and gets all of y.
  using Product = std::function<void(AnyView x, AnyView y, double share)>;

  /// One worker alone does without.
  struct Blocks {
    Blocks(Layout& layout, const ProblemSize& problem, Index width);

    AnyView x;
    AnyView y;
  };

  WholeOperator(Context& its_context, const ProblemSize& its_problem, Index width, Product product);

  void multiply(Op op, AnyView x, AnyView y, double share) override;

 private:
  Product product_;
  Allocated<Blocks> blocks_;
};

/// The vectors that worker 0 gathers to write them, unless it is alone.
struct GatheredVectors {
  GatheredVectors(Layout& layout, const ProblemSize& problem);

  BySide<AnyView> whole;
};

}  // namespace eigenstream
