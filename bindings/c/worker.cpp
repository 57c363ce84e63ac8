#include "bindings/c/worker.hpp"

#include "bindings/c/thread.hpp"

namespace eigenstream::library {

void Worker::start_job(const Resources& resources, Equipment& equipment) {
  if (!factor_ || resources.host_bytes != resources_.host_bytes || resources.device_bytes != resources_.device_bytes) {
    drop_engine();
  }
  resources_ = resources;
  if (!context_) equipment.prepare(resources);
}

void Worker::drop_engine() {
  if (context_) adopt_thread_to_release(resources_);
  factor_.reset();
  context_.reset();
}

void Worker::run(Equipment& equipment, Communicator& team, Observer& observer,
                 const std::function<void(Context&)>& work) {
  team_ = &team;
  rank_ = team.rank();
  size_ = team.size();
  adopt_thread(resources_);
  Context& context = context_ ? *context_
                              : context_.emplace(resources_, static_cast<Communicator&>(*this),
                                                 static_cast<Observer&>(*this), &equipment);
  observer_ = &observer;
  try {
    work(context);
    context.device().synchronize();
  } catch (...) {
    observer_ = &silent_;
    // Queued work may still name the caller's memory.
    context.device().drain();
    throw;
  }
  observer_ = &silent_;
}

void Worker::fail(std::exception_ptr error) {
  team_->fail(error);
  std::terminate();
}

}  // namespace eigenstream::library
