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

}  // namespace eigenstream
