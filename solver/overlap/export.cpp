#include "solver/overlap/export.hpp"

#include "ooc/tiles/transfer.hpp"
#include "solver/overlap/factor.hpp"
#include "solver/overlap/scaling.hpp"

namespace eigenstream {
namespace {

class DividedRows final : public Sink {
 public:
  DividedRows(Sink& sink, std::vector<double> divisors) : sink_(sink), divisors_(std::move(divisors)) {}

  void write(Index row, Index col, AnyConstView block) override {
    dispatch(block.type, [&]<Scalar T>() {
      Matrix<T> divided(block.rows, block.cols);
      for (Index j = 0; j < block.cols; ++j) {
        for (Index i = 0; i < block.rows; ++i)
          divided(i, j) = scalar_cast<T>(scalar_cast<Wide<T>>(block.as<T>()(i, j)) * (1 / divisors_[row + i]));
      }
      sink_.write(row, col, divided.view());
    });
  }

 private:
  Sink& sink_;
  std::vector<double> divisors_;
};

}  // namespace

void write_overlap_factor(const SolveSetup& setup, const Overlap& overlap, Triangle triangle, Sink& lower) {
  Context& context = setup.context;
  // Scaled as a solve scales it, so that the solve's factor is of the same matrix.
  const PencilDiagonals diagonals{.b = overlap.factor ? overlap.factor->diagonal
                                                      : read_diagonal(context, overlap.matrix)};
  const bool uneven = diagonals.uneven_overlap();
  std::vector<double> scaling = uneven ? diagonals.scaling(0) : std::vector(diagonals.b.size(), 1.0);
  const ScaledSource scaled(overlap.matrix.info(), scaling, &overlap.matrix);
  Overlap factored{uneven ? scaled : overlap.matrix, overlap.factor};
  Solve solve(setup);
  const auto factor = factor_overlap(solve, factored, triangle);
  context.workers().barrier();

  for (double& divisor : scaling) divisor *= std::sqrt(factor->scale);
  DividedRows unscaled(lower, scaling);
  try {
    factor->columns.read(context, [&](Queue& queue, Range rows, Range cols, AnyView block) {
      queue.wait(write_from_device(context, block, unscaled, rows.begin, cols.begin));
    });
    context.scheduler().finish_tasks();
    context.device().synchronize();
  } catch (...) {
    context.device().drain();
    throw;
  }
}

}  // namespace eigenstream
