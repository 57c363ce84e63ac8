#include "bindings/c/session.hpp"

#include <fmt/core.h>

#include "bindings/c/settings.hpp"
#include "bindings/c/thread.hpp"
#include "bindings/c/worker.hpp"
#include "mpi/world.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/io/input/reader_budget.hpp"

namespace eigenstream::library {

/// The session, for the length of one call.
class Session::Claim {
 public:
  explicit Claim(Session& session) : busy_(session.busy_) {
    if (busy_.exchange(true))
      throw usage_error("the context is running a job", "give each thread a context of its own");
  }
  ~Claim() { busy_ = false; }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

 private:
  std::atomic<bool>& busy_;
  CallersThread callers_;
};

ResourceRequest confined_to(int gpu, ResourceRequest request, Index operand_bytes) {
  if (request.device == DeviceKind::cpu) {
    throw usage_error("an array is in a GPU's memory, but the device is set to cpu", "copy it to the host");
  }
  request.device = DeviceKind::cuda;
  request.gpus = {gpu};
  request.device_bytes = request.device_bytes.value_or(operand_bytes + gibibyte);
  return request;
}

Session::Session(Communicator* processes)
    : request_(default_request()),
      owned_processes_(std::make_unique<SelfCommunicator>()),
      processes_(processes != nullptr ? processes : owned_processes_.get()) {}

Session::~Session() {
  const CallersThread callers;
  release();
}

void Session::release() {
  workers_.clear();
  placement_.reset();
}

void Session::set(std::string_view name, std::string_view value) {
  const Claim claim(*this);
  apply_setting(request_, name, value);
  release();
}

void Session::set_communicator(int fortran_handle) {
  const Claim claim(*this);
  release();
  owned_processes_ = adopt_communicator(fortran_handle);
  processes_ = owned_processes_.get();
}

void Session::set_progress(eigenstream_progress progress, void* user) {
  const Claim claim(*this);
  progress_ = progress;
  progress_user_ = user;
}

void Session::run_job(const std::function<void()>& job) {
  const Claim claim(*this);
  figures_.clear();
  warnings_.clear();
  const auto hand_over = [&] {
    cancelled_ = false;
    last_findings().figures = figures_;
  };
  try {
    together(*processes_, [&] {
      // A setting that one rank alone has changed makes all of them place their workers again.
      if (processes_->max(placement_ ? 0 : 1) > 0) release();
      job();
      note_usage();
    });
  } catch (...) {
    // The engines may have stopped at different points, and must agree on whether they hold a factor.
    for (const auto& worker : workers_) worker->drop_engine();
    hand_over();
    throw;
  }
  hand_over();
  std::string& message = last_findings().message;
  if (placement_) warnings_.insert(warnings_.begin(), placement_->warnings.begin(), placement_->warnings.end());
  for (const auto& warning : warnings_) message += (message.empty() ? "" : "\n") + warning;
}

const Placement& Session::placement() {
  if (placement_) return *placement_;
  return placement_.emplace(place_workers(*processes_, confined_ ? confined_to(*confined_, request_) : request_));
}

void Session::confine(std::optional<int> gpu) {
  if (gpu && processes_->size() > 1) {
    throw usage_error("a batch in a GPU's memory cannot be shared among ranks", "use a context without a communicator");
  }
  if (std::exchange(confined_, gpu) != gpu) release();
}

std::shared_ptr<OverlapFactor>& Session::kept_factor(int local_index, const std::string& name) {
  return workers_[local_index]->kept_factor(name);
}

ReadOptions Session::reading() {
  const Resources& worker = placement().smallest;
  return {worker.threads, worker.host_bytes / reader_share, request_.scratch};
}

void Session::equip(const std::vector<const Source*>& inputs, bool writes_files,
                    const std::function<Demand(const Machine&)>& plan) {
  const auto beside_readers = [&](Resources worker) {
    const Resources whole = worker;
    for (const Source* input : inputs) {
      if (input != nullptr) worker.host_bytes -= whole.host_bytes - beside_reader(input->info(), whole).host_bytes;
    }
    return worker;
  };
  const Placement& placed = placement();
  while (workers_.size() < placed.workers.size()) workers_.push_back(std::make_unique<Worker>(*this, workers_.empty()));
  const auto with_budget = [&](const Resources& placed_worker, Index device_bytes) {
    Resources worker = beside_readers(placed_worker);
    worker.device_bytes = device_bytes;
    return worker;
  };
  const auto plan_for = [&](Index bytes) {
    return plan({.worker = with_budget(placed.smallest, bytes),
                 .workers = placed.total_workers,
                 .workers_per_card = placed.workers_per_card,
                 .writes_files = writes_files});
  };
  claim_devices(*processes_, placed,
                {.plan = plan_for,
                 .equip = [&](int i, Index bytes) { workers_[i]->start_job(with_budget(placed.workers[i], bytes)); },
                 .release = [&] { std::ranges::for_each(workers_, &Worker::release_device); },
                 .held = workers_.front()->held_bytes(),
                 .patience = seconds_to_wait_for_room,
                 .waiting = [&](Index /*room*/) { throw_if_cancelled(); }});
}

void Session::throw_if_cancelled() const {
  if (cancelled_) throw Error(ExitCode::interrupted, "the job was cancelled");
}

void Session::run(const std::vector<StageEstimate>& stages, const std::function<void(Context&, int)>& work) {
  run_team(*processes_, narrow(workers_.size()), [&](Communicator& team, int local_index) {
    workers_[local_index]->run(team, stages, [&](Context& context) { work(context, local_index); });
  });
}

void Session::require_passed(const CheckResult& check) {
  note("bound", check.bound);
  if (check.residual) note("residual", *check.residual);
  if (check.orthogonality) note("orthogonality", *check.orthogonality);
  if (check.passed) return;
  if (!check.cause.empty()) throw Error(ExitCode::check, check.cause, check.fix);
  throw Error(
      ExitCode::check,
      fmt::format("the result failed its check, with a residual of {:.2g} and a loss of orthogonality of {:.2g} "
                  "against a bound of {:.2g}",
                  check.residual.value_or(0), check.orthogonality.value_or(0), check.bound),
      "do not use it: try another method or device");
}

void Session::note_usage() {
  for (const auto& worker : workers_) {
    const Usage usage = worker->take_usage();
    figures_["device_peak"] = std::max(figures_["device_peak"], static_cast<double>(usage.device_peak));
    figures_["host_peak"] += static_cast<double>(usage.host_peak);
    figures_["to_device"] += static_cast<double>(usage.to_device);
    figures_["from_device"] += static_cast<double>(usage.from_device);
    figures_["disk_read"] += static_cast<double>(usage.disk_read);
    figures_["disk_written"] += static_cast<double>(usage.disk_written);
    figures_["gpus"] += worker->resources().kind == DeviceKind::cuda ? 1 : 0;
  }
}

int job_status(eigenstream_context* context, const std::function<void(Session&)>& job) noexcept {
  return status_of([&] {
    std::optional<Session> own;
    Session& session = context != nullptr ? *context : own.emplace();
    session.run_job([&] { job(session); });
  });
}

extern "C" {

int eigenstream_create(eigenstream_context** context) {
  return status_of([&] {
    required(context, "context") = nullptr;
    *context = new eigenstream_context();
  });
}

void eigenstream_destroy(eigenstream_context* context) { delete context; }

int eigenstream_set(eigenstream_context* context, const char* name, const char* value) {
  return status_of([&] {
    required(name, "name");
    required(value, "value");
    context != nullptr ? context->set(name, value) : set_default(name, value);
  });
}

int eigenstream_set_communicator(eigenstream_context* context, int communicator) {
  return status_of([&] { required(context, "context").set_communicator(communicator); });
}

int eigenstream_set_progress(eigenstream_context* context, eigenstream_progress progress, void* user) {
  return status_of([&] { required(context, "context").set_progress(progress, user); });
}

void eigenstream_cancel(eigenstream_context* context) {
  if (context != nullptr) context->cancel();
}

}  // extern "C"
}  // namespace eigenstream::library
