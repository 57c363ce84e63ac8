#include "bindings/c/worker.hpp"

#include "bindings/c/thread.hpp"

namespace eigenstream::library {
namespace {

/// A callback may have to wait for Python's lock, which the device should not do at every task.
constexpr std::chrono::milliseconds time_between_reports{100};

}  // namespace

Worker::~Worker() { adopt_thread_to_release(resources_); }

void Worker::start_job(const Resources& resources) {
  if (!factor_ || resources.host_bytes != resources_.host_bytes || resources.device_bytes != resources_.device_bytes) {
    drop_engine();
  }
  resources_ = resources;
  if (!context_) equipment_.prepare(resources);
}

void Worker::release_device() {
  drop_engine();
  equipment_.release();
}

void Worker::drop_engine() {
  if (context_) adopt_thread_to_release(resources_);
  factor_.reset();
  context_.reset();
  taken_ = {};
}

void Worker::run(Communicator& team, const std::vector<StageEstimate>& stages,
                 const std::function<void(Context&)>& work) {
  team_ = &team;
  rank_ = team.rank();
  size_ = team.size();
  stages_ = &stages;
  done_.clear();
  adopt_thread(resources_);
  Context& context = context_ ? *context_
                              : context_.emplace(resources_, static_cast<Communicator&>(*this),
                                                 static_cast<Observer&>(*this), &equipment_);
  try {
    work(context);
    context.device().synchronize();
  } catch (...) {
    // Queued work may still name the caller's memory.
    context.device().drain();
    throw;
  }
}

Usage Worker::take_usage() {
  const Usage before = std::exchange(taken_, context_ ? context_->usage() : Usage{});
  Usage usage = taken_;
  for (const auto bytes : {&Usage::to_device, &Usage::from_device, &Usage::disk_read, &Usage::disk_written}) {
    usage.*bytes -= before.*bytes;
  }
  return usage;
}

void Worker::fail(std::exception_ptr error) {
  team_->fail(error);
  std::terminate();
}

void Worker::advanced(const std::string& stage, double fraction) {
  done_[stage] += fraction;
  report(stage, false);
}

void Worker::report(const std::string& stage, bool is_news) {
  const auto now = std::chrono::steady_clock::now();
  if (speaks_ && session_.progress_ != nullptr && !session_.cancelled_ &&
      (is_news || now - last_report_ >= time_between_reports)) {
    last_report_ = now;
    double total = std::numeric_limits<double>::min();
    double done = 0;
    for (const StageEstimate& estimate : *stages_) {
      total += estimate.seconds;
      done += estimate.seconds * std::min(1.0, done_[estimate.name]);
    }
    const double fraction = stages_->empty() ? std::min(1.0, done_[stage]) : done / total;
    if (session_.progress_(session_.progress_user_, stage.c_str(), fraction) != 0) session_.cancel();
  }
  session_.throw_if_cancelled();
}

}  // namespace eigenstream::library
