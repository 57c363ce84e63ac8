// The kernels are written once, for a team that works on items in step. On the CPU a team is one thread, with a SIMD
// lane for each item. On a GPU it is a block, in which each item has some threads. Control flow between barriers of
// the whole team is the same for all its items: one that has converged goes on with rotations by zero, which change
// nothing, so that no item's result depends on its neighbours.
#pragma once

#include "batch/check/number.hpp"
#include "batch/dense/core/chunk.hpp"

namespace eigenstream::batch::core {

/// begin, begin + step, ... below end.
template <class Int>
struct Steps {
  Int at;
  Int limit;
  Int step;

  EIGENSTREAM_PORTABLE Steps begin() const { return *this; }
  EIGENSTREAM_PORTABLE Int end() const { return limit; }
  EIGENSTREAM_PORTABLE Int operator*() const {
#ifdef __CUDA_ARCH__
    // These loops are short, and other warps hide their latency. Unrolled, each would start with a division.
    asm volatile(".pragma \"nounroll\";");
#endif
    return at;
  }
  EIGENSTREAM_PORTABLE void operator++() { at += step; }
  EIGENSTREAM_PORTABLE bool operator!=(Int last) const { return at < last; }
};

/// For a loop that every thread runs in full.
template <class Int>
EIGENSTREAM_PORTABLE Steps<Int> below(Int end, std::type_identity_t<Int> begin = 0) {
  return {begin, end, 1};
}

/// Calls `use(i, make(i))` for each index. Up to `depth` are made before any is used, for where too few warps run to
/// hide the time of their loads.
template <int depth = 4, class Int, class Make, class Use>
EIGENSTREAM_PORTABLE void in_batches(Steps<Int> indices, const Make& make, const Use& use) {
  const auto batch = [&](Int first, int most, const auto& exists) {
    decltype(make(first)) made[depth]{};
    for (int k = 0; k < most; ++k) {
      if (exists(first + k * indices.step)) made[k] = make(first + k * indices.step);
    }
    for (int k = 0; k < most; ++k) {
      if (exists(first + k * indices.step)) use(first + k * indices.step, made[k]);
    }
  };
  for (const Int first : Steps<Int>{indices.at, indices.limit - (depth - 1) * indices.step, depth * indices.step}) {
    batch(first, depth, [](Int /*i*/) { return true; });
    indices.at += depth * indices.step;
  }
  if (depth > 1 && indices.at < indices.limit) batch(indices.at, depth - 1, [&](Int i) { return i < indices.limit; });
}

/// Likewise calls `use(i, x[i], y[i])`.
template <int depth = 4, class Int, class X, class Y, class Use>
EIGENSTREAM_PORTABLE void for_pairs(Steps<Int> indices, X x, Y y, const Use& use) {
  struct Both {
    std::remove_cvref_t<decltype(x[0])> of_x, of_y;
  };
  in_batches<depth>(
      indices, [&](Int i) { return Both{x[i], y[i]}; }, [&](Int i, Both both) { use(i, both.of_x, both.of_y); });
}

/// A vector or matrix in a team's working memory, where the entries of several items may alternate.
template <class N, class Int>
struct Cells {
  N* data;
  Int step;
  Int ld;

  EIGENSTREAM_PORTABLE N& operator[](Int i) const { return data[i * step]; }
  EIGENSTREAM_PORTABLE N& operator()(Int i, Int j) const { return data[i * step + j * ld]; }
  EIGENSTREAM_PORTABLE Cells column(Int j) const { return {data + j * ld, step, ld}; }
};

/// A team of one thread, and the base of the others. `Offset` indexes working memory, and `pack` items share a number.
template <class Offset, int pack = 1>
struct Team {
  using Int = Offset;
  template <class R>
  using Reals = R;
  static constexpr int lanes = pack;
  static constexpr int depth = 1;  ///< of the batches that hide the time of loads from an item's own matrix

  Int group = 0;
  Int groups = 1;
  Int member = 0;
  Int width = 1;

  std::byte* memory = nullptr;
  Int used = 0;        ///< bytes for each slot
  Int slot = 0;        ///< this item's place in the memory
  Int slots = 1;       ///< how many places it has
  bool apart = false;  ///< each item's matrices are contiguous, as a library needs them

