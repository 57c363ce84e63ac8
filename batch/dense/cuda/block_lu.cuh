// The LU of an item in shared memory, by a block with a thread for each row. Rows never move. The work goes by panels
// of columns, which a thread keeps in registers, so that each entry that it reads takes part in several products.
#pragma once

#include "batch/dense/cuda/checked_lu.cuh"

namespace eigenstream::batch {

template <Scalar T>
class BlockLu : CheckedLu<T> {
  using Base = CheckedLu<T>;
  using Base::chunk, Base::item, Base::leading_bits, Base::n;
  using typename Base::Checksum, typename Base::N, typename Base::V;

  static constexpr int panel = 8;
  /// More right-hand sides than this get a thread each.
  static constexpr int few_sides = 4;

  struct alignas(16) Strip {
    N at[panel];
  };

  /// What is known of column k, of row k, and of the k-th pivot.
  struct Line {
    Checksum column;
    V column_scale;
    V row_scale;
    V weight;
    N inverse_pivot;
    N unknown;
    int key;
  };

  /// Each warp's candidate for the pivot with its growth, in two places by turns, and its part of a reduction.
  struct alignas(16) Warp {
    Strip offers[2];
    N growths[2];
    N part;
  };

 public:
  /// A pivot's key has room for this many rows.
  static constexpr int most_threads = 256;

  static EIGENSTREAM_PORTABLE int threads(int order) { return (order + 31) / 32 * 32; }
  static EIGENSTREAM_PORTABLE int shared_bytes(int order) {
    return padded(order) * pitch(order) + threads(order) * sizeof(Line) + threads(order) / 32 * sizeof(Warp);
  }

  __device__ BlockLu(const core::Chunk<T>& items, std::byte* memory)
      : Base(items, blockIdx.x),
        thread_(static_cast<int>(threadIdx.x)),
        tile_(memory),
        lines_(reinterpret_cast<Line*>(memory + padded(n) * pitch(n))),
        warps_(reinterpret_cast<Warp*>(lines_ + threads(n))),
        own_(row(thread_ < n ? thread_ : 0)),
        place_(thread_ < n ? most_threads : -1) {}

  __device__ void run() {
    if (!this->live) return;
    const V norm = load();
    factor();
    const bool singular = is_singular(norm);
    if (chunk.problem == Problem::solve && chunk.sides <= few_sides) {
      for (const Index side : core::below(chunk.sides)) solve_together(side);
    } else {
      for (const Index side : core::Steps<Index>{thread_, chunk.sides, threads(n)}) solve_alone(side);
    }
    this->conclude(singular, thread_, threads(n), [&](int x) { return over_threads(x, Larger{}); });
  }

 private:
  /// The padding is zero. Threads that read a row each, 16 bytes at a time, meet in no bank.
  static EIGENSTREAM_PORTABLE int padded(int order) { return (order + panel - 1) / panel * panel; }
  static EIGENSTREAM_PORTABLE int pitch(int order) { return padded(order) * sizeof(N) + 16; }

  __device__ N* row(int i) const { return reinterpret_cast<N*>(tile_ + i * pitch(n)); }
  __device__ static Strip& strip(N* entries, int first) { return *reinterpret_cast<Strip*>(entries + first); }
  __device__ int origin(int k) const { return Base::row_of_key(lines_[k].key); }
  __device__ core::Steps<int> panels(int first = 0) const { return {first, n, panel}; }

  template <class Value, class Operation>
  __device__ Value over_threads(Value x, Operation operation) const {
    const auto part = [&](int warp) -> Value& { return reinterpret_cast<Value&>(warps_[warp].part); };
    x = over_lanes<32>(x, operation);
    __syncthreads();
    if (thread_ % 32 == 0) part(thread_ / 32) = x;
    __syncthreads();
    x = part(0);
    for (const int warp : core::below(threads(n) / 32, 1)) x = operation(x, part(warp));
    return x;
  }

  __device__ static int largest_in_warp(int x) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(whole_warp, x);
#else
    return over_lanes<32>(x, Larger{});
#endif
  }

