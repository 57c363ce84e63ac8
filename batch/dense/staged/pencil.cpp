// A·z = λ·B·z as the standard problem of X·A·Xᴴ, where X·B·Xᴴ = I.
#include "batch/dense/staged/around.hpp"
#include "batch/dense/staged/pencil_kernels.hpp"
#include "ooc/algebra/accuracy.hpp"
#include "ooc/algebra/blas.hpp"
#include "ooc/device/layout.hpp"

namespace eigenstream::batch::staged {
namespace {

template <Scalar T>
class Pencils {
 public:
  Pencils(Layout& layout, const core::Recipe& recipe, Index count)
      : a_(layout.take<T>(recipe.cols, recipe.cols, count)),
        b_(layout.take<T>(recipe.cols, recipe.cols, count)),
        x_(layout.take<T>(recipe.cols, recipe.cols, count)),
        z_(layout.take<T>(recipe.cols, recipe.cols, count)),
        spare_(layout.take<T>(recipe.cols, recipe.cols, count)),
        powers_(layout.take<T>(recipe.cols, power_columns, count)),
        weights_(layout.take<Real<T>>(recipe.cols, 1, count)),
        found_(layout.take<double>(recipe.cols, 3, count)),
        errors_(layout.take<double>(2, recipe.verify == Verify::none ? 0 : count)),
        scales_(layout.take<ItemScale<Real<T>>>(count, 1).data),
        other_status_(layout.take<Status>(count, 1).data),
        other_tally_(layout.take<core::Tally>(1, 1).data) {}

  /// Returns the standard problem, whose vectors go to the spare matrix.
  core::Chunk<T> reduce(Queue& queue, const core::Chunk<T>& chunk) const {
    const Index n = chunk.cols;
    for (const bool of_b : {false, true}) {
      launch_warps(queue, n, chunk.count, SurveyColumns<T>{given(chunk, of_b), n, found_});
      launch_warps(queue, 1, chunk.count,
                   ScreenItems<Real<T>>{found_, chunk.asymmetry, of_b ? other_status_ : chunk.status, scales_});
    }
    launch_warps(queue, 1, chunk.count,
                 WeighOverlap<T>{given(chunk, true), other_status_, chunk.status, weights_, powers_});
    load(queue, chunk);
    for (Index j = 0; j < n; ++j) launch_warps(queue, n, chunk.count, FactorRow<T>{j, b_, x_, chunk.status});
    gemm<T>(queue, Op::plain, Op::plain, 1, x_, a_, 0, spare_);
    gemm<T>(queue, Op::plain, Op::adjoint, 1, spare_, x_, 0, a_);
    return {standard_recipe(chunk),
            chunk.count,
            {a_.first.data, a_.stride, 1, a_.first.ld},
            {},
            {spare_.first.data, spare_.stride, 1, spare_.first.ld},
            {},
            chunk.values,
            other_status_,
            other_tally_};
  }

  void finish(Queue& queue, const core::Chunk<T>& chunk, bool starts_tally) const {
    const Index n = chunk.cols;
    launch(queue, {chunk.count}, AddStandardStatus{other_status_, chunk.status});
    if (standard_recipe(chunk).vectors) gemm<T>(queue, Op::adjoint, Op::plain, 1, x_, spare_, 0, z_);
    if (chunk.vectors) {
      launch(queue, {n, n, chunk.count}, WeighRows<T>{weights_, false, z_});
      launch_warps(queue, n, chunk.count, WriteVectors<T>{chunk, z_, {}});
    }
    if (chunk.verify != Verify::none) check(queue, chunk);
    launch_warps(queue, n, chunk.count, SpoilFailures<T>{chunk});
    launch_warps(queue, 1, 1, TallyItems{chunk.status, chunk.count, errors_, starts_tally, chunk.tally});
  }

 private:
  static GivenItems<T> given(const core::Chunk<T>& chunk, bool of_b) {
    return {of_b ? chunk.b : chunk.a, true, chunk.triangle};
  }

  void load(Queue& queue, const core::Chunk<T>& chunk) const {
    launch_warps(queue, chunk.cols, chunk.count,
                 LoadPencils<T>{given(chunk, false), given(chunk, true), chunk.status, weights_, a_, b_});
  }

  /// Of every column, against B itself, so that an error in its factor cannot hide.
  void check(Queue& queue, const core::Chunk<T>& chunk) const {
    const Index n = chunk.cols;
    if (chunk.vectors) {
      launch_warps(queue, n, chunk.count, FetchVectors<T>{chunk, z_, {}});
      launch(queue, {n, n, chunk.count}, WeighRows<T>{weights_, true, z_});
    }
    load(queue, chunk);
    const auto power = [&](Index j) { return powers_({0, n}, {j, j + 1}); };
    constexpr Index half = power_steps + 1;
    for (Index step = 0; step < power_steps; ++step) {
      gemm<T>(queue, Op::plain, Op::plain, 1, b_, power(step), 0, power(step + 1));
      gemm<T>(queue, Op::plain, Op::plain, 1, x_, power(step == 0 ? 0 : half + step), 0, power(half));
      gemm<T>(queue, Op::adjoint, Op::plain, 1, x_, power(half), 0, power(half + step + 1));
    }
    gemm<T>(queue, Op::plain, Op::plain, 1, a_, z_, 0, spare_);
    gemm<T>(queue, Op::plain, Op::plain, 1, b_, z_, 0, x_);
    gemm<T>(queue, Op::adjoint, Op::plain, 1, z_, x_, 0, b_);
    launch_warps(queue, n, chunk.count, MeasurePencils<T>{chunk, a_, z_, spare_, x_, b_, found_});
    launch_warps(queue, 1, chunk.count,
                 JudgePencils<T>{chunk, accuracy_bound(n, chunk.type), powers_, found_, errors_});
  }

  Stack<T> a_;
  Stack<T> b_;
  Stack<T> x_;
  Stack<T> z_;
  Stack<T> spare_;
  Stack<T> powers_;
  Stack<Real<T>> weights_;
  Stack<double> found_;
  View<double> errors_;
  ItemScale<Real<T>>* scales_;
  Status* other_status_;  ///< of B, and then of the standard problem
  core::Tally* other_tally_;
};

}  // namespace

core::Recipe standard_recipe(core::Recipe recipe) {
  recipe.overlap = false;
  // Only vectors can show that the factor of B was right.
  recipe.vectors = recipe.vectors || recipe.verify != Verify::none;
  recipe.verify = Verify::none;
  recipe.triangle = Part::lower;
  recipe.bound = accuracy_bound(recipe.cols, recipe.type);
  return recipe;
}

Index pencil_bytes(const core::Recipe& recipe, Index count) {
  return dispatch(recipe.type, [&]<Scalar T>() { return measure<Pencils<T>>(recipe, count); });
}

template <Scalar T>
void solve_pencils(Queue& queue, const core::Chunk<T>& chunk, std::span<std::byte> workspace, PlainKernels<T> solve,
                   bool starts_tally) {
  Layout layout(workspace);
  const Pencils<T> pencils(layout, chunk, chunk.count);
  solve(queue, pencils.reduce(queue, chunk), workspace.subspan(layout.used()));
  pencils.finish(queue, chunk, starts_tally);
}

#define INSTANTIATE(T) \
  template void solve_pencils(Queue&, const core::Chunk<T>&, std::span<std::byte>, PlainKernels<T>, bool);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::batch::staged
