#include "solver/tall/tall_qr.hpp"

#include <fmt/core.h>

#include "ooc/checkpoint/saved_matrix.hpp"
#include "ooc/core/error.hpp"
#include "ooc/tiles/collectives.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/load/general_reader.hpp"

namespace eigenstream {
namespace {

std::string leaf_piece(std::size_t leaf, const char* part) { return fmt::format("tall {} {}", leaf, part); }

}  // namespace

TallQrBuffers::TallQrBuffers(Layout& layout, const ProblemSize& problem, Index panel)
    : blocks{layout.take(panel, problem.n + probe_count, problem.type),
             layout.take(panel, problem.n + probe_count, problem.type)},
      x(layout.take(problem.n, probe_count, problem.type)),
      image(layout.take(panel, probe_count, problem.type)),
      survey(layout, problem),
      qr(layout, panel, problem.n, problem.type) {}

TallQr::TallQr(Solve& solve)
    : solve_(solve), context_(solve.context), problem_(solve.problem), arity_(solve.blocking().panel / problem_.n) {
  // Equal blocks have at least half of a panel's rows, and so no fewer rows than columns.
  const Index rows = problem_.long_side;
  const Index count = ceil_div(rows, solve.blocking().panel);
  const auto boundary = [&](Index i) { return i * (rows / count) + std::min(i, rows % count); };
  levels_.emplace_back();
  for (Index i = 0; i < count; ++i) {
    levels_.back().push_back({{boundary(i), boundary(i + 1)}, narrow(i * problem_.workers / count)});
  }
  do {
    std::vector<TallNode> parents;
    for (const Range children : split({0, std::ssize(levels_.back())}, arity_)) {
      parents.push_back(
          {{children.begin * problem_.n, children.end * problem_.n}, levels_.back()[children.begin].owner});
    }
    levels_.push_back(std::move(parents));
  } while (levels_.back().size() > 1);
}

void TallQr::factor(const Source& input) {
  Communicator& workers = context_.workers();
  const Allocated<TallQrBuffers> buffers(context_, problem_, solve_.blocking().panel);
  fill_random(context_, context_.compute(), buffers.x, probe_seed(Side::right));
  if (solve_.resumes(Phase::tall_qr)) restore_leaves();

  std::vector<TallNode*> waiting;
  for (TallNode& leaf : levels_.front()) {
    if (owns(leaf) && !leaf.factored()) waiting.push_back(&leaf);
  }
  const auto rounds = static_cast<std::size_t>(workers.max(static_cast<double>(waiting.size())));
  block_free_.fill(context_.compute().record());
  solve_.begin_steps();
  for (std::size_t round = 0; round < rounds; ++round) {
    // A leaf's Q leaves the device two leaves later or so, which gives its memory that long to be pinned.
    if (round < waiting.size() && solve_.plan.streamed && problem_.keeps(Side::left)) {
      context_.prepare_host_memory(
          footprint(leaves().front().rows.size(), problem_.n + 2 * probe_count, size_of(problem_.type)));
    }
    if (round < waiting.size()) factor_leaf(input, *waiting[round], buffers, round % 2);
    pause();
  }

  double largest = 0;
  for (const TallNode& leaf : leaves()) largest = std::max(largest, leaf.entries.largest);
  largest = workers.max(largest);
  require_in_range(input.info(), largest, problem_.type);
  invariants.scale = scale_for(largest, problem_.type);
  double squares = 0;
  for (const TallNode& leaf : leaves()) squares += leaf.entries.squares * rescaling(leaf) * rescaling(leaf);
  invariants.frobenius = std::sqrt(workers.sum(squares));
  for (std::size_t level = 1; level < levels_.size(); ++level) factor_level(level, buffers);
}

std::vector<TileUse> TallQr::make_tiles(TallNode& node, Index extra_columns) const {
  const Index n = problem_.n;
  node.r = Tile(context_.scheduler(), n, n + probe_count, problem_.type, Traffic::written_once);
  if (!problem_.keeps(Side::left)) return {node.r.use(Access::overwrite)};
  node.q = Tile(context_.scheduler(), node.rows.size(), n + extra_columns, problem_.type, Traffic::written_once);
  return {node.r.use(Access::overwrite), node.q.use(Access::overwrite)};
}

void TallQr::factor_into(Queue& queue, TallNode& node, AnyView a, const TallQrBuffers& buffers) const {
  const Index n = problem_.n;
  buffers.qr.factor(queue, a);
  const AnyView r = node.r.view().col_range({0, n});
  copy(queue, a.corner(n, n), r);
  impose(queue, kernels::Pattern::upper, r);
  if (node.q) buffers.qr.form_q(queue, node.q.view().col_range({0, n}));
}

TallNode::Entries TallQr::read_leaf(const Source& input, const TallNode& leaf, AnyView a) const {
  GeneralReader reader(input, is_wide(input.info()));
  read_pieces_to_device(context_, context_.device().queue(Lane::upload), a,
                        [&](Index i, Index j, AnyView piece) { reader.read_piece(leaf.rows.begin + i, j, piece); });
  if (reader.largest() > 1) require_in_range(input.info(), reader.largest(), problem_.type);
  const double scale = scale_for(reader.largest(), problem_.type);
  return {reader.largest(), scale, reader.squares(scale)};
}

void TallQr::factor_leaf(const Source& input, TallNode& leaf, const TallQrBuffers& buffers, std::size_t turn) {
  const Index n = problem_.n;
  const AnyView a = buffers.blocks.at(turn).corner(leaf.rows.size(), n);
  const AnyView drawn = buffers.blocks.at(turn)({0, a.rows}, probe_block(0) + n);
  Queue& upload = context_.device().queue(Lane::upload);
  upload.wait(block_free_.at(turn));
  if (problem_.keeps(Side::left)) fill_random(context_, upload, drawn, probe_seed(Side::left), leaf.rows.begin);
  std::optional<PinnedReader> pinned;
  if (PinnedReader::takes(context_, input, problem_)) {
    pinned.emplace(context_, upload, input, std::nullopt, buffers.survey).read(leaf.rows.begin, 0, a);
  }

  const auto work = [&](Queue& queue) {
    if (const auto found = pinned ? std::optional(pinned->findings()) : std::nullopt; found && found->exact()) {
      const double scale = scale_for(found->largest, problem_.type);
      leaf.entries = {found->largest, scale, found->squares * scale * scale};
    } else {
      leaf.entries = read_leaf(input, leaf, a);
    }
    queue.wait(upload.record());
    if (leaf.entries.scale != 1) copy(queue, a, a, leaf.entries.scale);

    const AnyView image = leaf.q ? leaf.q.view().col_range(probe_block(1) + n) : buffers.image.row_range({0, a.rows});
    if (leaf.q) copy(queue, drawn, leaf.q.view().col_range(probe_block(0) + n));
    gemm(queue, Op::plain, Op::plain, 1, a, buffers.x, 0, image);
    gemm(queue, Op::adjoint, Op::plain, 1, a, leaf.q ? drawn : image, 0, leaf.r.view().col_range(probe_block(0) + n));
    factor_into(queue, leaf, a, buffers);
    block_free_.at(turn) = queue.record();
  };
  const double share = static_cast<double>(problem_.workers) / static_cast<double>(leaves().size());
  context_.scheduler().run(Task{make_tiles(leaf, 2 * probe_count), work, std::min(share, 1.0)});
}

Tile TallQr::hand_over(const Tile& tile, Index cols, int from, int to) const {
  const int rank = context_.workers().rank();
  Tile received =
      rank == to ? Tile(context_.scheduler(), problem_.n, cols, problem_.type, Traffic::written_once) : Tile{};
  const Tile& mine = rank == from ? tile : received;
  Task task{{}, [&](Queue& queue) {
              const AnyView own = mine ? mine.view() : AnyView{};
              hand_on(context_, queue, own, from, own, to);
            }};
  if (mine) task.tiles = {mine.use(rank == from ? Access::read : Access::overwrite)};
  context_.scheduler().run(std::move(task));
  return received;
}

void TallQr::factor_level(std::size_t level, const TallQrBuffers& buffers) {
  const Index n = problem_.n;
  std::vector<TallNode>& children = levels_[level - 1];
  const Index count = std::ssize(children);
  std::vector<double> factors(count, 1);
  if (level == 1) {
    std::ranges::transform(children, factors.begin(), [&](const TallNode& leaf) { return rescaling(leaf); });
    context_.workers().sum(factors.data(), count);
  }
  // All move before any are factored, so that the workers then run side by side.
  std::vector<Tile> received(count);
  for (Index i = 0; i < count; ++i) {
    const int owner = levels_[level][i / arity_].owner;
    if (children[i].owner != owner) received[i] = hand_over(children[i].r, n + probe_count, children[i].owner, owner);
  }

  for (TallNode& node : levels_[level]) {
    if (!owns(node)) continue;
    const AnyView a = buffers.blocks.front().corner(node.rows.size(), n);
    const AnyView sum = buffers.image.row_range({0, n});
    fill_zero(context_.compute(), sum);
    Sweep sweep;
    for (const Range rows : split(node.rows, n)) {
      const Index i = rows.begin / n;
      const Tile& child = received[i] ? received[i] : children[i].r;
      sweep.push_back({{child.use(Access::read)}, [&, rows, factor = factors[i]](Queue& queue) {
                         copy(queue, child.view().col_range({0, n}), a.row_range(rows - node.rows.begin), factor);
                         add_scaled(queue, child.view().col_range(probe_block(0) + n), sum,
                                    problem_.keeps(Side::left) ? factor : factor * factor);
                       }});
    }
    sweep.push_back({make_tiles(node, 0), [&](Queue& queue) {
                       copy(queue, sum, node.r.view().col_range(probe_block(0) + n));
                       factor_into(queue, node, a, buffers);
                     }});
    context_.scheduler().run(sweep);
  }
  if (level == 1) return;  // a checkpoint may yet need the leaves
  for (TallNode& child : children) child.r = {};
}

void TallQr::share_root(AnyView root) const {
  const TallNode& top = levels_.back().front();
  if (top.r)
    context_.scheduler().run(Task{{top.r.use(Access::read)}, [&](Queue& queue) { copy(queue, top.r.view(), root); }});
  broadcast(context_, context_.compute(), root, top.owner);
}

std::vector<Tile> TallQr::descend(AnyConstView top) const {
  const Index n = problem_.n;
  std::vector<Tile> above;
  for (std::size_t level = levels_.size() - 1; level > 0; --level) {
    const std::vector<TallNode>& children = levels_[level - 1];
    std::vector<Tile> below(children.size());
    Sweep sweep;
    for (Index i = 0; i < std::ssize(children); ++i) {
      const TallNode& parent = levels_[level][i / arity_];
      if (!owns(parent)) continue;
      below[i] = Tile(context_.scheduler(), n, top.cols, problem_.type, Traffic::written_once);
      sweep.push_back({{parent.q.use(Access::read), below[i].use(Access::overwrite)}, [&, i](Queue& queue) {
                         gemm(queue, Op::plain, Op::plain, 1, parent.q.view().row_range(Range{0, n} + i % arity_ * n),
                              above.empty() ? top : AnyConstView(above[i / arity_].view()), 0, below[i].view());
                       }});
      if (!above.empty()) sweep.back().tiles.push_back(above[i / arity_].use(Access::read));
    }
    context_.scheduler().run(sweep);
    for (Index i = 0; i < std::ssize(children); ++i) {
      const int maker = levels_[level][i / arity_].owner;
      if (maker != children[i].owner) below[i] = hand_over(below[i], top.cols, maker, children[i].owner);
    }
    above = std::move(below);
  }
  return above;
}

void TallQr::pause() {
  if (solve_.checkpoints == nullptr) return;
  double finished = 0;
  Index entries = 0;
  for (std::size_t i = 0; i < leaves().size(); ++i) {
    const TallNode& leaf = leaves()[i];
    if (!leaf.factored()) continue;
    ++finished;
    if (!solve_.store().contains(leaf_piece(i, "entries")))
      entries += (problem_.n + (leaf.q ? leaf.rows.size() : 0)) * problem_.n;
  }
  solve_.pause({Phase::tall_qr, std::llround(context_.workers().sum(finished)), entries * size_of(problem_.type),
                [&] { save_leaves(); }});
}

void TallQr::save_leaves() const {
  CheckpointStore& store = solve_.store();
  for (const std::string& name : solve_.leads() ? store.names("tall ") : std::vector<std::string>{}) store.keep(name);
  for (std::size_t i = 0; i < leaves().size(); ++i) {
    const TallNode& leaf = leaves()[i];
    if (!leaf.factored() || store.contains(leaf_piece(i, "entries"))) continue;
    solve_.put_once(leaf_piece(i, "entries"), std::as_bytes(std::span(&leaf.entries, 1)));
    const auto save = [&](const Tile& tile, const char* part) {
      context_.scheduler().run(Task{{tile.use(Access::read)}, [&](Queue& /*queue*/) {
                                      const AnyView all = tile.view();
                                      SavedMatrix(context_, store, leaf_piece(i, part), problem_.long_side)
                                          .save({0, all.rows}, {0, all.cols}, all, CheckpointStore::Lifetime::lasting);
                                    }});
    };
    save(leaf.r, "r");
    if (leaf.q) save(leaf.q, "q");
  }
}

void TallQr::restore_leaves() {
  for (std::size_t i = 0; i < leaves().size(); ++i) {
    TallNode& leaf = levels_.front()[i];
    if (!owns(leaf) || !solve_.store().contains(leaf_piece(i, "entries"))) continue;
    leaf.entries = solve_.read<TallNode::Entries>(leaf_piece(i, "entries"));
    const auto restore = [&](const Tile& tile, const char* part) {
      const AnyView all = tile.view();
      SavedMatrix(context_, solve_.store(), leaf_piece(i, part), problem_.long_side)
          .restore({0, all.rows}, {0, all.cols}, all);
    };
    context_.scheduler().run(Task{make_tiles(leaf, 2 * probe_count), [&](Queue& /*queue*/) {
                                    restore(leaf.r, "r");
                                    if (leaf.q) restore(leaf.q, "q");
                                  }});
  }
}

}  // namespace eigenstream
