// Stage 3's sweeps on a GPU. A block takes the same step, its level, of many sweeps in a row. The step's two blocks of
// the band, O and then D on the diagonal, stay in its registers and slide down the diagonal by one for each sweep. So
// only edges move: a level passes its reflector down, and the row that leaves its window up.
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/chase/cuda/mail.cuh"
#include "solver/chase/final_chase.hpp"
#include "solver/panel/householder.hpp"
#include "solver/panel/panel.hpp"

namespace eigenstream::cuda {
namespace {
namespace sweep_kernel_parts {

constexpr int side = narrow_panel;
constexpr int warps = 8;
constexpr int threads = warps * warp_size;
constexpr int width = side / warps;
constexpr int height = side / warp_size;
constexpr int lanes_per_sum = warp_size / width;

template <Scalar T>
struct SweepShared {
  T block_sums[warps][side];
  T first_column[side];
  T row_sums[warps][side];
  T column_sums[side];  ///< or for an SVD the diagonal block's first row
  unsigned ticket;
};

/// A thread's share of a 64 × 64 block.
template <Scalar T>
using Share = T[height][width];

/// Which entries a thread has. Lanes take the rows in turn and warps the columns, and keep them as the window slides.
struct Place {
  int lane = static_cast<int>(threadIdx.x % warp_size);
  int warp = __shfl_sync(whole_warp, static_cast<int>(threadIdx.x / warp_size), 0);  ///< known to be uniform
  int slid = 0;

  __device__ __forceinline__ int row(int r) const { return ((lane - slid) & (warp_size - 1)) + r * warp_size; }
  __device__ __forceinline__ int col(int c) const { return ((warp - slid) & (warps - 1)) + c * warps; }

  /// Entry `i` of a vector held by rows, of which `part` is the half that has it.
  template <Scalar T>
  __device__ __forceinline__ T entry(T part, int i) const {
    return from_lane(part, (i + slid) & (warp_size - 1));
  }

  template <Scalar T>
  __device__ __forceinline__ void by_columns(const T (&by_rows)[height], T (&result)[width]) const {
#pragma unroll
    for (int c = 0; c < width; ++c) result[c] = entry(by_rows[c * warps / warp_size], col(c));
  }
};

/// Calls visit(r, c) for a share's entries, leaving out those that every thread has above the diagonal if `lower`.
template <bool lower, class Visit>
__device__ __forceinline__ void for_share(const Visit& visit) {
#pragma unroll
  for (int e = 0; e < height * width; ++e) {
    if (!lower || e / height * warps < (e % height + 1) * warp_size) visit(e % height, e / height);
  }
}

/// This warp's terms of a·x, for this lane's rows.
template <bool lower, Scalar T>
__device__ __forceinline__ void put_row_sums(const Share<T>& a, const T (&x)[width], Place place, T* sums) {
  T sum[height] = {};
  for_share<lower>([&](int r, int c) { sum[r] += a[r][c] * x[c]; });
#pragma unroll
  for (int r = 0; r < height; ++r) sums[place.row(r)] = sum[r];
}

/// Lane l gets (vᴴ·a)(l / lanes_per_sum).
template <bool lower, Scalar T>
__device__ __forceinline__ T column_sum(const Share<T>& a, const T (&v)[height], Place place) {
  T sums[width] = {};
  for_share<lower>([&](int r, int c) { sums[c] += conj(v[r]) * a[r][c]; });
  return warp_sums(sums, place.lane);
}

template <Scalar T>
__device__ __forceinline__ T over_warps(const T (&sums)[warps][side], int row) {
  static_assert(warps == 8);
  const auto pair = [&](int w) { return sums[w][row] + sums[w + 1][row]; };
  return (pair(0) + pair(2)) + (pair(4) + pair(6));
}

/// Of a vector held by rows, which becomes the reflector's. Every warp makes it for itself, which saves a barrier.
template <Scalar T>
__device__ __forceinline__ Householder<T> reflect_rows(T (&v)[height], Place place) {
  const bool first = place.row(0) == 0;
  const Householder<T> h = make_householder(place.entry(v[0], 0), warp_sum((first ? 0 : abs2(v[0])) + abs2(v[1])));
  v[0] = first ? T{1} : v[0] * h.scale;
  v[1] *= h.scale;
  return h;
}

/// a ← (I − tau·v·vᴴ)ᴴ·a.
template <Scalar T>
__device__ __forceinline__ void reflect_from_left(Share<T>& a, const T (&v)[height], T tau, Place place) {
  const T weight = conj(tau) * column_sum<false>(a, v, place);
#pragma unroll
  for (int c = 0; c < width; ++c) {
    const T y = from_lane(weight, c * lanes_per_sum);
#pragma unroll
    for (int r = 0; r < height; ++r) a[r][c] -= v[r] * y;
  }
}

/// One level's window, for one thread. O lies at the right of its share and D at the left of its own, so that together
/// they are consecutive columns. A Hermitian D is its lower triangle with half of its diagonal.
template <Scalar T, bool singular>
class Window {
 public:
  __device__ __forceinline__ Window(const SweepArguments<T>& arguments, SweepShared<T>& shared, int level, int sweep)
      : arguments_(arguments), shared_(shared), band_(static_cast<int>(arguments.band)), level_(level), sweep_(sweep) {}

