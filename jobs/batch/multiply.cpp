// batch multiply: frames from a file or a pipe, through a Multiplier, to product.npy or standard output.
#include <fmt/core.h>

#include "batch/multiply/multiplier.hpp"
#include "jobs/batch/problems.hpp"
#include "jobs/batch/product_audit.hpp"
#include "jobs/command/machine.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/report/console.hpp"
#include "jobs/report/summary.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/algebra/accuracy.hpp"
#include "ooc/io/input/agreement.hpp"

namespace eigenstream {
namespace {

/// Small frames from a file go together, up to about this much.
constexpr Index frames_step_bytes = 4 * mebibyte;

/// Takes the products of the frames from `first` on.
using Answer = std::function<void(Index first, batch::ConstStackView products)>;

/// For FIXED and for FRAMES.
std::pair<ReadOptions, ReadOptions> multiply_reading(const Arguments& arguments, const ReadOptions& reading) {
  const auto& inputs = arguments.operands();
  auto shares = share_reading({inputs.back(), inputs.front()}, reading);
  if (Frames::is_stream(inputs.back(), reading.hints)) {
    shares[0].hints = reading.hints;
    shares[1].hints = {};
  }
  shares[0].host_bytes = shares[1].host_bytes = reading.host_bytes / 2;
  return {shares[1], shares[0]};
}

void write_products(batch::StackWriter& file, Index first, batch::ConstStackView products) {
  const Index entries = products.shape.item_entries();
  if (products.is_dense(Order::row_major)) {
    return file.write(0, first, {products.data, entries, products.shape.count, entries, products.type});
  }
  constexpr Index most_entries = 1 << 16;
  std::vector<std::byte> memory(std::min(most_entries, entries * products.shape.count) * size_of(products.type));
  for (const Range items : split({0, products.shape.count}, std::max<Index>(most_entries / entries, 1))) {
    for (const Range part : split({0, entries}, most_entries)) {
      const AnyView reordered(memory.data(), part.size(), items.size(), part.size(), products.type);
      gather(products, part.begin, items.begin, reordered);
      file.write(part.begin, first + items.begin, reordered);
    }
  }
}

class MultiplyProblem final : public ItemsProblem {
 public:
  MultiplyProblem(const Arguments& arguments, const std::pair<ReadOptions, ReadOptions>& reading)
      : fixed_(open_source(arguments.operands().front(), reading.first)),
        frames_(std::make_unique<Frames>(arguments.operands().back(), reading.second)),
        info_(fixed_->info()),
        type_(working_type(arguments, common_type(info_.type, frames_->type()))),
        verify_(verify_choices<batch::Verify>.parse(arguments.text("verify"))),
        warnings_(warn_of_pages(reading.second.hints, {frames_->stack()})),
        export_(result_format(arguments), info_, reading.first, {product(frames_->count().value_or(0))}) {
    if (frames_->stack() != nullptr) info_.decoded = info_.decoded + frames_->stack()->info().decoded;
    if (frames_->rows() != matrix().cols) {
      throw usage_error(fmt::format("{} has {} columns, but a frame of {} is {} x {}", matrix().name, matrix().cols,
                                    frames_->name(), frames_->rows(), frames_->cols()),
                        "a frame needs that many rows, and a stack of vectors the shape (count, rows, 1)");
    }
  }

  const MatrixInfo& matrix() const override { return info_; }
  std::vector<std::string> warnings() const override { return warnings_; }

  Plan plan(const Machine& machine, const StopOptions& /*stop*/, const CheckpointNumbers& /*resume*/) override {
    const Index count = frames_->count().value_or(1);
    const Index arena = arena_bytes(machine.worker);
    const Index size = size_of(type_);
    const Index rows = matrix().rows;
    Plan plan{
        .subject = fmt::format("{} x {}, times frames of {} x {}", rows, matrix().cols, matrix().cols, frames_->cols()),
        .method = "direct",
        .type = type_,
        .usage = {.device_peak =
                      batch::multiplier_bytes(rows, matrix().cols, type_, arena) + machine.worker.device_bytes - arena,
                  .host_peak = frames_per_step(machine.worker) * frame_bytes() + staging_bytes(machine.worker),
                  .to_device = (rows * machine.workers + count * frames_->cols()) * matrix().cols * size,
                  .from_device = count * rows * frames_->cols() * size}};
    if (frames_->count()) plan.checkpoint_bytes = batch::checkpoint_bytes;
    plan.copy_bytes = export_.copy_bytes();
    plan.result_bytes = export_.bytes();
    const double usual_rate = machine.worker.kind == DeviceKind::cuda ? 4e13 : 3e10 * Rates(machine).cores;
    const double rate = machine.gemm_flops > 0 ? machine.gemm_flops : usual_rate;
    time_batch(plan, machine, flops(count), flops(count) / rate / machine.workers);
    return plan;
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    const Index count = frames_->count().value_or(0);
    batch::Legs legs = open_legs(workers, directory.path(), std::array{product(count)}, count, checkpoints);
    batch::StackWriter& file = legs.files().front();
    Index written = 0;
    const auto answer = [&](Index first, batch::ConstStackView products) {
      written = first + products.shape.count;
      write_products(file, first, products);
    };
    Outcome outcome = answer_all(context, answer, &legs);
    if (!frames_->count() && workers.rank() == 0) file.set_shape(product(written).shape);
    file.flush();
    export_.write(workers, directory.path());
    return outcome;
  }

