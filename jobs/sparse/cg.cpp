// The cg command: from its options to the solver's, and from the solver's result to the report.
#include "solver/sparse/cg.hpp"

#include <fmt/core.h>

#include "jobs/batch/problems.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/solve/assess.hpp"
#include "jobs/sparse/commands.hpp"
#include "jobs/sparse/residuals.hpp"
#include "ooc/io/scattered.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::sparse {
namespace {

constexpr Option cg_option_rows[] = {
    {Group::problem, "preconditioner", Option::Kind::choice, preconditioner_choices.names(), "The preconditioner",
     "jacobi"},
    {Group::problem, "block-size", Option::Kind::count, "N", "The rows in a block of block-jacobi, up to 64", "8"},
    {Group::problem, "degree", Option::Kind::count, "N", "The degree of chebyshev's polynomial", "4"},
    {Group::problem, "storage", Option::Kind::choice, storage_choices.names(),
     "The matrix's format on the device; auto goes by the lengths of the rows, and compare times those that fit and "
     "takes the fastest",
     "auto"},
    {Group::problem, "initial", Option::Kind::input, "X0", "A first guess, shaped like RHS (default: zero)"},
    array_format_option,
    precision_option,
    verify_option};

class CgProblem final : public AuditedProblem {
 public:
  CgProblem(const Arguments& arguments, const ReadOptions& reading) {
    auto shares = share_reading(arguments.operands(), reading);
    shares.back().host_bytes /= 2;
    matrix_ = open_source(arguments.operands().front(), shares.front());
    rhs_ = open_source(arguments.operands().back(), shares.back());
    shares.back().hints = {};
    if (arguments.has("initial")) initial_ = open_source(arguments.text("initial"), shares.back());
    info_ = matrix_->info();
    info_.decoded = info_.decoded + rhs_->info().decoded + (initial_ ? initial_->info().decoded : DecodedSize{});
    options_ = cg_options(arguments, common_type(matrix().type, rhs_->info().type));
    check_cg(matrix(), rhs_->info(), initial_ ? &initial_->info() : nullptr, options_);
    if (info_.row_labels.empty()) info_.row_labels = rhs_->info().row_labels;
    export_ = {result_format(arguments), info_, reading, {solution()}};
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
    const double storing = options_.storage == Storage::compare ? reading : reading / 2;
    const double iteration = 2e-5 + static_cast<double>(matrix_bytes + 2 * vector_bytes) / rates.memory +
                             static_cast<double>(streamed_bytes) / rates.link;
    const double iterating = static_cast<double>(iterations) * iteration;
    const Index result_bytes = n * rhs_->info().cols * size_of(options_.type);
    const double writing = static_cast<double>(result_bytes) / rates.file_write;
    return {.method = "cg",
            .type = options_.type,
            .streamed = streamed_bytes > 0,
            .usage = {worker.device_bytes - arena_bytes(worker) + vector_bytes + matrix_bytes - streamed_bytes,
                      std::min(worker.host_bytes, 3 * matrix_bytes),
                      machine.workers * (matrix_bytes + iterations * streamed_bytes), result_bytes},
            .checkpoint_bytes = cg_checkpoint_bytes(n, rhs_->info().cols, options_.type),
            .result_bytes = export_.bytes(),
            .copy_bytes = export_.copy_bytes(),
            .stages = {{"load", 0, reading},
                       {"storage", 0, storing},
                       {"preconditioner", 0, 0},
                       {"iterate", 2.0 * static_cast<double>(iterations * entries * machine.workers), iterating},
                       {"write", 0, writing}},
            .seconds = reading + storing + iterating + writing};
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    const Results results = results_in(directory.path(), workers);
    Sink* x = results.open("x", {Element::of(options_.type), Order::column_major, solution().shape}, {});
    Pauser pauser(workers, checkpoints.store, checkpoints.stop, checkpoints.log);
    const CgResult result = solve_cg(context, *matrix_, *rhs_, initial_.get(), *x, options_, &pauser);
    x->flush();
    export_.write(workers, directory.path());
    return assess(result, options_, "a copy of x.rejected.npy");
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

  std::unique_ptr<Source> matrix_;
  std::unique_ptr<Source> rhs_;
  std::unique_ptr<Source> initial_;
  MatrixInfo info_;
  CgOptions options_;
  Export export_;
};

}  // namespace

Command cg_command() {
  Command command{
      .name = "cg",
      .operands = {"MATRIX", "RHS"},
      .options = cg_option_rows,
      .summary = "Solve a large sparse positive definite system by conjugate gradients",
      .details =
          "MATRIX is a Matrix Market file, a sparse MAT 7.3 variable or any other matrix file; it is never made\n"
          "dense. RHS is (n) or (n, k). DIR gets x.npy, shaped like RHS, and report.json with the residual history.\n"
          "Success is judged on the true residual. Options that describe a file are for MATRIX, or else RHS.\n",
      .examples =
          "  eigenstream cg stiffness.mtx load.npy -o displacement\n"
          "  eigenstream cg model.mat:/K model.mat:/f -o result --preconditioner ic0 --precision mixed\n",
      .check = [](const Arguments& arguments) { cg_options(arguments, ScalarType::float64); },
      .open = [](const Arguments& arguments, const ReadOptions& reading) -> std::unique_ptr<Problem> {
        return std::make_unique<CgProblem>(arguments, reading);
      },
      .result_names =
          [](const Arguments& arguments) { return with_copies(result_format(arguments), {solution_name}); }};
  return solving(std::move(command), true);
}

}  // namespace eigenstream::sparse
