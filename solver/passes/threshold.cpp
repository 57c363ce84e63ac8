// With the m directions left out as Householder reflectors, Q = I − V·T·Vᴴ, the last n − m columns of Q span the rest.
// So the smaller pencil is the trailing part of Qᴴ·D·(A, B)·D·Q, which is an update of rank 2m as it is read.
#include "solver/passes/threshold.hpp"

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "ooc/core/error.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "solver/load/load.hpp"
#include "solver/overlap/scaling.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

constexpr const char* reflectors_piece = "left out";

void host_gemm(Op op_a, Op op_b, double alpha, AnyConstView a, AnyConstView b, double beta, AnyView c) {
  if (!c.empty()) cpu::multiply_alone({op_a, op_b, alpha, a, b, beta, c});
}

/// V above T.
class Complement {
 public:
  explicit Complement(AnyMatrix stored) : stored_(std::move(stored)) {}

  static Complement of(AnyConstView directions) {
    const Index m = directions.cols;
    Complement made(AnyMatrix(directions.rows + m, m, directions.type));
    const AnyView v = made.stored_.view().row_range({0, directions.rows});
    if (m == 0) return made;
    convert(directions, v);
    cpu::factor_qr(v, made.stored_.view().row_range({v.rows, v.rows + m}));
    dispatch(v.type, [&]<Scalar T>() {
      for (Index j = 0; j < m; ++j) {
        for (Index i = 0; i <= j; ++i) v.as<T>()(i, j) = T{static_cast<Real<T>>(i == j)};
      }
    });
    return made;
  }

  Index left_out() const { return stored_.view().cols; }
  Index n() const { return stored_.view().rows - left_out(); }
  AnyConstView v() const { return stored_.view().row_range({0, n()}); }
  AnyConstView t() const { return stored_.view().row_range({n(), n() + left_out()}); }
  std::span<const std::byte> bytes() const { return stored_.bytes(); }

 private:
  AnyMatrix stored_;
};

/// Qᴴ·M·Q = M − V·Wᴴ − W·Vᴴ, without its first m rows and columns.
class ProjectedSource final : public Source {
 public:
  /// Collective.
  ProjectedSource(const SolverJob& job, const Source& matrix, const Complement& q)
      : matrix_(matrix), q_(q), info_(matrix.info()) {
    const Index m = q.left_out();
    const ScalarType type = job.problem.type;
    const AnyMatrix image = job.context.stage(stage::load, [&] { return multiply(job); });
    w_ = AnyMatrix(q.n(), m, type);
    AnyMatrix inner(m, m, type);
    AnyMatrix half(m, m, type);
    host_gemm(Op::plain, Op::plain, 1, image.view(), q.t(), 0, w_.view());
    host_gemm(Op::adjoint, Op::plain, 1, q.v(), w_.view(), 0, inner.view());
    host_gemm(Op::adjoint, Op::plain, 0.5, q.t(), inner.view(), 0, half.view());
    host_gemm(Op::plain, Op::plain, -1, q.v(), half.view(), 1, w_.view());
    info_.rows = info_.cols = q.n() - m;
    info_.type = type;
    info_.hermitian = true;  // its triangles have been compared
  }

  const MatrixInfo& info() const override { return info_; }
  Grain grain(Range rows, Range cols) const override { return matrix_.grain(rows, cols); }

  void read(Index row, Index col, AnyView block) const override {
    const Range rows = Range{0, block.rows} + (row + q_.left_out());
    const Range cols = Range{0, block.cols} + (col + q_.left_out());
    AnyMatrix entries(block.rows, block.cols, info_.type);
    matrix_.read(rows.begin, cols.begin, entries.view());
    host_gemm(Op::plain, Op::adjoint, -1, q_.v().row_range(rows), w_.view().row_range(cols), 1, entries.view());
    host_gemm(Op::plain, Op::adjoint, -1, w_.view().row_range(rows), q_.v().row_range(cols), 1, entries.view());
    convert(entries.view(), block);
  }

