#include "ooc/tiles/scheduler.hpp"

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

/// How far the host may run ahead of the device: enough to hide launches and to prefetch, little enough that progress
/// reports and stops are prompt.
constexpr Index tasks_ahead = 24;

void wait_all(Queue& queue, const std::vector<Event>& events) {
  for (const Event& event : events) queue.wait(event);
}

}  // namespace

Tile::Tile(Scheduler& scheduler, Index rows, Index cols, ScalarType type, Traffic traffic)
    : scheduler_(&scheduler), id_(scheduler.create({.traffic = traffic})), rows_(rows), cols_(cols), type_(type) {}

Tile::Tile(Scheduler& scheduler, Index bytes, Carry carry)
    : scheduler_(&scheduler),
      id_(scheduler.create({.carry = std::move(carry)})),
      rows_(bytes / size_of(ScalarType::float32)),
      cols_(1),
      type_(ScalarType::float32),
      passing_(true) {}

Tile::~Tile() {
  if (scheduler_ != nullptr) scheduler_->destroy(id_);
}

void Tile::swap(Tile& other) noexcept {
  std::swap(scheduler_, other.scheduler_);
  std::swap(id_, other.id_);
  std::swap(rows_, other.rows_);
  std::swap(cols_, other.cols_);
  std::swap(type_, other.type_);
  std::swap(passing_, other.passing_);
}

AnyView Tile::view() const {
  const auto memory = scheduler_->states_.at(id_).memory;
  if (memory.empty()) throw std::logic_error("a task touched a tile that it did not name");
  return {memory.data(), rows_, cols_, leading_dimension(rows_), type_};
}

Scheduler::Scheduler(Device& device, TileStore& store, Usage& usage, Timeline& timeline,
                     std::function<void(double)> on_progress)
    : device_(device), store_(store), usage_(usage), timeline_(timeline), on_progress_(std::move(on_progress)) {}

TileId Scheduler::create(State state) {
  states_.emplace(next_id_, std::move(state));
  return next_id_++;
}

void Scheduler::destroy(TileId tile) {
  auto entry = states_.extract(tile);
  if (!entry.mapped().memory.empty()) vacate(entry.mapped());
  std::erase_if(residency_.tiles, [&](const Resident& resident) { return resident.tile == tile; });
  store_.forget(tile);
}

void Scheduler::run(const Sweep& sweep, std::span<const TileId> next) {
  std::vector<std::vector<TileUse>> uses;
  uses.reserve(sweep.size());
  for (const Task& task : sweep) uses.push_back(task.tiles);
  replay(plan_sweep(uses, residency_, next, cache()), sweep);
}

void Scheduler::replay(const SweepPlan& plan, const Sweep& sweep) {
  residency_ = plan.residency;
  try {
    for (const Step& step : plan.steps) take_step(step, sweep);
  } catch (...) {
    // The unwinding is about to destroy what queued work refers to.
    abandon_tasks();
    recount_residents();
    throw;
  }
}

void Scheduler::take_step(const Step& step, const Sweep& sweep) {
  if (step.kind == Step::Kind::run) return run_task(sweep[step.subject]);
  Queue& upload = device_.queue(Lane::upload);
  Queue& download = device_.queue(Lane::download);
  State& state = states_.at(step.subject);
  switch (step.kind) {
    case Step::Kind::store:
      wait_all(download, state.pending);
      state.carry ? state.carry(download, state.memory.data())
                  : store_.store(step.subject, state.traffic, state.memory);
      state.pending = {download.record()};
      break;
    case Step::Kind::drop:
      vacate(state);
      break;
    case Step::Kind::place:
      place(state, step.place);
      break;
    default:
      wait_all(upload, state.pending);
      state.carry ? state.carry(upload, state.memory.data()) : store_.load(step.subject, state.memory);
      state.pending = {upload.record()};
  }
}

