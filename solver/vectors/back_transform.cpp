#include "solver/vectors/back_transform.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/algebra/blas.hpp"
#include "solver/panel/panel.hpp"
#include "solver/vectors/triangles.hpp"

namespace eigenstream {
namespace {

bool has_chains(const ReflectorShape& shape) { return shape.length < shape.n; }

/// A product on `length` rows of the slab takes less time than its launch, some 5 µs, below about this size. The
/// figure is reckoned from the first-level cache's rate, not measured.
bool is_launch_bound(const ReflectorShape& shape, Index slab) {
  return has_chains(shape) && shape.length <= narrow_panel && slab * shape.length * shape.length < 500'000;
}

/// Columns applied as one block reflector. For chains its V is a parallelogram with length + group rows, so a wide
/// group wastes flops on zeros, while a narrow one makes shallow products.
Index group_width(const ReflectorShape& shape, Index block) {
  if (!has_chains(shape)) return block;
  constexpr Index deep_enough = 256;
  const Index wanted = std::max(shape.length / 8, std::min(shape.length, deep_enough));
  // Equal groups, since a narrow remainder takes nearly as long as a full one.
  return round_up(ceil_div(block, std::max<Index>(block / wanted, 1)), shape.shift);
}

template <Scalar T>
struct GroupBuffers {
  GroupBuffers(Layout& layout, const ReflectorShape& shape, Index group, Index slab, Index links, Index halves_bytes)
      : v(layout.take<T>(std::min(shape.n, shape.length + group), group, links)),
        gram(layout.take<T>(group, group, links)),
        t(layout.take<T>(group, group, links)),
        product(layout.take<T>(group, slab)),
        folded(has_chains(shape) ? layout.take<T>(v.first.rows, group, links) : layout.take<T>(group, slab, 1)),
        halves(layout.take_bytes(has_chains(shape) ? 0 : halves_bytes)) {}