  Index first = 0;    ///< the item of lane 0
  Index last = 0;     ///< lanes beyond it repeat it
  unsigned live = 0;  ///< a bit for each lane whose results are to be written
  Tally tally{};

  /// Turns to the items from `item` on.
  template <Scalar T>
  EIGENSTREAM_PORTABLE void start(const Chunk<T>& chunk, Index item) {
    used = 0;
    first = item;
    last = chunk.count - 1;
    live = 0;
    for (int lane = 0; lane < lanes; ++lane) {
      if (first + lane <= last && (!chunk.redo || awaits_redo(chunk.status[first + lane]))) live |= 1U << lane;
    }
  }

  EIGENSTREAM_PORTABLE Index item(int lane) const { return first + lane < last ? first + lane : last; }
  EIGENSTREAM_PORTABLE bool is_live(int lane) const { return ((live >> lane) & 1U) != 0; }
  EIGENSTREAM_PORTABLE bool leads() const { return group == 0 && member == 0; }

  /// Indices shared out among the groups, among a group's members, and among all threads.
  EIGENSTREAM_PORTABLE Steps<Int> across(Int end, Int begin = 0) const { return {begin + group, end, groups}; }
  EIGENSTREAM_PORTABLE Steps<Int> down(Int end, Int begin = 0) const { return {begin + member, end, width}; }
  EIGENSTREAM_PORTABLE Steps<Int> each(Int end, Int begin = 0) const {
    return {begin + group * width + member, end, groups * width};
  }

  /// The same for right-hand sides, which need not fit in working memory.
  EIGENSTREAM_PORTABLE Steps<Index> sides_across(Index end) const { return {group, end, groups}; }
  EIGENSTREAM_PORTABLE Steps<Index> sides_down(Index end, Index begin = 0) const {
    return {begin + member, end, width};
  }

  /// Columns are an odd multiple of the width apart, so that neighbouring groups use different banks.
  template <class N>
  EIGENSTREAM_PORTABLE Cells<N, Int> take(Int rows, Int cols = 1) {
    const Int ld = cols == 1 || width >= 16 || apart ? rows : (((rows + width - 1) / width) | 1) * width;
    const Int offset = used * slots;
    constexpr Int alignment = 16 * lanes;
    used += (ld * cols * Int{sizeof(N)} + alignment - 1) / alignment * alignment;
#ifndef __CUDA_ARCH__
    if (memory == nullptr) return {nullptr, 1, ld};  // only measuring
#endif
    N* data = reinterpret_cast<N*>(memory + offset);
    return apart ? Cells<N, Int>{data + slot * ld * cols, 1, ld} : Cells<N, Int>{data + slot, slots, ld * slots};
  }

  /// For the item's own matrix, whose columns have room for `own_rows`.
  EIGENSTREAM_PORTABLE static Int own_rows(Int rows) { return rows; }
  template <class N>
  EIGENSTREAM_PORTABLE Cells<N, Int> take_own(Int rows, Int cols) {
    return take<N>(rows, cols);
  }

  // Barriers of the whole team, over all its items.
  EIGENSTREAM_PORTABLE void sync() const {}
  EIGENSTREAM_PORTABLE bool any(bool found) const { return found; }

  // Within a group. Every member gets the same answer.
  EIGENSTREAM_PORTABLE void sync_group() const {}
  template <class N>
  EIGENSTREAM_PORTABLE N sum(N x) const {
    return x;
  }
  template <class... N>
  EIGENSTREAM_PORTABLE void sum_each(N&... /*x*/) const {}
  template <class V>
  EIGENSTREAM_PORTABLE V max(V x) const {
    return x;
  }
  /// The `value` of a member with the largest `key`.
  template <class V, class N>
  EIGENSTREAM_PORTABLE N at_max(V /*key*/, N value) const {
    return value;
  }
};

/// A team of one item, whose own matrix lies in an annex of slower memory so that the rest fits the working memory.
template <class Crew>
struct Annexed : Crew {
  using typename Crew::Int;
  static constexpr int depth = 8;

