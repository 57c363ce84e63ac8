#include "solver/chase/final_chase.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/device/launch.hpp"

namespace eigenstream {
namespace {

BandShape narrow_band_shape(const ProblemSize& problem, Index band) {
  return {problem.n, problem.singular() ? band : 0, 2 * band, 0};
}

}  // namespace

FinalChase::FinalChase(Context& engine, const ProblemSize& problem, BySide<Reflectors*> reflectors, Index chunk)
    : BandChase(engine, problem, narrow_band_shape(problem, reflectors.right->shape.length), reflectors, chunk),
      counters_(engine, chunk) {}

Index FinalChase::bytes(const ProblemSize& problem, const Blocking& blocking) {
  return measure<ChaseBuffers>(problem, narrow_band_shape(problem, blocking.band), blocking.chunk) +
         measure<Counters>(blocking.chunk);
}

void FinalChase::chase(Queue& queue, Range columns) {
  dispatch(buffers.a.type, [&]<Scalar T>() {
    const SweepArguments<T> arguments{buffers.a.as<T>(),
                                      shape().length,
                                      columns,
                                      singular(),
                                      buffers.reflectors.right.as<T>(),
                                      buffers.reflectors.left.as<T>(),
                                      counters_.progress};
    if (run_if_cuda(queue, [&](auto& q) { cuda::run_sweeps(q, arguments); })) return;
    queue.run_on_host([arguments] { cpu::run_sweeps(arguments); });
  });
}

Diagonals FinalChase::diagonals() const {
  if (buffers.storage.empty()) return {};
  const Matrix<Complex128> both = fetch(context(), buffers.storage.row_range({above, above + 2}));
  Diagonals result;
  for (Index j = 0; j < both.cols(); ++j) {
    result.diagonal.push_back(both(0, j).re);
    result.off_diagonal.push_back(both(1, j).re);
  }
  return result;
}

}  // namespace eigenstream