  /// The entries from row `first` on of a column in device memory, with zeros from row `end` on.
  __device__ static Strip fetch(const T* column, Index stride, int first, int end) {
    Strip entries;
    column += first * stride;
    unrolled<panel>([&](int c) { entries.at[c] = first + c < end ? Base::number(column[c * stride]) : N{}; });
    return entries;
  }

  __device__ static int top_bits(const Strip& entries, int top) {
    unrolled<panel>([&](int c) { top = core::larger(top, leading_bits(entries.at[c])); });
    return top;
  }

  /// A thread scales a column, which it reads coalesced, and then a row. Returns the scaled item's 1-norm.
  __device__ V load() {
    Line& line = lines_[thread_];
    line = {.weight = Base::weight(thread_), .key = thread_ < n ? 0 : Base::pivot_key(N{}, thread_)};
    __syncthreads();
    if (thread_ < padded(n)) {
      int top = 0;
      for (const int first : panels()) {
        const Strip entries = fetch(&chunk.a(item, 0, thread_), chunk.a.row, first, thread_ < n ? n : 0);
        top = top_bits(entries, top);
        unrolled<panel>([&](int c) { row(first + c)[thread_] = entries.at[c]; });
      }
      const V scale = this->scale_for(top);
      Checksum checksum;
      for (const int first : panels()) {
        Strip entries;
        unrolled<panel>([&](int c) {
          entries.at[c] = row(first + c)[thread_] * scale;
          checksum.add(entries.at[c], lines_[first + c].weight);
        });
        unrolled<panel>([&](int c) { row(first + c)[thread_] = entries.at[c]; });
      }
      line.column = checksum;
      line.column_scale = scale;
    }
    __syncthreads();
    if (thread_ < n) {
      int top = 0;
      for (const int first : panels()) top = top_bits(strip(own_, first), top);
      const V scale = this->scale_for(top);
      for (const int first : panels()) {
        Strip entries = strip(own_, first);
        unrolled<panel>([&](int c) { entries.at[c] = entries.at[c] * scale; });
        strip(own_, first) = entries;
      }
      line.row_scale = scale;
    }
    __syncthreads();
    V sum = 0;
    for (const int first : panels(thread_ < n ? 0 : n)) {
      unrolled<panel>([&](int c) { sum += core::absolute(row(first + c)[thread_]); });
    }
    return over_threads(sum, Larger{});
  }

  __device__ bool is_open() const { return place_ == most_threads; }

  /// Returns this thread's part of the panel. The screen's substitution down L goes along, and shares the barriers.
  __device__ Strip factor_panel(int first) {
    Strip entries = is_open() ? strip(own_, first) : Strip{};
    const bool takes_part = is_open();
    const V one = core::uneven_one<V>(thread_);
    unrolled<panel>([&](int c) {
      const int k = first + c;
      if (k >= n) return;
      const int key = is_open() ? Base::pivot_key(entries.at[c], thread_) : -1;
      if (largest_in_warp(key) == key && is_open()) {
        unrolled<panel>([&](int j) {
          if (j >= c / 2 * 2) warps_[thread_ / 32].offers[c % 2].at[j] = entries.at[j];
        });
        warps_[thread_ / 32].growths[c % 2] = core::grow_by(growth_, one);
        atomicMax(&lines_[k].key, key);
      }
      __syncthreads();
      const int chosen = origin(k);
      const Strip& pivot = warps_[chosen / 32].offers[c % 2];
      const N grown = warps_[chosen / 32].growths[c % 2];
      const N inverse = core::quick_reciprocal(pivot.at[c]);
      if (thread_ == chosen) {
        place_ = k;
        lines_[k].inverse_pivot = inverse;
      }
      if (!is_open()) return;
      entries.at[c] = entries.at[c] * inverse;
      growth_ = growth_ - entries.at[c] * grown;
      unrolled<panel>([&](int j) {
        if (j > c) entries.at[j] = entries.at[j] - entries.at[c] * pivot.at[j];
      });
    });
    if (takes_part) strip(own_, first) = entries;
    __syncthreads();
    return entries;
  }