  Stack<T> v;
  Stack<T> gram;
  Stack<T> t;
  View<T> product;  ///< Vᴴ·Z
  Stack<T> folded;  ///< T goes into the smaller operand: V·T for chains, and T·Vᴴ·Z for the tall V of stage 1
  /// Chains have none: a vector meets so many of their links that the half-precision units would shorten it.
  std::span<std::byte> halves;
};

template <Scalar T>
void form_triangles(Queue& queue, const kernels::ReflectorGroups<T>& groups, Stack<T> v, Stack<T> gram, Stack<T> t) {
  const Index width = v.first.cols;
  gemm<T>(queue, Op::adjoint, Op::plain, 1, v, v, 0, gram);
  launch(queue, {width, width, t.count}, kernels::StartTriangles<T>{groups, t});
  join_triangles(queue, gram, t);
}

/// Links go from the top down: a later sweep's reflector overlaps only links at or below its own in earlier sweeps.
template <Scalar T>
void apply_group(Queue& queue, const StoredReflectors<T>& stored, View<T> slab, const GroupBuffers<T>& buffers,
                 KeptTriangles& kept) {
  const ReflectorShape& shape = stored.shape;
  const Index width = stored.cols.size();
  const Index height = std::min(buffers.v.first.rows, shape.n - shape.pivot(stored.cols.begin, 0));
  const View<T> product = buffers.product.corner(width, slab.cols);
  for (const Range links : split({0, stored.links()}, buffers.v.count)) {
    const Range batch{0, links.size()};
    const Stack<T> v = buffers.v.corner(height, width).items(batch);
    const bool keeps = !has_chains(shape) && stored.cols.end <= kept.side_by_side.cols;
    const Stack<T> t = keeps ? Stack<T>{kept.side_by_side({0, width}, stored.cols).template as<T>()}
                             : buffers.t.corner(width, width).items(batch);
    const Stack<T> u = buffers.folded.corner(height, width).items(batch);
    launch(queue, {height, width, v.count}, kernels::ExpandReflectors<T>{{stored, links.begin}, v});
    if (!keeps || !kept.formed)
      form_triangles<T>(queue, {stored, links.begin}, v, buffers.gram.corner(width, width).items(batch), t);
    if (has_chains(shape)) gemm<T>(queue, Op::plain, Op::plain, 1, v, t, 0, u);

    for (Index k = 0; k < v.count; ++k) {
      const Index top = shape.pivot(stored.cols.begin, links.begin + k);
      const View<T> z = slab.row_range({top, shape.end(stored.cols.end - 1, links.begin + k)});
      gemm(queue, Op::adjoint, Op::plain, 1, AnyView(v[k].corner(z.rows, width)), AnyView(z), 0, product,
           buffers.halves);
      if (has_chains(shape)) {
        gemm<T>(queue, Op::plain, Op::plain, -1, u[k].corner(z.rows, width), product, 1, z);
      } else {
        const View<T> weighted = buffers.folded[0].corner(width, slab.cols);
        gemm<T>(queue, Op::plain, Op::plain, 1, t[k], product, 0, weighted);
        gemm(queue, Op::plain, Op::plain, -1, AnyView(v[k].corner(z.rows, width)), AnyView(weighted), 1, z,
             buffers.halves);
      }
    }
  }
}

template <Scalar T>
void apply_block(Queue& queue, const StoredReflectors<T>& stored, const Blocking& blocking, View<T> slab,
                 std::span<std::byte> scratch, KeptTriangles& kept) {
  if (slab.empty()) return;
  if (queue.kind() == DeviceKind::cpu && stored.shape.shift == 1 && has_chains(stored.shape)) {
    return queue.run_on_host([=] { cpu::apply_chains_fused(stored, slab); });
  }
  bool fused = false;
  run_if_cuda(queue, [&](auto& q) { fused = cuda::apply_chains_fused(q, stored, slab, scratch); });
  if (fused) return;
  if (is_launch_bound(stored.shape, slab.cols) &&
      run_if_cuda(queue, [&](auto& q) { cuda::apply_thin_chains(q, stored, slab); }))
    return;

  const Index group = group_width(stored.shape, blocking.block);
  Index links = stored.links();
  while (links > 1 &&
         measure<GroupBuffers<T>>(stored.shape, group, slab.cols, links, blocking.halves_bytes) > std::ssize(scratch)) {
    links = ceil_div(links, 2);
  }
  Layout layout(scratch);
  const GroupBuffers<T> buffers(layout, stored.shape, group, slab.cols, links, blocking.halves_bytes);
  const auto groups = split(stored.cols, group);
  for (auto cols = groups.rbegin(); cols != groups.rend(); ++cols)
    apply_group(queue, stored.part(*cols), slab, buffers, kept);
}

/// A thin block pays more for a wide group's T than it gains from its deep products.
Index thin_group_width(const ReflectorShape& shape, Index block) {
  constexpr Index widest = 256;
  return has_chains(shape) ? round_down(std::min({block, shape.length, widest}), shape.shift) : std::min(block, widest);
}

template <Scalar T>
struct WaveOperands {
  WaveOperands(Layout& layout, const ReflectorShape& shape, Index width, Index slab, Index groups, Index waves)
      : v(layout.take<T>(has_chains(shape) ? shape.length + width : shape.n, width, groups * waves)),
        u(layout.take<T>(v.first.rows, width, v.count)),
        gram(layout.take<T>(width, width, v.count)),
        t(layout.take<T>(width, width, v.count)),
        products(layout.take<T>(width, slab, groups)) {}

