// A worker's systems go in rounds: chunks pass through two sets of device buffers, and KLU then takes the rejected.
#include "batch/sparse/solve.hpp"

#include <fmt/core.h>

#include <utility>

#include "batch/sparse/pivoting.hpp"
#include "batch/sparse/stacks.hpp"
#include "batch/stack_file.hpp"
#include "ooc/algebra/accuracy.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

using batch::Status;

/// On a GPU a chunk of large systems is two waves of blocks, and a thousand are enough chunks for copies to overlap.
constexpr Index gpu_chunk_bytes = 64 * mebibyte;
constexpr Index cpu_chunk_bytes = 8 * mebibyte;
constexpr Index gpu_teams = 256;
constexpr Index longest_round = 1 << 16;
constexpr std::size_t failures_listed = 10;

struct ChunkBuffers {
  AnyView values;
  AnyView rhs;
  AnyView x;
  Event computed;
  Event written;
};

struct SparseBuffers {
  SparseBuffers(Layout& layout, const SparseAnalysis& analysis, const SparsePlan& plan, Index rhs_entries,
                ScalarType type, bool mixed)
      : errors(layout.take<double>(plan.round, 1)),
        work(layout.take(round_up(analysis.schedule().slot_count(), 32), plan.teams,
                         make_scalar_type(is_complex_type(type), mixed || is_single(type)))) {
    for (ChunkBuffers& set : sets) {
      set = {layout.take(analysis.value_count(), plan.chunk, type), layout.take(rhs_entries, plan.chunk, type),
             layout.take(rhs_entries, plan.chunk, type)};
    }
  }

  View<double> errors;
  AnyView work;
  std::array<ChunkBuffers, 2> sets;
};

Index schedule_bytes(const SparseAnalysis& analysis) { return measure<sparse::DeviceSchedule>(analysis.schedule()); }

class SparseRun {
 public:
  SparseRun(Context& context, const SparseAnalysis& analysis, sparse::StackReader values, const batch::Input& rhs,
            const batch::SolveOutputs& outputs, const batch::Options& options,
            const sparse::DeviceSchedule* resident = nullptr)
      : context_(context),
        schedule_(resident),
        analysis_(analysis),
        values_(std::move(values)),
        rhs_(context, rhs),
        type_(working_type(options)),
        x_(context, outputs.x, rhs.view.shape, type_),
        status_(outputs.status),
        share_(batch::share_of(values_.info().cols, context.workers().rank(), context.workers().size())),
        summary_{.count = values_.info().cols, .bound = accuracy_bound(analysis.order(), type_)} {
    check_value_count(values_.info(), analysis.value_count());
    check_right_sides(rhs.view.shape, analysis.order(), summary_.count);
    values_.require_type(type_);
    rhs_.require_type(type_);
    if (!status_.memory.empty() && std::ssize(status_.memory) != summary_.count) {
      throw usage_error("the statuses are not one for each system");
    }
    plan_ = plan_sparse(analysis, {share_.size(), analysis.order(), rhs.view.shape.cols}, type_, options.mixed,
                        context.resources(),
                        context.scheduler().cache_bytes() + (resident != nullptr ? schedule_bytes(analysis) : 0));
    if (!plan_.on_device || share_.empty()) return;
    if (resident == nullptr) {
      schedule_ = &own_schedule_.emplace(context, analysis.schedule());
      schedule_->upload(context);
    }
    buffers_.emplace(context, analysis, plan_, rhs_.info().rows, type_, options.mixed);
    // A new workspace is ready only in the compute queue's order.
    for (ChunkBuffers& set : buffers_->sets) set.computed = context.compute().record();
  }

  void solve_share() {
    for (const Range round : split(share_, plan_.round)) {
      std::vector<sparse::Verdict> verdicts(round.size());
      std::vector<Index> rejected;
      const Matrix<double> errors = plan_.on_device ? replay(round) : Matrix<double>();
      for (Index k = 0; k < round.size(); ++k) {
        if (plan_.on_device && errors(k, 0) <= summary_.bound) {
          verdicts[k].error = errors(k, 0);
        } else {
          rejected.push_back(k);
        }
      }
      redo(round.begin, rejected, verdicts);
      record(round.begin, verdicts);
    }
  }