  __device__ __forceinline__ int rows_left() const { return static_cast<int>(arguments_.a.rows) - top(); }

  /// Leaves zeros, since the bulge that was here will have moved on when the window is stored.
  __device__ __forceinline__ void load(bool last_row_is_posted) {
    const int rows = band_ - (last_row_is_posted ? 1 : 0);
    gains_row_ = last_row_is_posted;
    for_stored(0, rows, [](T& held, T* stored, bool halved) {
      held = load_fresh(stored);
      if (halved) held = T{real(held) / 2};
    });
    for_stored(0, rows, [](T& /*held*/, T* stored, bool /*halved*/) { *stored = T{0}; });
  }

  __device__ __forceinline__ void store(bool first_row_is_taken) {
    for_stored(first_row_is_taken ? 1 : 0, band_,
               [](T& held, T* stored, bool halved) { *stored = halved ? held + held : held; });
  }

  __device__ __forceinline__ void step(bool last) {
    T v[height];
    const Householder<T> h = annihilate(v);
    if (place_.warp == 1 && place_.row(0) == 0) hand_up_end(false, T{h.beta});
    if constexpr (singular) {
      finish_general(v, h);
    } else {
      finish_hermitian(v, h);
    }
    // Until the window is stored, nothing reads what rounding has left of the annihilated column.
    if (!last || !holds_lead()) return;
    for_share<false>([&](int r, int c) {
      o_[r][c] = place_.col(c) > lead() ? o_[r][c] : T{place_.row(r) == 0 && place_.col(c) == lead() ? h.beta : 0};
    });
  }

  __device__ __forceinline__ void slide() {
    if (place_.col(0) == 0) {
      for_share<false>([&](int r, int c) { o_[r][c] = c + 1 < width ? o_[r][(c + 1) % width] : d_[r][0]; });
      for_share<!singular>([&](int r, int c) { d_[r][c] = c + 1 < width ? d_[r][(c + 1) % width] : T{0}; });
    }
    if (place_.row(0) == 0) {
      for_share<false>([&](int r, int c) { o_[r][c] = r == 0 ? o_[1][c] : T{0}; });
      for_share<!singular>([&](int r, int c) { d_[r][c] = r == 0 ? d_[1][c] : T{0}; });
    }
    ++place_.slid;
    ++sweep_;
    gains_row_ = true;
  }

 private:
  __device__ __forceinline__ int top() const {
    return static_cast<int>(arguments_.sweeps.begin) + sweep_ + 1 + level_ * band_;
  }

  /// The column of O to annihilate. A sweep's first step has no other.
  __device__ __forceinline__ int lead() const { return level_ == 0 ? side - 1 : side - band_; }
  __device__ __forceinline__ bool holds_lead() const { return place_.col(0) == lead() % warps; }

  /// Whether the level below has a row for this window.
  __device__ __forceinline__ bool gains_row() const { return gains_row_ && rows_left() >= band_; }

  /// Between `level` and the one above it: a reflector, and then a row of O and a diagonal entry. Sweeps take turns
  /// with two of each, since a row may be posted before the last has been collected.
  __device__ __forceinline__ Letter<T>* mail(int level, int sweep) const {
    return reinterpret_cast<Letter<T>*>(arguments_.mail.data()) +
           static_cast<unsigned>((2 * level + (sweep & 1)) * (2 * band_ + 1));
  }

