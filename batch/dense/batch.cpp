// Every job streams its worker's share of the items through the device, with a task for each chunk.
#include "batch/dense/batch.hpp"

#include <cstring>
#include <utility>

#include "batch/dense/kernels.hpp"
#include "batch/dense/plan.hpp"
#include "batch/legs.hpp"

namespace eigenstream::batch {
namespace {

/// Copies move bits, so a record's bytes can travel as floats.
AnyView as_words(std::byte* record, Index bytes) {
  const Index words = bytes / Index{sizeof(float)};
  return {record, words, 1, words, ScalarType::float32};
}

core::Tally tally_of(const std::byte* record) {
  core::Tally tally;
  std::memcpy(&tally, record, sizeof tally);
  return tally;
}

/// Waits for a chunk's kernels, and brings as much of their record as enter_record will read.
std::vector<std::byte> fetch_record(Context& context, std::byte* record, Index bytes) {
  std::vector<std::byte> copy;
  for (const Index wanted : {Index{sizeof(core::Tally)}, bytes}) {
    copy.resize(wanted);
    context.get(as_words(record, wanted), as_words(copy.data(), wanted));
    if (tally_of(copy.data()).exceptional == 0) break;
  }
  return copy;
}

void enter_record(Ledger& ledger, const core::Recipe& recipe, Range items, const std::byte* record) {
  const core::Tally tally = tally_of(record);
  if (recipe.verify != Verify::none) {
    const bool orthogonal = recipe.vectors && !recipe.solves();
    ledger.add_errors(tally.residual, orthogonal ? std::optional<double>(tally.orthogonality) : std::nullopt);
  }
  std::span statuses(reinterpret_cast<const Status*>(record + sizeof tally), tally.exceptional != 0 ? items.size() : 0);
  std::vector<Status> settled;
  if (std::memchr(statuses.data(), static_cast<int>(core::redone), statuses.size()) != nullptr) {
    ledger.add_redone(std::ranges::count(statuses, core::redone));
    std::ranges::replace_copy(statuses, std::back_inserter(settled), core::redone, Status::good);
    statuses = settled;
  }
  ledger.enter(items, statuses);
}

template <class T>
core::Strided<T> strided(const StackView& view) {
  return {reinterpret_cast<T*>(view.data), view.strides.item, view.strides.row, view.strides.col};
}

template <Scalar T>
core::Chunk<T> make_chunk(const core::Recipe& recipe, std::span<const StackView> views, std::byte* record) {
  core::Chunk<T> chunk{recipe,
                       views[port_a].shape.count,
                       strided<const T>(views[port_a]),
                       strided<const T>(views[port_b]),
                       strided<T>(views[port_left]),
                       strided<T>(views[port_right]),
                       strided<Real<T>>(views[port_values]),
                       reinterpret_cast<Status*>(record + sizeof(core::Tally)),
                       reinterpret_cast<core::Tally*>(record)};
  if (recipe.transposed) {
    // Aᵀ = (Vᴴ)ᵀ·Σ·Uᵀ.
    chunk.a = chunk.a.transposed();
    chunk.left = std::exchange(chunk.right, chunk.left.transposed()).transposed();
  }
  return chunk;
}

void connect(Context& context, Work& work, const Outputs& outputs) {
  work.ports[port_left].output = outputs.left;
  work.ports[port_values].output = outputs.values;
  work.ports[port_right].output = outputs.right;
  for (Port& port : work.ports) {
    if (port.shape.rows == 0) port = {.route = Route::in_place};
    if (port.shape.rows > 0) choose_route(context, port, Takes::any_strides);
  }
}

void solve_items(Context& context, const Work& work, const Pace& pace, Range share, double weight, Ledger& ledger) {
  std::optional<Workspace> workspace;
  const auto memory =
      pace.kernel_bytes > 0 ? workspace.emplace(context, pace.kernel_bytes).memory() : std::span<std::byte>();
  const ChunkKernel kernel = [&](Queue& queue, std::span<const StackView> operands, std::byte* record) {
    dispatch(work.recipe.type, [&]<Scalar T>() {
      run_kernels(queue, make_chunk<T>(work.recipe, operands, record), context.resources(), memory);
    });
  };
  // With nothing to carry there is nothing to overlap, and a small job's time would be that of the queues' hand-overs.
  const bool resident = tile_bytes(work.ports, 1) == 0;
  TileStream stream(context, pace.chunks);
  for (Index first = share.begin; first < share.end; first += pace.items) {
    const Range items{first, std::min(first + pace.items, share.end)};
    const Index bytes = record_bytes(items.size());
    const auto read_record = [&](Queue& queue, std::byte* record) {
      if (resident) return enter_record(ledger, work.recipe, items, fetch_record(context, record, bytes).data());
      // The pace keeps a record within a staging slot, so it comes as one block.
      stream.download(queue, as_words(record, bytes), [&ledger, &work, items](Index, Index, AnyConstView block) {
        enter_record(ledger, work.recipe, items, block.data);
      });
    };
    run_chunk(stream, work.ports, items, kernel, weight * static_cast<double>(items.size()),
              {bytes, Access::overwrite, read_record});
  }
  stream.finish();
}

}  // namespace

std::vector<ResultForm> result_forms(Problem problem, StackShape a, const std::vector<Index>& b,
                                     const Options& options) {
  const ScalarType type = options.type.value();
  const Index k = std::min(a.rows, a.cols);
  if (problem == Problem::solve) return {{"x", &Outputs::left, b, type}};
  if (problem == Problem::inverse) return {{"inverse", &Outputs::left, {a.count, a.rows, k}, type}};
  const bool svd = problem == Problem::svd;
  std::vector<ResultForm> forms;
  if (options.vectors)
    forms.push_back(
        {svd ? "u" : "vectors", &Outputs::left, {a.count, a.rows, options.full_matrices ? a.rows : k}, type});
  if (options.vectors && svd)
    forms.push_back({"vh", &Outputs::right, {a.count, options.full_matrices ? a.cols : k, a.cols}, type});
  forms.push_back({svd ? "s" : "values", &Outputs::values, {a.count, k}, real_type_of(type)});
  return forms;
}

Summary run(Context& context, Problem problem, const Input& a, const Input& b, const Outputs& outputs,
            const Options& options, Legs* legs) {
  Work work = describe_work(problem, a, b, options, context.resources().kind);
  connect(context, work, outputs);
  Communicator& workers = context.workers();
  const Range share = share_of(a.view.shape.count, workers.rank(), workers.size());
  Ledger ledger(a.view.shape.count, work.recipe.bound, outputs.status);
  context.stage(stage_name, [&] {
    const Pace pace = share.empty()
                          ? Pace{1}
                          : choose_pace(work, context.resources(), context.scheduler().cache_bytes(), share.size());
    run_items(workers, legs, ledger, pace.items,
              [&](Range items, double weight) { solve_items(context, work, pace, items, weight, ledger); });
  });
  return ledger.total(workers);
}

}  // namespace eigenstream::batch
