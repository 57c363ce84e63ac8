// The LU of an item of at most `order` rows, by `lanes` neighbouring lanes of a warp. Each keeps some rows in
// registers, and they never move: the pivot's lane publishes its row in shared memory. The time goes into that traffic,
// which two rows in a lane nearly halve. A smaller item is padded with the identity.
#pragma once

#include "batch/dense/cuda/checked_lu.cuh"

namespace eigenstream::batch {

template <Scalar T, int order, int lanes>
class RegisterLu : CheckedLu<T> {
  using Base = CheckedLu<T>;
  using Base::chunk, Base::item, Base::leading_bits, Base::live, Base::n, Base::weight;
  using typename Base::Checksum, typename Base::N, typename Base::V;

  /// With its last two members, lanes that read a row each, 16 bytes at a time, meet in no bank.
  struct alignas(16) Row {
    N at[order];
    N inverse_pivot;
    V scale;
  };

  struct Arrays {
    Row rows[order];
    Checksum columns[order];
    V column_scales[order];
    int origins[order];
  };

 public:
  /// Neighbouring items start in different banks.
  struct Shared : Arrays {
    std::byte gap[128 - (sizeof(Arrays) + 128 - std::clamp<int>(lanes * sizeof(N), 16, 64)) % 128];
  };

  __device__ RegisterLu(const core::Chunk<T>& items, Shared& shared, Index number)
      : Base(items, number), shared_(shared), lane_(static_cast<int>(threadIdx.x % lanes)) {}

  /// Called by all lanes of a warp.
  __device__ void run() {
    if (__ballot_sync(whole_warp, live) == 0) return;
    load();
    factor();
    const bool singular = is_singular();
    if (chunk.problem == Problem::inverse) {
      invert();
    } else {
      for (const Index side : core::below(chunk.sides)) solve(side);
    }
    __syncwarp();
    this->conclude(singular, lane_, lanes, [](int x) { return over_lanes<lanes>(x, Larger{}); });
  }

 private:
  static constexpr int share = order / lanes;

  /// Of this lane's r-th row or column.
  __device__ int index(int r) const { return lane_ + r * lanes; }

  template <int count>
  __device__ static int top_bits(const N (&entries)[count]) {
    int top = 0;
    unrolled<count>([&](int k) { top = core::larger(top, leading_bits(entries[k])); });
    return top;
  }

  /// Calls `visit(r, i, entry, whether it exists)` for this lane's columns, with their rows' neighbours together.
  template <class Entry, class Visit>
  __device__ void walk_columns(const core::Strided<Entry>& stack, bool wanted, const Visit& visit) const {
    Entry* entries[share];
    int lengths[share];
    unrolled<share>([&](int r) {
      entries[r] = &stack(item, 0, index(r));
      lengths[r] = wanted && index(r) < n ? n : 0;
    });
    unrolled<order>([&](int i) {
      unrolled<share>([&](int r) {
        visit(r, i, entries[r], i < lengths[r]);
        entries[r] += stack.row;
        // Or the compiler would form each address anew, with a 64-bit product.
#ifdef __CUDA_ARCH__
        asm("" : "+l"(entries[r]));
        __builtin_assume(__isGlobal(entries[r]));
#endif
      });
    });
  }

  /// Lanes read columns, which is coalesced, and change over to rows in shared memory.
  __device__ void load() {
    walk_columns(chunk.a, true,
                 [&](int r, int i, const T* entry, bool exists) { own_[r][i] = exists ? Base::number(*entry) : N{}; });
    unrolled<share>([&](int r) {
      const V scale = this->scale_for(top_bits(own_[r]));
      Checksum checksum;
      unrolled<order>([&](int i) {
        const N entry = own_[r][i] * scale;
        checksum.add(entry, weight(i));
        shared_.rows[i].at[index(r)] = entry;
      });
      if (index(r) >= n) shared_.rows[index(r)].at[index(r)] = core::from_real<N>(V{1});
      shared_.column_scales[index(r)] = scale;
      shared_.columns[index(r)] = checksum;
    });
    __syncwarp();
    unrolled<share>([&](int r) {
      unrolled<order>([&](int j) { own_[r][j] = shared_.rows[index(r)].at[j]; });
      row_scales_[r] = this->scale_for(top_bits(own_[r]));
      unrolled<order>([&](int j) { own_[r][j] = own_[r][j] * row_scales_[r]; });
      places_[r] = order;
    });
    __syncwarp();
  }