  template <class Visit>
  __device__ __forceinline__ void for_stored(int first_row, int end_row, const Visit& visit) {
    const int rows = min(band_, max(rows_left(), 0));
    const auto wanted = [=](int i) { return i >= first_row && i < min(end_row, rows); };
    for_share<false>([&](int r, int c) {
      const int i = place_.row(r);
      const int j = place_.col(c);
      if (wanted(i) && j >= lead()) visit(o_[r][c], &arguments_.a(top() + i, top() - side + j), false);
    });
    for_share<!singular>([&](int r, int c) {
      const int i = place_.row(r);
      const int j = place_.col(c);
      if (wanted(i) && j <= (singular ? rows - 1 : i))
        visit(d_[r][c], &arguments_.a(top() + i, top() + j), !singular && i == j);
    });
  }

  /// The leaving row's entry in the annihilated column, or on the diagonal. Those of level 0 are final.
  __device__ __forceinline__ void hand_up_end(bool diagonal, T value) const {
    if (level_ > 0) return mail(level_, sweep_)[diagonal ? 2 * band_ : band_].post(value, sweep_ + 1);
    arguments_.a(top(), top() - (diagonal ? 0 : 1)) = diagonal && !singular ? value + value : value;
  }

  /// Calls visit(i, entry) for this lane's first `count` entries of a reflector, in which tau stands for the leading 1.
  template <class Visit>
  __device__ __forceinline__ void for_entries(const T (&v)[height], T tau, int count, const Visit& visit) const {
#pragma unroll
    for (int r = 0; r < height; ++r) {
      if (place_.row(r) < count) visit(place_.row(r), r == 0 && place_.row(0) == 0 ? tau : v[r]);
    }
  }

  __device__ __forceinline__ void hand_down(const T (&v)[height], T tau) const {
    if (place_.warp != 0 || rows_left() <= band_) return;
    if (level_ + sweep_ + 1 == static_cast<int>(arguments_.waves.end)) {
      for_entries(v, tau, band_, [&](int i, T entry) { arguments_.passed(i, sweep_) = entry; });
    } else {
      Letter<T>* letters = mail(level_ + 1, sweep_);
      for_entries(v, tau, band_, [&](int i, T entry) { letters[i].post(entry, sweep_ + 1); });
    }
  }

  __device__ __forceinline__ void keep(const T (&v)[height], T tau, View<T> kept) const {
    if (place_.warp != warps - 1 || kept.empty()) return;
    T* column = &kept(top(), sweep_);
    for_entries(v, tau, min(band_, rows_left()), [&](int i, T entry) { column[i] = entry; });
  }

  /// O ← O·H with the reflector from above. Returns the one that annihilates O's leading column.
  __device__ __forceinline__ Householder<T> annihilate(T (&v)[height]) {
    // The first lanes collect the reflector for the warp's columns, the next one its tau, and another the corner of O.
    const int lane = place_.lane;
    const int j = lane < width ? place_.col(lane) - lead() : 0;
    const bool from_above = level_ > 0 && (lane < width ? j > 0 : lane == width);
    const bool cornered = place_.col(width - 1) == side - 1 && gains_row();
    T letter{static_cast<Real<T>>(lane < width && j == 0)};
    if (from_above && level_ + sweep_ == static_cast<int>(arguments_.waves.begin)) {
      letter = arguments_.passed(j, sweep_);
    } else if (from_above || (cornered && lane == width + 1)) {
      Letter<T>* box = from_above ? mail(level_, sweep_) + j : mail(level_ + 1, sweep_ - 1) + band_;
      letter = box->collect(from_above ? sweep_ + 1 : sweep_);
    }
    T above[width];
#pragma unroll
    for (int c = 0; c < width; ++c) above[c] = from_lane(letter, c);
    const T tau = from_lane(letter, width);
    const T corner = from_lane(letter, width + 1);
#pragma unroll
    for (int r = 0; r < height; ++r) {
      if (cornered && place_.row(r) == band_ - 1) o_[r][width - 1] = corner;
    }

    put_row_sums<false>(o_, above, place_, shared_.block_sums[place_.warp]);
    if (holds_lead()) {
      T first[height] = {o_[0][0], o_[1][0]};
      if (lead() >= warps)
        for_share<false>([&](int r, int c) { first[r] = place_.col(c) == lead() ? o_[r][c] : first[r]; });
#pragma unroll
      for (int r = 0; r < height; ++r) shared_.first_column[place_.row(r)] = first[r];
    }
    __syncthreads();
#pragma unroll
    for (int r = 0; r < height; ++r) {
      const T x = tau * over_warps(shared_.block_sums, place_.row(r));
      v[r] = shared_.first_column[place_.row(r)] - x;
#pragma unroll
      for (int c = 0; c < width; ++c) o_[r][c] -= x * conj(above[c]);
    }
    return reflect_rows(v, place_);
  }

