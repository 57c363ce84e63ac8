// The cg command: from its options to the solver's, and from the solver's result to the report.
#include "solver/sparse/cg.hpp"

#include <fmt/core.h>

#include "batch/stack_file.hpp"
#include "jobs/batch/problems.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/solve/spectral.hpp"
#include "jobs/solve/values.hpp"
#include "jobs/sparse/commands.hpp"
#include "jobs/sparse/residuals.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/scattered.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::sparse {
namespace {

constexpr Option cg_options[] = {
    {Group::problem, "preconditioner", Option::Kind::choice, preconditioner_names, "The preconditioner", "jacobi"},
    {Group::problem, "block-size", Option::Kind::count, "N", "The rows in a block of block-jacobi, up to 64", "8"},
    {Group::problem, "degree", Option::Kind::count, "N", "The degree of chebyshev's polynomial", "4"},
    {Group::problem, "storage", Option::Kind::choice, storage_names,
     "The matrix's format on the device; auto times those that fit and takes the fastest", "auto"},
    {Group::problem, "initial", Option::Kind::input, "X0", "A first guess, shaped like RHS (default: zero)"},
    array_format_option,
    precision_option,
    verify_option};

std::string storage_name(Storage storage) {
  return std::string(split_at(storage_names, '|').at(static_cast<std::size_t>(storage)));
}

CgOptions cg_options_of(const Arguments& arguments) {
  CgOptions options{.mixed = arguments.text("precision") == "mixed",
                    .storage = static_cast<Storage>(parse_choice(arguments.text("storage"), storage_names)),
                    .preconditioner = static_cast<Preconditioner>(
                        parse_choice(arguments.text("preconditioner"), preconditioner_names)),
                    .block_size = parse_whole(arguments.text("block-size"), 1),
                    .degree = parse_whole(arguments.text("degree"), 1),
                    .max_iterations = arguments.integer("max-iterations")};
  if (arguments.has("tolerance")) options.tolerance = parse_positive(arguments.text("tolerance"));
  for (const auto& [option, owner] : {std::pair{"block-size", "block-jacobi"}, {"degree", "chebyshev"}}) {
    if (!arguments.has(option) || arguments.text("preconditioner") == owner) continue;
    throw usage_error(fmt::format("--{} belongs to another preconditioner", option),
                      fmt::format("add --preconditioner {}", owner));
  }
  return options;
}

std::string describe_trial(const StorageTrial& trial, Storage chosen) {
  std::string text = fmt::format("{:<5}", storage_name(trial.storage));
  if (trial.bytes > 0)
    text += fmt::format("{:>10}, {:.2f} stored for each entry", format_bytes(trial.bytes), trial.padding);
  if (trial.seconds > 0) text += fmt::format(", {:.3g} ms a product", 1e3 * trial.seconds);
  if (!trial.why_not.empty()) text += fmt::format(" (left out: {})", trial.why_not);
  return text + (trial.storage == chosen ? "  <- used" : "");
}

class CgProblem final : public AuditedProblem {
 public:
  CgProblem(const Arguments& arguments, const ReadOptions& reading)
      : options_(cg_options_of(arguments)), preconditioner_(arguments.text("preconditioner")) {
    auto shares = share_reading(arguments.operands(), reading);
    shares.back().host_bytes /= 2;
    matrix_ = open_source(arguments.operands().front(), shares.front());
    rhs_ = open_source(arguments.operands().back(), shares.back());
    shares.back().hints = {};
    if (arguments.has("initial")) initial_ = open_source(arguments.text("initial"), shares.back());
    info_ = matrix_->info();
    info_.decoded = info_.decoded + rhs_->info().decoded + (initial_ ? initial_->info().decoded : DecodedSize{});
    options_.type = batch_type(arguments, matrix().type, rhs_->info().type);
    check_cg(matrix(), rhs_->info(), initial_ ? &initial_->info() : nullptr, options_);
    if (info_.row_labels.empty()) info_.row_labels = rhs_->info().row_labels;
    copies_ = {arguments, reading, {solution()}};
  }

  const MatrixInfo& matrix() const override { return info_; }