  Verdict verify(const Audit& audit) const override {
    const Index count = frames_->count().value_or(audit.report.frames);
    if (count == 0) throw usage_error(audit.directory.string() + " holds no products, so there is nothing to check");
    return audit_products(audit, *fixed_, *frames_, *open_result(audit, product(count), count));
  }

  /// Collective. The workers share a file's frames; a pipe is worker 0's alone, and cannot be resumed.
  Outcome answer_all(Context& context, const Answer& answer, batch::Legs* legs = nullptr) const {
    Communicator& workers = context.workers();
    const auto count = frames_->count();
    batch::Ledger ledger(count.value_or(1), accuracy_bound(std::max(matrix().rows, matrix().cols), type_));
    Latencies latencies;
    double busy_seconds = 0;
    context.stage(batch::stage_name, [&] {
      std::optional<Station> station;
      if (workers.rank() < ledger.count()) station.emplace(context, *this);
      const batch::LegWork work = [&](Range share, double weight) {
        if (!count) std::tie(share, weight) = std::pair(Range{0, std::numeric_limits<Index>::max()}, 0.0);
        busy_seconds += answer_share(context, station.value(), share, weight, latencies, answer);
        ledger.add_errors(station.value().multiplier.residual());
      };
      run_items(workers, count ? legs : nullptr, ledger, frames_per_step(context.resources()), work);
    });
    latencies.merge(workers);
    const batch::Summary summary = ledger.total(workers);
    Outcome outcome = describe(latencies, workers.max(busy_seconds));
    outcome.check = {.bound = summary.bound, .residual = summary.residual};
    outcome.failure = broadcast_words(workers, {workers.rank() == 0 ? frames_->truncation() : ""}).front();
    return outcome;
  }

 private:
  ResultArray product(Index count) const {
    return {product_file, frames_->product_shape(count, info_.rows), Element::of(type_)};
  }

  Index frame_bytes() const { return (matrix().rows + matrix().cols) * frames_->cols() * size_of(type_); }

  double flops(Index frames) const {
    return static_cast<double>(matrix().rows * matrix().cols) * static_cast<double>(frames_->cols()) *
           static_cast<double>(frames) * (is_complex_type(type_) ? 8 : 2);
  }

  Index frames_per_step(const Resources& worker) const {
    const Index room = round_down(worker.host_bytes - staging_bytes(worker), page_bytes);
    if (frame_bytes() > room) {
      throw usage_error(fmt::format("a frame and its product take {} of host memory, and the budget leaves {}",
                                    format_bytes(frame_bytes()), format_bytes(std::max<Index>(room, 0))),
                        "raise --host-memory, or cut the frames into narrower ones");
    }
    return std::clamp<Index>(std::min(room, frames_step_bytes) / frame_bytes(), 1,
                             std::max<Index>(frames_->count().value_or(1), 1));
  }

  /// A worker's multiplier, and pinned memory for a step of frames and their products.
  struct Station {
    Station(Context& context, const MultiplyProblem& problem)
        : multiplier(context, *problem.fixed_, {problem.type_, problem.frames_->order(), problem.verify_}),
          buffer(context.allocate_pinned(problem.frames_per_step(context.resources()) * problem.frame_bytes())) {
      if (!buffer) throw usage_error("the host budget has no room for a frame and its product", "raise --host-memory");
      const auto stack = [&](std::byte* data, Index rows) {
        const batch::StackShape shape{problem.frames_per_step(context.resources()), rows, problem.frames_->cols()};
        return batch::StackView{data, problem.type_, shape, dense_strides(shape, problem.frames_->order())};
      };
      frames = stack(buffer->bytes().data(), multiplier.cols());
      products = stack(frames.items({frames.shape.count, frames.shape.count}).data, multiplier.rows());
      // The libraries start on their first call, which the first frame should not pay for.
      std::fill(frames.data, products.data, std::byte{0});
      multiplier.multiply(frames.items({0, 1}), products.items({0, 1}));
    }

    batch::Multiplier multiplier;
    HostPool::Buffer buffer;
    batch::StackView frames;
    batch::StackView products;
  };