  /// Collective.
  batch::Summary summarize() {
    Communicator& workers = context_.workers();
    std::array<double, 2> counts{static_cast<double>(summary_.failed), static_cast<double>(summary_.redone)};
    workers.all_reduce(std::span<double>(counts), Reduction::sum);
    summary_.failed = static_cast<Index>(counts[0]);
    summary_.redone = static_cast<Index>(counts[1]);
    const double residual = workers.max(largest_error_);
    if (summary_.failed < summary_.count) summary_.residual = residual;
    auto& listed = summary_.first_failures;
    for (const auto& failures : all_gather(workers, std::exchange(listed, {}))) {
      listed.insert(listed.end(), failures.begin(), failures.end());
    }
    listed.resize(std::min(listed.size(), failures_listed));
    return summary_;
  }

 private:
  ScalarType working_type(const batch::Options& options) const {
    const ScalarType a = values_.info().type;
    const ScalarType b = rhs_.info().type;
    const ScalarType chosen = options.type.value_or(is_single(b) ? a : b);
    return make_scalar_type(is_complex_type(a) || is_complex_type(b) || is_complex_type(chosen),
                            is_single(chosen) && !options.mixed);
  }

  /// Rounding has then moved a singular system as far from singular as single precision's ε, in any working type.
  bool has_single_values() const { return is_single(values_.info().type); }

  Matrix<double> replay(Range round) {
    Sweep sweep;
    // With nothing to copy, chunks would only leave the card part empty at the end of each.
    const bool in_place = values_.is_in_place() && rhs_.is_in_place() && x_.is_in_place();
    for (const Range items : split(round, in_place ? round.size() : plan_.chunk)) {
      ChunkBuffers& set = buffers_->sets[sweep.size() % 2];
      double* errors = &buffers_->errors(items.begin - round.begin, 0);
      const auto enqueue = [this, items, &set, errors](Queue& queue) {
        const AnyConstView values = values_.on_device(items, set.values, set.computed);
        const AnyConstView rhs = rhs_.on_device(items, set.rhs, set.computed);
        const AnyView x = x_.place_on_device(items, set.x);
        queue.wait(set.written);
        schedule_->replay(queue, {values, rhs, x, errors, buffers_->work, has_single_values()});
        set.computed = queue.record();
        set.written = x_.write_from(x, items.begin);
      };
      sweep.push_back({{}, enqueue, static_cast<double>(items.size()) / static_cast<double>(share_.size())});
    }
    context_.scheduler().run(sweep);
    Matrix<double> errors(round.size(), 1);
    context_.get(buffers_->errors.corner(round.size(), 1), errors.view());
    context_.device().synchronize();
    return errors;
  }

  /// `rejected` counts from the item `first`, as `verdicts` does.
  void redo(Index first, std::span<const Index> rejected, std::vector<sparse::Verdict>& verdicts) {
    const Index value_count = analysis_.value_count();
    const Index sides = rhs_.info().rows;
    const ScalarType wide = make_scalar_type(is_complex_type(type_), false);
    const Resources& resources = context_.resources();
    const Index solving = analysis_.footprint().solving_bytes(is_complex_type(type_), sides / analysis_.order());
    const Index room = analysis_.footprint().room(resources.host_bytes) - analysis_.schedule().program_bytes();
    const int threads = narrow(std::clamp<Index>(room / solving, 1, resources.threads));
    // Larger groups even out the threads' work, where there is room for the systems that wait.
    const Index item_bytes = (value_count + 2 * sides) * size_of(wide);
    const Index group = std::clamp<Index>(std::min(room - threads * solving, resources.host_bytes / 8) / item_bytes,
                                          threads, Index{16} * threads);
    for (const Range part : split({0, std::ssize(rejected)}, group)) {
      std::vector<std::byte> memory(footprint(value_count, part.size(), size_of(wide)) +
                                    2 * footprint(sides, part.size(), size_of(wide)));
      context_.count_host_bytes(std::ssize(memory));
      Layout layout(memory);
      const AnyView values = layout.take(value_count, part.size(), wide);
      const AnyView rhs = layout.take(sides, part.size(), wide);
      const AnyView x = layout.take(sides, part.size(), type_);
      const auto column = [](AnyView view, Index k) { return view.col_range({k, k + 1}); };
      for (Index k = 0; k < part.size(); ++k) {
        values_.read(0, first + rejected[part.begin + k], column(values, k));
        rhs_.read(0, first + rejected[part.begin + k], column(rhs, k));
      }
      FirstFailure failure;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
      for (Index k = 0; k < part.size(); ++k) {
        failure.guard([&] {
          verdicts[rejected[part.begin + k]] = analysis_.pivoting().solve(
              analysis_.schedule(), {column(values, k), column(rhs, k), column(x, k), has_single_values()});
        });
      }
      failure.rethrow();
      for (Index k = 0; k < part.size(); ++k) {
        if (verdicts[rejected[part.begin + k]].status != Status::good) fill_with_nan(column(x, k));
        x_.write(0, first + rejected[part.begin + k], column(x, k));
      }
    }
    summary_.redone += std::ssize(rejected);
  }

