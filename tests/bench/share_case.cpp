// Times one worker's share of dense_to_band among many, on one device. The other workers are stood in for by random
// numbers that arrive at once, so this measures the kernels at their real sizes and no link. The result is meaningless.
#include <fmt/core.h>

#include "ooc/algebra/algebra.hpp"
#include "ooc/tiles/link.hpp"
#include "solver/plan/direct_cost.hpp"
#include "solver/plan/plan.hpp"
#include "solver/state/stages.hpp"
#include "solver/to_band/to_band.hpp"
#include "tests/bench/solver_bench.hpp"

namespace eigenstream::bench {
namespace {

/// Matrices of any size out of one long random column. Their entries have the size of those of a panel's V.
class RandomMatrices {
 public:
  RandomMatrices(Context& context, const ProblemSize& problem)
      : numbers_(context, problem.n + starts + most_columns * stride, 1, problem.type) {
    fill_random(context, context.compute(), numbers_.matrix, 1);
    copy(context.compute(), numbers_.matrix, numbers_.matrix, 1 / std::sqrt(static_cast<double>(problem.n)));
    context.compute().synchronize();
  }

  void fill(Queue& queue, AnyView matrix, bool added) {
    start_ = (start_ + 100'003) % starts;
    const AnyView some{numbers_.matrix.row_range({start_, start_}).data, matrix.rows, matrix.cols, stride, matrix.type};
    added ? add_scaled(queue, some, matrix, 1) : copy(queue, some, matrix);
  }

 private:
  static constexpr Index starts = 1 << 20;
  static constexpr Index most_columns = 1 << 15;
  static constexpr Index stride = 67;

  Allocated<OneMatrix> numbers_;
  Index start_ = 0;
};

class RandomLink final : public Link {
 public:
  RandomLink(Queue& network, RandomMatrices& source) : network_(network), source_(source) {}
  void exchange(Consignments /*leaving*/, Consignments arriving) override {
    for (const Consignment& each : arriving) source_.fill(network_, each.matrix, each.added);
  }

 private:
  Queue& network_;
  RandomMatrices& source_;
};

/// Worker 0, which has the most tiles.
class FirstOfMany final : public Communicator, public LinkMaker {
 public:
  explicit FirstOfMany(int workers) : workers_(workers) {}
  int rank() const override { return 0; }
  int size() const override { return workers_; }
  void broadcast(std::span<std::byte> /*bytes*/, int /*root*/) override {}
  void all_reduce(std::span<float> /*values*/, Reduction /*reduction*/) override {}
  void all_reduce(std::span<double> /*values*/, Reduction /*reduction*/) override {}
  void barrier() override {}
  void deliver(std::span<const Parcel> /*leaving*/, std::span<const Parcel> /*arriving*/) override {}
  [[noreturn]] void fail(std::exception_ptr error) override { std::rethrow_exception(error); }

  std::unique_ptr<Link> make_link(Context& context) override {
    return std::make_unique<RandomLink>(context.device().queue(Lane::network), *source);
  }

  RandomMatrices* source = nullptr;

 private:
  int workers_;
};

/// Ends the stage once a part of its work is done, and takes the rest to run at the same rate.
struct Extrapolation final : Observer {
  void stage_started(const std::string& /*stage*/) override {
    start = omp_get_wtime();
    done = 0;
  }
  void advanced(const std::string& /*stage*/, double fraction) override {
    done += fraction;
    seconds = (omp_get_wtime() - start) / done;
    if (part < 1 && done >= part) throw Error(ExitCode::interrupted, "enough has been timed");
  }
  void stage_finished(const std::string& /*stage*/, double elapsed) override { seconds = elapsed; }

  double part = 1;
  double start = 0;
  double done = 0;
  double seconds = 0;
};

}  // namespace

void run_share_case(Run& run, Case settings) {
  const int workers = narrow(settings.take("share"));
  const double part = static_cast<double>(settings.take("permille", 1000)) / 1000;
  const Setup setup(run, settings);
  Machine machine{.worker = setup.budgeted, .workers = workers, .network_bytes = 1e15};
  machine.worker.transport = Transport::nccl;
  const MatrixInfo info{.rows = setup.n, .cols = setup.n};
  const EigOptions options{.type = setup.type, .vectors = setup.vectors, .method = Method::direct};
  const ProblemSize problem = size_of_problem(info, options, workers);
  Blocking sizes = plan_eig(info, options, machine).blocking;
  sizes.tile = settings.take("tile", sizes.tile);
  sizes.panels_held = settings.take("held", sizes.panels_held);
  sizes.look_ahead = settings.take("ahead", sizes.look_ahead ? 1 : 0) != 0;
  settings.reject_the_rest();
  const SolverPlan plan = estimate_direct(problem, sizes, machine);

  FirstOfMany team(workers);
  Extrapolation timer;
  Context context(machine.worker, team, timer, &run.equipment);
  RandomMatrices source(context, problem);
  team.source = &source;
  const auto reduce = [&](Index n) {
    ProblemSize some = problem;
    some.n = n;
    Solve solve({context, some, plan});
    TiledMatrix matrix(context, some, sizes.tile);
    matrix.sweep_stacked(
        context, {}, Access::overwrite,
        [&](Queue& queue, Range /*rows*/, Range /*cols*/, AnyView block) { source.fill(queue, block, false); });
    context.scheduler().finish_tasks();
    reduce_to_band(solve, std::move(matrix));
  };
  reduce(std::min(setup.n, 16 * sizes.wide_band * sizes.panels_held));
  timer.part = part;
  try {
    reduce(setup.n);
  } catch (const Error& error) {
    if (error.code() != ExitCode::interrupted) throw;
  }

  const StageEstimate& planned = *std::ranges::find(plan.stages, stage::dense_to_band, &StageEstimate::name);
  fmt::print("  tile {}, band {}, held {}{}{}\n", sizes.tile, sizes.wide_band, sizes.panels_held,
             sizes.look_ahead ? ", look-ahead" : "", plan.streamed ? ", streamed" : "");
  fmt::print("  {:<20}{:10.5f} s (planned {:8.4f}){:8.3f} TFLOP/s for each worker\n", planned.name, timer.seconds,
             planned.seconds, planned.flops / workers / timer.seconds * 1e-12);
  run.figures.push_back({"share", timer.seconds, {{planned.name, timer.seconds, planned.flops / workers}}});
}

}  // namespace eigenstream::bench
