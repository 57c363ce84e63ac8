// batch svd, eig, solve and inverse: from their options to the library's, and from its summary to the report.
#include <fmt/core.h>

#include "batch/dense/batch.hpp"
#include "jobs/batch/item_errors.hpp"
#include "jobs/batch/problems.hpp"
#include "jobs/command/commands.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/solve/assess.hpp"

namespace eigenstream {
namespace {

batch::Problem batch_problem(const Arguments& arguments) {
  using enum batch::Problem;
  static constexpr Choices<batch::Problem> problems{
      {"batch svd", svd}, {"batch eig", eig}, {"batch solve", solve}, {"batch inverse", inverse}};
  return problems.parse(arguments.command().name);
}

class BatchProblem final : public ItemsProblem {
 public:
  /// `inputs` are the stack, and the right-hand sides or the overlap matrices if there are any.
  BatchProblem(const Arguments& arguments, const std::vector<std::string>& inputs,
               const std::vector<ReadOptions>& reading)
      : problem_(batch_problem(arguments)), a_(inputs.front(), reading.front(), batch::StackFile::Leading::several) {
    if (a_.shape().size() == 1) {
      throw usage_error(
          fmt::format("{} has the shape {}, and is no stack of matrices", a_.info().name, format_shape(a_.shape())),
          "reshape it to (count, rows, columns)");
    }
    a_.as_one_item();
    if (inputs.size() > 1) open_second(inputs.back(), reading.back());
    info_ = a_.info();
    info_.rows = a_.rows();
    info_.cols = a_.cols();
    info_.row_labels = a_.labels();
    if (b_) info_.decoded = info_.decoded + b_->info().decoded;
    if (b_ && info_.row_labels.empty()) info_.row_labels = b_->labels();
    warnings_ = warn_of_pages(reading.front().hints, {&a_, b_ ? &*b_ : nullptr});
    options_ = batch_options(arguments, common_type(info_.type, b_ ? b_->info().type : info_.type), true);
    forms_ = batch::result_forms(problem_, {a_.count(), a_.rows(), a_.cols()}, b_ ? b_->shape() : a_.shape(), options_);
    const std::vector<Index> leading = a_.leading_shape();
    for (auto [name, output, shape, type] : forms_) {
      if (problem_ != batch::Problem::solve) {
        shape.erase(shape.begin());
        shape.insert(shape.begin(), leading.begin(), leading.end());
      }
      arrays_.push_back({name + ".npy", shape, Element::of(type), !leading.empty() || output == &batch::Outputs::left});
    }
    arrays_.push_back(
        {status_file, leading.empty() ? std::vector<Index>{1} : leading, status_element, !leading.empty()});
    export_ = {result_format(arguments), info_, reading.front(), arrays_};
  }

  const MatrixInfo& matrix() const override { return info_; }
  std::vector<std::string> warnings() const override { return warnings_; }

  Plan plan(const Machine& machine, const StopOptions& /*stop*/, const CheckpointNumbers& /*resume*/) override {
    const batch::Estimate estimate = batch::estimate(problem_, a_, sides(), options_, machine.worker, machine.workers);
    Plan plan{.subject = fmt::format("a stack of {} x {} x {}", a_.count(), a_.rows(), a_.cols()),
              .method = std::string(batch_method_choices.name_of(estimate.method)),
              .type = estimate.type,
              .streamed = estimate.chunk * machine.workers < a_.count(),
              .blocking = {{"chunk", estimate.chunk}},
              .usage = estimate.usage,
              .checkpoint_bytes = batch::checkpoint_bytes,
              .result_bytes = export_.bytes(),
              .copy_bytes = export_.copy_bytes()};
    time_batch(plan, machine, estimate.flops, estimate.seconds);
    return plan;
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    batch::Legs legs = open_legs(workers, directory.path(), arrays_, a_.count(), checkpoints);
    batch::Outputs outputs{.status = legs.files().back()};
    for (std::size_t k = 0; k < forms_.size(); ++k) outputs.*forms_[k].output = legs.files()[k];
    const batch::Summary summary = batch::run(context, problem_, a_, sides(), outputs, options_, &legs);
    for (batch::StackWriter& file : legs.files()) file.flush();
    export_.write(workers, directory.path());
    return assess(summary);
  }

  Verdict verify(const Audit& audit) const override {
    const bool solves = problem_ == batch::Problem::solve || problem_ == batch::Problem::inverse;
    if (problem_ != batch::Problem::svd && a_.rows() != a_.cols()) {
      throw usage_error("the inputs do not have the shapes that they had in the run", "name those with --input");
    }
    const bool overlap = b_ && !solves;
    const Index columns = b_ ? b_->cols() : a_.cols();
    const ItemKind kind{problem_,         a_.rows(),         a_.cols(), solves ? columns : 0, options_.type.value(),
                        options_.vectors, options_.triangle, overlap};
    std::vector<const Source*> inputs{&a_};
    if (b_) inputs.push_back(&*b_);
    return audit_items(audit, {inputs, arrays_, kind.type, std::max(a_.rows(), a_.cols()), !solves && kind.vectors,
                               kind.work_bytes(), std::bind_front(&ItemKind::measure, kind), overlap ? HUGE_VAL : 1});
  }

