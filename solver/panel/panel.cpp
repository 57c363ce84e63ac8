#include "solver/panel/panel.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/device/launch.hpp"

namespace eigenstream {
namespace {

/// Random panels with fewer rows for each column than this are too ill-conditioned for their Gram matrices.
constexpr Index least_gram_aspect = 4;

struct PanelWork {
  PanelWork(Layout& layout, Index rows, Index width, ScalarType type)
      : gram(layout.take(width, width, type)),
        accepted(layout.take<unsigned>(1, 1).data),
        exchange(layout.take_bytes(cuda::panel_exchange_bytes(rows, width, 1, size_of(type)))) {}

  AnyView gram;
  unsigned* accepted;
  std::span<std::byte> exchange;
};

template <Scalar T>
void factor_narrow_panel(Queue& queue, View<T> a, View<T> v, View<T> t, std::span<std::byte> memory) {
  Layout layout(memory);
  const PanelWork work(layout, a.rows, a.cols, scalar_type<T>);
  const auto by_gram_if_possible = [&](auto& q) {
    cuda::factor_by_gram(q, a, v, t, work.gram.as<T>(), work.accepted);
    cuda::factor_panels<T>(q, {a}, {v}, {t}, work.exchange, work.accepted);
  };
  if (a.rows < least_gram_aspect * narrow_panel || !run_if_cuda(queue, by_gram_if_possible))
    factor_panels<T>(queue, {a}, {v}, {t}, work.exchange);
}

/// By halves (Elmroth and Gustavson), so that most of the work is in deep products. V's top and T start as zeros.
void factor_by_halves(Queue& queue, AnyView a, AnyView v, AnyView t, std::span<std::byte> exchange) {
  if (a.cols <= narrow_panel) {
    return dispatch(a.type, [&]<Scalar T>() { factor_narrow_panel(queue, a.as<T>(), v.as<T>(), t.as<T>(), exchange); });
  }
  const Range left{0, round_up(a.cols / 2, narrow_panel)};
  const Range right{left.end, a.cols};
  const Range below{left.end, a.rows};
  const AnyView above = t(left, right);
  const AnyView spare = t(right, left);
  factor_by_halves(queue, a.col_range(left), v.col_range(left), t(left, left), exchange);
  gemm(queue, Op::adjoint, Op::plain, 1, a.col_range(right), v.col_range(left), 0, spare);
  gemm(queue, Op::adjoint, Op::adjoint, 1, t(left, left), spare, 0, above);
  gemm(queue, Op::plain, Op::plain, -1, v.col_range(left), above, 1, a.col_range(right));
  if (below.empty()) {
    fill_zero(queue, above);
  } else {
    factor_by_halves(queue, a(below, right), v(below, right), t(right, right), exchange);
    // T₁₂ = −T₁·(V₁ᴴV₂)·T₂
    gemm(queue, Op::adjoint, Op::plain, 1, v(below, left), v(below, right), 0, above);
    gemm(queue, Op::adjoint, Op::adjoint, 1, t(right, right), above, 0, spare);
    gemm(queue, Op::plain, Op::adjoint, -1, t(left, left), spare, 0, above);
  }
  fill_zero(queue, spare);
}

}  // namespace

template <Scalar T>
void factor_panels(Queue& queue, Stack<T> a, Stack<T> v, Stack<T> t, std::span<std::byte> exchange) {
  if (run_if_cuda(queue, [&](auto& q) { cuda::factor_panels(q, a, v, t, exchange); })) return;
  queue.run_on_host([=] { cpu::factor_panels(a, v, t); });
}

Index panel_work_bytes(Index rows, Index width, ScalarType type) {
  return measure<PanelWork>(rows, std::min(width, narrow_panel), type);
}

void factor_wide_panel(Queue& queue, AnyView a, AnyView v, AnyView t, std::span<std::byte> work) {
  // Equal rows round alike. What a reflector leaves of them is then equal rows again, the reflectors are all nearly
  // parallel, and T magnifies the errors of their long sums, which are of one sign. Noise in the last bit prevents
  // that.
  const AnyView below = a.row_range({std::min(a.rows, a.cols), a.rows});
  dispatch(a.type, [&]<Scalar T>() { launch(queue, {below.rows, below.cols}, kernels::Dither<T>{below.as<T>()}); });
  if (a.cols > narrow_panel) {
    fill_zero(queue, v.row_range({0, std::min(a.rows, a.cols)}));
    fill_zero(queue, t);
  }
  factor_by_halves(queue, a, v, t, work);
}

QrBuffers::QrBuffers(Layout& layout, Index rows, Index width, ScalarType type)
    : v(layout.take(rows, width, type)),
      t(layout.take(width, width, type)),
      small(layout.take(width, width, type)),
      work(layout.take_bytes(panel_work_bytes(rows, width, type))) {}

void QrBuffers::factor(Queue& queue, AnyView a) const {
  factor_wide_panel(queue, a, v.corner(a.rows, a.cols), t.corner(a.cols, a.cols), work);
}

void QrBuffers::form_q(Queue& queue, AnyView q) const {
  const Index n = q.cols;
  gemm(queue, Op::plain, Op::adjoint, 1, t.corner(n, n), v.corner(n, n), 0, small.corner(n, n));
  impose(queue, kernels::Pattern::identity, q);
  gemm(queue, Op::plain, Op::plain, -1, v.corner(q.rows, n), small.corner(n, n), 1, q);
}

#define INSTANTIATE(T) template void factor_panels(Queue&, Stack<T>, Stack<T>, Stack<T>, std::span<std::byte>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