 private:
  /// M·V.
  AnyMatrix multiply(const SolverJob& job) const {
    Context& context = job.context;
    const ProblemSize problem{.n = q_.n(), .type = job.problem.type, .workers = job.problem.workers};
    TiledMatrix tiles(context, problem, job.blocking().tile);
    const double scale = load_matrix(context, matrix_, problem, job.triangle, false, tiles).invariants.scale;
    const Index width = std::max(job.blocking().panel, probe_count);
    const Allocated<OneMatrix> buffers(context, q_.n(), 2 * width, problem.type);
    AnyMatrix image(q_.n(), q_.left_out(), problem.type);
    for (const Range cols : split({0, q_.left_out()}, width)) {
      const AnyView x = buffers.matrix.col_range({0, cols.size()});
      const AnyView y = buffers.matrix.col_range({width, width + cols.size()});
      context.put(q_.v().col_range(cols), x);
      tiles.multiply(context, Op::plain, x, y);
      copy(context.compute(), y, y, 1 / scale);
      context.get(y, image.view().col_range(cols));
    }
    return image;
  }

  const Source& matrix_;
  const Complement& q_;
  MatrixInfo info_;
  AnyMatrix w_;
};

/// Takes vectors y of the smaller pencil, and writes z = D·Q·[0; y] with its largest entry real and positive.
class ExpandingSink final : public Sink {
 public:
  ExpandingSink(Sink& sink, const Complement& q, std::span<const double> scaling)
      : sink_(sink), q_(q), scaling_(scaling) {}

  void flush() override { sink_.flush(); }
  bool calls_gpu() const override { return sink_.calls_gpu(); }

  void write(Index row, Index col, AnyConstView block) override {
    const Index m = q_.left_out();
    std::unique_lock lock(mutex_);
    auto& [z, filled] = arriving_.try_emplace(col, AnyMatrix(q_.n(), block.cols, block.type), 0).first->second;
    convert(block, z.view().row_range(Range{0, block.rows} + (m + row)));
    if ((filled += block.rows) < q_.n() - m) return;
    AnyMatrix whole = std::move(z);
    arriving_.erase(col);
    lock.unlock();
    expand(whole.view());
    sink_.write(0, col, whole.view());
  }

 private:
  void expand(AnyView z) const {
    AnyMatrix parts(q_.left_out(), z.cols, z.type);
    AnyMatrix weights(q_.left_out(), z.cols, z.type);
    host_gemm(Op::adjoint, Op::plain, 1, q_.v(), z, 0, parts.view());
    host_gemm(Op::plain, Op::plain, 1, q_.t(), parts.view(), 0, weights.view());
    host_gemm(Op::plain, Op::plain, -1, q_.v(), weights.view(), 1, z);
    dispatch(z.type, [&]<Scalar T>() {
      for (Index j = 0; j < z.cols; ++j) {
        const std::span column(&z.as<T>()(0, j), z.rows);
        for (Index i = 0; i < z.rows; ++i) column[i] = column[i] * static_cast<Real<T>>(scaling_[i]);
        T& largest = *std::ranges::max_element(column, {}, magnitude<T>);
        const Real<T> size = magnitude(largest);
        const T phase = conj(largest) / size;
        for (T& entry : column) entry = entry * phase;
        largest = T{size};
      }
    });
  }

  Sink& sink_;
  const Complement& q_;
  std::span<const double> scaling_;
  std::mutex mutex_;
  std::map<Index, std::pair<AnyMatrix, Index>> arriving_;  ///< columns that come in pieces, and their rows so far
};

