#include "solver/tree/tree_vectors.hpp"

#include <deque>

#include "ooc/algebra/algebra.hpp"
#include "ooc/algebra/blas.hpp"
#include "ooc/core/error.hpp"
#include "solver/tree/tree_kernels.hpp"

namespace eigenstream {
namespace {

/// A part with so many entries fills a large GPU several times over.
constexpr Index ample_part = Index{1} << 24;

/// A level's blocks have about 300 entries for each row where the poles are evenly spread.
constexpr Index entries_per_row = 448;

Index nodes_for(ScalarType type) { return is_single(type) ? node_count<float> : node_count<double>; }

/// A part and its expansions take 2.65 times its size, which is one or two thirds of a slab. A problem small enough for
/// one stage is bound by its launches, and not by memory.
Index part_width(Index n, const Blocking& blocking) {
  if (blocking.one_stage()) return blocking.slab;
  constexpr Index strip = 128;
  const Index width = std::clamp(ample_part / n, ceil_div(blocking.slab, 8), ceil_div(blocking.slab, 4));
  return width > 2 * strip ? round_up(width, strip) : width;
}

BatchLimits batch_limits(Index n, const Blocking& blocking) {
  constexpr Index least_entries = 8 * block_height;
  const Index affordable = blocking.one_stage() ? n : std::max<Index>(blocking.slab / 4, 4);
  const Index entries = std::max(least_entries, n * std::min(entries_per_row, affordable));
  return {.entries = entries,
          .blocks = entries / least_entries + 8,
          .leaf_rows = std::min(n, std::max(std::min(block_height, blocking.leaf), entries / blocking.leaf))};
}

/// Takes a slab through the levels. No product is in place, so each step moves every part of the slab: to the place of
/// the part before it, with the first going to the spare, and at the next step back again.
template <std::floating_point R>
class Descent {
 public:
  /// The parts are in their own places after `steps`.
  Descent(Context& context, Side side, const TreeVectorBuffers& buffers, View<R> x, Index steps)
      : context_(context),
        side_(side),
        buffers_(buffers),
        x_(x),
        parts_(split({0, x.cols}, buffers.spare.cols)),
        shifted_(steps % 2 == 1) {}

  /// Uploads may still be reading the lists.
  ~Descent() {
    if (!chains_.empty()) context_.device().drain();
  }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;

  void start(Queue& queue, const MergeLevel& root, const double* chosen) {
    const Index chains = upload_level(queue, root);
    context_.upload(queue, View<const double>{chosen, x_.cols, 1, x_.cols}, buffers_.chosen.row_range({0, x_.cols}));
    for (Index p = 0; p < std::ssize(parts_); ++p) {
      const View<R> x = place(p, shifted_);
      launch(queue, {x.rows, x.cols},
             kernels::RootColumns<R>{buffers_.table, side_, buffers_.chosen.data + parts_[p].begin, x});
      undo_rotations(queue, chains, x);
    }
  }

  void merge(Queue& queue, const MergeLevel& level) {
    const auto& batches = plans_.emplace_back(plan_merges(level, side_, node_count<R>, buffers_.limits));
    const Index chains = upload_level(queue, level);
    launch(queue, {x_.rows}, kernels::FindPlaces{buffers_.table, buffers_.places.data});
    step([&](View<R> from, View<R> to, Range /*columns*/) {
      for (const BlockBatch& batch : batches) multiply(queue, batch, {}, from, to, buffers_.places.data);
      undo_rotations(queue, chains, to);
    });
  }

  void multiply_leaves(Queue& queue, const Matrix<double>& vectors, Index depth) {
    const auto& batches = plans_.emplace_back(plan_leaves(tree_nodes(x_.rows, depth), buffers_.limits));
    step([&](View<R> from, View<R> to, Range /*columns*/) {
      for (const BlockBatch& batch : batches) multiply(queue, batch, vectors.view(), from, to, nullptr);
    });
  }

  /// Calls move(from, to, columns) for each part, in an order that finds its new place vacant.
  template <class Move>
  void step(const Move& move) {
    for (Index turn = 0; turn < std::ssize(parts_); ++turn) {
      const Index p = shifted_ ? std::ssize(parts_) - 1 - turn : turn;
      move(place(p, shifted_), place(p, !shifted_), parts_[p]);
    }
    shifted_ = !shifted_;
  }

  void finish() {
    context_.compute().synchronize();
    chains_.clear();
  }

 private:
  View<R> place(Index p, bool shifted) const {
    if (!shifted) return x_.col_range(parts_[p]);
    return (p == 0 ? buffers_.spare.as<R>() : x_.col_range(parts_[p - 1])).corner(x_.rows, parts_[p].size());
  }

  template <class Item>
  void upload_list(Queue& queue, const std::vector<Item>& items, View<Item> to) {
    static_assert(sizeof(Item) % sizeof(double) == 0);
    if (std::ssize(items) > to.rows) throw std::logic_error("a list of the tree is longer than its buffer");
    const Index words = std::ssize(items) * Index{sizeof(Item) / sizeof(double)};
    if (words == 0) return;
    context_.upload(queue, View<const double>{reinterpret_cast<const double*>(items.data()), words, 1, words},
                    View<double>{reinterpret_cast<double*>(to.data), words, 1, words});
  }

  /// Returns the number of chains of rotations.
  Index upload_level(Queue& queue, const MergeLevel& level) {
    const auto& chains = chains_.emplace_back(rotation_chains(level, side_));
    // The rotations' columns matter only where there are any.
    const std::array wanted{Range{0, chains.empty() ? Index{field::rotation_first} : level.table.cols()},
                            Range{field::left_inverse_norm, chains.empty() ? level.table.cols() : 0}};
    for (const Range fields : wanted) {
      if (!fields.empty())
        context_.upload(queue, level.table.view().col_range(fields), buffers_.table.col_range(fields));
    }
    upload_list(queue, chains, buffers_.chains);
    return std::ssize(chains);
  }