 private:
  void open_second(const std::string& input, const ReadOptions& reading) {
    const std::vector<Index> leading = a_.leading_shape();
    b_.emplace(input, reading, batch::StackFile::Leading::several).lead_with(std::ssize(leading));
    const bool solve = problem_ == batch::Problem::solve;
    if (solve ? b_->leading_shape() == leading && b_->shape().size() > leading.size() && b_->rows() == a_.rows()
              : b_->shape() == a_.shape()) {
      return;
    }
    throw usage_error(fmt::format("{} has the shape {}, but {} has {}", a_.info().name, format_shape(a_.shape()),
                                  b_->info().name, format_shape(b_->shape())),
                      solve
                          ? "give right-hand sides of shape (count, n) or (count, n, k), with the stack's leading axes"
                          : "give an overlap matrix for each item");
  }

  batch::Input sides() const { return b_ ? batch::Input(*b_) : batch::Input(); }

  Outcome assess(const batch::Summary& summary) const {
    Outcome outcome = batch_outcome(summary);
    if (options_.mixed) {
      outcome.rows.emplace_back("redone in double", std::to_string(summary.redone));
      outcome.details.push_back({"items.redone_in_double", summary.redone});
    }
    if (std::ranges::count(summary.first_failures, batch::Status::not_hermitian, &batch::Failure::status) > 0) {
      outcome.failure += "; --triangle lower or --triangle upper uses that half of each item alone";
    }
    return outcome;
  }

  batch::Problem problem_;
  batch::StackFile a_;
  std::optional<batch::StackFile> b_;
  MatrixInfo info_;
  batch::Options options_;
  std::vector<std::string> warnings_;
  std::vector<batch::ResultForm> forms_;
  std::vector<ResultArray> arrays_;  ///< of those, and then the statuses
  Export export_;
};

}  // namespace

batch::Legs open_legs(Communicator& workers, const std::filesystem::path& directory,
                      std::span<const ResultArray> arrays, Index count, Checkpoints& checkpoints) {
  const bool leads = workers.rank() == 0;
  const auto form = [](const ResultArray& array) { return ArrayForm{array.element, Order::row_major, array.shape}; };
  const auto is_there = [&](const ResultArray& array) {
    return !leads || NpySink::was_started(directory / array.file, form(array));
  };
  const auto open = [&](NpySink::Start start) {
    std::vector<batch::StackWriter> files;
    if (start == NpySink::Start::attach && workers.max(std::ranges::all_of(arrays, is_there) ? 0 : 1) > 0) return files;
    if (!leads) workers.barrier();
    for (const ResultArray& array : arrays) {
      files.emplace_back(directory / array.file, form(array), count, leads ? start : NpySink::Start::attach);
      if (workers.size() > 1) files.back().share();
    }
    if (leads) workers.barrier();
    workers.barrier();  // a stream's file grows, which it must not do before all have attached
    return files;
  };
  return {workers, checkpoints.store, checkpoints.stop, checkpoints.log, open};
}

Outcome batch_outcome(const batch::Summary& summary) {
  Outcome outcome = assess(summary);
  if (summary.failed > 0) outcome.failure += "; their results are NaN, status.npy marks them, and the rest are good";
  return outcome;
}

void time_batch(Plan& plan, const Machine& machine, double flops, double arithmetic_seconds) {
  const auto bytes = static_cast<double>(plan.usage.to_device + plan.usage.from_device) / machine.workers;
  const Rates rates(machine);
  plan.seconds = std::max(arithmetic_seconds * machine.workers_per_card, bytes / rates.link);
  plan.stages = {{batch::stage_name, flops, plan.seconds}};
}

std::vector<std::string> warn_of_pages(const Hints& hints, std::initializer_list<const batch::StackFile*> stacks) {
  std::vector<std::string> warnings;
  for (const batch::StackFile* stack : stacks) {
    if (stack == nullptr || !stack->has_pages() || hints.count_last) continue;
    warnings.push_back(fmt::format(
        "{} is taken as {} item(s) of {} x {} along its last axis, as MATLAB keeps pages; --count-axis first or last "
        "settles it",
        stack->info().name, stack->count(), stack->rows(), stack->cols()));
  }
  return warnings;
}

std::vector<std::string> batch_results(const Arguments& arguments) {
  const batch::Options options = batch_options(arguments, ScalarType::float64, true);
  std::vector<std::string> files;
  for (const auto& form : batch::result_forms(batch_problem(arguments), {}, {}, options))
    files.push_back(form.name + ".npy");
  files.emplace_back(status_file);
  return with_copies(result_format(arguments), files);
}

std::unique_ptr<Problem> open_batch(const Arguments& arguments, const ReadOptions& reading) {
  std::vector<std::string> inputs = arguments.operands();
  if (batch_problem(arguments) != batch::Problem::eig || !arguments.has("overlap")) {
    return std::make_unique<BatchProblem>(arguments, inputs, share_reading(inputs, reading));
  }
  inputs.push_back(arguments.text("overlap"));
  return std::make_unique<BatchProblem>(arguments, inputs, std::vector(2, reading_of_each(reading, true)));
}

}  // namespace eigenstream