  __device__ __forceinline__ void finish_block(const T (&v)[height], const Householder<T>& h) {
    reflect_from_left(o_, v, h.tau, place_);
    if (level_ == 0 || place_.row(0) != 0) return;
    const int first = place_.col(0) - lead();
    Letter<T>* letters = mail(level_, sweep_) + band_ + first;
    asm("" : "+l"(letters));  // or the compiler works the address out again for each letter
#pragma unroll
    for (int j = 0; j < side; j += warps) {
      if (first + j > 0) letters[j].post(o_[0][j / warps], sweep_ + 1);
    }
  }

  /// D's last row, which the level below finished in the last sweep.
  __device__ __forceinline__ void complete_diagonal() {
    if (!gains_row()) return;
    T letter{0};
    if (place_.lane < width && place_.col(place_.lane) < band_)
      letter = mail(level_ + 1, sweep_ - 1)[band_ + 1 + place_.col(place_.lane)].collect(sweep_);
    T row[width];
#pragma unroll
    for (int c = 0; c < width; ++c) row[c] = from_lane(letter, c);
    for_share<!singular>([&](int r, int c) {
      if (place_.row(r) == band_ - 1) d_[r][c] = row[c];
    });
  }

  /// D ← Hᴴ·D·H = D − v·wᴴ − w·vᴴ.
  __device__ __forceinline__ void finish_hermitian(const T (&v)[height], const Householder<T>& h) {
    hand_down(v, h.tau);
    keep(v, h.tau, arguments_.reflectors);
    finish_block(v, h);
    complete_diagonal();
    T v_cols[width];
    place_.by_columns(v, v_cols);
    put_row_sums<true>(d_, v_cols, place_, shared_.row_sums[place_.warp]);
    const T mirrored = conj(column_sum<true>(d_, v, place_));
    if (place_.lane % lanes_per_sum == 0) shared_.column_sums[place_.col(place_.lane / lanes_per_sum)] = mirrored;
    __syncthreads();

    T w[height];
#pragma unroll
    for (int r = 0; r < height; ++r)
      w[r] = h.tau * (over_warps(shared_.row_sums, place_.row(r)) + shared_.column_sums[place_.row(r)]);
    const Real<T> half = warp_sum(real(conj(h.tau) * (conj(v[0]) * w[0] + conj(v[1]) * w[1]))) / 2;
#pragma unroll
    for (int r = 0; r < height; ++r) w[r] -= v[r] * half;
    T w_cols[width];
    place_.by_columns(w, w_cols);
    for_share<true>([&](int r, int c) {
      const T once = d_[r][c] - v[r] * conj(w_cols[c]);
      const int below = place_.row(r) - place_.col(c);
      d_[r][c] = r * warp_size >= (c + 1) * warps || below > 0 ? once - w[r] * conj(v_cols[c])
                                                               : T{below == 0 ? real(once) : 0};
    });
    if (place_.row(0) == 0 && place_.col(0) == 0) hand_up_end(true, d_[0][0]);
  }

  /// D ← Hᴴ·D·G, where G annihilates the first row.
  __device__ __forceinline__ void finish_general(const T (&v)[height], const Householder<T>& h) {
    complete_diagonal();
    reflect_from_left(d_, v, h.tau, place_);
#pragma unroll
    for (int c = 0; c < width; ++c) {
      if (place_.row(0) == 0) shared_.column_sums[place_.col(c)] = conj(d_[0][c]);
    }
    __syncthreads();
    T w[height];
#pragma unroll
    for (int r = 0; r < height; ++r) w[r] = shared_.column_sums[place_.row(r)];
    const Householder<T> g = reflect_rows(w, place_);
    hand_down(w, g.tau);
    if (place_.warp == 1 && place_.row(0) == 0) hand_up_end(true, T{g.beta});
    keep(w, g.tau, arguments_.second_reflectors);
    keep(v, h.tau, arguments_.reflectors);
    finish_block(v, h);

    T w_cols[width];
    place_.by_columns(w, w_cols);
    put_row_sums<false>(d_, w_cols, place_, shared_.row_sums[place_.warp]);
    __syncthreads();
    T x[height];
#pragma unroll
    for (int r = 0; r < height; ++r) x[r] = g.tau * over_warps(shared_.row_sums, place_.row(r));
    for_share<false>([&](int r, int c) {
      d_[r][c] = place_.row(r) == 0 ? T{place_.col(c) == 0 ? g.beta : 0} : d_[r][c] - x[r] * conj(w_cols[c]);
    });
  }