Complement find_or_restore(Series& series) {
  const SolverJob& job = series.job;
  if (const CheckpointStore* store = series.holding(reflectors_piece)) {
    const Index entries = store->size(reflectors_piece) / size_of(job.problem.type);
    Index m = 0;
    while ((job.problem.n + m) * m < entries) ++m;
    AnyMatrix stored(job.problem.n + m, m, job.problem.type);
    store->read(reflectors_piece, stored.bytes());
    return Complement(std::move(stored));
  }
  const LeftOut found = find_left_out(series, job.overlap->matrix, series.options.overlap_threshold.value());
  return Complement::of(found.directions.view());
}

}  // namespace

LeftOut find_left_out(Series& series, const Source& overlap, double threshold) {
  const SolverJob& job = series.job;
  const Index n = overlap.info().rows;
  LeftOut found{unit_scaling(read_diagonal(job.context, overlap))};
  const ScaledSource scaled(overlap.info(), found.scaling, &overlap);
  std::optional<MemorySink> sink;
  const auto open = [&](Index count) {
    job.context.count_host_bytes(3 * n * count * size_of(job.problem.type));
    found.directions = AnyMatrix(n, count, job.problem.type);
    return VectorOutputs{{Side::symmetric, &sink.emplace(found.directions.view())}};
  };
  const auto review = [&](const SolverResult& result) {
    if (result.lowest < -std::max(threshold, result.check.bound * result.norm)) {
      throw usage_error(fmt::format("the overlap matrix {} is not positive semidefinite: scaled to a unit diagonal, it "
                                    "has the eigenvalue {:.3g}",
                                    overlap.info().name, result.lowest),
                        "check that it is B and not A");
    }
    if (result.indices.size() < n) return true;
    throw usage_error(fmt::format("--overlap-threshold {:g} leaves out every direction", threshold),
                      "give one such as 1e-7");
  };
  const Subset below{
      .kind = Subset::Kind::interval, .low = -std::numeric_limits<double>::infinity(), .high = threshold};
  const SolverResult result = series.solve(
      {.matrix = scaled, .subset = below, .open_outputs = open, .review = review, .frame = {.transient = true}});
  if (!result.check.passed) throw Error(ExitCode::check, "the overlap matrix's own eigenvectors failed their check");
  found.directions.sum_over(job.context.workers());
  return found;
}

std::optional<SolverResult> solve_above_threshold(Series& series) {
  const SolverJob& job = series.job;
  const bool restored = series.holding(reflectors_piece) != nullptr;
  const auto q = std::make_shared<const Complement>(find_or_restore(series));
  series.remember([q](CheckpointStore& store) {
    if (!store.keep(reflectors_piece)) store.put(reflectors_piece, q->bytes(), CheckpointStore::Lifetime::lasting);
  });
  if (!restored) series.move_on();
  if (q->left_out() == 0) return std::nullopt;

  const Index kept = q->n() - q->left_out();
  const Subset& subset = job.subset;
  if (std::max(subset.count, subset.indices.end) > kept) {
    throw usage_error(
        fmt::format("--overlap-threshold leaves {} of {} directions, which is fewer than were asked for", kept, q->n()),
        "ask for fewer values, or lower the threshold");
  }
  const Source& given = job.overlap->matrix;
  const auto scaling = unit_scaling(read_diagonal(job.context, given));
  const ScaledSource scaled_a(job.input.info(), scaling, &job.input);
  const ScaledSource scaled_b(given.info(), scaling, &given);
  const ProjectedSource a(job, scaled_a, *q);
  const ProjectedSource b(job, scaled_b, *q);
  Overlap overlap{b};
  std::optional<ExpandingSink> sink;
  const auto open = [&](Index count) {
    return VectorOutputs{{Side::symmetric, &sink.emplace(*job.open_outputs(count).front().sink, *q, scaling)}};
  };
  SolverResult result = series.solve({.matrix = a,
                                      .overlap = &overlap,
                                      .subset = subset,
                                      .vectors = series.options.vectors,
                                      .open_outputs = open,
                                      .frame = {.overlap = &b}});
  result.left_out = q->left_out();
  return result;
}

}  // namespace eigenstream
