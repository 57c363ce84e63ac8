// Householder QR of narrow panels on the CPU. LAPACK takes a panel on one thread. A tall one that is alone is shared
// out by rows instead, which stay in their threads' caches while these exchange one row of sums for each column.
#include "solver/panel/panel.hpp"

#include <omp.h>

#include <array>

#include "ooc/algebra/cpu/simd.hpp"
#include "ooc/algebra/cpu/step_count.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "solver/panel/householder.hpp"

namespace eigenstream::cpu {
namespace {

/// With fewer, LAPACK's recursion is the faster.
constexpr int threads_worth_sharing = 4;
constexpr Index rows_worth_sharing = 512;

template <Scalar T>
using PanelRow = std::array<T, narrow_panel>;

/// What a thread publishes for a column x: its rows' part of xᴴ·A below the pivot, and the pivot's row if it has that.
/// No thread gets two columns ahead of another, so two generations are enough.
template <Scalar T>
struct PanelShare {
  StepCount columns;
  std::array<PanelRow<T>, 2> sums;
  std::array<PanelRow<T>, 2> pivot_row;
};

/// As ?geqrt. Thread 0 has all the pivots.
template <Scalar T>
void factor_rows(View<T> a, View<T> t, Range rows, std::span<PanelShare<T>> shares, Index thread) {
  PanelShare<T>& mine = shares[thread];
  for (Index j = 0; j < a.cols; ++j) {
    const View<T> below = a.row_range(intersect(rows, {j + 1, a.rows}));
    T* x = &below(0, j);
    with_widest_vectors([&]<int bytes>() {
      for (Index k = 0; k < a.cols; ++k) mine.sums[j % 2][k] = dot<bytes>(x, &below(0, k), below.rows);
    });
    for (Index k = 0; thread == 0 && k < a.cols; ++k) mine.pivot_row[j % 2][k] = a(j, k);
    mine.columns.publish(j + 1);

    PanelRow<T> w{};
    for (const PanelShare<T>& share : shares) share.columns.wait_for(j + 1);
    for (const PanelShare<T>& share : shares)
      add_multiples<16>(w.data(), a.cols, Multiple<T>{T{1}, share.sums[j % 2].data()});
    const PanelRow<T>& pivot_row = shares[0].pivot_row[j % 2];
    const Householder<T> h = make_householder(pivot_row[j], real(w[j]));
    for (Index k = 0; k < a.cols; ++k) w[k] = pivot_row[k] + conj(h.scale) * w[k];  // vᴴ·A

    with_widest_vectors([&]<int bytes>() {
#pragma omp simd
      for (Index i = 0; i < below.rows; ++i) x[i] *= h.scale;
      for (Index k = j + 1; k < a.cols; ++k) {
        add_multiples<bytes>(&below(0, k), below.rows, Multiple<T>{-conj(h.tau) * w[k], x});
      }
    });
    if (thread != 0) continue;
    a(j, j) = T{h.beta};
    for (Index k = j + 1; k < a.cols; ++k) a(j, k) -= conj(h.tau) * w[k];
    std::fill_n(&t(0, j), j, T{0});
    for (Index k = 0; k < j; ++k) add_multiples<16>(&t(0, j), k + 1, Multiple<T>{-h.tau * conj(w[k]), &t(0, k)});
    t(j, j) = h.tau;
  }
}

/// From ?geqrt's form, for some rows of V and, with the first of them, T.
template <Scalar T>
void write_in_full(View<T> a, View<T> v, View<T> t, Range rows) {
  for (Index j = 0; j < a.cols; ++j) {
    const Range below = intersect(rows, {j + 1, a.rows});
    for (Index i = rows.begin; i < std::min(j + 1, rows.end); ++i) v(i, j) = i == j ? T{1} : T{0};
    if (!below.empty()) std::copy_n(&a(below.begin, j), below.size(), &v(below.begin, j));
    for (Index i = j < a.rows ? j + 1 : 0; rows.begin == 0 && i < t.rows; ++i) t(i, j) = T{0};
  }
}

template <Scalar T>
void factor_alone(View<T> a, View<T> v, View<T> t) {
  factor_qr(a, t);
  write_in_full(a, v, t, {0, a.rows});
}

template <Scalar T>
void factor_together(View<T> a, View<T> v, View<T> t) {
  std::vector<PanelShare<T>> shares(omp_get_max_threads());
#pragma omp parallel
  {
    const Index height = round_up(std::max(narrow_panel, ceil_div(a.rows, omp_get_num_threads())), 8);
    const Index thread = omp_get_thread_num();
    const Range rows = intersect(Range{0, height} + thread * height, {0, a.rows});
    if (!rows.empty()) {
      factor_rows(a, t, rows, std::span(shares).first(ceil_div(a.rows, height)), thread);
      write_in_full(a, v, t, rows);
    }
  }
}

}  // namespace

template <Scalar T>
void factor_panels(Stack<T> a, Stack<T> v, Stack<T> t) {
  if (a.count == 1) {
    const bool together = omp_get_max_threads() >= threads_worth_sharing && a.first.rows >= rows_worth_sharing;
    return (together ? factor_together<T> : factor_alone<T>)(a[0], v[0], t[0]);
  }
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic)
  for (Index k = 0; k < a.count; ++k) failure.guard([&] { factor_alone(a[k], v[k], t[k]); });
  failure.rethrow();
}

#define INSTANTIATE(T) template void factor_panels(Stack<T>, Stack<T>, Stack<T>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cpu
