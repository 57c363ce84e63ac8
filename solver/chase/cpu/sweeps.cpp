// Stage 3's sweeps on the CPU. A thread runs a convoy of them, each a step behind the one before, so that a window of
// the band is fetched into its cache once for all. The convoys follow one another down the band.
#include <omp.h>

#include <array>

#include "ooc/algebra/cpu/simd.hpp"
#include "ooc/algebra/cpu/step_count.hpp"
#include "solver/chase/final_chase.hpp"
#include "solver/panel/householder.hpp"
#include "solver/panel/panel.hpp"

namespace eigenstream::cpu {
namespace {

/// Their window, of 64 KiB each in double precision, stays in the second-level cache.
constexpr Index longest_convoy = 8;

template <Scalar T>
struct alignas(64) ShortVector : std::array<T, narrow_panel> {};

template <Scalar T>
struct Reflector {
  ShortVector<T> v{};
  T tau{0};
};

/// Makes the reflector that takes its own first `count` entries to (beta, 0, ...), and returns beta.
template <int bytes, Scalar T>
EIGENSTREAM_INLINE T annihilate(Reflector<T>& h, Index count) {
  const T alpha = std::exchange(h.v[0], T{0});
  const auto scalars = make_householder(alpha, real(dot<bytes>(h.v.data(), h.v.data(), count)));
  h.tau = scalars.tau;
  for (T& entry : h.v) entry *= scalars.scale;
  h.v[0] = T{1};
  return T{scalars.beta};
}

/// tau·A·v.
template <int bytes, Scalar T>
EIGENSTREAM_INLINE ShortVector<T> image_of(View<T> a, const Reflector<T>& h) {
  ShortVector<T> x{};
  const auto term = [&](Index j) { return Multiple<T>{h.tau * h.v[j], &a(0, j)}; };
  Index j = 0;
  for (; j + 4 <= a.cols; j += 4)
    add_multiples<bytes>(x.data(), a.rows, term(j), term(j + 1), term(j + 2), term(j + 3));
  for (; j < a.cols; ++j) add_multiples<bytes>(x.data(), a.rows, term(j));
  return x;
}

/// Applies `passed` to the block from the right, and from the left the reflector that annihilates its first column.
template <int bytes, Scalar T>
EIGENSTREAM_INLINE Reflector<T> chase_block(View<T> block, const Reflector<T>& passed) {
  const Index rows = block.rows;
  const ShortVector<T> x = image_of<bytes>(block, passed);
  Reflector<T> h;
  std::copy_n(block.data, rows, h.v.data());
  add_multiples<bytes>(h.v.data(), rows, Multiple<T>{T{-1}, x.data()});
  std::fill_n(block.data, rows, T{0});
  block(0, 0) = annihilate<bytes>(h, rows);

  const T overlap = dot<bytes>(h.v.data(), x.data(), rows);
  ShortVector<T> y;
  for (Index j = 1; j < block.cols; ++j) y[j] = dot<bytes>(h.v.data(), &block(0, j), rows);
  for (Index j = 1; j < block.cols; ++j) {
    const T right = -conj(passed.v[j]);
    const T left = -conj(h.tau) * (y[j] + right * overlap);
    add_multiples<bytes>(&block(0, j), rows, Multiple<T>{right, x.data()}, Multiple<T>{left, h.v.data()});
  }
  return h;
}

/// D ← Hᴴ·D·H on the lower triangle.
template <int bytes, Scalar T>
EIGENSTREAM_INLINE void reflect_diagonal_block(View<T> d, const Reflector<T>& h) {
  constexpr Index side = Pack<T, bytes>::size;
  const Index rows = d.rows;
  const T* v = h.v.data();
  ShortVector<T> product{};
  T* w = product.data();
  // Small triangles on the diagonal go entry by entry, so that the vectors below them keep their places in v and w.
  const auto below = [&](Index j) { return std::min(round_up(j + 1, side), rows); };
  for (Index j = 0; j < rows; ++j) {
    const Index top = below(j);
    T sum = real(d(j, j)) * v[j];
    for (Index i = j + 1; i < top; ++i) {
      sum += conj(d(i, j)) * v[i];
      w[i] += d(i, j) * v[j];
    }
    w[j] += sum + dot<bytes>(&d(top, j), v + top, rows - top);
    add_multiples<bytes>(w + top, rows - top, Multiple<T>{v[j], &d(top, j)});
  }
  for (T& entry : product) entry *= h.tau;
  add_multiples<bytes>(w, rows, Multiple<T>{conj(h.tau) * dot<bytes>(v, w, rows) * Real<T>{-0.5}, v});
  for (Index j = 0; j < rows; ++j) {
    add_multiples<bytes>(&d(j, j), rows - j, Multiple<T>{-conj(w[j]), v + j}, Multiple<T>{-conj(v[j]), w + j});
  }
}

/// D ← Hᴴ·D·G on the whole block, where G annihilates the first row of Hᴴ·D.
template <int bytes, Scalar T>
EIGENSTREAM_INLINE Reflector<T> reflect_and_annihilate_row(View<T> d, const Reflector<T>& h) {
  const Index rows = d.rows;
  Reflector<T> g;
  for (Index j = 0; j < rows; ++j) {
    const T left = -conj(h.tau) * dot<bytes>(h.v.data(), &d(0, j), rows);
    g.v[j] = conj(d(0, j) + left);
    add_multiples<bytes>(&d(0, j), rows, Multiple<T>{left, h.v.data()});
  }
  const T beta = annihilate<bytes>(g, rows);
  const ShortVector<T> x = image_of<bytes>(d, g);
  for (Index j = 0; j < rows; ++j) {
    add_multiples<bytes>(&d(0, j), rows, Multiple<T>{-conj(g.v[j]), x.data()});
    d(0, j) = j == 0 ? beta : T{0};
  }
  return g;
}

template <Scalar T>
void store_reflector(const Reflector<T>& h, View<T> reflectors, Range rows, Index column) {
  if (reflectors.empty()) return;
  std::copy_n(h.v.begin(), rows.size(), &reflectors(rows.begin, column));
  reflectors(rows.begin, column) = h.tau;
}

template <Scalar T>
Reflector<T> load_reflector(View<T> reflectors, Index column) {
  Reflector<T> h;
  std::copy_n(&reflectors(0, column), reflectors.rows, h.v.begin());
  h.tau = std::exchange(h.v[0], T{1});
  return h;
}

/// `passed` is the reflector that the last step applied to its diagonal block from the right, and then this step's.
template <Scalar T>
void run_step(const SweepArguments<T>& arguments, Index sweep, Index step, Reflector<T>& passed) {
  const View<T> a = arguments.a;
  const Index top = sweep + 1 + step * arguments.band;
  if (step < 0 || top >= a.rows) return;
  const Range rows{top, std::min(top + arguments.band, a.rows)};
  const Range cols{step == 0 ? sweep : top - arguments.band, top};
  Reflector<T> h;
  with_widest_vectors([&]<int bytes>() {
    h = chase_block<bytes>(a(rows, cols), passed);
    if (arguments.singular) {
      passed = reflect_and_annihilate_row<bytes>(a(rows, rows), h);
    } else {
      reflect_diagonal_block<bytes>(a(rows, rows), h);
      passed = h;
    }
  });
  store_reflector(h, arguments.reflectors, rows, sweep - arguments.sweeps.begin);
  store_reflector(passed, arguments.second_reflectors, rows, sweep - arguments.sweeps.begin);
}

}  // namespace

template <Scalar T>
void run_sweeps(const SweepArguments<T>& arguments) {
  const auto steps_of = [&](Index sweep) { return ceil_div(arguments.a.rows - sweep - 1, arguments.band); };
  const Index longest = steps_of(arguments.sweeps.begin);
  // All threads' convoys must fit on the band, with a step between them.
  const Index threads = omp_get_max_threads();
  const auto convoys =
      split(arguments.sweeps,
            std::clamp<Index>(std::min(longest / threads - 1, arguments.sweeps.size() / threads), 1, longest_convoy));
  std::vector<StepCount> progress(convoys.size());  // of each convoy's last sweep
  std::atomic<Index> next = 0;

#pragma omp parallel if (longest > 8 && convoys.size() > 1)
  for (Index k = next++; k < std::ssize(convoys); k = next++) {
    const Range sweeps = convoys[k];
    const Index first = sweeps.begin - arguments.sweeps.begin;
    const Range waves = intersect(arguments.waves - first, {0, steps_of(sweeps.begin) + sweeps.size() - 1});
    std::array<Reflector<T>, longest_convoy> passed;
    for (Index i = 0; i < std::min(sweeps.size(), waves.begin); ++i)
      passed[i] = load_reflector(arguments.passed, first + i);
    for (Index wave = waves.begin; wave < waves.end; ++wave) {
      if (k > 0) progress[k - 1].wait_for(wave + 2);
      for (Index i = 0; i < sweeps.size(); ++i) run_step(arguments, sweeps.begin + i, wave - i, passed[i]);
      progress[k].publish(wave + 2 - sweeps.size());
    }
    for (Index i = 0; i < sweeps.size(); ++i)
      store_reflector(passed[i], arguments.passed, {0, arguments.band}, first + i);
    progress[k].publish(std::numeric_limits<Index>::max());
  }
}

#define INSTANTIATE(T) template void run_sweeps(const SweepArguments<T>&);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cpu
