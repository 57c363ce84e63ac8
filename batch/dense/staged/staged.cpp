#include "batch/dense/staged/staged.hpp"

#include "batch/dense/staged/check_kernels.hpp"
#include "batch/dense/staged/rounds.hpp"
#include "ooc/algebra/blas.hpp"
#include "solver/stacked/stacked.hpp"

namespace eigenstream::batch::staged {
namespace {

/// The columns that the check takes at once.
Index probe_count(const core::Recipe& recipe) {
  constexpr Index full_width = 128;
  if (!recipe.vectors || recipe.verify == Verify::none) return 0;
  return recipe.verify == Verify::full ? std::min(full_width, ceil_div(recipe.cols, 4)) : 1;
}

template <Scalar T>
class Round {
 public:
  Round(Layout& layout, const core::Recipe& recipe, Index count)
      : solver_(layout, {recipe.rows, recipe.cols, count, recipe.problem == Problem::svd, recipe.vectors}),
        scales_(layout.take<ItemScale<Real<T>>>(count, 1).data),
        found_(layout.take<double>(recipe.cols, 2, count)),
        errors_(layout.take<double>(2, recipe.verify == Verify::none ? 0 : count)),
        probes_(layout.take<T>(recipe.cols, probe_count(recipe), count)),
        short_(layout.take<T>(recipe.cols, probe_count(recipe), count)),
        back_(layout.take<T>(recipe.cols, probe_count(recipe), count)),
        tall_(layout.take<T>(recipe.rows, probe_count(recipe), count)),
        residuals_(layout.take<T>(recipe.rows, probe_count(recipe), count)) {}

  void run(Queue& queue, const core::Chunk<T>& chunk, bool starts_tally) const {
    const Index n = chunk.cols;
    launch_warps(queue, n, chunk.count, SurveyColumns<T>{given(chunk), chunk.rows, found_});
    launch_warps(queue, 1, chunk.count, ScreenItems<Real<T>>{found_, chunk.asymmetry, chunk.status, scales_});
    load(queue, chunk);
    solver_.run(queue);
    launch_warps(queue, 1, chunk.count, WriteValues<T>{solver_.values(), scales_, chunk.values, chunk.status});
    if (chunk.vectors) launch_warps(queue, n, chunk.count, WriteVectors<T>{chunk, solver_.left(), solver_.right()});
    if (chunk.verify != Verify::none) check(queue, chunk);
    launch_warps(queue, n, chunk.count, SpoilFailures<T>{chunk});
    launch_warps(queue, 1, 1, TallyItems{chunk.status, chunk.count, errors_, starts_tally, chunk.tally});
  }

 private:
  static GivenItems<T> given(const core::Chunk<T>& chunk) {
    return {chunk.a, chunk.problem == Problem::eig, chunk.triangle};
  }

  void load(Queue& queue, const core::Chunk<T>& chunk) const {
    launch_warps(queue, chunk.cols, chunk.count, LoadItems<T>{given(chunk), chunk.status, scales_, solver_.matrices()});
  }

  /// The solver's matrices are free again, and take the input and the stored results.
  void check(Queue& queue, const core::Chunk<T>& chunk) const {
    const Index n = chunk.cols;
    load(queue, chunk);
    if (chunk.vectors) {
      launch_warps(queue, n, chunk.count, FetchVectors<T>{chunk, solver_.left(), solver_.right()});
    } else {
      launch_warps(queue, n, chunk.count, MeasureColumns<T>{solver_.matrices(), found_});
    }
    const Index measured = chunk.vectors && chunk.verify == Verify::probe ? 1 : n;
    if (chunk.vectors) {
      for (const Range columns : split({0, measured}, probes_.first.cols)) probe(queue, chunk, columns);
    }
    launch_warps(queue, 1, chunk.count, JudgeItems<T>{{chunk, scales_}, found_.corner(measured, 2), errors_});
  }

  /// A·V·X against U·Σ·X, and Uᴴ·U·X and Vᴴ·V·X against X. Eigenvectors are both U and V.
  void probe(Queue& queue, const core::Chunk<T>& chunk, Range columns) const {
    const bool two_sided = chunk.problem == Problem::svd;
    const auto part = [&](Stack<T> all) { return all.corner(all.first.rows, columns.size()); };
    const Stack<T> u = solver_.left();
    const Stack<T> v = two_sided ? solver_.right() : u;
    const Stack<T> x = part(probes_);
    const Stack<T> side = part(short_);
    const Stack<T> residuals = part(residuals_);
    const Stack<T> right_back = part(back_);
    launch(queue, {chunk.cols, columns.size(), chunk.count}, FillProbes<T>{{chunk, scales_}, columns.begin, x, side});
    gemm<T>(queue, Op::plain, Op::plain, 1, u, side, 0, residuals);
    gemm<T>(queue, Op::plain, Op::plain, 1, v, x, 0, side);
    gemm<T>(queue, Op::plain, Op::plain, 1, solver_.matrices(), side, -1, residuals);
    gemm<T>(queue, Op::adjoint, Op::plain, 1, v, side, 0, right_back);
    if (two_sided) {
      gemm<T>(queue, Op::plain, Op::plain, 1, u, x, 0, part(tall_));
      gemm<T>(queue, Op::adjoint, Op::plain, 1, u, part(tall_), 0, side);
    }
    launch_warps(queue, columns.size(), chunk.count,
                 MeasureProbes<T>{x, residuals, two_sided ? side : right_back, right_back, found_(columns, {0, 2})});
  }

  StackedSolver<T> solver_;
  ItemScale<Real<T>>* scales_;
  Stack<double> found_;  ///< two numbers for each column
  View<double> errors_;  ///< two for each item
  // The check's probes and their products.
  Stack<T> probes_;
  Stack<T> short_;
  Stack<T> back_;
  Stack<T> tall_;
  Stack<T> residuals_;
};

}  // namespace

Index workspace_bytes(const core::Recipe& recipe, Index count) {
  return dispatch(recipe.type, [&]<Scalar T>() { return measure<Round<T>>(recipe, count); });
}

template <Scalar T>
void run(Queue& queue, const core::Chunk<T>& chunk, std::span<std::byte> workspace) {
  const auto bytes = [&](Index count) { return workspace_bytes(chunk, count); };
  for (const Range items : split_into_rounds(chunk.count, std::ssize(workspace), bytes)) {
    Layout layout(workspace);
    Round<T>(layout, chunk, items.size()).run(queue, chunk.items(items), items.begin == 0);
  }
}

#define INSTANTIATE(T) template void run(Queue&, const core::Chunk<T>&, std::span<std::byte>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::batch::staged
