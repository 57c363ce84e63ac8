// Every job is one sweep over its worker's share of the items, with a task for each chunk.
#include "batch/dense/batch.hpp"

#include <fmt/core.h>

#include <cstring>

#include "batch/dense/kernels.hpp"
#include "batch/dense/plan.hpp"
#include "batch/stack_file.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream::batch {
namespace {

constexpr Index failures_named = 10;

/// A sweep of millions of chunks would take memory of its own.
constexpr Index chunks_per_sweep = 1024;

core::Tally tally_of(const std::byte* record) {
  core::Tally tally;
  std::memcpy(&tally, record, sizeof tally);
  return tally;
}

/// Waits for a chunk's kernels, and brings as much of their record as the ledger will read.
std::vector<std::byte> fetch_record(Context& context, std::span<std::byte> record) {
  std::vector<std::byte> copy(sizeof(core::Tally));
  context.get(as_words(record.first(copy.size())), as_words(copy));
  if (tally_of(copy.data()).exceptional == 0) return copy;
  copy.resize(record.size());
  context.get(as_words(record), as_words(copy));
  return copy;
}

/// Reads the chunks' records as they come off the device, in their order.
class Ledger {
 public:
  explicit Ledger(StatusOutput output) : output_(output) {}

  /// Reads no further than the record's tally unless that is exceptional.
  void enter(Range items, const std::byte* record) {
    const core::Tally tally = tally_of(record);
    worst_.add(tally);
    if (tally.exceptional != 0) {
      const auto* found = reinterpret_cast<const Status*>(record + sizeof tally);
      statuses_.assign(found, found + items.size());
      count_exceptions(items);
    } else if (!output_.memory.empty() || output_.file != nullptr) {
      statuses_.assign(items.size(), Status::good);
    }
    if (!output_.memory.empty()) std::ranges::copy(statuses_, output_.memory.begin() + items.begin);
    if (output_.file != nullptr) output_.file->write_items(items.begin, std::as_bytes(std::span(statuses_)));
  }

  /// Collective.
  Summary close(Communicator& workers, const core::Recipe& recipe, Index count) const {
    Summary summary{.count = count,
                    .failed = static_cast<Index>(workers.sum(static_cast<double>(failed_))),
                    .redone = static_cast<Index>(workers.sum(static_cast<double>(redone_))),
                    .bound = recipe.bound};
    for (const auto& theirs : all_gather(workers, failures_)) {
      for (const Failure& failure : theirs) {
        if (std::ssize(summary.first_failures) < failures_named) summary.first_failures.push_back(failure);
      }
    }
    if (recipe.verify == Verify::none || summary.failed == count) return summary;
    summary.residual = workers.max(worst_.residual);
    if (recipe.vectors && !recipe.solves()) summary.orthogonality = workers.max(worst_.orthogonality);
    return summary;
  }

 private:
  void count_exceptions(Range items) {
    // A GPU solves a tiny item in less time than a loop takes to look at its status.
    constexpr std::array<Status, 256> all_good{};
    for (const Range run : split({0, items.size()}, std::ssize(all_good))) {
      if (std::memcmp(&statuses_[run.begin], all_good.data(), run.size()) != 0) count_exceptions(items, run);
    }
  }

  void count_exceptions(Range items, Range run) {
    for (Index k = run.begin; k < run.end; ++k) {
      if (statuses_[k] == core::redone) {
        ++redone_;
        statuses_[k] = Status::good;
      }
      if (statuses_[k] != Status::good && ++failed_ <= failures_named) {
        failures_.push_back({items.begin + k, statuses_[k]});
      }
    }
  }

