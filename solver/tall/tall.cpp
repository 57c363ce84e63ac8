// The SVD of a tall matrix: A = Q·R by blocks of rows, R = U_R·Σ·Vᴴ by the direct method, and U = Q·U_R by blocks
// again.
#include "solver/tall/tall.hpp"

#include "ooc/io/random.hpp"
#include "ooc/tiles/collectives.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/methods/direct.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/state/stages.hpp"
#include "solver/tall/tall_qr.hpp"

namespace eigenstream {
namespace {

/// Leaves between two chances to stop. Within a group, the next leaf's tiles arrive while one is multiplied.
constexpr Index leaves_per_sweep = 8;

struct RootBuffers {
  RootBuffers(Layout& layout, const ProblemSize& problem)
      : root(layout.take(problem.n, problem.n + probe_count, problem.type)),
        vectors{layout.take(problem.n, problem.vectors, problem.type),
                layout.take(problem.n, problem.keeps(Side::left) ? problem.vectors : 0, problem.type)} {}

  AnyView root;
  BySide<AnyView> vectors;  ///< V and U_R
};

struct TallVectorBuffers {
  TallVectorBuffers(Layout& layout, const ProblemSize& problem, Index panel)
      : blocks(layout.take(panel, problem.keeps(Side::left) ? 2 * problem.vectors : 0, problem.type)),
        sum(layout.take(panel, probe_count, problem.type)),
        products(layout.take(3 * probe_count, problem.vectors, problem.type)),
        phases(layout, problem.vectors, problem.type),
        check(layout, problem, Side::right, problem.vectors) {}

  AnyView blocks;    ///< two of U, side by side: one leaves while the next is made
  AnyView sum;       ///< a block's rows of U·W
  AnyView products;  ///< [X′, A·X, U·W]ᴴ·U
  Phases phases;
  CheckBuffers check;
};

std::vector<double> decompose_triangle(const SolverJob& job, const RootBuffers& buffers) {
  Context& context = job.context;
  Solve inner({context, triangle_problem(job.problem), job.plan});
  TiledMatrix matrix(context, inner.problem, job.blocking().tile);
  matrix.sweep(context, {}, Access::overwrite, [&](Queue& queue, Range rows, Range cols, AnyView block) {
    copy(queue, buffers.root(rows, cols), block);
  });
  const Factorization factors = factorize(inner, std::move(matrix));

  const auto sides = inner.problem.sides();
  if (sides.empty()) return factors.tree.values;
  const auto keep = [&](const BySide<AnyView>& slabs, Index first, double /*share*/) {
    for (const Side side : sides)
      copy(context.compute(), slabs[side], buffers.vectors[side].col_range({first, first + slabs[side].cols}));
    return Event{};
  };
  for (const Side side : sides) fill_zero(context.compute(), buffers.vectors[side]);
  for_each_slab(inner, {0, job.problem.vectors}, [&](const Slab& slab) { factors.make_vectors(slab); }, keep);
  for (const Side side : sides) sum_over_workers(context, buffers.vectors[side]);
  return factors.tree.values;
}

class TallVectors {
 public:
  TallVectors(const SolverJob& job, TallQr& qr, const RootBuffers& root, std::span<const double> spectrum)
      : job_(job),
        context_(job.context),
        qr_(qr),
        root_(root),
        spectrum_(spectrum),
        count_(job.problem.vectors),
        outputs_(job.open_outputs(count_)),
        buffers_(context_, job.problem, job.blocking().panel) {}

  void write(CheckResult& check) {
    Queue& queue = context_.compute();
    const AnyView v = root_.vectors.right;
    const bool left = job_.problem.keeps(Side::left);
    if (left) coefficients_ = qr_.descend(root_.vectors.left);
    buffers_.phases.clear(queue);
    if (left_leads()) {
      // A column's largest entry may be in any block, so U is made once to find it, and again to be written.
      for_each_block([&](const TallNode& leaf, AnyView u) {
        buffers_.phases.observe(queue, u, leaf.rows.begin);
        return Event{};
      });
      buffers_.phases.agree(context_);
      buffers_.phases.follow(queue, v);
    } else {
      buffers_.phases.observe(queue, v);
      buffers_.phases.apply(queue, v);
    }
    if (left) write_left();
    if (job_.verify != Verify::none) judge(check);
    if (job_.leads()) static_cast<void>(send(Side::right, v, 0));
    context_.device().synchronize();
  }

 private:
  bool left_leads() const { return outputs_.front().side == Side::left; }

  Event send(Side side, AnyView block, Index row) const {
    const auto output = std::ranges::find(outputs_, side, &VectorOutput::side);
    if (output == outputs_.end()) return {};
    if (output->conjugated) conjugate(context_.compute(), block);
    return write_from_device(context_, block, *output->sink, row, 0);
  }

