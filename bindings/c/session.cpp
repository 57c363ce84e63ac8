#include "bindings/c/session.hpp"

#include "bindings/c/settings.hpp"
#include "bindings/c/thread.hpp"
#include "mpi/world.hpp"
#include "ooc/comm/team.hpp"

namespace eigenstream::library {

/// A callback may have to wait for Python's lock, which the device should not do at every task.
constexpr double seconds_between_reports = 0.1;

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

Session::Session()
    : request_(default_request()),
      owned_processes_(std::make_unique<SelfCommunicator>()),
      processes_(owned_processes_.get()) {}

Session::~Session() {
  const CallersThread callers;
  clear();
}

void Session::set(std::string_view name, std::string_view value) {
  const Claim claim(*this);
  change_setting(request_, name, value);
  clear();
}

void Session::set_communicator(int fortran_handle) {
  const Claim claim(*this);
  clear();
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
  findings_ = {};
  try {
    together(*processes_, job);
  } catch (...) {
    // The engines may have stopped at different points, and must agree on whether they hold a factor.
    std::ranges::for_each(workers_, &Worker::drop_engine);
    cancelled_ = false;
    last_findings().figures = findings_.figures;
    throw;
  }
  cancelled_ = false;
  last_findings() = findings_;
}

void Session::run_lent_job(Communicator& processes, const ResourceRequest& request, const MachineProbe& probe,
                           const std::function<void()>& job) {
  const std::unique_ptr<Session, void (*)(Session*)> lent(
      this, [](Session* session) { session->processes_ = session->owned_processes_.get(); });
  processes_ = &processes;
  request_ = request;
  probe_ = probe;
  run_job([&] {
    job();
    // An engine's link may wait for the other ranks as it closes, and they need not be there later.
    std::ranges::for_each(workers_, &Worker::drop_engine);
  });
}

Caller Session::caller() {
  const auto listener = [this](int /*rank*/, int local_index) -> ProgressListener {
    return [this, speaks = local_index == 0 && reports_progress(),
            since = Stopwatch()](const ProgressState& state) mutable {
      if (speaks && !cancelled_ && (state.is_news || since.seconds() >= seconds_between_reports)) {
        since = {};
        if (progress_(progress_user_, state.stage.c_str(), state.fraction) != 0) cancel();
      }
      throw_if_cancelled();
    };
  };
  return {{seconds_to_wait_for_room, [this](Index /*room*/) { throw_if_cancelled(); }}, listener};
}

void Session::throw_if_cancelled() const {
  if (cancelled_) throw Error(ExitCode::interrupted, "the job was cancelled");
}

void Session::prepare(int local_index, const Resources& worker) {
  while (std::ssize(workers_) <= local_index) workers_.emplace_back();
  workers_[local_index].start_job(worker, *equipment(local_index));
}

void Session::release(int local_index) {
  if (local_index >= std::ssize(workers_)) return;
  workers_[local_index].drop_engine();
  if (equipment(local_index)->device_bytes() > 0) adopt_thread_to_release(workers_[local_index].resources());
  Workshop::release(local_index);
}

void Session::with_engine(int local_index, const Resources& /*worker*/, Communicator& team, Observer& observer,
                          const std::function<void(Context&)>& work) {
  workers_[local_index].run(*equipment(local_index), team, observer, work);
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
