// The batch sparse-solve command: from its files to the solver, and from the solver's summary to the report.
#include <fmt/core.h>

#include "batch/sparse/schedule.hpp"
#include "batch/sparse/solve.hpp"
#include "batch/sparse/system_files.hpp"
#include "batch/stack_file.hpp"
#include "jobs/batch/problems.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/sparse/commands.hpp"
#include "jobs/sparse/residuals.hpp"
#include "ooc/io/export/write.hpp"

namespace eigenstream::sparse {
namespace {

constexpr const char* systems_name = "systems.txt";

constexpr Option sparse_solve_options[] = {
    {Group::problem, "missing-as-zero", Option::Kind::flag, "",
     "The files of a VALUES directory may leave out entries of the pattern, which are then zero"},
    {Group::reading, "shape", Option::Kind::text, "COUNTxN", "The size of a raw or Fortran file's array"},
    count_axis_option,
    array_format_option,
    precision_option,
    verify_option};

bool has_system_files(const Arguments& arguments) {
  std::error_code missing;
  return std::filesystem::is_directory(arguments.operands().at(1), missing);
}

class SparseSolveProblem final : public ItemsProblem {
 public:
  SparseSolveProblem(const Arguments& arguments, const std::vector<ReadOptions>& reading, Index host_bytes)
      : rhs_(arguments.operands().at(2), reading.back()), mixed_(arguments.text("precision") == "mixed") {
    const bool has_files = has_system_files(arguments);
    auto array = has_files ? nullptr : std::make_unique<batch::StackFile>(arguments.operands()[1], reading.front());
    const batch::StackFile* stack = array.get();
    PatternFile file = read_pattern(arguments.operands().at(0), [&](const Footprint& size) {
      // A pattern that can be read is judged by the plan, which knows its fill. `verify` needs no more than that.
      if (size.kept_bytes() <= size.room(host_bytes)) return;
      const bool complex = is_complex_type(rhs_.info().type) || (array && is_complex_type(array->info().type));
      size.require(host_bytes, complex, rhs_.cols());
    });
    info_ = file.info;
    if (has_files) {
      // The options that describe a file must suit RHS, since they suit no directory.
      format_of(arguments.operands()[2], hints_of(arguments));
      systems_ =
          open_system_files(arguments.operands()[1], file.pattern, arguments.has("missing-as-zero"), reading.front());
    } else {
      if (array->shape().size() == 1) array->as_one_item();
      systems_ = {.pattern = std::move(file.pattern), .values = std::move(array)};
    }
    info_.decoded = values().info().decoded + rhs_.info().decoded;
    if (count() == 1 && rhs_.count() != 1) rhs_.as_one_item();
    check_value_count(values().info(), std::ssize(systems_.pattern.places));
    check_right_sides({rhs_.count(), rhs_.rows(), rhs_.cols()}, info_.rows, count());
    type_ = working_type(arguments, common_type(values().info().type, rhs_.info().type), true);
    const bool counted = rhs_.shape().front() == count();
    if (counted && stack != nullptr && stack->shape().front() == count()) info_.row_labels = stack->labels();
    if (info_.row_labels.empty()) info_.row_labels = rhs_.labels();
    pages_ = warn_of_pages(reading.front().hints, {stack, &rhs_});
    arrays_ = {{solution_name, rhs_.shape(), Element::of(type_)}, {status_file, {count()}, status_element, counted}};
    export_ = {result_format(arguments), info_, reading.front(), arrays_};
  }

  const MatrixInfo& matrix() const override { return info_; }

  std::vector<std::string> warnings() const override {
    const auto& names = systems_.names;
    const auto later = std::ranges::is_sorted_until(names);
    auto warnings = pages_;
    if (later == names.end()) return warnings;
    warnings.push_back(
        fmt::format("{} is taken before {}, by number and not by alphabet; the rows of RHS must follow that order",
                    *std::prev(later), *later));
    return warnings;
  }

  /// From the pattern alone: reading the values is left to the run.
  Plan plan(const Machine& machine, const StopOptions& /*stop*/, const CheckpointNumbers& /*resume*/) override {
    const Resources& worker = machine.worker;
    const SparseAnalysis analysis(systems_.pattern, nullptr, budget(worker));
    const Index share = ceil_div(count(), machine.workers);
    const SparsePlan sizes =
        plan_sparse(analysis, {share, rhs_.rows(), rhs_.cols()}, type_, mixed_, worker, arena_bytes(worker));
    const Index solution_bytes = count() * rhs_.info().rows * size_of(type_);
    const Index input_bytes = count() * analysis.value_count() * size_of(type_) + solution_bytes;
    const Schedule& schedule = analysis.schedule();
    const auto terms =
        static_cast<double>(std::max(std::ssize(schedule.factor.terms) + rhs_.cols() * std::ssize(schedule.solve.terms),
                                     20 * analysis.value_count()));
    const Rates rates(machine);
    const double term_rate = worker.kind == DeviceKind::cuda && sizes.on_device ? 5e10 : 3e8 * rates.cores;
    const double parsing = systems_.names.empty() ? 0 : static_cast<double>(count() * analysis.value_count());
    Plan plan{
        .subject = fmt::format("{} systems of order {} with {} entries", count(), info_.rows, analysis.value_count()),
        .method = sizes.on_device ? "direct" : "klu",
        .type = type_,
        .streamed = sizes.chunk < share,
        .checkpoint_bytes = batch::checkpoint_bytes,
        .result_bytes = export_.bytes(),
        .copy_bytes = export_.copy_bytes(),
        .stages = {
            {"analysis", 0, 1e-7 * terms + parsing / rates.parsed},
            {"solve", 3 * terms * static_cast<double>(count()), terms * static_cast<double>(share) / term_rate}}};
    plan.seconds = plan.stages[0].seconds + plan.stages[1].seconds;
    if (!sizes.on_device) return plan;
    plan.blocking = {{"chunk", sizes.chunk}};
    plan.usage = {sizes.device_bytes + worker.device_bytes - arena_bytes(worker), 3 * staging_slot_bytes(worker),
                  input_bytes, solution_bytes};
    return plan;
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    const SparseAnalysis analysis = context.stage(
        "analysis", [&] { return SparseAnalysis(systems_.pattern, &values(), budget(context.resources())); });
    const batch::StackShape share{batch::share_of(count(), 0, workers.size()).size(), rhs_.rows(), rhs_.cols()};
    const bool on_device =
        plan_sparse(analysis, share, type_, mixed_, context.resources(), context.scheduler().cache_bytes()).on_device;
    batch::Legs legs = open_legs(workers, directory.path(), arrays_, count(), checkpoints);
    batch::StackWriter& x = legs.files().front();
    batch::StackWriter& status = legs.files().back();
    const batch::Summary summary = context.stage("solve", [&] {
      return solve_sparse(context, analysis, values(), rhs_, {x, status}, {.type = type_, .mixed = mixed_}, &legs);
    });
    x.flush();
    status.flush();
    if (workers.rank() == 0 && !systems_.names.empty()) {
      write_atomically(partial_path(directory.path() / systems_name), label_list(systems_.names));
    }
    export_.write(workers, directory.path());
    return assess(analysis, summary, on_device);
  }

