// What each stage has in progress between two steps. None of it depends on tile sizes or on the number of workers.
#include "solver/methods/resumable.hpp"

#include <fmt/core.h>

#include "ooc/checkpoint/saved_matrix.hpp"
#include "solver/vectors/written_vectors.hpp"

namespace eigenstream {
namespace {

constexpr auto passing = CheckpointStore::Lifetime::passing;

std::string level_name(std::size_t level, const char* part) { return fmt::format("tree level {} {}", level, part); }

std::span<const std::byte> matrix_bytes(const Matrix<double>& matrix) {
  return std::as_bytes(std::span(matrix.data(), matrix.rows() * matrix.cols()));
}

Matrix<double> read_doubles(const CheckpointStore& store, const std::string& name, Index rows) {
  Matrix<double> matrix(rows, store.size(name) / (rows * Index{sizeof(double)}));
  store.read(name, std::as_writable_bytes(std::span(matrix.data(), rows * matrix.cols())));
  return matrix;
}

/// The tree is never made again: one that rounds differently gives vectors not orthogonal to the finished ones.
void save_tree(const Checkpointer& steps, const Tree& tree) {
  steps.put_once("tree values", std::as_bytes(std::span(tree.values)));
  steps.put_once("tree order", std::as_bytes(std::span(tree.order)));
  for (const Side side : steps.solve.problem.sides())
    steps.put_once(sided("tree leaves", side), matrix_bytes(tree.leaves[side]));
  for (std::size_t level = 0; level < tree.levels.size(); ++level) {
    steps.put_once(level_name(level, "nodes"), std::as_bytes(std::span(tree.levels[level].nodes)));
    steps.put_once(level_name(level, "table"), matrix_bytes(tree.levels[level].table));
  }
}

Tree restore_tree(const CheckpointStore& store, const ProblemSize& problem) {
  Tree tree{.values = store.read_vector<double>("tree values"), .order = store.read_vector<double>("tree order")};
  for (const Side side : problem.sides())
    tree.leaves[side] = read_doubles(store, sided("tree leaves", side), problem.n);
  for (std::size_t level = 0; store.contains(level_name(level, "nodes")); ++level) {
    tree.levels.push_back({store.read_vector<MergeNode>(level_name(level, "nodes")),
                           read_doubles(store, level_name(level, "table"), problem.n)});
  }
  return tree;
}

}  // namespace

void keep_fingerprint(Checkpointer& steps, Fingerprint& fingerprint) {
  const ProblemSize& problem = steps.solve.problem;
  if (!steps.runs(Phase::factor_overlap)) {
    fingerprint.invariants = steps.read<Invariants>("invariants");
    if (problem.generalized) fingerprint.pencil = steps.read<Pencil>("pencil");
    for (const Side side : {Side::right, Side::left}) {
      fingerprint.probes[side] = steps.read_matrix(sided("probes", side), problem.length(side));
    }
  }
  steps.also_save([&] {
    steps.put("invariants", fingerprint.invariants);
    if (problem.generalized) steps.put("pencil", fingerprint.pencil);
    for (const Side side : {Side::right, Side::left}) {
      if (!fingerprint.probes[side].empty()) steps.put_once(sided("probes", side), fingerprint.probes[side].bytes());
    }
  });
}

void keep_factors(Checkpointer& steps, Factorization& factors) {
  const ProblemSize& problem = steps.solve.problem;
  const std::array phases{Phase::dense_to_band, Phase::narrow_band, problem.chase_phase()};
  for (const Side side : problem.sides()) {
    for (std::size_t i = 0; i < phases.size(); ++i) {
      steps.track(sided(fmt::format("reflectors {}", i + 1), side), factors.reflectors[side].at(i).columns,
                  phases.at(i));
    }
  }
  if (steps.resumes(Phase::vectors)) factors.tree = restore_tree(steps.store(), problem);
}

void run_steps(Checkpointer& steps, DenseToBand& reduction) {
  const Solve& solve = steps.solve;
  const auto trailing = [&] { return Corner{reduction.column, reduction.column}; };
  if (steps.resumes(Phase::dense_to_band)) {
    reduction.column = steps.start_column();
    steps.restore_trailing(reduction.matrix, trailing());
    steps.restore_columns("band", reduction.band, reduction.column);
  }
  steps.restore_tracked();

  const auto save = [&] {
    reduction.settle();
    steps.save_trailing(reduction.matrix, trailing());
    steps.save_columns("band", reduction.band, reduction.column);
  };
  for (steps.begin_steps(); !reduction.done();) {
    reduction.step();
    const Index band = solve.leads() ? reduction.column * (solve.blocking().wide_band + 1) : 0;
    const Index bytes = (band + reduction.matrix.entries(trailing())) * size_of(solve.problem.type);
    steps.pause({Phase::dense_to_band, reduction.column, bytes, save});
  }
}

void run_steps(Checkpointer& steps, BandChase& reduction, Phase phase) {
  // Saved by diagonals, with the main one as row 0. The storage is empty except on worker 0.
  const AnyView storage = reduction.buffers.storage;
  const Range diagonals = Range{0, storage.rows} - reduction.above;
  const Range cols{0, storage.cols};
  const auto saved = [&] { return SavedMatrix(steps.solve.context, steps.store(), "chase", steps.solve.problem.n); };
  if (steps.resumes(phase)) {
    reduction.column = steps.start_column();
    saved().restore(diagonals, cols, storage);
  }
  steps.restore_tracked();

  for (steps.begin_steps(); !reduction.done();) {
    reduction.step();
    steps.pause({phase, reduction.column, storage.rows * storage.cols * size_of(storage.type),
                 [&] { saved().save(diagonals, cols, storage, passing); }});
  }
}

void run_steps(Checkpointer& steps, SlabRounds& rounds, SlabWriter& writer, const Tree& tree) {
  const Solve& solve = steps.solve;
  const Index first = writer.job.wanted.begin;
  WrittenVectors written(steps, writer);
  steps.restore_tracked();
  if (steps.resumes(Phase::vectors)) rounds.column = first + written.restore();

  // A round is far longer than any step before it, so the plan has to say how long.
  const SolverPlan rest = drop_finished_stages({Phase::vectors}, solve.plan);
  const Index round_count = ceil_div(rest.vector_count, solve.problem.workers * solve.blocking().slab);
  steps.begin_steps(rest.seconds() / static_cast<double>(std::max<Index>(round_count, 1)));

  // A resumed run makes a round before it may stop again, so that every run gets somewhere. Vectors that a stop would
  // lose are made in one go.
  for (bool may_pause = !steps.resumes(Phase::vectors); !rounds.done(); may_pause = !writer.job.frame.transient) {
    const Index finished = rounds.column - first;
    const auto save = [&] {
      written.save(finished);
      if (solve.leads()) save_tree(steps, tree);
    };
    if (may_pause) steps.pause({Phase::vectors, finished, written.unsaved_bytes(finished), save});
    rounds.step();
  }
}

}  // namespace eigenstream
