#include "solver/vectors/projection.hpp"

#include "ooc/device/cpu/lapack.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/state/stages.hpp"
#include "solver/vectors/back_transform.hpp"

namespace eigenstream {
namespace {

/// Columns on the host that pass through the factors, and where their images go.
struct Passing {
  AnyConstView from;
  AnyView to;
};

void pass_through_factors(Solve& solve, std::span<const Rotation> rotations, const Tree& tree,
                          std::span<const Passing> parts) {
  Context& context = solve.context;
  const Index n = solve.problem.n;
  const Index workers = solve.problem.workers;
  const Allocated<ProjectionBuffers> buffers(context, solve.problem, solve.blocking());
  Index all = 0;
  for (const Passing& part : parts) all += part.from.cols;
  const Index rounds = ceil_div(all, workers * buffers.slab.cols);
  const Index width = ceil_div(all, rounds * workers);
  const auto steps = 1 + std::ranges::count_if(rotations, [](const Rotation& some) { return some->right.kept(); });
  const double share = 1 / static_cast<double>(rounds * steps);

  for (Index round = 0; round < rounds; ++round) {
    const Range mine = intersect(Range{0, width} + (round * workers + context.workers().rank()) * width, {0, all});
    const AnyView slab = buffers.slab.col_range({0, mine.size()});
    const auto for_each_column_of = [&](const std::function<void(const Passing&, Range own, AnyView on_device)>& work) {
      Index first = 0;
      for (const Passing& part : parts) {
        const Range shared = intersect(mine, {first, first + part.from.cols});
        if (!shared.empty()) work(part, shared - first, slab({0, n}, shared - mine.begin));
        first += part.from.cols;
      }
    };
    fill_zero(context.compute(), slab);
    for_each_column_of([&](const Passing& part, Range own, AnyView to) { context.put(part.from.col_range(own), to); });
    for (const Rotation& rotation : rotations) {
      if (rotation->right.kept())
        apply_adjoint_reflectors(solve, rotation->right, slab, buffers.scratch, buffers.mailboxes, share);
    }
    Layout layout(buffers.scratch);
    ascend_tree(context, tree, slab.row_range({0, n}), AscentBuffers(layout, solve.problem, solve.blocking()), share);
    for_each_column_of(
        [&](const Passing& part, Range own, AnyView from) { context.get(from, part.to.col_range(own)); });
  }
}

/// Row i of Zᴴ·A·X − Λ·Zᴴ·X has the probes' projections of vector i's residual.
double worst_projected_residual(AnyConstView images, const Tree& tree, Range wanted) {
  Projections wide(images.rows, images.cols);
  convert(images, wide.view());
  double worst = 0;
  for (Index i = wanted.begin; i < wanted.end; ++i) {
    const auto row = static_cast<Index>(tree.order[i]);
    double squares = 0;
    for (Index p = 0; p < probe_count; ++p) squares += abs2(wide(row, probe_count + p) - wide(row, p) * tree.values[i]);
    note_error(worst, std::sqrt(squares / probe_count));
  }
  return worst;
}

/// (Zᴴ·X)ᴴ·(Zᴴ·y) − Xᴴ·y has the probes' projections of the error in a column y's image, and of Z·Zᴴ·y − y.
double worst_projected_column(const Passing& probes, const Passing& y) {
  const Index n = y.from.rows;
  const auto widened = [n](AnyConstView a, Range cols) {
    Projections wide(n, cols.size());
    convert(a.col_range(cols), wide.view());
    return wide;
  };
  const Projections x = widened(probes.from, probe_block(0));
  const Projections x_image = widened(probes.to, probe_block(0));
  std::vector<double> errors(y.from.cols);
#pragma omp parallel for if (y.from.cols > 1)
  for (Index j = 0; j < y.from.cols; ++j) {
    const Projections column = widened(y.from, {j, j + 1});
    const Projections image = widened(y.to, {j, j + 1});
    double length = 0;
    for (Index i = 0; i < n; ++i) length += abs2(column(i, 0));
    double squares = 0;
    for (Index p = 0; p < probe_count; ++p) {
      Complex128 difference{0};
      for (Index i = 0; i < n; ++i) difference += conj(x_image(i, p)) * image(i, 0) - conj(x(i, p)) * column(i, 0);
      squares += abs2(difference);
    }
    errors[j] = squares == 0 ? 0 : std::sqrt(squares / probe_count / length);
  }
  double worst = 0;
  for (const double error : errors) note_error(worst, error);
  return worst;
}

}  // namespace

Projection& Projection::open(Index count) {
  result_ = AnyMatrix(count, y_.cols, y_.type);
  return *this;
}

void Projection::write(Index row, Index col, AnyConstView block) {
  const std::scoped_lock lock(mutex_);
  cpu::multiply_alone({Op::adjoint, Op::plain, 1, block, y_.row_range({row, row + block.rows}), 1,
                       terms().row_range({col, col + block.cols})});
}

void Projection::take_written(Communicator& workers, const Source& vectors) {
  constexpr Index piece_rows = 2048;
  constexpr Index piece_cols = 64;
  const auto groups = split({0, terms().rows}, piece_cols);
  const Index count = std::ssize(groups);
  const Range mine{count * workers.rank() / workers.size(), count * (workers.rank() + 1) / workers.size()};
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) if (mine.size() > 1)
  for (Index k = mine.begin; k < mine.end; ++k) {
    failure.guard([&] {
      AnyMatrix memory(std::min(piece_rows, y_.rows), groups[k].size(), y_.type);
      for (const Range rows : split({0, y_.rows}, piece_rows)) {
        const AnyView piece = memory.view().row_range({0, rows.size()});
        vectors.read(rows.begin, groups[k].begin, piece);
        cpu::multiply_alone({Op::adjoint, Op::plain, 1, piece, y_.row_range(rows), 1, terms().row_range(groups[k])});
      }
    });
  }
  failure.rethrow();
}