  static void fill_with_nan(AnyView column) {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    dispatch(column.type, [&]<Scalar T>() { std::fill_n(column.as<T>().data, column.rows, make_scalar<T>(nan, nan)); });
  }

  void record(Index first, const std::vector<sparse::Verdict>& verdicts) {
    std::vector<Status> statuses;
    for (const auto& [status, error] : verdicts) {
      largest_error_ = std::max(largest_error_, error);
      if (status != Status::good && ++summary_.failed <= Index{failures_listed}) {
        summary_.first_failures.push_back({first + std::ssize(statuses), status});
      }
      statuses.push_back(status);
    }
    if (status_.file != nullptr) status_.file->write_items(first, std::as_bytes(std::span(statuses)));
    if (!status_.memory.empty()) std::ranges::copy(statuses, status_.memory.begin() + first);
  }

  Context& context_;
  const sparse::DeviceSchedule* schedule_;
  const SparseAnalysis& analysis_;
  sparse::StackReader values_;
  sparse::StackReader rhs_;
  ScalarType type_;
  sparse::StackSink x_;
  batch::StatusOutput status_;
  Range share_;
  batch::Summary summary_;
  double largest_error_ = 0;
  SparsePlan plan_;
  std::optional<Allocated<sparse::DeviceSchedule>> own_schedule_;
  std::optional<Allocated<SparseBuffers>> buffers_;  ///< last, since its end waits for the work that uses the others
};

batch::Summary run_sparse(SparseRun&& run) {
  run.solve_share();
  return run.summarize();
}

}  // namespace

SparsePlan plan_sparse(const SparseAnalysis& analysis, batch::StackShape rhs, ScalarType type, bool mixed,
                       const Resources& worker, Index free_bytes) {
  const bool gpu = worker.kind == DeviceKind::cuda;
  const Index count = std::clamp<Index>(rhs.count, 1, longest_round);
  const Index system_bytes = (analysis.value_count() + 2 * rhs.item_entries()) * size_of(type);
  const Index most_teams = gpu ? gpu_teams : worker.threads;
  const Index wanted = std::max((gpu ? gpu_chunk_bytes : cpu_chunk_bytes) / system_bytes, most_teams);
  if (analysis.schedule().has_programs()) {
    for (Index chunk = ceil_div(count, ceil_div(count, wanted)); chunk > 0; chunk = chunk * 3 / 4) {
      SparsePlan plan{true, chunk, std::min(chunk, most_teams), std::min(count, 256 * chunk)};
      plan.device_bytes =
          schedule_bytes(analysis) + measure<SparseBuffers>(analysis, plan, rhs.item_entries(), type, mixed);
      if (plan.device_bytes <= free_bytes) return plan;
    }
  }
  return {.round = count};
}

ResidentAnalysis::ResidentAnalysis(Context& context, SparseAnalysis analysis)
    : context_(context), analysis_(std::move(analysis)), schedule_(context, analysis_.schedule()) {
  schedule_.upload(context);
}

batch::Summary ResidentAnalysis::solve(const batch::Input& values, const batch::Input& rhs,
                                       const batch::SolveOutputs& outputs, const batch::Options& options) const {
  return run_sparse({context_, analysis_, {context_, values}, rhs, outputs, options, &schedule_});
}

void check_right_sides(batch::StackShape rhs, Index order, Index count) {
  if (rhs.count == count && rhs.rows == order && rhs.cols > 0) return;
  throw usage_error(fmt::format("there are {} systems of order {}, but {} right-hand sides of {} x {}", count, order,
                                rhs.count, rhs.rows, rhs.cols),
                    fmt::format("give an array of the shape ({0}, {1}) or ({0}, {1}, k)", count, order));
}

batch::Summary solve_sparse(Context& context, const SparseAnalysis& analysis, const batch::Input& values,
                            const batch::Input& rhs, const batch::SolveOutputs& outputs,
                            const batch::Options& options) {
  return run_sparse({context, analysis, {context, values}, rhs, outputs, options});
}

batch::Summary solve_sparse(Context& context, const SparseAnalysis& analysis, const Source& values,
                            const batch::Input& rhs, const batch::SolveOutputs& outputs,
                            const batch::Options& options) {
  return run_sparse({context, analysis, {context, values}, rhs, outputs, options});
}

}  // namespace eigenstream