  void undo_rotations(Queue& queue, Index chains, View<R> x) const {
    launch(queue, {chains, x.cols}, kernels::UndoRotations<R>{buffers_.table, buffers_.chains.data, x});
  }

  void form(Queue& queue, const BlockBatch& batch, View<const double> leaves) {
    upload_list(queue, batch.blocks, buffers_.blocks);
    upload_list(queue, batch.rows, buffers_.block_rows);
    if (!batch.leaf_rows.empty()) {
      context_.upload(queue, leaves.row_range(batch.leaf_rows),
                      buffers_.leaves.corner(batch.leaf_rows.size(), leaves.cols));
    }
    launch(queue, {block_height, std::ssize(batch.blocks)},
           kernels::FormBlocks<R>{buffers_.table, side_, buffers_.leaves, batch.leaf_rows.begin, buffers_.blocks.data,
                                  buffers_.operands.as<R>().data, nodes_});
    formed_ = &batch;
  }

  void multiply(Queue& queue, const BlockBatch& batch, View<const double> leaves, View<R> from, View<R> to,
                const Index* places) {
    if (formed_ != &batch) form(queue, batch, leaves);
    const View<R> expansions = buffers_.expansions.as<R>().col_range({0, to.cols});
    for (const auto& [rows, to_expansions] : batch.passes) {
      const BlockProduct<R> product{.rows = buffers_.block_rows.data + rows.begin,
                                    .count = rows.size(),
                                    .tallest = to_expansions ? node_count<R> : block_height,
                                    .blocks = buffers_.blocks.data,
                                    .operands = buffers_.operands.as<R>().data,
                                    .vectors = from,
                                    .expansions = expansions,
                                    .result = to_expansions ? expansions : to,
                                    .places = to_expansions ? nullptr : places};
      if (run_if_cuda(queue, [&](auto& cuda_queue) { cuda::multiply_blocks(cuda_queue, product); })) continue;
      queue.run_on_host([product] { cpu::multiply_blocks(product); });
    }
  }

  Context& context_;
  Side side_;
  const TreeVectorBuffers& buffers_;
  View<R> x_;
  std::vector<Range> parts_;
  bool shifted_;
  kernels::ChebyshevNodes<node_count<R>> nodes_;
  const BlockBatch* formed_ = nullptr;  ///< whose entries the device holds
  std::deque<std::vector<BlockBatch>> plans_;
  std::deque<std::vector<Range>> chains_;
};

template <Scalar T>
void descend(Context& context, const Tree& tree, Side side, Range columns, View<T> slab,
             const TreeVectorBuffers& buffers, double share) {
  using R = Real<T>;
  if (slab.rows == 1) {
    return launch(context.compute(), {}, kernels::Fill<T>{slab, T{static_cast<R>(tree.leaves[side](0, 0))}});
  }
  // Real vectors lie in the first halves of complex columns, and take one more step to fill them.
  constexpr Index reals = is_complex<T> ? 2 : 1;
  const Index depth = std::ssize(tree.levels);
  Descent<R> descent(context, side, buffers, {reinterpret_cast<R*>(slab.data), slab.rows, slab.cols, reals * slab.ld},
                     depth + reals - 1);
  const auto run = [&](const auto& work) {
    context.scheduler().run(Task{{}, work, share / static_cast<double>(depth + 1)});
  };

  run([&](Queue& queue) { descent.start(queue, tree.levels.front(), &tree.order[columns.begin]); });
  for (Index level = 1; level < depth; ++level) run([&](Queue& queue) { descent.merge(queue, tree.levels[level]); });
  run([&](Queue& queue) { descent.multiply_leaves(queue, tree.leaves[side], depth); });
  if constexpr (is_complex<T>) {
    descent.step([&](View<R> from, View<R> /*to*/, Range part) {
      launch(context.compute(), {from.rows, from.cols}, kernels::ScaledCopy<R, T>{from, slab.col_range(part), 1});
    });
  }
  descent.finish();
}

}  // namespace

TreeVectorBuffers::TreeVectorBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : limits(batch_limits(problem.n, blocking)),
      table(layout.take<double>(problem.n, field::stored_count(problem.singular()))),
      chosen(layout.take<double>(blocking.slab, 1)),
      places(layout.take<Index>(problem.n, 1)),
      chains(layout.take<Range>(problem.n / 2, 1)),
      blocks(layout.take<Block>(limits.blocks, 1)),
      block_rows(layout.take<BlockRow>(limits.blocks, 1)),
      operands(layout.take(limits.entries, 1, real_type_of(problem.type))),
      spare(layout.take(problem.n, part_width(problem.n, blocking), operands.type)) {
  const Index rows = expansion_rows(problem.n, nodes_for(problem.type));
  const auto memory = layout.take_bytes(std::max(footprint(rows, spare.cols, size_of(spare.type)),
                                                 footprint(limits.leaf_rows, blocking.leaf, sizeof(double))));
  expansions = Layout(memory).take(rows, spare.cols, spare.type);
  leaves = Layout(memory).take<double>(limits.leaf_rows, blocking.leaf);
}

void make_tree_vectors(Context& context, const Tree& tree, Side side, Range columns, AnyView slab,
                       const TreeVectorBuffers& buffers, double share) {
  if (columns.empty()) return;
  const Index n = std::ssize(tree.values);
  dispatch(slab.type,
           [&]<Scalar T>() { descend(context, tree, side, columns, slab.as<T>().row_range({0, n}), buffers, share); });
  fill_zero(context.compute(), slab.row_range({n, slab.rows}));
}

}  // namespace eigenstream