  /// Leaves the factors in shared memory, in the pivots' order. What becomes of a row's published part is ignored.
  __device__ void factor() {
    unrolled<order>([&](int k) {
      int keys[share];
      int winner = -1;
      unrolled<share>([&](int r) {
        keys[r] = places_[r] == order ? Base::pivot_key(own_[r][k], index(r)) : -1;
        winner = core::larger(winner, keys[r]);
      });
      winner = over_lanes<lanes>(winner, Larger{});
      Row& pivot = shared_.rows[k];
      unrolled<share>([&](int r) {
        if (keys[r] != winner) return;
        places_[r] = k;
        // From an even column, so that all go in pairs.
        unrolled<order>([&](int j) {
          if (j >= k / 2 * 2) pivot.at[j] = own_[r][j];
        });
      });
      __syncwarp();
      const N inverse = core::quick_reciprocal(pivot.at[k]);
      if (lane_ == 0) pivot.inverse_pivot = inverse;
      unrolled<share>([&](int r) {
        own_[r][k] = own_[r][k] * inverse;
        unrolled<order>([&](int j) {
          if (j > k) own_[r][j] = own_[r][j] - own_[r][k] * pivot.at[j];
        });
      });
    });
    unrolled<share>([&](int r) {
      Row& row = shared_.rows[places_[r]];
      unrolled<order / 2 - 1>([&](int pair) {
        if (2 * pair + 1 < places_[r]) unrolled<2>([&](int j) { row.at[2 * pair + j] = own_[r][2 * pair + j]; });
      });
      row.scale = row_scales_[r];
      shared_.origins[places_[r]] = index(r);
    });
    __syncwarp();
  }

  /// Substitution down or up the factors or their transposes, in place in `z`, whose entries are dealt out to the
  /// lanes. This lane's r-th unknown is `unknown(r, z[r])`.
  template <bool up, bool transposed = false, class Unknown>
  __device__ void substitute(N (&z)[share], const Unknown& unknown) const {
    unrolled<order - 1>([&](int step) {
      const int k = up ? order - 1 - step : step;
      const N known = from_lane<lanes>(unknown(k / lanes, z[k / lanes]), k % lanes);
      unrolled<share>([&](int r) {
        if (up ? r > k / lanes : r < k / lanes) return;
        const N rest = z[r] - (transposed ? shared_.rows[k].at[index(r)] : shared_.rows[index(r)].at[k]) * known;
        z[r] = core::select(r != k / lanes || (up ? lane_ < k % lanes : lane_ > k % lanes), rest, z[r]);
      });
    });
    unrolled<share>([&](int r) { z[r] = unknown(r, z[r]); });
  }

  __device__ N inverse_pivot(int r) const { return shared_.rows[index(r)].inverse_pivot; }

  /// z ← U⁻¹·L⁻¹·z, or L⁻ᵀ·U⁻ᵀ·z.
  template <bool transposed = false>
  __device__ void divide(N (&z)[share]) const {
    const auto of_lower = [](int /*r*/, N sum) { return sum; };
    if constexpr (!transposed) substitute<false>(z, of_lower);
    substitute<!transposed, transposed>(z, [&](int r, N sum) { return sum * inverse_pivot(r); });
    if constexpr (transposed) substitute<true, true>(z, of_lower);
  }

  __device__ static V norm_of(const N (&z)[share]) {
    V sum = 0;
    unrolled<share>([&](int r) { sum += core::absolute(z[r]); });
    return over_lanes<lanes>(sum, std::plus{});
  }

  /// ‖A‖₁ after scaling. So few items need it that they are read again.
  __device__ V item_norm() const {
    V tallest = 0;
    for (const int j : core::Steps<int>{lane_, n, lanes}) {
      V sum = 0;
      for (const int k : core::below(order)) {
        const int i = shared_.origins[k];
        if (i < n)
          sum += core::absolute(Base::number(chunk.a(item, i, j)) * shared_.column_scales[j]) * shared_.rows[k].scale;
      }
      tallest = core::larger(tallest, sum);
    }
    return over_lanes<lanes>(tallest, Larger{});
  }