AnyMatrix Projection::finish(Communicator& workers) {
  result_.sum_over(workers);
  return std::move(result_);
}

ProjectionBuffers::ProjectionBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : slab(layout.take(problem.n + 2 * blocking.wide_band, blocking.slab, problem.type)),
      mailboxes(layout.take(problem.n, ColumnBlocks::mailbox_columns(blocking.block, problem.workers), problem.type)) {
  Index bytes = measure<AscentBuffers>(problem, blocking);
  for (const auto& shape : reflector_shapes(problem, blocking, Side::symmetric))
    bytes = std::max(bytes, adjoint_transform_bytes(shape, blocking, problem.type));
  scratch = layout.take_bytes(bytes);
}

void project_through_factors(Solve& solve, std::span<const Rotation> rotations, const Tree& tree,
                             const Fingerprint& fingerprint, Projection& projection, SolverResult& result) {
  Communicator& workers = solve.context.workers();
  const AnyConstView y = projection.y();
  const AnyConstView probes = fingerprint.probes.right.view();
  AnyMatrix y_images(y.rows, y.cols, y.type);
  AnyMatrix probe_images(probes.rows, probes.cols, probes.type);
  const std::array<Passing, 2> parts{{{probes, probe_images.view()}, {y, y_images.view()}}};
  solve.restore_tracked();
  solve.context.stage(stage::project, [&] {
    pass_through_factors(solve, rotations, tree, parts);
    const AnyView terms = projection.open(result.indices.size()).terms();
    dispatch(y.type, [&]<Scalar T>() {
      for (Index j = 0; j < terms.cols; ++j) {
        for (Index i = 0; i < terms.rows; ++i)
          terms.as<T>()(i, j) = y_images.view().as<T>()(static_cast<Index>(tree.order[result.indices.begin + i]), j);
      }
    });
    if (probes.empty()) return;
    probe_images.sum_over(workers);
    y_images.sum_over(workers);
    judge_vectors(workers,
                  {worst_projected_residual(probe_images.view(), tree, result.indices),
                   worst_projected_column(parts[0], parts[1])},
                  std::max(std::fabs(tree.values.front()), std::fabs(tree.values.back())), result.check);
  });
}

}  // namespace eigenstream