  /// The entries are counted only when the matrix is read, and the iterations when they are done. The plan judges the
  /// first by the memory that the reader asks for, and takes 2·√n iterations, as for a mesh in a plane.
  Plan plan(const Machine& machine, const StopOptions& /*stop*/, const CheckpointNumbers& /*resume*/) override {
    const Resources& worker = machine.worker;
    const Index n = matrix().rows;
    const Index rows = ceil_div(n, machine.workers);
    const DecodedSize decoded = matrix_->info().decoded;
    const Index listed = (decoded.memory + decoded.scratch) / Index{sizeof(ScatteredSource::Entry)};
    const Index entries = listed > 0 ? listed * (matrix().hermitian ? 2 : 1) / machine.workers : rows * n;
    const Index vector_bytes = check_cg_budget(rows, options_, worker, arena_bytes(worker));
    const Index matrix_bytes = entries * (size_of(options_.type) + 4);
    const Index streamed_bytes = std::max<Index>(0, vector_bytes + matrix_bytes - arena_bytes(worker));
    const Index iterations = rhs_->info().cols * static_cast<Index>(2 * std::sqrt(n));
    const Rates rates(machine);
    const double reading = static_cast<double>(entries * machine.workers) / rates.parsed;
    const double iteration = 2e-5 + static_cast<double>(matrix_bytes + 2 * vector_bytes) / rates.memory +
                             static_cast<double>(streamed_bytes) / rates.link;
    const double iterating = static_cast<double>(iterations) * iteration;
    const Index result_bytes = n * rhs_->info().cols * size_of(options_.type);
    return {.method = "cg",
            .type = options_.type,
            .streamed = streamed_bytes > 0,
            .usage = {worker.device_bytes - arena_bytes(worker) + vector_bytes + matrix_bytes - streamed_bytes,
                      std::min(worker.host_bytes, 3 * matrix_bytes),
                      machine.workers * (matrix_bytes + iterations * streamed_bytes), result_bytes},
            .checkpoint_bytes = cg_checkpoint_bytes(n, rhs_->info().cols, options_.type),
            .result_bytes = result_bytes + copies_.bytes(),
            .stages = {{"load", 0, reading},
                       {"storage", 0, reading},
                       {"preconditioner", 0, 0},
                       {"iterate", 2.0 * static_cast<double>(iterations * entries * machine.workers), iterating},
                       {"write", 0, static_cast<double>(result_bytes) / rates.disk_read}},
            .seconds = 2 * reading + iterating};
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    const MatrixInfo& rhs = rhs_->info();
    const auto path = directory.path() / solution_name;
    std::unique_ptr<Sink> x;
    if (has_one_axis(rhs)) {
      x = std::make_unique<batch::StackWriter>(open_together(workers, directory.path(), solution(), 1));
    } else {
      x = std::make_unique<NpySink>(open_vector_file(workers, path, rhs.rows, rhs.cols, options_.type, {}));
    }
    Pauser pauser(workers, checkpoints.store, checkpoints.stop, checkpoints.log);
    const CgResult result = solve_cg(context, *matrix_, *rhs_, initial_.get(), *x, options_, &pauser);
    x->flush();
    copies_.write(workers, directory.path(), info_.row_labels);
    return assess(result);
  }

  std::string describe_checkpoint(const CheckpointNumbers& numbers) const override {
    return describe_cg_checkpoint(numbers);
  }

  Verdict verify(const Audit& audit) const override {
    open_result(audit, solution(), 1);
    return audit_cg(audit, *matrix_, *rhs_, *open_npy(audit.directory / solution_name));
  }

 private:
  ResultArray solution() const {
    const MatrixInfo& rhs = rhs_->info();
    return {solution_name, has_one_axis(rhs) ? std::vector{rhs.rows} : std::vector{rhs.rows, rhs.cols},
            Element::of(options_.type)};
  }

  std::string describe_failure(const CgResult& result, const CgColumn& column) const {
    const bool single = is_single(options_.type);
    std::string state = fmt::format(
        "cg did not converge{}: after {} iterations the relative residual is {:.2g}, and the tolerance {:.2g}",
        result.columns.size() > 1 ? fmt::format(" for right-hand side {}", &column - result.columns.data()) : "",
        column.iterations, column.residual, result.tolerance);
    if (column.residual <= result.tolerance && column.scaled_residual > scaled_tolerance_factor * result.tolerance) {
      state += fmt::format(", but with each row divided by its diagonal entry the residual is {:.2g}",
                           column.scaled_residual);
    }
    const char* more_digits = "use --precision mixed or double";
    if (column.end == CgEnd::stagnated) {
      return fmt::format("{}; rounding errors keep it there, so raise --tolerance{}{}", state, single ? ", or " : "",
                         single ? more_digits : "");
    }
    if (column.end == CgEnd::broke_down) {
      return fmt::format(
          "{}; the matrix is not positive definite to the working precision, or numbers are out of its "
          "range, so {}",
          state, single ? more_digits : "check the matrix and its scale");
    }
    return state +
           "; raise --max-iterations, going on with --initial from a copy of x.rejected.npy, or try another "
           "--preconditioner, and check that the matrix is not singular";
  }