  Verdict verify(const Audit& audit) const override {
    return audit_items(audit, {.inputs = {&values(), &rhs_},
                               .results = arrays_,
                               .type = type_,
                               .order = info_.rows,
                               .work_bytes = 3 * info_.rows * Index{sizeof(long double)},
                               .measure = std::bind_front(measure_system, std::cref(systems_.pattern), type_)});
  }

 private:
  const Source& values() const { return *systems_.values; }
  Index count() const { return values().info().cols; }
  SparseBudget budget(const Resources& worker) const {
    return {worker.host_bytes, is_complex_type(type_), rhs_.cols()};
  }

  Outcome assess(const SparseAnalysis& analysis, const batch::Summary& summary, bool on_device) const {
    const Schedule& schedule = analysis.schedule();
    Outcome outcome = batch_outcome(summary);
    outcome.method = on_device ? "direct" : "klu";
    outcome.details.push_back({"items.redone", summary.redone});
    outcome.rows.emplace_back("", fmt::format("{} went to KLU for pivots of their own", summary.redone));
    if (summary.failed > 0 && !systems_.names.empty()) {
      const Index first = summary.first_failures.front().item;
      outcome.failure += fmt::format(" (item {} is {}, and {} lists all)", first, systems_.names[first], systems_name);
    }
    if (analysis.structural_rank() < analysis.order()) {
      outcome.failure = fmt::format(
          "every system is singular, since the pattern of {} has a structural rank of only {}; "
          "look for an empty row or column",
          info_.name, analysis.structural_rank());
      return outcome;
    }
    if (!on_device) {
      outcome.rows.emplace_back("factors", "all by KLU on the host: their schedule is too long, or exceeds a budget");
      return outcome;
    }
    outcome.rows.emplace_back("factors",
                              fmt::format("{} entries, made by {} updates in {} levels", schedule.factor_entries(),
                                          schedule.factor.terms.size(), schedule.factor.level_count()));
    outcome.details.insert(outcome.details.end(), {{"factors.entries", schedule.factor_entries()},
                                                   {"factors.updates", Index{std::ssize(schedule.factor.terms)}},
                                                   {"factors.levels", schedule.factor.level_count()}});
    return outcome;
  }

  MatrixInfo info_;
  SystemFiles systems_;  ///< without names for an array of values
  batch::StackFile rhs_;
  ScalarType type_ = ScalarType::float64;
  bool mixed_;
  std::vector<std::string> pages_;
  std::vector<ResultArray> arrays_;
  Export export_;
};

}  // namespace

Command sparse_solve_command() {
  Command command{
      .name = "batch sparse-solve",
      .operands = {"PATTERN.mtx", "VALUES", "RHS"},
      .options = sparse_solve_options,
      .summary = "Solve many sparse systems that have one pattern",
      .details =
          "VALUES is an array (count, entries) in the order of the pattern file's entries, or a directory\n"
          "with a Matrix Market file for each system. RHS is an array (count, n) or (count, n, k). DIR gets\n"
          "x.npy, shaped like RHS, and status.npy, with 0 for each good system. A singular one spoils no other.\n",
      .examples =
          "  eigenstream batch sparse-solve jacobian.mtx values.npy mismatch.npy -o steps\n"
          "  eigenstream batch sparse-solve base.mtx outages/ mismatch.npy -o steps --missing-as-zero\n",
      .open = [](const Arguments& arguments, const ReadOptions& reading) -> std::unique_ptr<Problem> {
        return std::make_unique<SparseSolveProblem>(
            arguments, share_reading({arguments.operands().at(1), arguments.operands().at(2)}, reading),
            reading.host_bytes * reader_share);
      },
      .result_names =
          [](const Arguments& arguments) {
            auto names = with_copies(result_format(arguments), {solution_name, status_file});
            if (has_system_files(arguments)) names.emplace_back(systems_name);
            return names;
          }};
  return solving(std::move(command), false);
}

}  // namespace eigenstream::sparse
