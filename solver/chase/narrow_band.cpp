#include "solver/chase/narrow_band.hpp"

#include "ooc/algebra/blas.hpp"
#include "solver/chase/narrowing_kernels.hpp"
#include "solver/panel/panel.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

/// Room for whole diagonal blocks and the bulge, and padding that makes every step full size.
constexpr BandShape wide_band_shape(Index n, Index wide) { return {n, wide, 2 * wide + 1, wide}; }

template <Scalar T>
struct WaveBuffers {
  WaveBuffers(Layout& layout, Index n, Index wide, Index narrow)
      : panels(layout.take<T>(wide, narrow, ceil_div(n, 2 * wide - narrow))),
        v(layout.take<T>(wide, narrow, panels.count)),
        t(layout.take<T>(narrow, narrow, panels.count)),
        x(layout.take<T>(2 * wide, narrow, panels.count)),
        s(layout.take<T>(narrow, wide, panels.count)),
        work(layout.take_bytes(cuda::panel_exchange_bytes(wide, narrow, panels.count, sizeof(T)))) {}

  Stack<T> panels;  ///< and then U = V·T
  Stack<T> v;
  Stack<T> t;
  Stack<T> x;
  Stack<T> s;
  std::span<std::byte> work;
};

template <Scalar T>
class NarrowBand final : public BandChase {
 public:
  NarrowBand(Solve& solve, BySide<Reflectors>& reflectors)
      : BandChase(solve, wide_band_shape(solve.problem.n, reflectors.right.shape.length), reflectors),
        work_(solve.context, buffers.a.rows, shape().length, shape().shift) {}

 private:
  using Wave = kernels::NarrowingWave<T>;

  void chase(Queue& queue, Range columns) override {
    const auto [n, narrow, wide] = shape();
    const Range sweeps{columns.begin / narrow, ceil_div(columns.end, narrow)};
    for (Index number = 0;; ++number) {
      const Index newest = std::min(number / 2, sweeps.size() - 1);
      const Wave wave{buffers.a.as<T>(), wide, narrow, sweeps.begin + newest, number - 2 * newest};
      if (wave.top(0) < n) {
        run_wave(queue, wave, std::min(newest + 1, ceil_div(n - wave.top(0), 2 * wide - narrow)), columns.begin);
      } else if (newest == sweeps.size() - 1) {
        return;
      }
    }
  }

  /// Relative to each step's diagonal block.
  static Stack<T> windows(const Wave& wave, Range rows, Range cols, Range steps) {
    const Index top = wave.top(steps.begin);
    return {wave.a(rows + top, cols + top), (2 * wave.wide - wave.narrow) * (wave.a.ld + 1), steps.size()};
  }

  /// Leaves each step's V, and U = V·T.
  void factor(Queue& queue, const Wave& wave, Range all, AnyView reflectors, Index first_column) const {
    const Stack<T> u = work_.panels.items(all);
    const Stack<T> v = work_.v.items(all);
    const Stack<T> t = work_.t.items(all);
    const Extent extent{wave.wide, wave.narrow, all.size()};
    launch(queue, extent, kernels::StartWave<T>{wave, u, !singular()});
    factor_panels(queue, u, v, t, work_.work);
    launch(queue, extent, kernels::FinishPanels<T>{wave, u, v, t, reflectors.as<T>(), first_column});
    gemm<T>(queue, Op::plain, Op::plain, 1, v, t, 0, u);
  }

  void reflect_rows(Queue& queue, const Wave& wave, Range cols, Range steps) const {
    if (steps.empty()) return;
    const Stack<T> block = windows(wave, {0, wave.wide}, cols, steps);
    const Stack<T> s = work_.s.corner(wave.narrow, cols.size()).items(steps);
    gemm<T>(queue, Op::adjoint, Op::plain, 1, work_.panels.items(steps), block, 0, s);
    gemm<T>(queue, Op::plain, Op::plain, -1, work_.v.items(steps), s, 1, block);
  }

  void run_wave(Queue& queue, Wave wave, Index count, Index first_column) const {
    const Index wide = wave.wide;
    const Index narrow = wave.narrow;
    const Range all{0, count};
    factor(queue, wave, all, buffers.reflectors.right, first_column);
    reflect_rows(queue, wave, {narrow - wide, 0}, {wave.level == 0 ? 1 : 0, count});
    if (singular()) {
      reflect_rows(queue, wave, {0, wide}, all);
      wave.across = true;
      factor(queue, wave, all, buffers.reflectors.left, first_column);
    }

    // X = [D; O]·U, and [D; O] −= X·Vᴴ. For a Hermitian D the top of X first becomes W = D·U − ½·V·Uᴴ·D·U, and then
    // D −= V·Wᴴ as well.
    const Stack<T> u = work_.panels.items(all);
    const Stack<T> v = work_.v.items(all);
    const Stack<T> column = windows(wave, {singular() ? narrow : 0, 2 * wide}, {0, wide}, all);
    const Stack<T> x = work_.x.corner(column.first.rows, narrow).items(all);
    const Stack<T> w = x.corner(wide, narrow);
    gemm<T>(queue, Op::plain, Op::plain, 1, column, u, 0, x);
    if (!singular()) {
      gemm<T>(queue, Op::adjoint, Op::plain, 1, u, w, 0, work_.t.items(all));
      gemm<T>(queue, Op::plain, Op::plain, -0.5, v, work_.t.items(all), 1, w);
    }
    gemm<T>(queue, Op::plain, Op::adjoint, -1, x, v, 1, column);
    if (!singular()) gemm<T>(queue, Op::plain, Op::adjoint, -1, v, w, 1, column.corner(wide, wide));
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