  Outcome assess(const CgResult& result) const {
    const auto& columns = result.columns;
    const auto failed =
        std::ranges::find_if(columns, [](const CgColumn& column) { return column.end != CgEnd::converged; });
    const CgColumn& longest = *std::ranges::max_element(columns, {}, &CgColumn::iterations);
    const CgColumn& shown = failed != columns.end() ? *failed : longest;
    Outcome outcome{.check = {failed == columns.end(), result.tolerance, shown.residual}, .streamed = result.streamed};
    if (!outcome.check.passed) outcome.failure = describe_failure(result, shown);
    std::vector<Index> iterations;
    std::vector<double> residuals;
    std::vector<double> scaled_residuals;
    for (const CgColumn& column : columns) {
      iterations.push_back(column.iterations);
      residuals.push_back(column.residual);
      scaled_residuals.push_back(column.scaled_residual);
      outcome.check.residual = std::max(*outcome.check.residual, column.residual);
    }
    outcome.details = {{"cg.entries", result.entries},
                       {"cg.preconditioner", preconditioner_},
                       {"cg.shift", result.shift},
                       {"cg.storage", storage_name(result.storage)},
                       {"cg.iterations", shown.iterations},
                       {"cg.single_iterations", shown.single_iterations},
                       {"cg.residual_history", shown.history},
                       {"cg.columns.iterations", iterations},
                       {"cg.columns.residuals", residuals},
                       {"cg.columns.scaled_residuals", scaled_residuals}};
    for (const StorageTrial& trial : result.trials) {
      outcome.rows.emplace_back(outcome.rows.empty() ? "storage" : "", describe_trial(trial, result.storage));
      const std::string key = "cg.formats." + storage_name(trial.storage);
      if (trial.bytes > 0) outcome.details.push_back({key + ".bytes", trial.bytes});
      if (trial.seconds > 0) outcome.details.push_back({key + ".seconds", trial.seconds});
      if (!trial.why_not.empty()) outcome.details.push_back({key + ".left_out", trial.why_not});
    }
    outcome.rows.emplace_back(
        "preconditioner",
        preconditioner_ + (result.shift > 0 ? fmt::format(", of A + {:.3g} diag(A)", result.shift) : std::string()));
    outcome.rows.emplace_back(
        "iterations",
        fmt::format("{}{}{}", columns.size() > 1 ? "up to " : "", longest.iterations,
                    options_.mixed ? fmt::format(", {} of them in single precision", longest.single_iterations) : ""));
    return outcome;
  }

  std::unique_ptr<Source> matrix_;
  std::unique_ptr<Source> rhs_;
  std::unique_ptr<Source> initial_;
  MatrixInfo info_;
  CgOptions options_;
  std::string preconditioner_;
  ResultCopies copies_;
};

}  // namespace

Command cg_command() {
  return {
      .name = "cg",
      .operands = {"MATRIX", "RHS"},
      .groups = {Group::results, Group::problem, Group::iteration, Group::accuracy, Group::reading, Group::resources,
                 Group::planning, Group::cluster},
      .options = cg_options,
      .summary = "Solve a large sparse positive definite system by conjugate gradients",
      .details =
          "MATRIX is a Matrix Market file, a sparse MAT 7.3 variable or any other matrix file; it is never made\n"
          "dense. RHS is (n) or (n, k). DIR gets x.npy, shaped like RHS, and report.json with the residual history.\n"
          "Success is judged on the true residual. Options that describe a file are for MATRIX, or else RHS.\n",
      .examples =
          "  eigenstream cg stiffness.mtx load.npy -o displacement\n"
          "  eigenstream cg model.mat:/K model.mat:/f -o result --preconditioner ic0 --precision mixed\n",
      .run = run_job,
      .check =
          [](const Arguments& arguments) {
            cg_options_of(arguments);
            hints_of(arguments);
          },
      .open = [](const Arguments& arguments, const ReadOptions& reading) -> std::unique_ptr<Problem> {
        return std::make_unique<CgProblem>(arguments, reading);
      },
      .result_names = [](const Arguments& arguments) { return with_copies(arguments, {solution_name}); }};
}

}  // namespace eigenstream::sparse
