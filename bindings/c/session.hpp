// What a caller's context is: settings, the workers that they lead to, and a job's way through them.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "bindings/c/status.hpp"
#include "eigenstream.h"
#include "mpi/claim.hpp"
#include "ooc/io/input/open.hpp"
#include "solver/eig.hpp"

namespace eigenstream::library {

class Worker;

/// For room on a full card. Not long, since it may be the caller that has filled it.
constexpr double seconds_to_wait_for_room = 30;

/// The request for work beside the caller's own arrays on this GPU, which needs little memory and should leave it room.
ResourceRequest confined_to(int gpu, ResourceRequest request, Index operand_bytes = 0);

class Session {
 public:
  /// With the default settings, and alone unless it is lent a communicator.
  explicit Session(Communicator* processes = nullptr);
  ~Session();

  void set(std::string_view name, std::string_view value);
  void set_communicator(int fortran_handle);
  void set_progress(eigenstream_progress progress, void* user);
  void cancel() noexcept { cancelled_ = true; }

  /// Collective. Runs a whole job, which fails on all processes or on none, and leaves its findings to this thread.
  void run_job(const std::function<void()>& job);

  // The rest is for a job to call.

  Communicator& processes() { return *processes_; }
  bool reports_progress() const { return progress_ != nullptr; }
  const ResourceRequest& request() const { return request_; }

  /// Before placement(): makes this GPU the only worker, for a job on arrays that are in its memory; or lifts that.
  void confine(std::optional<int> gpu);

  /// Collective.
  const Placement& placement();
  ReadOptions reading();

  /// Collective. Gives the workers the device memory that `plan` asks for, whose last call is for the machine that they
  /// then are. It leaves the readers of these inputs their share of the host budget.
  void equip(const std::vector<const Source*>& inputs, bool writes_files,
             const std::function<Demand(const Machine&)>& plan);

  /// Collective. Runs `work` on every worker of the last equip().
  void run(const std::vector<StageEstimate>& stages, const std::function<void(Context&, int local_index)>& work);

  /// A worker's place for the factor of the overlap matrix of this name, which is emptied if it held another's.
  std::shared_ptr<OverlapFactor>& kept_factor(int local_index, const std::string& name);

  void note(const std::string& figure, double value) { figures_[figure] = value; }

  /// For the caller, if the job succeeds.
  void warn(std::string warning) { warnings_.push_back(std::move(warning)); }

  /// Notes the check's figures, and throws unless it passed.
  void require_passed(const CheckResult& check);

 private:
  friend class Worker;
  class Claim;

  void release();
  void note_usage();
  void throw_if_cancelled() const;

  ResourceRequest request_;
  std::unique_ptr<Communicator> owned_processes_;
  Communicator* processes_;
  eigenstream_progress progress_ = nullptr;
  void* progress_user_ = nullptr;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> busy_ = false;

  std::optional<int> confined_;
  std::optional<Placement> placement_;
  std::vector<std::unique_ptr<Worker>> workers_;
  decltype(Findings::figures) figures_;
  std::vector<std::string> warnings_;
};

/// Runs a job of the C interface in the caller's context, or in one of its own.
int job_status(eigenstream_context* context, const std::function<void(Session&)>& job) noexcept;

}  // namespace eigenstream::library

struct eigenstream_context : eigenstream::library::Session {
  eigenstream_context() : Session(nullptr) {}
};