  /// `work` returns the event after which its block of U may be overwritten.
  void for_each_block(const std::function<Event(const TallNode&, AnyView u)>& work) {
    const auto& leaves = qr_.leaves();
    std::vector<Index> mine;
    for (Index i = 0; i < std::ssize(leaves); ++i) {
      if (leaves[i].q) mine.push_back(i);
    }
    const double most = context_.workers().max(static_cast<double>(mine.size()));
    for (const Range group : split({0, std::llround(most)}, leaves_per_sweep)) {
      Sweep sweep;
      for (Index turn = group.begin; turn < std::min(group.end, std::ssize(mine)); ++turn) {
        const TallNode& leaf = leaves[mine[turn]];
        const Tile& c = coefficients_[mine[turn]];
        const auto multiply = [&, half = turn % 2](Queue& queue) {
          const AnyView u = buffers_.blocks({0, leaf.rows.size()}, Range{0, count_} + half * count_);
          queue.wait(leaving_.at(half));
          gemm(queue, Op::plain, Op::plain, 1, leaf.q.view().col_range({0, job_.problem.n}), c.view(), 0, u);
          leaving_.at(half) = work(leaf, u);
        };
        sweep.push_back({{leaf.q.use(Access::read), c.use(Access::read)}, multiply, (left_leads() ? 0.5 : 1) / most});
      }
      context_.scheduler().run(sweep);
      qr_.pause();
    }
  }

  void write_left() {
    Queue& queue = context_.compute();
    const AnyView weights = buffers_.check.weights;
    const auto products = [&](Index block) { return buffers_.products.row_range(probe_block(block)); };
    context_.put(orthogonality_weights(0, count_, weights.type).view(), weights);
    fill_zero(queue, buffers_.products);
    for_each_block([&](const TallNode& leaf, AnyView u) {
      if (left_leads()) buffers_.phases.apply(queue, u, leaf.rows.begin);
      if (!left_leads()) buffers_.phases.follow(queue, u);
      const auto probes = [&](Index block) { return leaf.q.view().col_range(probe_block(block) + job_.problem.n); };
      const AnyView sum = buffers_.sum.row_range({0, u.rows});
      gemm(queue, Op::adjoint, Op::plain, 1, probes(0), u, 1, products(0));
      gemm(queue, Op::adjoint, Op::plain, qr_.rescaling(leaf), probes(1), u, 1, products(1));
      gemm(queue, Op::plain, Op::adjoint, 1, u, weights, 0, sum);
      gemm(queue, Op::adjoint, Op::plain, 1, sum, u, 1, products(2));
      return send(Side::left, u, leaf.rows.begin);
    });
    sum_over_workers(context_, buffers_.products);
  }

  /// The probes of V are [X, Y], and those of U have been used up block by block.
  void judge(CheckResult& check) const {
    const ProblemSize& problem = job_.problem;
    const bool left = problem.keeps(Side::left);
    const AnyView v = root_.vectors.right;
    AnyMatrix probes(problem.n, 2 * probe_count, problem.type);
    fill_gaussian(probes.view().col_range(probe_block(0)), 0, 0, probe_seed(Side::right));
    context_.get(root_.root.col_range(probe_block(0) + problem.n), probes.view().col_range(probe_block(1)));
    buffers_.check.start(context_, probes);

    VectorErrors errors;
    buffers_.check.check_orthogonality(context_, v.col_range({0, job_.leads() ? count_ : 0}), 0, errors);
    const Projections of_v = buffers_.check.project(context_, v);
    const Projections of_u = left ? fetch(context_, buffers_.products) : of_v;
    if (left)
      note_orthogonality(errors.orthogonality, fetch(context_, buffers_.products.row_range(probe_block(2))), 0,
                         problem.type);
    const auto power = [&](double value) { return left ? value : value * value; };
    for (Index j = 0; j < count_; ++j) {
      note_error(errors.residual, estimated_norm(of_v, probe_block(1), of_u, probe_block(0), j, power(spectrum_[j])));
      note_error(errors.residual, estimated_norm(of_u, probe_block(1), of_v, probe_block(0), j, power(spectrum_[j])));
    }
    judge_vectors(context_.workers(), errors, power(spectrum_.front()), check);
  }

  const SolverJob& job_;
  Context& context_;
  TallQr& qr_;
  const RootBuffers& root_;
  std::span<const double> spectrum_;
  Index count_;
  VectorOutputs outputs_;
  Allocated<TallVectorBuffers> buffers_;
  std::vector<Tile> coefficients_;
  std::array<Event, 2> leaving_;
};

}  // namespace

ProblemSize triangle_problem(const ProblemSize& tall) {
  ProblemSize triangle = tall;
  triangle.resume = {};
  triangle.long_side = tall.n;
  triangle.right = true;
  triangle.reserved = measure<RootBuffers>(tall);
  return triangle;
}

TallFootprint tall_footprint(const ProblemSize& problem, Index panel) {
  const Index entry = size_of(problem.type);
  const Index r = footprint(problem.n, problem.n + probe_count, entry);
  const Index q = problem.keeps(Side::left) ? footprint(panel, problem.n + 2 * probe_count, entry) : 0;
  return {{measure<TallQrBuffers>(problem, panel), q + r},
          {measure<RootBuffers>(problem) + measure<TallVectorBuffers>(problem, panel), q + r}};
}

SolverResult solve_tall(const SolverJob& job) {
  Context& context = job.context;
  Solve solve(job);
  TallQr qr(solve);
  context.stage(stage::tall_qr, [&] { qr.factor(job.input); });
  const Allocated<RootBuffers> root(context, job.problem);
  qr.share_root(root.root);
  const std::vector<double> spectrum = decompose_triangle(job, root);

  SolverResult result = select_values(spectrum, qr.invariants, job.problem, job.subset, job.verify);
  if (job.problem.vectors == 0) return result;
  solve.begin_steps();
  context.stage(stage::back_tall, [&] { TallVectors(job, qr, root, spectrum).write(result.check); });
  return result;
}

}  // namespace eigenstream