  /// The rows that became the pivots of a panel.
  struct Pivots {
    N* rows[panel];
  };

  __device__ Pivots pivots(int first) const {
    Pivots found;
    unrolled<panel>([&](int c) { found.rows[c] = row(origin(first + c)); });
    return found;
  }

  /// z ← L⁻¹·z or U⁻¹·z, for the factor's block on the diagonal.
  template <bool up>
  __device__ void solve_block(const Pivots& block, int first, Strip& z) const {
    unrolled<panel>([&](int step) {
      const int c = up ? panel - 1 - step : step;
      const Strip& factors = strip(block.rows[c], first);
      unrolled<panel>([&](int j) {
        if (up ? j > c : j < c) z.at[c] = z.at[c] - factors.at[j] * z.at[j];
      });
      if (up) z.at[c] = z.at[c] * lines_[first + c].inverse_pivot;
    });
  }

  __device__ void factor() {
    for (const int first : panels()) {
      const Strip multipliers = factor_panel(first);
      if (first + panel >= n) return;
      const Pivots block = pivots(first);
      if (const int j = first + panel + thread_; j < n) {
        Strip column;
        unrolled<panel>([&](int c) { column.at[c] = block.rows[c][j]; });
        solve_block<false>(block, first, column);
        unrolled<panel>([&](int c) { block.rows[c][j] = column.at[c]; });
      }
      __syncthreads();
      for (const int next : panels(is_open() ? first + panel : n)) {
        Strip entries = strip(own_, next);
        unrolled<panel>([&](int c) {
          const Strip& above = strip(block.rows[c], next);
          unrolled<panel>([&](int j) { entries.at[j] = entries.at[j] - multipliers.at[c] * above.at[j]; });
        });
        strip(own_, next) = entries;
      }
    }
  }

  /// Substitution down or up the factors, in which each thread has its row's entry `z`, and gets its row's unknown.
  /// That is `unknown(z, 1/pivot)`. With the transposes, the k-th thread has the k-th entry.
  template <bool up, bool transposed = false, class Unknown>
  __device__ N substitute(N z, const Unknown& unknown) const {
    const int place = transposed && thread_ < n ? thread_ : place_;
    const N inverse_pivot = lines_[place < 0 ? 0 : place].inverse_pivot;
    __syncthreads();
    for (const int step : core::below(n)) {
      const int k = up ? n - 1 - step : step;
      const N factor = transposed ? row(origin(k))[place < 0 ? 0 : place] : own_[k];
      if (place == k) lines_[k].unknown = unknown(z, inverse_pivot);
      __syncthreads();
      z = z - factor * lines_[k].unknown;
    }
    return place < 0 ? N{} : lines_[place].unknown;
  }

  /// U⁻¹·L⁻¹·z, or L⁻ᵀ·U⁻ᵀ·z.
  template <bool transposed = false>
  __device__ N divide(N z) const {
    const auto of_lower = [](N sum, N /*inverse_pivot*/) { return sum; };
    if constexpr (!transposed) z = substitute<false>(z, of_lower);
    z = substitute<!transposed, transposed>(z, [](N sum, N inverse_pivot) { return sum * inverse_pivot; });
    if constexpr (transposed) z = substitute<true, true>(z, of_lower);
    return z;
  }

  __device__ V norm_of(N z) const { return over_threads(core::absolute(z), std::plus{}); }

  /// ‖A⁻¹‖₁ by Hager's method, from the screen's unknowns.
  __device__ V inverse_norm() const {
    const N z = divide<true>(core::aligned_with(lines_[thread_].unknown, thread_));
    const int key = over_threads(Base::pivot_key(z, thread_), Larger{});
    const N column = divide(core::from_real<N>(place_ == Base::row_of_key(key) ? V{1} : V{0}));
    return core::larger(core::peak(Base::magnitude_of(key)), core::peak(norm_of(column)));
  }

