// The way of every job, in the program and in the library: place, plan, solve, verify and publish.
#pragma once

#include "jobs/solve/record.hpp"
#include "jobs/solve/venue.hpp"
#include "ooc/io/input/input_watch.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream {

/// Whoever waits for a job.
struct Caller {
  Patience patience;
  /// Asked by each worker, with its rank among all and its place in this process. The answer may be empty.
  std::function<ProgressListener(int rank, int local_index)> listener = [](int /*rank*/, int /*local_index*/) {
    return ProgressListener();
  };
  bool traces = false;
};

/// For a reader beside a solver on this worker.
ReadOptions reading_on(const Resources& worker);

/// One for each process. The caller places it, opens the inputs and runs it; all but the getters is collective.
/// A subclass knows where the results go.
class Job {
 public:
  /// Its last call is for the machine that the job then has.
  using Planner = std::function<Plan(const Machine&)>;
  /// Called by every worker. It checks the result, and leaves files complete under their partial names.
  using Solver = std::function<Outcome(Context&, int local_index)>;

  Job(Communicator& processes, Venue& venue, Caller caller)
      : processes_(processes), venue_(venue), caller_(std::move(caller)) {}
  virtual ~Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Of `machine`, the placement fills in the workers.
  void place(Placement placement, const Machine& machine = {});
  const Placement& placement() const { return placement_; }

  /// Leaves the reader of this input its part of the host budget.
  void make_room_to_read(const MatrixInfo& matrix);

  /// The ranks must see the same in these files, which must not change until the result is published.
  InputWatch& watch(std::vector<InputFile> files, int threads) {
    return watch_.emplace(processes_, std::move(files), threads);
  }

  /// Allocates nothing.
  const Report& plan(const Planner& planner);

  /// Throws on all processes or on none, and unless the result is good.
  const Outcome& run(const Planner& planner, const Solver& solver);

 protected:
  /// Before the work, once the plan stands and has its memory.
  virtual void claim() {}
  /// After work that gave an outcome, good or not, from inputs that did not change.
  virtual void publish() {}
  /// While any exception is handled.
  virtual void abandon() {}

  /// On worker 0, when the work turns to another plan.
  void replan(Plan plan);

  /// What the outcome ends the job with, if it is not good.
  std::optional<Error> verdict() const;

  Communicator& processes_;
  Venue& venue_;
  Report report_;
  std::optional<InputWatch> watch_;
  std::string rejected_place_;                   ///< where a result that fails its check is kept, if it is
  Usage own_usage_;                              ///< of this process's workers
  std::vector<std::vector<TracedSpan>> traces_;  ///< of each of them, once they have begun to trace

 private:
  Demand plan_for(const Planner& planner, Index device_bytes);
  void adopt(Plan plan);
  void solve(const Solver& solver);
  void work(const Solver& solver, Context& context, int local_index, Usage& usage);

  Caller caller_;
  Placement placement_;
  Progress* first_progress_ = nullptr;  ///< of this process's first worker, while it works
};

}  // namespace eigenstream
