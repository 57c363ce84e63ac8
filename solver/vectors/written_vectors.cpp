#include "solver/vectors/written_vectors.hpp"

#include "ooc/checkpoint/saved_matrix.hpp"
#include "ooc/comm/team.hpp"
#include "solver/overlap/factor.hpp"

namespace eigenstream {
namespace {

void read_written_columns(const Source& written, bool adjoint, Index first, AnyView columns) {
  if (!adjoint) return written.read(0, first, columns);
  for (Index j = 0; j < columns.cols; ++j) {
    written.read(first + j, 0, {columns.col_range({j, j + 1}).data, 1, columns.rows, 1, columns.type});
  }
}

}  // namespace

std::vector<std::uint64_t> checksum_vectors(const SolveSetup& solve, const VectorOutputs& outputs, Range columns) {
  if (columns.empty()) return {};
  Communicator& workers = solve.context.workers();
  for (const VectorOutput& output : outputs) output.sink->flush();
  workers.barrier();
  const auto boundary = [&](int rank) { return columns.begin + columns.size() * rank / workers.size(); };
  const Range own{boundary(workers.rank()), boundary(workers.rank() + 1)};
  std::vector<std::uint64_t> mine(own.size());
  for (const VectorOutput& output : outputs) {
    const auto written = output.conjugated ? solve.checkpoints->read_vh() : solve.checkpoints->read_vectors();
    const Index rows = output.conjugated ? written->info().cols : written->info().rows;
    const Index column_bytes = rows * size_of(solve.problem.type);
    for (const Range cols : split(own, checkpoint_piece_bytes(rows) / column_bytes)) {
      AnyMatrix some(rows, cols.size(), solve.problem.type);
      read_written_columns(*written, output.conjugated, cols.begin, some.view());
      for (Index j = 0; j < cols.size(); ++j) {
        std::uint64_t& sum = mine[cols.begin + j - own.begin];
        sum = checksum_of(some.bytes().subspan(j * column_bytes, column_bytes), sum);
      }
    }
  }
  std::vector<std::uint64_t> all;
  for (const auto& part : all_gather(workers, mine)) all.insert(all.end(), part.begin(), part.end());
  return all;
}

std::vector<std::uint64_t> WrittenVectors::checksum(Range vectors) const {
  return checksum_vectors(solve_, writer_.job.outputs, vectors + writer_.column_of(writer_.job.wanted.begin));
}

Index WrittenVectors::unsaved_bytes(Index finished) const {
  Index rows = 0;
  for (const Side side : solve_.problem.sides()) rows += solve_.problem.length(side);
  return (finished - std::ssize(checksums_)) * rows * size_of(solve_.problem.type) / solve_.problem.workers;
}

void WrittenVectors::save(Index finished) {
  constexpr auto passing = CheckpointStore::Lifetime::passing;
  Communicator& workers = solve_.context.workers();
  const auto added = checksum({std::ssize(checksums_), finished});
  checksums_.insert(checksums_.end(), added.begin(), added.end());
  const VectorErrors errors{workers.max(writer_.errors.residual), workers.max(writer_.errors.orthogonality)};
  for (const Side side : solve_.problem.sides()) {
    const AnyMatrix sum = writer_.gather_sum(side);
    if (solve_.leads()) solve_.store().put(sided("vector sum", side), sum.bytes(), passing);
  }
  if (!solve_.leads()) return;
  solve_.store().put("vector checksums", std::as_bytes(std::span(checksums_)), passing);
  solve_.put("vector errors", errors);
}

Index WrittenVectors::restore() {
  auto stored = solve_.store().read_vector<std::uint64_t>("vector checksums");
  if (checksum({0, solve_.start_column()}) != stored) {
    if (solve_.leads()) solve_.checkpoints->log(lost_vectors_warning);
    return 0;
  }
  checksums_ = std::move(stored);
  writer_.errors = solve_.read<VectorErrors>("vector errors");
  if (!writer_.checking()) return solve_.start_column();
  for (const Side side : solve_.problem.sides()) {
    const AnyView own_sum = writer_.buffers.check[side]->own_sum;
    if (solve_.leads()) solve_.context.put(solve_.read_matrix(sided("vector sum", side), own_sum.rows).view(), own_sum);
    if (!writer_.job.frame.saved_sum_is_of_standard_form) continue;
    writer_.job.overlap->solve(solve_.context, Op::adjoint, own_sum, writer_.buffers.mailboxes);
    copy(solve_.context.compute(), own_sum, own_sum, std::sqrt(writer_.job.overlap->scale));
  }
  return solve_.start_column();
}

}  // namespace eigenstream
