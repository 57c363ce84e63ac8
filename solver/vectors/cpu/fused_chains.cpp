// Applies stage 3's reflectors to a slab with SIMD across its columns. A thread transposes a narrow strip into rows of
// vectors, and slides a window up it, six sweeps at a time, so that the window stays in the first-level cache and
// almost no flops go to zeros. As matrix products the same work runs at half the speed or less.
#include <array>

#include "ooc/algebra/cpu/simd.hpp"
#include "solver/vectors/back_transform.hpp"

namespace eigenstream::cpu {
namespace {

/// A group's products take three quarters of the vector registers: 24 of 32, or 12 of 16.
constexpr Index group = 6;
constexpr int vectors_in_row(int bytes) { return bytes == 64 ? 4 : 2; }
constexpr Index widest_row_bytes = 256;
constexpr Index links_at_once = 16;

template <Scalar T>
using Coefficients = std::array<T, group>;

/// For some links of a block of sweeps: each group's rows of V, and then of −T.
template <Scalar T>
struct Operands {
  Index band = 0;
  Index groups = 0;
  Range links;
  Range rows;  ///< of the slab; they may run past its end
  std::vector<Coefficients<T>> entries;

  Index height() const { return band + group - 1; }
  Index start(Index link, Index g) const { return ((link - links.begin) * groups + g) * (height() + group); }
};

template <Scalar T>
void prepare_group(const StoredReflectors<T>& stored, Index link, Index g, Operands<T>& operands) {
  const Index first = stored.cols.begin + g * group;
  Coefficients<T>* v = &operands.entries[operands.start(link, g)];
  Coefficients<T>* t = v + operands.height();
  std::fill(v, t + group, Coefficients<T>{});
  for (Index q = 0; q < std::min(group, stored.cols.end - first); ++q) {
    const Index pivot = stored.shape.pivot(first + q, link);
    Coefficients<T> gram{};
    for (Index r = 0; r < stored.shape.end(first + q, link) - pivot; ++r) {
      const T entry = r == 0 ? T{1} : stored.at(pivot + r, first + q);
#pragma GCC unroll 6
      for (Index p = 0; p < group; ++p) gram[p] += conj(v[q + r][p]) * entry;
      v[q + r][q] = entry;
    }
    t[q][q] = -stored.tau(first + q, link);
    for (Index i = 0; i < q; ++i) {
      for (Index p = i; p < q; ++p) t[i][q] += t[i][p] * gram[p] * t[q][q];
    }
  }
}

/// One row of a strip. If T is complex, the first half of its vectors are the real parts.
template <Scalar T, int bytes>
struct Row {
  using Vector [[gnu::vector_size(bytes)]] = Real<T>;
  static constexpr int plane = vectors_in_row(bytes) / (is_complex<T> ? 2 : 1);
  static constexpr Index columns = Index{plane} * bytes / Index{sizeof(Real<T>)};

  alignas(bytes) Vector parts[vectors_in_row(bytes)];