  /// A frame's latency runs from when it is in memory until its checked product is. Returns their sum over the steps.
  double answer_share(Context& context, Station& station, Range share, double weight, Latencies& latencies,
                      const Answer& answer) const {
    const Index step = station.frames.shape.count;
    const Index entries = station.frames.shape.item_entries();
    double total = 0;
    for (Index first = share.begin; first < share.end; first += step) {
      const Index count = std::min(step, share.end - first);
      if (!frames_->read(first, {station.frames.data, entries, count, entries, type_})) break;
      const Stopwatch clock;
      station.multiplier.multiply(station.frames.items({0, count}), station.products.items({0, count}));
      const double seconds = clock.seconds();
      latencies.add(seconds, count);
      total += seconds;
      answer(first, station.products.items({0, count}));
      context.scheduler().run(Task{.enqueue = [](Queue& /*queue*/) {}, .share = weight * static_cast<double>(count)});
    }
    return total;
  }

  /// The times are those of this run's frames, and the count is the whole job's.
  Outcome describe(const Latencies& latencies, double busy_seconds) const {
    const Index frames = latencies.frames();
    const Index all = frames_->count().value_or(frames);
    Outcome outcome{.rows = {{"frames", std::to_string(all)}}, .details = {{"frames.count", all}}};
    if (frames == 0) return outcome;
    const double median = latencies.quantile(0.5);
    const double tail = latencies.quantile(0.99);
    const double rate = flops(frames) / busy_seconds / 1e9;
    outcome.rows.emplace_back("latency",
                              fmt::format("median {:.3g} ms, 99th percentile {:.3g} ms", 1e3 * median, 1e3 * tail));
    outcome.rows.emplace_back("rate", fmt::format("{:.4g} GFLOP/s", rate));
    outcome.details.insert(outcome.details.end(),
                           {{"frames.latency_median", median}, {"frames.latency_p99", tail}, {"frames.gflops", rate}});
    return outcome;
  }

  std::unique_ptr<Source> fixed_;
  std::unique_ptr<Frames> frames_;
  MatrixInfo info_;
  ScalarType type_;
  batch::Verify verify_;
  std::vector<std::string> warnings_;
  Export export_;
};

void write_product_to_pipe(Index /*first*/, batch::ConstStackView products) {
  const auto bytes = static_cast<std::size_t>(products.shape.count * products.strides.item * size_of(products.type));
  if (std::fwrite(products.data, 1, bytes, stdout) != bytes || std::fflush(stdout) != 0) {
    throw machine_error("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

}  // namespace

std::unique_ptr<Problem> open_multiply(const Arguments& arguments, const ReadOptions& reading) {
  if (arguments.text("output") == "-") {
    throw usage_error("-o - is for a command that runs on its own, not for a plan, a job file or a server",
                      "name a directory");
  }
  return std::make_unique<MultiplyProblem>(arguments, multiply_reading(arguments, reading));
}

void run_multiply(const Arguments& arguments, Communicator& processes) {
  if (arguments.text("output") != "-") return run_job(arguments, processes);
  if (arguments.text("output-format") != "npy") {
    throw usage_error("with -o - the products are raw numbers", "name a directory, or leave out --output-format");
  }
  if (arguments.has("dry-run") || describes_cluster(arguments)) {
    Arguments planned = arguments;
    planned.erase("output");
    return run_job(planned, processes);
  }
  if (arguments.has("json") || arguments.has("trace")) {
    throw usage_error("with -o - there is no report and no trace", "name a directory, or leave out --json and --trace");
  }
  // Products must leave in their order, so one device makes them all.
  if (processes.rank() != 0) return;
  SelfCommunicator self;
  Placement placement = place_workers(self, resource_request(arguments, arguments.text("scratch")));
  for (const auto& note : placement.notes) log_line(note);
  placement.smallest = placement.workers.front();
  placement.workers.resize(1);
  placement.total_workers = 1;
  ReadOptions reading = reading_for(arguments, placement.smallest);
  reading.log = log_line;
  MultiplyProblem problem(arguments, multiply_reading(arguments, reading));
  for (const auto& warning : problem.warnings()) log_line("warning: " + warning);
  Venue venue;
  Job job(self, venue, {.patience = console_caller(self).patience});
  job.place(placement);
  job.make_room_to_read(problem.matrix());
  std::string truncation;
  const Outcome& outcome = job.run([&](const Machine& machine) { return problem.plan(machine, {}, {}); },
                                   [&](Context& context, int /*local_index*/) {
                                     Outcome answered = problem.answer_all(context, write_product_to_pipe);
                                     truncation = std::exchange(answered.failure, "");
                                     return answered;
                                   });
  for (const auto& [label, text] : outcome.rows) log_line(fmt::format("{}: {}", label, text));
  log_line("check: " + describe_check(outcome.check));
  if (!truncation.empty()) throw usage_error(truncation);
}

}  // namespace eigenstream