  /// ‖A⁻¹‖₁ by Hager's method, from the screen's unknowns.
  __device__ V inverse_norm(N (&z)[share]) const {
    unrolled<share>([&](int r) { z[r] = core::aligned_with(z[r], index(r)); });
    divide<true>(z);
    int key = 0;
    unrolled<share>([&](int r) { key = core::larger(key, Base::pivot_key(z[r], index(r))); });
    key = over_lanes<lanes>(key, Larger{});
    unrolled<share>([&](int r) { z[r] = core::from_real<N>(index(r) == Base::row_of_key(key) ? V{1} : V{0}); });
    divide(z);
    return core::larger(core::peak(Base::magnitude_of(key)), core::peak(norm_of(z)));
  }

  __device__ bool is_singular() const {
    N lower[share]{};
    N growth[share]{};
    V ones[share];
    unrolled<share>([&](int r) { ones[r] = core::uneven_one<V>(index(r)); });
    substitute<false>(lower, [&](int r, N sum) { return core::grow_by(sum, ones[r]); });
    substitute<true>(growth, [&](int r, N sum) { return core::grow(sum, lower[r]) * inverse_pivot(r); });
    // No part of a scaled entry reaches 2.
    const bool doubtful = core::is_in_doubt(static_cast<V>((is_complex<T> ? 4 : 2) * n), norm_of(growth));
    if (__ballot_sync(whole_warp, doubtful) == 0) return false;
    return core::is_singular(item_norm(), inverse_norm(growth), n) && doubtful;
  }

  __device__ void solve(Index side) {
    N z[share];
    unrolled<share>([&](int r) {
      const int row = shared_.origins[index(r)];
      z[r] = row < n ? Base::number(chunk.b(item, row, side)) : N{};
    });
    const V scale = this->scale_for(over_lanes<lanes>(top_bits(z), Larger{}));
    Checksum residual;
    unrolled<share>([&](int r) {
      residual.add(z[r] * scale, weight(shared_.origins[index(r)]));
      z[r] = core::rescale(z[r], scale, shared_.rows[index(r)].scale);
    });
    divide(z);
    unrolled<share>([&](int r) {
      residual.subtract(shared_.columns[index(r)], z[r]);
      this->store(core::rescale(z[r], core::unit_scale(scale), shared_.column_scales[index(r)]),
                  &chunk.left(item, index(r), side), live && index(r) < n);
    });
    this->judge({over_lanes<lanes>(residual.sum, std::plus{}), over_lanes<lanes>(residual.size, std::plus{})});
  }

  /// Each lane keeps some columns of the inverse, and all read the factors in step.
  __device__ void invert() {
    Checksum residuals[share];
    unrolled<share>([&](int r) {
      const V one = index(r) < n ? 1 : 0;
      unrolled<order>([&](int i) { own_[r][i] = core::from_real<N>(places_[r] == i ? one * row_scales_[r] : V{0}); });
      residuals[r].add(core::from_real<N>(one), weight(index(r)));
    });
    const auto eliminate = [&](int i, int j) {
      unrolled<share>([&](int r) { own_[r][i] = own_[r][i] - shared_.rows[i].at[j] * own_[r][j]; });
    };
    unrolled<order>([&](int i) {
      unrolled<order>([&](int j) {
        if (j < i) eliminate(i, j);
      });
    });
    unrolled<order>([&](int done) {
      const int i = order - 1 - done;
      unrolled<order>([&](int j) {
        if (j < done) eliminate(i, order - 1 - j);
      });
      unrolled<share>([&](int r) {
        own_[r][i] = own_[r][i] * shared_.rows[i].inverse_pivot;
        residuals[r].subtract(shared_.columns[i], own_[r][i]);
      });
    });
    unrolled<share>([&](int r) { this->judge(residuals[r]); });
    walk_columns(chunk.left, live, [&](int r, int i, T* entry, bool exists) {
      this->store(own_[r][i] * shared_.column_scales[i], entry, exists);
    });
  }

  Shared& shared_;
  int lane_;
  N own_[share][order];  ///< this lane's rows or columns
  int places_[share];    ///< of each row among the pivots; `order` until it is one
  V row_scales_[share];
};

}  // namespace eigenstream::batch
