// What a caller's context is: settings, callbacks, and the workers that are kept between its jobs.
#pragma once

#include <atomic>
#include <deque>

#include "bindings/c/status.hpp"
#include "bindings/c/worker.hpp"
#include "eigenstream.h"
#include "jobs/solve/job.hpp"

namespace eigenstream::library {

/// For room on a full card. Not long, since it may be the caller that has filled it.
constexpr double seconds_to_wait_for_room = 30;

/// The request for work beside the caller's own arrays on this GPU, which needs little memory and should leave it room.
ResourceRequest confined_to(int gpu, ResourceRequest request, Index operand_bytes = 0);

class Session : public Workshop {
 public:
  /// With the default settings, and alone.
  Session();
  ~Session() override;

  void set(std::string_view name, std::string_view value);
  void set_communicator(int fortran_handle);
  void set_progress(eigenstream_progress progress, void* user);
  void cancel() noexcept { cancelled_ = true; }

  /// Collective. Runs a whole job, which fails on all processes or on none, and leaves its findings to this thread.
  void run_job(const std::function<void()>& job);

  /// The same among `processes`, with these settings, on the machine that `probe` shows. The devices stay for the next.
  void run_lent_job(Communicator& processes, const ResourceRequest& request, const MachineProbe& probe,
                    const std::function<void()>& job);

  // The rest is for a job to call.

  Communicator& processes() { return *processes_; }
  bool reports_progress() const { return progress_ != nullptr; }
  const ResourceRequest& request() const { return request_; }

  /// Calls the progress callback on the caller's thread, and lets every worker notice a cancellation.
  Caller caller();

  /// Of a job that has its memory.
  Worker& worker(int local_index) { return workers_.at(local_index); }

  void note(const std::string& figure, double value) { findings_.figures[figure] = value; }

  /// For the caller, if the job succeeds.
  void warn(const std::string& warning) { findings_.message += (findings_.message.empty() ? "" : "\n") + warning; }

 private:
  class Claim;

  void prepare(int local_index, const Resources& worker) override;
  void release(int local_index) override;
  void with_engine(int local_index, const Resources& worker, Communicator& team, Observer& observer,
                   const std::function<void(Context&)>& work) override;
  void throw_if_cancelled() const;

  ResourceRequest request_;
  std::unique_ptr<Communicator> owned_processes_;
  Communicator* processes_;
  eigenstream_progress progress_ = nullptr;
  void* progress_user_ = nullptr;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> busy_ = false;

  std::deque<Worker> workers_;
  Findings findings_;
};

/// Runs a job of the C interface in the caller's context, or in one of its own.
int job_status(eigenstream_context* context, const std::function<void(Session&)>& job) noexcept;

}  // namespace eigenstream::library

struct eigenstream_context : eigenstream::library::Session {};