/// A plan that was cut short did not reach its residency. Any tile on the device may be newer than its stored copy.
void Scheduler::recount_residents() {
  residency_.tiles.clear();
  for (const auto& [tile, state] : states_) {
    if (state.memory.empty()) continue;
    const Index begin = state.memory.data() - device_.arena().data();
    residency_.tiles.push_back({tile, {begin, begin + std::ssize(state.memory)}, true, residency_.clock});
  }
  std::ranges::sort(residency_.tiles, {}, [](const Resident& resident) { return resident.place.begin; });
}

void Scheduler::place(State& state, Range place) {
  state.memory = device_.arena().subspan(place.begin, place.size());
  std::erase_if(vacated_, [&](const Vacated& old) {
    if (std::ranges::all_of(old.pending, &Marker::reached)) return true;
    const Range shared = intersect(old.place, place);
    if (!shared.empty()) state.pending.insert(state.pending.end(), old.pending.begin(), old.pending.end());
    return shared == old.place;
  });
  resident_bytes_ += place.size();
  note_peak();
}

void Scheduler::vacate(State& state) {
  const Index begin = state.memory.data() - device_.arena().data();
  vacated_.push_back({{begin, begin + std::ssize(state.memory)}, std::move(state.pending)});
  resident_bytes_ -= std::ssize(state.memory);
  state.pending.clear();
  state.memory = {};
}

void Scheduler::run_task(const Task& task) {
  Queue& queue = device_.queue(task.lane);
  for (const TileUse& use : task.tiles) {
    const State& state = states_.at(use.tile);
    wait_all(queue, state.pending);
    if (use.access == Access::overwrite) device_.discard(queue, state.memory);
  }
  timeline_.on_queue(queue, "task", 0, [&] { task.enqueue(queue); });
  const Event done = queue.record();
  for (const TileUse& use : task.tiles) states_.at(use.tile).pending = {done};
  running_.push_back({done, task.share});
  retire_tasks(tasks_ahead);
}

void Scheduler::retire_tasks(Index keep) {
  while (!running_.empty() && (std::ssize(running_) > keep || running_.front().done->reached())) {
    const Running oldest = std::move(running_.front());
    running_.pop_front();
    oldest.done->wait();
    if (oldest.share > 0) on_progress_(oldest.share);
  }
}

void Scheduler::abandon_tasks() noexcept {
  device_.drain();
  running_.clear();
}

void Scheduler::finish_tasks() {
  retire_tasks(0);
  device_.queue(Lane::compute).synchronize();
}

void Scheduler::finish_copies() {
  retire_tasks(0);
  // Every upload came before a task. The events are let go while the last download runs.
  vacated_.clear();
  device_.queue(Lane::download).synchronize();
}

std::span<std::byte> Scheduler::push_workspace(Index bytes) {
  bytes = round_up(bytes, arena_alignment);
  if (bytes > cache_bytes()) {
    throw usage_error("a workspace of " + format_bytes(bytes) + " does not fit the device budget",
                      "raise --device-memory");
  }
  replay(plan_eviction(residency_, {workspace_bytes_, workspace_bytes_ + bytes}), {});
  device_.synchronize();
  vacated_.clear();
  const auto workspace = device_.arena().subspan(workspace_bytes_, bytes);
  device_.discard(device_.queue(Lane::compute), workspace);
  workspace_bytes_ += bytes;
  note_peak();
  return workspace;
}

void Scheduler::pop_workspace(std::span<std::byte> workspace) noexcept {
  device_.drain();
  workspace_bytes_ -= std::ssize(workspace);
}

Index Scheduler::homeless_bytes() const {
  Index bytes = 0;
  for (const Resident& resident : residency_.tiles) bytes += store_.holds(resident.tile) ? 0 : resident.place.size();
  return bytes;
}

void Scheduler::note_peak() { usage_.device_peak = std::max(usage_.device_peak, workspace_bytes_ + resident_bytes_); }

}  // namespace eigenstream
