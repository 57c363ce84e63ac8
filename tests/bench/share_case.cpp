// Times one worker's share of the direct method's stages among many, on one device. Random numbers stand in for what
// the other workers send, so the kernels have their real sizes, and the results mean nothing. An exchange takes the
// plan's latency, and no time for its bytes: the plan says what those add.
#include <fmt/core.h>

#include "ooc/algebra/algebra.hpp"
#include "ooc/tiles/link.hpp"
#include "solver/chase/final_chase.hpp"
#include "solver/chase/narrow_band.hpp"
#include "solver/plan/direct_cost.hpp"
#include "solver/plan/plan.hpp"
#include "solver/state/stages.hpp"
#include "solver/to_band/to_band.hpp"
#include "solver/vectors/slabs.hpp"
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

/// Like NCCL's link, it keeps the worker's thread until an exchange is over.
class RandomLink final : public Link {
 public:
  RandomLink(Queue& network, RandomMatrices& source, double latency)
      : network_(network), source_(source), latency_(latency) {}

  void exchange(Consignments /*leaving*/, Consignments arriving) override {
    for (const Consignment& each : arriving) source_.fill(network_, each.matrix, each.added);
    const Event arrived = network_.record();
    while (!arrived->reached()) std::this_thread::yield();
    for (const double end = omp_get_wtime() + latency_; omp_get_wtime() < end;) std::this_thread::yield();
  }

 private:
  Queue& network_;
  RandomMatrices& source_;
  double latency_;
};

/// Worker 0, which has the most tiles.
class FirstOfMany final : public Communicator, public LinkMaker {
 public:
  FirstOfMany(int workers, double latency) : workers_(workers), latency_(latency) {}
  int rank() const override { return 0; }
  int size() const override { return workers_; }
  void broadcast(std::span<std::byte> /*bytes*/, int /*root*/) override {}
  void all_reduce(std::span<float> /*values*/, Reduction /*reduction*/) override {}
  void all_reduce(std::span<double> /*values*/, Reduction /*reduction*/) override {}
  void barrier() override {}
  void deliver(std::span<const Parcel> /*leaving*/, std::span<const Parcel> /*arriving*/) override {}
  [[noreturn]] void fail(std::exception_ptr error) override { std::rethrow_exception(error); }

  std::unique_ptr<Link> make_link(Context& context) override {
    return std::make_unique<RandomLink>(context.device().queue(Lane::network), *source, latency_);
  }

  RandomMatrices* source = nullptr;

 private:
  int workers_;
  double latency_;
};

/// Ends a stage after `limit` seconds, and takes the rest of it to run at the rate since its first progress.
struct Extrapolation final : Observer {
  void stage_started(const std::string& /*stage*/) override {
    start = omp_get_wtime();
    done = 0;
  }
  void advanced(const std::string& /*stage*/, double fraction) override {
    const double elapsed = omp_get_wtime() - start;
    if (done == 0) first = {elapsed, fraction};
    done += fraction;
    if (limit == 0 || elapsed < limit || done < 2 * first.second) return;
    seconds = elapsed + (1 - done) * (elapsed - first.first) / (done - first.second);
    throw Error(ExitCode::interrupted, "enough has been timed");
  }
  void stage_finished(const std::string& /*stage*/, double elapsed) override {
    seconds = elapsed;
    done = 1;
  }

  double limit = 0;
  double start = 0;
  std::pair<double, double> first;  ///< its time and its fraction
  double done = 0;
  double seconds = 0;
};

void run_to_band(Solve& solve, RandomMatrices& source) {
  TiledMatrix matrix(solve.context, solve.problem, solve.blocking().tile);
  matrix.sweep_stacked(
      solve.context, {}, Access::overwrite,
      [&](Queue& queue, Range /*rows*/, Range /*cols*/, AnyView block) { source.fill(queue, block, false); });
  solve.context.scheduler().finish_tasks();
  reduce_to_band(solve, std::move(matrix));
}

void fill_blocks(const Solve& solve, RandomMatrices& source, ColumnBlocks& blocks, Index first = 0) {
  blocks.store(solve.context, {first, solve.problem.n},
               [&](Queue& queue, Range /*rows*/, Range /*cols*/, AnyView part) { source.fill(queue, part, false); });
  solve.context.scheduler().finish_tasks();
}

Band random_band(const Solve& solve, RandomMatrices& source, Index width) {
  Band band{empty_band(solve, width)};
  fill_blocks(solve, source, band.columns);
  return band;
}

/// One round, which is stopped within the `part` of the reflectors that it applies first.
void run_back(Solve& solve, RandomMatrices& source, Phase phase, const char* name, double part) {
  Allocated<SlabBuffers> buffers(solve.context, solve.problem, solve.blocking());
  const Range columns{0, solve.blocking().slab};
  const AnyView slab = buffers.slabs.right.col_range(columns);
  source.fill(solve.context.compute(), slab, false);
  const Rotation rotation = keep_reflectors(solve, phase);
  const Index unused = std::llround(static_cast<double>(solve.problem.n) * (1 - std::sqrt(part)));
  fill_blocks(solve, source, rotation->right.columns, round_down(unused, solve.blocking().block));
  Slab{solve, buffers, Side::right, columns, slab, 1}.apply(rotation, name);
}