  StatusOutput output_;
  std::vector<Status> statuses_;
  std::vector<Failure> failures_;
  Index failed_ = 0;
  Index redone_ = 0;
  core::Tally worst_;
};

template <class T>
core::Strided<T> strided(const StackView& view) {
  return {reinterpret_cast<T*>(view.data), view.strides.item, view.strides.row, view.strides.col};
}

template <Scalar T>
core::Chunk<T> make_chunk(const core::Recipe& recipe, const std::vector<StackView>& views,
                          std::span<std::byte> record) {
  core::Chunk<T> chunk{recipe,
                       views[port_a].shape.count,
                       strided<const T>(views[port_a]),
                       strided<const T>(views[port_b]),
                       strided<T>(views[port_left]),
                       strided<T>(views[port_right]),
                       strided<Real<T>>(views[port_values]),
                       reinterpret_cast<Status*>(record.data() + sizeof(core::Tally)),
                       reinterpret_cast<core::Tally*>(record.data())};
  if (recipe.transposed) {
    // Aᵀ = (Vᴴ)ᵀ·Σ·Uᵀ.
    chunk.a = chunk.a.transposed();
    chunk.left = std::exchange(chunk.right, chunk.left.transposed()).transposed();
  }
  return chunk;
}

struct AllOutputs {
  Output left;
  Output values;
  Output right;
  StatusOutput status;
};

void connect(Context& context, Work& work, const AllOutputs& outputs) {
  work.ports[port_left].output = outputs.left;
  work.ports[port_values].output = outputs.values;
  work.ports[port_right].output = outputs.right;
  for (Port& port : work.ports) {
    if (port.shape.rows == 0) port = {.route = Route::in_place};
    if (port.shape.rows > 0) port.route = choose_route(context, port);
  }
  const Index count = work.ports[port_a].shape.count;
  if (!outputs.status.memory.empty() && std::ssize(outputs.status.memory) != count) {
    throw usage_error(fmt::format("the output of statuses must have {} entries", count));
  }
}

void sweep_items(Context& context, const Work& work, Range share, Ledger& ledger) {
  const Pace pace = choose_pace(work, context.resources(), context.scheduler().cache_bytes(), share.size());
  Allocated<SweepBuffers> buffers(context, work, pace);
  // With nothing to carry there is nothing to overlap, and a small job's time would be that of the queues' hand-overs.
  const bool resident = std::ranges::all_of(work.ports, [](const Port& port) { return port.route == Route::in_place; });
  for (Berth& berth : buffers.berths) berth.free = resident ? nullptr : context.compute().record();
  Conveyor conveyor(context, work.ports);
  const auto enqueue = [&](Queue& queue, Range items) {
    Berth& berth = buffers.berths[(items.begin - share.begin) / pace.items % pace.berths];
    const std::vector<StackView> views = conveyor.bring(berth, items);
    dispatch(work.recipe.type,
             [&]<Scalar T>() { run_kernels(queue, make_chunk<T>(work.recipe, views, berth.record), buffers.kernel); });
    if (resident) return ledger.enter(items, fetch_record(context, berth.record).data());
    conveyor.take(berth, items, [&ledger, items](const std::byte* record) { ledger.enter(items, record); });
  };
  for (const Range part : split(share, pace.items * chunks_per_sweep)) {
    Sweep sweep;
    for (const Range items : split(part, pace.items)) {
      sweep.push_back({.enqueue = [&enqueue, items](Queue& queue) { enqueue(queue, items); },
                       .share = static_cast<double>(items.size()) / static_cast<double>(share.size())});
    }
    context.scheduler().run(sweep);
  }
  context.device().queue(Lane::disk).synchronize();
}

Summary run_job(Context& context, Problem problem, const Input& a, const Input& b, const AllOutputs& outputs,
                const Options& options) {
  Work work = describe_work(problem, a, b, options, context.resources().kind);
  connect(context, work, outputs);
  Communicator& workers = context.workers();
  const Range share = share_of(a.view.shape.count, workers.rank(), workers.size());
  Ledger ledger(outputs.status);
  context.stage(stage_name, [&] {
    if (!share.empty()) sweep_items(context, work, share, ledger);
  });
  return ledger.close(workers, work.recipe, a.view.shape.count);
}

}  // namespace

Summary svd(Context& context, const Input& a, const SvdOutputs& outputs, const Options& options) {
  return run_job(context, Problem::svd, a, {}, {outputs.u, outputs.s, outputs.vh, outputs.status}, options);
}

Summary eig(Context& context, const Input& a, const EigOutputs& outputs, const Options& options) {
  return run_job(context, Problem::eig, a, {}, {outputs.vectors, outputs.values, {}, outputs.status}, options);
}

Summary solve(Context& context, const Input& a, const Input& b, const SolveOutputs& outputs, const Options& options) {
  return run_job(context, Problem::solve, a, b, {.left = outputs.x, .status = outputs.status}, options);
}

Summary inverse(Context& context, const Input& a, const SolveOutputs& outputs, const Options& options) {
  return run_job(context, Problem::inverse, a, {}, {.left = outputs.x, .status = outputs.status}, options);
}

std::string describe_failures(const Summary& summary) {
  if (summary.failed == 0) return {};
  std::string text = fmt::format("{} of {} items failed", summary.failed, summary.count);
  const char* separator = ": ";
  for (const Failure& failure : summary.first_failures) {
    text += fmt::format("{}item {} {}", std::exchange(separator, "; "), failure.item, describe(failure.status));
  }
  const Index unnamed = summary.failed - std::ssize(summary.first_failures);
  return unnamed == 0 ? text : fmt::format("{}; and {} more", text, unnamed);
}

}  // namespace eigenstream::batch
