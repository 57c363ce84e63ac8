#include "solver/chase/narrow_band.hpp"

#include "ooc/algebra/blas.hpp"
#include "solver/chase/narrowing_kernels.hpp"
#include "solver/panel/panel.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

/// Room for whole diagonal blocks and the bulge, and padding that makes every step full size.
constexpr BandShape wide_band_shape(Index n, Index wide) { return {n, wide, 2 * wide + 1, wide}; }

/// The factors of an update −L·Rᴴ for each step, two panels deep. A GPU takes hardly longer over it than over one.
template <Scalar T>
struct PairedUpdate {
  PairedUpdate(Layout& layout, Index wide, Index narrow, Index count)
      : left(layout.take<T>(wide, 2 * narrow, count)), right(layout.take<T>(wide, 2 * narrow, count)) {}

  Stack<T> left;
  Stack<T> right;
};

template <Scalar T>
struct WaveBuffers {
  WaveBuffers(Layout& layout, Index n, Index wide, Index narrow)
      : panels(layout.take<T>(wide, narrow, ceil_div(n, 2 * wide - narrow))),
        t(layout.take<T>(narrow, narrow, panels.count)),
        x(layout.take<T>(2 * wide, narrow, panels.count)),
        bulge(layout, wide, narrow, panels.count + 1),
        diagonal(layout, wide, narrow, panels.count),
        work(layout.take_bytes(cuda::panel_exchange_bytes(wide, narrow, panels.count, sizeof(T)))) {}

  Stack<T> panels;  ///< and then U = V·T
  Stack<T> t;
  Stack<T> x;
  PairedUpdate<T> bulge;  ///< the sweep's last reflectors from the right, and then this step's V from the left
  PairedUpdate<T> diagonal;
  std::span<std::byte> work;
};

template <Scalar T>
class NarrowBand final : public BandChase {
 public:
  NarrowBand(Solve& solve, BySide<Reflectors>& reflectors)
      : BandChase(solve, wide_band_shape(solve.problem.n, reflectors.right.shape.length), reflectors,
                  solve.blocking().narrowing_convoy, narrowing_pace),
        work_(solve.context, buffers.a.rows, shape().length, shape().shift) {}

 private:
  using Wave = kernels::NarrowingWave<T>;

  /// What a step leaves to its sweep's next one stays in the work buffers from leg to leg.
  void chase(Queue& queue, const Leg& leg) override {
    const auto [n, narrow, wide] = shape();
    const Range sweeps{leg.columns.begin / narrow, ceil_div(leg.columns.end, narrow)};
    for (Index number = leg.waves.begin; number < leg.waves.end; ++number) {
      const Index newest = std::min(number / 2, sweeps.size() - 1);
      const Wave wave{buffers.a.as<T>(), wide, narrow, sweeps.begin + newest, number - 2 * newest};
      if (wave.top(0) >= n) continue;
      const Index count = std::min(newest + 1, ceil_div(n - wave.top(0), 2 * wide - narrow));
      run_wave(queue, wave, count, leg, std::min((number + 1) / 2, sweeps.size() - 1) - newest);
    }
  }

  /// Relative to each step's diagonal block.
  static Stack<T> windows(const Wave& wave, Range rows, Range cols, Range steps) {
    const Index top = wave.top(steps.begin);
    return {wave.a(rows + top, cols + top), (2 * wave.wide - wave.narrow) * (wave.a.ld + 1), steps.size()};
  }

  /// Each step's V.
  Stack<T> vectors(const Wave& wave, Range steps) const {
    return work_.bulge.left({0, wave.wide}, {wave.narrow, 2 * wave.narrow}).items(steps);
  }

  /// From the panels, leaves V and U = V·T.
  void factor(Queue& queue, const Wave& wave, Range all, AnyView reflectors, Index first_column) const {
    const Stack<T> u = work_.panels.items(all);
    const Stack<T> v = vectors(wave, all);
    const Stack<T> t = work_.t.items(all);
    factor_panels(queue, u, v, t, work_.work);
    launch(queue, {wave.wide, wave.narrow, all.size()},
           kernels::FinishPanels<T>{wave, u, v, t, reflectors.as<T>(), first_column});
    gemm<T>(queue, Op::plain, Op::plain, 1, v, t, 0, u);
  }