struct SharedStage {
  const char* setting;
  const char* name;
  std::function<void(Solve&, RandomMatrices&, double part)> run;
  bool in_rounds = false;
};

std::vector<SharedStage> shared_stages() {
  const auto back = [](Phase phase, const char* name) {
    const auto run = [=](Solve& solve, auto& source, double part) { run_back(solve, source, phase, name, part); };
    return SharedStage{"back", name, run, true};
  };
  return {
      {"reduce", stage::dense_to_band, [](Solve& solve, auto& source, double /*part*/) { run_to_band(solve, source); }},
      {"chase", stage::narrow_band,
       [](Solve& solve, auto& source, double /*part*/) {
         narrow_band(solve, random_band(solve, source, solve.blocking().wide_band));
       }},
      {"chase", stage::chase(false),
       [](Solve& solve, auto& source, double /*part*/) {
         chase_to_diagonals(solve, random_band(solve, source, solve.blocking().band));
       }},
      back(Phase::band_to_tridiagonal, stage::back_chase(false)),
      back(Phase::narrow_band, stage::back_narrow),
      back(Phase::dense_to_band, stage::back_dense)};
}

}  // namespace

void run_share_case(Run& run, Case settings) {
  const int workers = narrow(settings.take("share"));
  const double limit = static_cast<double>(settings.take("ms")) / 1e3;
  Setup setup(run, settings);
  setup.budgeted.threads = narrow(settings.take("threads", setup.budgeted.threads));
  Machine machine{
      .worker = setup.budgeted, .workers = workers, .network_bytes = 1e9 * static_cast<double>(settings.take("link"))};
  machine.worker.transport = setup.cuda ? Transport::nccl : Transport::mpi;
  const MatrixInfo info{.rows = setup.n, .cols = setup.n};
  const EigOptions options{.type = setup.type, .vectors = setup.vectors, .method = Method::direct};
  const ProblemSize problem = size_of_problem(info, options, workers);
  Blocking sizes = plan_eig(info, options, machine).blocking;
  sizes.tile = settings.take("tile", sizes.tile);
  sizes.panels_held = settings.take("held", sizes.panels_held);
  sizes.look_ahead = settings.take("ahead", sizes.look_ahead ? 1 : 0) != 0;
  sizes.chase_convoy = settings.take("convoy", sizes.chase_convoy);
  sizes.slab = settings.take("slab", sizes.slab);
  auto stages = shared_stages();
  std::erase_if(stages, [&](const SharedStage& each) { return !settings.has(each.setting); });
  for (const SharedStage& each : stages) settings.take(each.setting);
  settings.reject_the_rest();
  if (stages.empty()) throw usage_error("share needs reduce, chase or back");
  const SolverPlan linked = estimate_direct(problem, sizes, machine);
  machine.network_bytes = 1e15;
  const SolverPlan plan = estimate_direct(problem, sizes, machine);
  fmt::print("  tile {}, bands {} and {}, held {}{}, convoy {}, slab {}{}\n", sizes.tile, sizes.wide_band, sizes.band,
             sizes.panels_held, sizes.look_ahead ? ", look-ahead" : "", sizes.chase_convoy, sizes.slab,
             plan.streamed ? ", streamed" : "");

  FirstOfMany team(workers, CostModel(problem, sizes, machine, Method::direct).exchange_seconds());
  Extrapolation timer;
  Context context(machine.worker, team, timer, &run.equipment);
  RandomMatrices source(context, problem);
  team.source = &source;
  const auto time_stage = [&](const SharedStage& each, double planned) {
    const double rounds =
        each.in_rounds ? static_cast<double>(problem.vectors) / static_cast<double>(workers * sizes.slab) : 1;
    for (const bool warm_up : {true, false}) {
      ProblemSize some = problem;
      if (warm_up) some.n = std::min(setup.n, 16 * sizes.wide_band * sizes.panels_held);
      timer.limit = warm_up ? 0 : limit;
      try {
        Solve solve({context, some, plan});
        each.run(solve, source, timer.limit > 0 ? std::min(1.0, 8 * limit * rounds / planned) : 1);
      } catch (const Error& error) {
        if (error.code() != ExitCode::interrupted) throw;
      }
    }
    return std::pair(timer.seconds * rounds, timer.done / rounds);
  };
  for (std::size_t k = 0; k < plan.stages.size(); ++k) {
    const StageEstimate& planned = plan.stages[k];
    const auto timed = std::ranges::find(stages, std::string(planned.name), &SharedStage::name);
    const auto [seconds, part] =
        timed == stages.end() ? std::pair(planned.seconds, 0.0) : time_stage(*timed, planned.seconds);
    const double link = linked.stages.at(k).seconds - planned.seconds;
    fmt::print("  {:<20}{:10.5f} s (planned {:8.4f}, link {:+.4f}){:8.3f} TFLOP/s, from {:.1f}% of it\n", planned.name,
               seconds, planned.seconds, link, planned.flops / workers / seconds * 1e-12, 100 * part);
    run.figures.push_back({.name = planned.name,
                           .seconds = seconds,
                           .counts = {{"planned_ms", std::llround(1e3 * planned.seconds)},
                                      {"link_ms", std::llround(1e3 * link)},
                                      {"timed_ppm", std::llround(1e6 * part)}}});
  }
}

}  // namespace eigenstream::bench
