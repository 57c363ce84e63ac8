#include "solver/chase/final_chase.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/device/launch.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

BandShape narrow_band_shape(const ProblemSize& problem, Index band) {
  return {problem.n, problem.singular() ? band : 0, 2 * band, 0};
}

Index passed_columns(const ProblemSize& problem, const Blocking& blocking) {
  return problem.workers > 1 ? blocking.chunk : 0;
}

struct SweepExchange {
  SweepExchange(Layout& layout, const ProblemSize& problem, Index band)
      : progress(layout.take<unsigned>(ceil_div(problem.n, band) + 1, 1).data),
        mail(layout.take_bytes(ceil_div(problem.n, band) * 4 * (2 * band + 1) * size_of(problem.type))) {}
  unsigned* progress;
  std::span<std::byte> mail;
};

class FinalChase final : public BandChase {
 public:
  FinalChase(Solve& solve, BySide<Reflectors>& reflectors)
      : BandChase(solve, narrow_band_shape(solve.problem, reflectors.right.shape.length), reflectors,
                  solve.blocking().chase_convoy, sweep_pace),
        passed_(solve.context, shape().length, passed_columns(solve.problem, solve.blocking()), solve.problem.type),
        exchange_(solve.context, solve.problem, shape().length) {}

  Diagonals diagonals() const {
    if (context().workers().rank() != 0) return {};
    const Matrix<Complex128> both = fetch(context(), buffers.storage.row_range({above, above + 2}));
    Diagonals result;
    for (Index j = 0; j < both.cols(); ++j) {
      result.diagonal.push_back(both(0, j).re);
      result.off_diagonal.push_back(both(1, j).re);
    }
    return result;
  }

 private:
  void chase(Queue& queue, const Leg& leg) override {
    dispatch(buffers.a.type, [&]<Scalar T>() {
      const SweepArguments<T> arguments{buffers.a.as<T>(),
                                        shape().length,
                                        leg.columns,
                                        singular(),
                                        leg.reflectors.right.as<T>(),
                                        leg.reflectors.left.as<T>(),
                                        exchange_.progress,
                                        exchange_.mail,
                                        leg.waves,
                                        relayed() ? passed_.matrix.as<T>() : View<T>{}};
      if (run_if_cuda(queue, [&](auto& q) { cuda::run_sweeps(q, arguments); })) return;
      queue.run_on_host([arguments] { cpu::run_sweeps(arguments); });
    });
  }

  Allocated<OneMatrix> passed_;
  Allocated<SweepExchange> exchange_;
};

}  // namespace

Reduced chase_to_diagonals(Solve& solve, Band band) {
  const Phase phase = solve.problem.chase_phase();
  const Rotation rotation = keep_reflectors(solve, phase);
  if (solve.blocking().one_stage() || !solve.runs(phase)) return {rotation, std::move(band)};
  return solve.context.stage(stage::chase(solve.problem.singular()), [&] {
    FinalChase chase(solve, *rotation);
    chase.run(std::move(band.columns), phase);
    return Reduced{rotation, {.diagonals = chase.diagonals()}};
  });
}

Index final_chase_bytes(const ProblemSize& problem, const Blocking& blocking) {
  return measure<ChaseBuffers>(problem, narrow_band_shape(problem, blocking.band), blocking.chunk) +
         measure<OneMatrix>(blocking.band, passed_columns(problem, blocking), problem.type) +
         measure<SweepExchange>(problem, blocking.band);
}

}  // namespace eigenstream