  EIGENSTREAM_INLINE void add(T factor, const Row& x) {
#pragma GCC unroll 4
    for (int k = 0; k < plane; ++k) {
      parts[k] += real(factor) * x.parts[k];
      if constexpr (is_complex<T>) {
        parts[k] -= imag(factor) * x.parts[plane + k];
        parts[plane + k] += real(factor) * x.parts[plane + k];
        parts[plane + k] += imag(factor) * x.parts[k];
      }
    }
  }
};

/// Z ← Z − V·T·Vᴴ·Z.
template <Scalar T, class StripRow>
EIGENSTREAM_INLINE void apply_group(const Coefficients<T>* v, Index height, StripRow* z) {
  StripRow product[group] = {};
  for (Index r = 0; r < height; ++r) {
#pragma GCC unroll 6
    for (Index q = 0; q < group; ++q) product[q].add(conj(v[r][q]), z[r]);
  }
#pragma GCC unroll 6
  for (Index q = 0; q < group; ++q) {
    StripRow weighted{};
#pragma GCC unroll 6
    for (Index p = q; p < group; ++p) weighted.add(v[height + q][p], product[p]);
    product[q] = weighted;
  }
  for (Index r = 0; r < height; ++r) {
    StripRow row = z[r];
#pragma GCC unroll 6
    for (Index q = 0; q < group; ++q) row.add(v[r][q], product[q]);
    z[r] = row;
  }
}

template <std::floating_point R>
[[gnu::noinline]] void turn(ConstView<R> from, View<R> to) {
  with_widest_vectors([&]<int bytes>() { transpose<bytes, R>(from, to); });
}

/// Rows come into the strip just before their first link, and go back after their last.
template <Scalar T, int bytes>
EIGENSTREAM_INLINE void apply_strip(const Operands<T>& operands, View<T> z, Row<T, bytes>* strip) {
  using R = Real<T>;
  constexpr Index parts = is_complex<T> ? 2 : 1;
  const View<R> given{reinterpret_cast<R*>(z.data), z.rows * parts, z.cols, z.ld * parts};
  const View<R> turned{reinterpret_cast<R*>(strip), z.cols, given.rows, Row<T, bytes>::columns};
  const auto numbers = [&](Index begin, Index end) { return intersect({begin * parts, end * parts}, {0, given.rows}); };
  const Index band = operands.band;
  const Index reach = band + operands.groups * group;

  for (Index link = operands.links.begin; link < operands.links.end; ++link) {
    const Index top = (link - operands.links.begin) * band;
    const Range arriving = numbers(top == 0 ? 0 : top + reach - band, top + reach);
    if (!arriving.empty()) turn<R>(given.row_range(arriving), turned.col_range(arriving));
    const Range next = numbers(top + reach, top + reach + band);
    for (Index g = operands.groups - 1; g >= 0; --g) {
      for (Index j = g; j < z.cols; j += operands.groups) {
        for (Index i = next.begin; i < next.end; i += 64 / sizeof(R)) __builtin_prefetch(&given(i, j), 0, 2);
      }
      if (top + g * group >= z.rows) continue;
      apply_group(&operands.entries[operands.start(link, g)], operands.height(), strip + top + g * group);
    }
    const Range leaving = numbers(top, top + (link + 1 < operands.links.end ? band : reach));
    if (!leaving.empty()) turn<R>(turned.col_range(leaving), given.row_range(leaving));
  }
}

}  // namespace

template <Scalar T>
void apply_chains_fused(const StoredReflectors<T>& stored, View<T> slab) {
  const auto strips = split({0, slab.cols}, widest_row_bytes / Index{sizeof(T)});
  Operands<T> operands{.band = stored.shape.length, .groups = ceil_div(stored.cols.size(), group)};
  for (const Range links : split({0, stored.links()}, links_at_once)) {
    operands.links = links;
    operands.rows = {stored.shape.pivot(stored.cols.begin, links.begin),
                     stored.shape.pivot(stored.cols.begin, links.end) + operands.groups * group};
    operands.entries.resize(operands.start(links.end, 0));
    const View<T> present = slab.row_range(intersect(operands.rows, {0, slab.rows}));
#pragma omp parallel
    {
#pragma omp for
      for (Index item = 0; item < links.size() * operands.groups; ++item) {
        prepare_group(stored, links.begin + item / operands.groups, item % operands.groups, operands);
      }
      // Past the slab's edges it holds zeros or another strip's numbers, which meet only zeros of V, or are dropped.
      std::vector<Row<T, 64>> memory(operands.rows.size());
#pragma omp for schedule(dynamic) nowait
      for (const Range cols : strips) {
        with_widest_vectors([&]<int bytes>() {
          for (Index first = cols.begin; first < cols.end; first += Row<T, bytes>::columns) {
            const Range some{first, std::min(first + Row<T, bytes>::columns, cols.end)};
            apply_strip(operands, present.col_range(some), reinterpret_cast<Row<T, bytes>*>(memory.data()));
          }
        });
      }
    }
  }
}

#define INSTANTIATE(T) template void apply_chains_fused(const StoredReflectors<T>&, View<T>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cpu
