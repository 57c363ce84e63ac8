#include "ooc/tiles/context.hpp"

#include <omp.h>

#include "ooc/tiles/link.hpp"

namespace eigenstream {
namespace {

Equipment& prepared(Equipment& equipment, const Resources& resources) {
  equipment.prepare(resources);
  return equipment;
}

Index bytes_of(AnyView matrix) { return matrix.rows * matrix.cols * size_of(matrix.type); }

}  // namespace

Context::Context(const Resources& resources, Communicator& workers, Observer& observer, Equipment* kept)
    : resources_(resources),
      workers_(workers),
      observer_(observer),
      equipment_(prepared(kept != nullptr ? *kept : own_equipment_, resources)),
      device_(equipment_.device()),
      pool_(equipment_.pool()),
      timeline_(device_, observer),
      staging_(pool_, staging_slot_bytes(resources), [this] { return spare_host_bytes(); }),
      store_(device_, pool_, resources, usage_, timeline_),
      scheduler_(device_, store_, usage_, timeline_, [this](double share) {
        try {
          observer_.advanced(stage_, share);
        } catch (...) {
          scheduler_.abandon_tasks();
          throw;
        }
      }) {
  omp_set_num_threads(resources.threads);
}

Context::~Context() {
  device_.drain();
  timeline_.report();
}

Link& Context::link() {
  if (!link_ || link_->broken()) link_ = make_link(*this);
  return *link_;
}

void Context::upload(Queue& queue, AnyConstView from, AnyView to) {
  usage_.to_device += bytes_of(to);
  timeline_.on_queue(queue, "to device", bytes_of(to), [&] { queue.copy(from, to); });
}

void Context::download(Queue& queue, AnyConstView from, AnyView to) {
  usage_.from_device += bytes_of(to);
  timeline_.on_queue(queue, "from device", bytes_of(to), [&] { queue.copy(from, to); });
}

void Context::count_host_bytes(Index bytes) {
  usage_.host_peak = std::max(usage_.host_peak, bytes);
  pool_.shrink_to(0);
}

void Context::pop_workspace(std::span<std::byte> workspace) noexcept {
  scheduler_.pop_workspace(workspace);
  // Whoever extended the ring is done, and the next stage or solve was planned with that memory for its tiles.
  if (workspace.data() == device_.arena().data()) staging_.retract();
}

void Context::put(AnyConstView from, AnyView to) {
  upload(compute(), from, to);
  compute().synchronize();
}

void Context::get(AnyConstView from, AnyView to) {
  download(compute(), from, to);
  compute().synchronize();
}

Usage Context::usage() const {
  Usage usage = usage_;
  usage.device_peak += resources_.device_bytes - arena_bytes(resources_);
  usage.host_peak += pool_.peak();
  return usage;
}

void Context::start_stage(const std::string& name) {
  stage_ = name;
  stage_start_ = std::chrono::steady_clock::now();
  const StageGuard guard{scheduler_};
  observer_.stage_started(name);
}

void Context::finish_stage() {
  scheduler_.finish_tasks();
  timeline_.note(Track::stages, stage_, stage_start_);
  observer_.stage_finished(stage_,
                           std::chrono::duration<double>(std::chrono::steady_clock::now() - stage_start_).count());
}

}  // namespace eigenstream
