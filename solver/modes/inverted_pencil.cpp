#include "solver/modes/inverted_pencil.hpp"

#include <fmt/core.h>

#include "ooc/core/units.hpp"
#include "ooc/io/input/reader_budget.hpp"

namespace eigenstream {
namespace {

/// The ordering takes about this many times the matrices' memory.
constexpr Index ordering_overhead = 3;

/// Up to this much is taken for the ordering even beyond the budget, so that a refusal can name the factor's size.
constexpr Index harmless_ordering_bytes = gibibyte;

/// Whole blocks in host memory: the vectors, as computed and as written, their two images, and parts of others.
constexpr Index host_blocks = 5;

bool has_reader(const sparse::Survey* survey) {
  return survey != nullptr && survey->source.info().decoded.memory + survey->source.info().decoded.scratch > 0;
}

}  // namespace

InvertedPencil::InvertedPencil(Context& context, const sparse::Survey& a, const sparse::Survey* b, ScalarType type,
                               Index columns)
    : context_(context), info_(a.source.info()), beside_reader_(has_reader(&a) || has_reader(b)) {
  if (!has_sparse_cholesky()) {
    throw Obstacle("this build has no CHOLMOD, which factors a sparse matrix",
                   "install SuiteSparse (libsuitesparse-dev) and build again, or use --method direct");
  }
  const Index n = info_.rows;
  const Index matrices =
      HostMatrix::bytes_for(n, a.entries, type) + HostMatrix::bytes_for(n, b != nullptr ? b->entries : n, type);
  if (ordering_overhead * matrices > harmless_ordering_bytes) require_room(ordering_overhead * matrices, false);
  Communicator& workers = context.workers();
  if (workers.rank() == 0) {
    a_ = HostMatrix::read(a.source, type);
    b_ = b != nullptr ? HostMatrix::read(b->source, type) : HostMatrix::identity(n, type);
    cholesky_ = analyse_cholesky(a_, b_);
  }
  bytes_ = std::llround(workers.max(cholesky_ ? static_cast<double>(cholesky_->bytes()) : 0));
  flops_ = workers.max(cholesky_ ? cholesky_->flops() : 0);
  bytes_ += matrices + host_blocks * n * columns * size_of(type);
  require_room(bytes_, true);
}

void InvertedPencil::require_room(Index bytes, bool known) const {
  Communicator& workers = context_.workers();
  Resources budget = context_.resources();
  const double own_room = static_cast<double>(budget.host_bytes - staging_bytes(budget));
  const Index room = std::llround(workers.sum(workers.rank() == 0 ? own_room : 0));
  if (bytes <= room) return;
  // The transfer buffers grow with the budget.
  for (budget.host_bytes = bytes; budget.host_bytes - staging_bytes(budget) < bytes;)
    budget.host_bytes = round_up(bytes + staging_bytes(budget), mebibyte);
  if (beside_reader_) budget.host_bytes += budget.host_bytes / (reader_share - 1);
  throw Obstacle(
      fmt::format("the sparse factor of {} needs {}{} of host memory on the first worker, which has {}", info_.name,
                  known ? "" : "more than ", format_bytes(bytes), format_bytes(room)),
      fmt::format("raise --host-memory to {}{}", format_size_option(round_up(budget.host_bytes, mebibyte) + mebibyte),
                  known ? " for each worker" : " or far more"));
}

bool InvertedPencil::factor(const Shift& shift) {
  shift_ = shift;
  if (cholesky_) context_.count_host_bytes(bytes_);
  return context_.workers().max(cholesky_ && cholesky_->factor(shift.sign, shift.value) ? 1 : 0) > 0;
}

Range InvertedPencil::rows(Side side) const {
  return side == Side::left ? Range{} : even_share(info_.rows, context_.workers().rank(), context_.workers().size());
}

/// Between each worker's rows and worker 0's whole, all in host memory.
void InvertedPencil::exchange(AnyView mine, AnyView whole, bool gathering) {
  Communicator& workers = context_.workers();
  const auto list = [](std::vector<Parcel>& parcels, int peer, AnyView block) {
    for (Index j = 0; block.rows > 0 && j < block.cols; ++j)
      parcels.push_back({peer, std::span(block.col_range({j, j + 1}).data, block.rows * size_of(block.type))});
  };
  std::vector<Parcel> own;
  std::vector<Parcel> others;
  if (workers.rank() > 0) list(own, 0, mine);
  for (int peer = 1; workers.rank() == 0 && peer < workers.size(); ++peer)
    list(others, peer, whole.row_range(even_share(whole.rows, peer, workers.size())));
  workers.deliver(gathering ? own : others, gathering ? others : own);
}

void InvertedPencil::gather(AnyView mine, AnyView whole) {
  const AnyView held = whole.corner(mine.rows, mine.cols);
  context_.get(mine, held);
  if (context_.workers().size() > 1) exchange(held, whole, true);
}

void InvertedPencil::scatter(AnyView whole, AnyView mine) {
  const AnyView held = whole.corner(mine.rows, mine.cols);
  if (context_.workers().size() > 1) exchange(held, whole, false);
  context_.put(held, mine);
}

void InvertedPencil::multiply(Op /*op*/, AnyView x, AnyView y, double share) {
  if (image_.view().cols != x.cols) {
    block_ = AnyMatrix(cholesky_ ? info_.rows : x.rows, x.cols, x.type);
    image_ = block_;
  }
  gather(x, block_.view());
  if (cholesky_) {
    cholesky_->solve(Op::adjoint, block_.view());
    b_.multiply(shift_.unit, block_.view(), image_.view());
    cholesky_->solve(Op::plain, image_.view());
  }
  scatter(image_.view(), y);
  note_progress(context_, share);
}

void InvertedPencil::pencil_vectors(AnyView mine, AnyView whole) {
  block_ = image_ = {};
  gather(mine, whole);
  if (cholesky_) cholesky_->solve(Op::adjoint, whole);
}

void InvertedPencil::solve(AnyView x) {
  for (const Op op : {Op::plain, Op::adjoint}) cholesky_->solve(op, x);
}

}  // namespace eigenstream