  Stack<T> v;
  Stack<T> u;  ///< V·Tᴴ
  Stack<T> gram;
  Stack<T> t;
  Stack<T> products;
};

/// Links go from the bottom up, and each group follows a link behind the one before it. So a wave of links, one from
/// each group, is a batch of products: for a thin block, one product for each link would be bound by its launches.
template <Scalar T>
void apply_adjoint_waves(Queue& queue, const StoredReflectors<T>& stored, View<T> slab,
                         const WaveOperands<T>& buffers) {
  const ReflectorShape& shape = stored.shape;
  const Index width = buffers.v.first.cols;
  const Index groups = ceil_div(stored.cols.size(), width);
  const Index height = has_chains(shape) ? buffers.v.first.rows : shape.n - shape.pivot(stored.cols.begin, 0);
  const auto batches = split({1 - groups, stored.links()}, buffers.v.count / groups);
  for (auto waves = batches.rbegin(); waves != batches.rend(); ++waves) {
    const kernels::ReflectorGroups<T> batch{stored, waves->begin, groups, width};
    const Range all{0, waves->size() * groups};
    const Stack<T> v = buffers.v.corner(height, width).items(all);
    const Stack<T> u = buffers.u.corner(height, width).items(all);
    launch(queue, {height, width, v.count}, kernels::ExpandReflectors<T>{batch, v});
    form_triangles(queue, batch, v, buffers.gram.items(all), buffers.t.items(all));
    gemm<T>(queue, Op::plain, Op::adjoint, 1, v, buffers.t.items(all), 0, u);

    for (Index wave = waves->end - 1; wave >= waves->begin; --wave) {
      const Index first = std::max<Index>(-wave, 0);
      const Index top = shape.pivot(stored.cols.begin + first * width, wave + first);
      const Index count = std::min(groups - first, ceil_div(shape.n - top, height));
      const Range items = Range{0, count} + ((wave - waves->begin) * groups + first);
      const Stack<T> z{slab.row_range({top, top + height}), height, count};
      const Stack<T> products = buffers.products.items({0, count});
      gemm<T>(queue, Op::adjoint, Op::plain, 1, v.items(items), z, 0, products);
      gemm<T>(queue, Op::plain, Op::plain, -1, u.items(items), products, 1, z);
    }
  }
}

template <Scalar T>
void apply_adjoint_block(Queue& queue, const StoredReflectors<T>& stored, Index block, View<T> slab,
                         std::span<std::byte> scratch) {
  if (slab.empty()) return;
  const Index width = thin_group_width(stored.shape, block);
  Index groups = has_chains(stored.shape) ? ceil_div(stored.cols.size(), width) : 1;
  Index waves = stored.links() + groups - 1;
  while (groups * waves > 1 &&
         measure<WaveOperands<T>>(stored.shape, width, slab.cols, groups, waves) > std::ssize(scratch)) {
    Index& shrinking = waves > 1 ? waves : groups;
    shrinking = ceil_div(shrinking, 2);
  }
  Layout layout(scratch);
  const WaveOperands<T> buffers(layout, stored.shape, width, slab.cols, groups, waves);
  for (const Range cols : split(stored.cols, groups * width))
    apply_adjoint_waves(queue, stored.part(cols), slab, buffers);
}

}  // namespace

Index adjoint_transform_bytes(const ReflectorShape& shape, const Blocking& blocking, ScalarType type) {
  return dispatch(type, [&]<Scalar T>() {
    return measure<WaveOperands<T>>(shape, thin_group_width(shape, blocking.block), blocking.slab, 1, 1);
  });
}

void apply_adjoint_reflectors(const Solve& solve, const Reflectors& reflectors, AnyView slab,
                              std::span<std::byte> scratch, AnyView mailboxes, double share) {
  reflectors.columns.stream(solve.context, false, mailboxes, share,
                            [&](Queue& queue, Range /*rows*/, Range cols, AnyView packed) {
                              dispatch(slab.type, [&]<Scalar T>() {
                                apply_adjoint_block<T>(queue, {reflectors.shape, cols, packed.as<T>()},
                                                       solve.blocking().block, slab.as<T>(), scratch);
                              });
                            });
}

Index back_transform_bytes(const ReflectorShape& shape, const Blocking& blocking, ScalarType type) {
  return dispatch(type, [&]<Scalar T>() {
    return measure<GroupBuffers<T>>(shape, group_width(shape, blocking.block), blocking.slab, 1, blocking.halves_bytes);
  });
}

void apply_reflectors(const Solve& solve, const Reflectors& reflectors, AnyView slab, std::span<std::byte> scratch,
                      AnyView mailboxes, KeptTriangles& kept, double share) {
  const AnyView rows = slab.row_range({0, reflectors.shape.n});
  reflectors.columns.stream(solve.context, true, mailboxes, share,
                            [&](Queue& queue, Range /*rows*/, Range cols, AnyView packed) {
                              dispatch(slab.type, [&]<Scalar T>() {
                                apply_block<T>(queue, {reflectors.shape, cols, packed.as<T>()}, solve.blocking(),
                                               rows.as<T>(), scratch, kept);
                              });
                            });
  kept.formed = kept.formed || (!has_chains(reflectors.shape) && !slab.empty());
}

}  // namespace eigenstream