  /// The block O left of the diagonal one is yet to lose X·Pᴴ, for the reflectors P of its sweep's last step. Its
  /// first columns give V, and the rest lose V·Uᴴ·(O − X·Pᴴ) as well.
  void chase_bulge(Queue& queue, const Wave& wave, Range all, const Leg& leg) const {
    const Range steps{wave.level == 0 ? 1 : 0, all.end};
    const Range rows{0, wave.wide};
    const Range first{0, wave.narrow};
    const Range rest{wave.narrow, wave.wide};
    const auto& [left, right] = work_.bulge;
    const Stack<T> x = left(rows, first).items(steps);
    const Stack<T> u = work_.panels.items(steps);
    launch(queue, {wave.wide, wave.narrow, all.size()}, kernels::StartWave<T>{wave, work_.panels, !singular()});
    gemm<T>(queue, Op::plain, Op::adjoint, -1, x, right(first, first).items(steps), 1, u);
    factor(queue, wave, all, leg.reflectors.right, leg.columns.begin);
    if (steps.empty()) return;

    const Stack<T> block = windows(wave, rows, rest - wave.wide, steps);
    const Stack<T> s = right(rest, first + wave.narrow).items(steps);
    gemm<T>(queue, Op::adjoint, Op::plain, 1, block, u, 0, s);
    gemm<T>(queue, Op::adjoint, Op::plain, 1, x, u, 0, work_.t.items(steps));
    gemm<T>(queue, Op::plain, Op::plain, -1, right(rest, first).items(steps), work_.t.items(steps), 1, s);
    gemm<T>(queue, Op::plain, Op::adjoint, -1, left.items(steps), right(rest, {0, 2 * wave.narrow}).items(steps), 1,
            block);
  }

  /// `newer` sweeps, none or one, start before the next wave, and move these steps up by as many.
  void run_wave(Queue& queue, Wave wave, Index count, const Leg& leg, Index newer) const {
    const Index wide = wave.wide;
    const Range all{0, count};
    const Range first{0, wave.narrow};
    const Extent extent{wide, wave.narrow, count};
    const Stack<T> u = work_.panels.items(all);
    const Stack<T> v = vectors(wave, all);
    const Stack<T> w = work_.x({0, wide}, first).items(all);
    const Stack<T> diagonal = windows(wave, {0, wide}, {0, wide}, all);
    chase_bulge(queue, wave, all, leg);
    if (singular()) {
      gemm<T>(queue, Op::adjoint, Op::plain, 1, diagonal, u, 0, w);
      gemm<T>(queue, Op::plain, Op::adjoint, -1, v, w, 1, diagonal);
      wave.across = true;
      launch(queue, extent, kernels::StartWave<T>{wave, u, false});
      factor(queue, wave, all, leg.reflectors.left, leg.columns.begin);
    }

    // [W; X] = [D; O]·U for the block O below D, which the next step updates.
    const Range rows{singular() ? wave.narrow : 0, 2 * wide};
    gemm<T>(queue, Op::plain, Op::plain, 1, windows(wave, rows, {0, wide}, all), u, 0, work_.x(rows, first).items(all));
    const auto pair = [&](Stack<T> from_left, Stack<T> from_right, const PairedUpdate<T>& update, Range cols,
                          Index shift) {
      launch(queue, extent,
             kernels::CopyPanels<T>{from_left, from_right, update.left({0, wide}, cols).items(all + shift),
                                    update.right({0, wide}, cols).items(all + shift)});
    };
    pair(work_.x({wide, 2 * wide}, first).items(all), v, work_.bulge, first, newer);
    if (singular()) {
      const Range lower{wave.narrow, wide};
      return gemm<T>(queue, Op::plain, Op::adjoint, -1, work_.x(lower, first).items(all), v, 1,
                     windows(wave, lower, {0, wide}, all));
    }
    // W ← W − ½·V·Uᴴ·W, and D ← D − W·Vᴴ − V·Wᴴ.
    gemm<T>(queue, Op::adjoint, Op::plain, 1, u, w, 0, work_.t.items(all));
    gemm<T>(queue, Op::plain, Op::plain, -0.5, v, work_.t.items(all), 1, w);
    pair(w, v, work_.diagonal, first, 0);
    pair(v, w, work_.diagonal, first + wave.narrow, 0);
    gemm<T>(queue, Op::plain, Op::adjoint, -1, work_.diagonal.left.items(all), work_.diagonal.right.items(all), 1,
            diagonal);
  }

  Allocated<WaveBuffers<T>> work_;
};

}  // namespace

Reduced narrow_band(Solve& solve, Band wide) {
  const Rotation rotation = keep_reflectors(solve, Phase::narrow_band);
  if (solve.blocking().wide_band == solve.blocking().band || !solve.runs(Phase::narrow_band))
    return {rotation, std::move(wide)};
  return solve.context.stage(stage::narrow_band, [&] {
    return dispatch(solve.problem.type, [&]<Scalar T>() {
      NarrowBand<T> narrowing(solve, *rotation);
      narrowing.run(std::move(wide.columns), Phase::narrow_band);
      return Reduced{rotation, {narrowing.narrowed()}};
    });
  });
}

Index narrowing_bytes(const ProblemSize& problem, const Blocking& blocking) {
  return measure<ChaseBuffers>(problem, wide_band_shape(problem.n, blocking.wide_band), blocking.chunk) +
         dispatch(problem.type,
                  [&]<Scalar T>() { return measure<WaveBuffers<T>>(problem.n, blocking.wide_band, blocking.band); });
}

}  // namespace eigenstream