  std::byte* annex = nullptr;

  /// Columns start on cache lines, and a group's members have equal shares of them.
  EIGENSTREAM_PORTABLE static Int own_rows(Int rows) { return (rows + 15) / 16 * 16; }
  template <class N>
  EIGENSTREAM_PORTABLE Cells<N, Int> take_own(Int rows, Int /*cols*/) {
    return {reinterpret_cast<N*>(annex), 1, own_rows(rows)};
  }
};

template <class Crew, Scalar T>
using RealOf = typename Crew::template Reals<Real<T>>;

template <class Crew, Scalar T>
using NumberOf = std::conditional_t<is_complex<T>, Pair<RealOf<Crew, T>>, RealOf<Crew, T>>;

/// What all kernels do: read and write their items, reduce over the whole of an item, and keep its status.
template <class Crew, Scalar T>
class Kernel {
 public:
  using Int = typename Crew::Int;
  using V = RealOf<Crew, T>;
  using N = NumberOf<Crew, T>;
  static constexpr Real<T> epsilon = std::numeric_limits<Real<T>>::epsilon();

  EIGENSTREAM_PORTABLE Kernel(Crew& crew, const Chunk<T>& items)
      : team(crew),
        chunk(items),
        m(static_cast<Int>(items.rows)),
        n(static_cast<Int>(items.cols)),
        status(crew.template take<V>(1)),
        partial(crew.template take<V>(crew.groups)) {}

  template <class Entry>
  EIGENSTREAM_PORTABLE auto fetch(const Strided<Entry>& stack, Index i, Index j) const {
    const Entry* entry = &stack(0, i, j);
    return from_lanes<NumberOf<Crew, std::remove_const_t<Entry>>>(
        [&](int lane) { return entry[team.item(lane) * stack.item]; });
  }

  /// Of the Hermitian matrix that the chosen triangle stands for; the entry as it is if none is chosen.
  EIGENSTREAM_PORTABLE N fetch_mirrored(Int i, Int j) const {
    const bool mirror = chunk.triangle != Part::whole && (chunk.triangle == Part::lower) == (i < j);
    const N x = fetch(chunk.a, mirror ? j : i, mirror ? i : j);
    if (i == j && chunk.triangle != Part::whole) return from_real<N>(real_part(x));
    return mirror ? conjugate(x) : x;
  }

  /// From a number that each group's members agree on to one for the item. Both are barriers.
  EIGENSTREAM_PORTABLE V item_max(V x) const {
    return combine(x, [](V a, V b) { return larger(a, b); });
  }
  EIGENSTREAM_PORTABLE V item_sum(V x) const {
    return combine(x, [](V a, V b) { return a + b; });
  }

  /// The first status stays. Threads may raise the same one at once; a barrier parts different ones.
  template <class Mask>
  EIGENSTREAM_PORTABLE void raise(Mask failed, Status why) const {
    const auto fresh = failed && status[0] == 0;
    if (any_lane(fresh)) status[0] = fresh ? splat<V>(static_cast<int>(why)) : status[0];
  }

  EIGENSTREAM_PORTABLE void clear_status() const {
    if (team.leads()) status[0] = V{};
  }

  EIGENSTREAM_PORTABLE void write_status() const {
    team.sync();
    for (int lane = 0; lane < Crew::lanes; ++lane) {
      if (!team.leads() || !team.is_live(lane)) continue;
      const auto found = static_cast<Status>(static_cast<int>(lane_of(status[0], lane)));
      chunk.status[team.item(lane)] = chunk.redo && chunk.mixed && found == Status::good ? redone : found;
    }
  }

  Crew& team;
  const Chunk<T>& chunk;
  Int m;
  Int n;
  Cells<V, Int> status;

 private:
  template <class Operation>
  EIGENSTREAM_PORTABLE V combine(V x, Operation operation) const {
    if (team.groups > 1) {
      if (team.member == 0) partial[team.group] = x;
      team.sync();
      x = partial[0];
      for (const Int g : below(team.groups, 1)) x = operation(x, partial[g]);
    }
    team.sync();
    return x;
  }

  Cells<V, Int> partial;
};

}  // namespace eigenstream::batch::core