  const SweepArguments<T>& arguments_;
  SweepShared<T>& shared_;
  const int band_;
  const int level_;
  int sweep_;  ///< counted from the launch's first
  bool gains_row_ = false;
  Place place_;
  Share<T> o_ = {};
  Share<T> d_ = {};
};

/// Blocks draw the levels of one run of sweeps after another. A level needs the one below it to be a sweep behind at
/// most, so it can finish its run while as many blocks run as the run has sweeps. `progress` counts each level's runs.
template <Scalar T, bool singular>
__global__ void __launch_bounds__(threads, sizeof(T) <= 8 ? 2 : 1)
    sweep_kernel(SweepArguments<T> arguments, int first_level, int levels, int run_length) {
  __shared__ SweepShared<T> shared;
  const int sweeps = static_cast<int>(arguments.sweeps.size());
  while (true) {
    if (threadIdx.x == 0) shared.ticket = atomicAdd(&arguments.progress[levels], 1U);
    __syncthreads();
    const int run = static_cast<int>(shared.ticket / levels);
    const int item = static_cast<int>(shared.ticket % levels);
    const int run_begin = run * run_length;
    if (run_begin >= sweeps) return;
    if (threadIdx.x < 2 && item + threadIdx.x < levels) await(arguments.progress[item + threadIdx.x], run);
    __syncthreads();

    // Where the waves cut a level's run short, its neighbours' runs are cut a sweep earlier and later.
    const int level = first_level + item;
    const int run_end = min(run_begin + run_length, sweeps);
    const int begin = max(run_begin, static_cast<int>(arguments.waves.begin) - level);
    const int end = min(run_end, static_cast<int>(arguments.waves.end) - level);
    if (begin < end) {
      Window<T, singular> window(arguments, shared, level, begin);
      window.load(begin > run_begin);
      __threadfence();
      for (int left = end - begin; window.rows_left() > 0; window.slide()) {
        window.step(--left == 0);
        if (left == 0) break;
      }
      __threadfence();
      window.store(end < run_end);
    }
    __syncthreads();
    if (threadIdx.x == 0) publish(arguments.progress[item], run + 1);
  }
}

}  // namespace sweep_kernel_parts
}  // namespace

template <Scalar T>
void run_sweeps(Queue& queue, const SweepArguments<T>& arguments) {
  using namespace sweep_kernel_parts;
  const CudaQueue& cuda = CudaQueue::of(queue);
  const auto kernel = arguments.singular ? sweep_kernel<T, true> : sweep_kernel<T, false>;
  int resident = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, 0), "size a launch");
  SweepArguments<T> own = arguments;
  const Range reached = intersect({0, ceil_div(own.a.rows - own.sweeps.begin - 1, own.band)},
                                  {own.waves.begin - own.sweeps.size() + 1, own.waves.end});
  if (reached.empty()) return;
  // A step is bound by its count of instructions, so it counts rows and letters in 32 bits.
  static_cast<void>(narrow(8 * own.a.rows));
  int first_level = narrow(reached.begin);
  int levels = narrow(reached.size());
  const int blocks = std::min(levels, resident * cuda.card().multiprocessors);
  // Each sweep is two levels behind the last, so a run of this length keeps all the blocks busy.
  int run_length = blocks == levels ? narrow(own.sweeps.size()) : std::max(blocks / 2, 1);
  check(cudaMemsetAsync(own.progress, 0, (levels + 1) * sizeof(unsigned), cuda.stream()), "clear counters");
  const Index level_bytes = 2 * (2 * own.band + 1) * Index{sizeof(Letter<T>)};
  check(cudaMemsetAsync(&own.mail[first_level * level_bytes], 0, levels * level_bytes, cuda.stream()),
        "clear the blocks' mail");
  void* parameters[] = {&own, &first_level, &levels, &run_length};
  check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(kernel), blocks, threads, parameters, 0, cuda.stream()),
        "launch the bulge chase");
}

#define INSTANTIATE(T) template void run_sweeps(Queue&, const SweepArguments<T>&);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cuda