  __device__ bool is_singular(V norm) const {
    const N lower = core::grow_by(growth_, core::uneven_one<V>(thread_));
    const N growth =
        substitute<true>(N{}, [&](N sum, N inverse_pivot) { return core::grow(sum, lower) * inverse_pivot; });
    return core::is_in_doubt(norm, norm_of(growth)) && core::is_singular(norm, inverse_norm(), n);
  }

  __device__ void solve_together(Index side) {
    const Line& line = lines_[thread_];
    N z = thread_ < n ? Base::number(chunk.b(item, thread_, side)) : N{};
    const V scale = this->scale_for(over_threads(leading_bits(z), Larger{}));
    Checksum residual;
    residual.add(z * scale, line.weight);
    divide(core::rescale(z, scale, line.row_scale));
    residual.subtract(line.column, line.unknown);
    this->store(core::rescale(line.unknown, core::unit_scale(scale), line.column_scale),
                &chunk.left(item, thread_, side), thread_ < n);
    this->judge({over_threads(residual.sum, std::plus{}), over_threads(residual.size, std::plus{})});
  }

  /// One panel's step of a substitution whose earlier unknowns, from row `begin` to `end`, are in the output `x`.
  template <bool up>
  __device__ void advance(T* x, int first, int begin, int end, Strip& z) const {
    const Pivots block = pivots(first);
    for (const int other : core::Steps<int>{begin, end, panel}) {
      const Strip known = fetch(x, chunk.left.row, other, n);
      unrolled<panel>([&](int c) {
        const Strip& factors = strip(block.rows[c], other);
        unrolled<panel>([&](int j) { z.at[c] = z.at[c] - factors.at[j] * known.at[j]; });
      });
    }
    solve_block<up>(block, first, z);
    x += first * chunk.left.row;
    unrolled<panel>([&](int c) {
      if (first + c < n) x[c * chunk.left.row] = core::lane_of(z.at[c], 0);
    });
  }

  /// Shared memory has no room for the unknowns, so they are worked out in their places in the output.
  __device__ void solve_alone(Index side) {
    const bool inverse = chunk.problem == Problem::inverse;
    T* x = &chunk.left(item, 0, side);
    Checksum residual;
    int top = inverse ? leading_bits(V{1}) : 0;
    for (const int first : panels(inverse ? n : 0)) {
      top = top_bits(fetch(&chunk.b(item, 0, side), chunk.b.row, first, n), top);
    }
    const V scale = this->scale_for(top);
    if (inverse) residual.add(core::from_real<N>(V{1}), lines_[thread_].weight);
    for (const int first : panels()) {
      Strip z;
      unrolled<panel>([&](int c) {
        z.at[c] = core::from_real<N>(inverse && place_ == first + c ? lines_[thread_].row_scale : V{0});
      });
      if (!inverse) {
        unrolled<panel>([&](int c) {
          const int i = origin(first + c);
          const N entry = i < n ? Base::number(chunk.b(item, i, side)) : N{};
          residual.add(entry * scale, lines_[i].weight);
          z.at[c] = core::rescale(entry, scale, lines_[i].row_scale);
        });
      }
      advance<false>(x, first, 0, first, z);
    }
    for (const int done : panels()) {
      const int first = padded(n) - panel - done;
      Strip z = fetch(x, chunk.left.row, first, n);
      advance<true>(x, first, first + panel, n, z);
    }
    for (const int first : panels()) {
      const Strip z = fetch(x, chunk.left.row, first, n);
      unrolled<panel>([&](int c) {
        const Line& line = lines_[first + c];
        residual.subtract(line.column, z.at[c]);
        this->store(core::rescale(z.at[c], core::unit_scale(scale), line.column_scale),
                    x + (first + c) * chunk.left.row, first + c < n);
      });
    }
    this->judge(residual);
  }

  int thread_;
  std::byte* tile_;
  Line* lines_;
  Warp* warps_;
  N* own_;
  int place_;   ///< of this thread's row among the pivots: `most_threads` until it is one, and −1 if there is no row
  N growth_{};  ///< this row's sum in the screen's substitution down L
};

}  // namespace eigenstream::batch
