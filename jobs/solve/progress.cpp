#include "jobs/solve/progress.hpp"

#include <algorithm>
#include <utility>

namespace eigenstream {
namespace {

/// The plan's pace counts for as much as this fraction of the job, so that the first moments do not swing the estimate.
constexpr double trust_in_plan = 0.02;

}  // namespace

Progress::Progress(const std::vector<StageEstimate>& estimates, ProgressListener listener,
                   std::vector<TracedSpan>* spans)
    : listener_(std::move(listener)), spans_(spans) {
  follow(estimates);
}

void Progress::follow(const std::vector<StageEstimate>& estimates) {
  std::erase_if(stages_, [](const Stage& stage) { return !stage.started; });
  for (Stage& stage : stages_) stage.estimate = stage.done = 0;
  for (const auto& estimate : estimates) find(estimate.name).estimate += estimate.seconds;
  plan_start_ = clock_.seconds();
}

Progress::Stage& Progress::find(const std::string& name) {
  const auto found = std::ranges::find(stages_, name, &Stage::name);
  return found != stages_.end() ? *found : stages_.emplace_back(Stage{name});
}

void Progress::stage_started(const std::string& stage) {
  // Restoring a checkpoint comes before the first stage, and says nothing of the pace.
  if (std::ranges::none_of(stages_, &Stage::started)) plan_start_ = clock_.seconds();
  update(stage, !std::exchange(find(stage).started, true));
}

void Progress::stage_finished(const std::string& stage, double seconds) {
  Stage& finished = find(stage);
  finished.seconds += seconds;
  // One library call reports nothing on the way. A stage that starts ahead of its turn is only preparing.
  if (finished.done == 0 && (&finished == stages_.data() || std::prev(&finished)->started)) finished.done = 1;
}

void Progress::advanced(const std::string& stage, double fraction) {
  double& done = find(stage).done;
  done = std::min(1.0, done + fraction);
  update(stage, false);
}

void Progress::traced(const Span& span) noexcept {
  if (std::ssize(*spans_) >= most_spans && span.track != Track::stages) return;
  const auto since_zero = [&](auto moment) { return std::chrono::nanoseconds(moment - zero_).count(); };
  TracedSpan& kept = spans_->emplace_back();
  kept = {{}, span.track, since_zero(span.begin), since_zero(std::max(span.begin, span.end)), span.bytes};
  std::copy_n(span.name.begin(), std::min(span.name.size(), kept.name.size() - 1), kept.name.begin());
}

std::vector<StageTime> Progress::times() const {
  std::vector<StageTime> times;
  for (const Stage& stage : stages_) {
    if (stage.started) times.push_back({stage.name, stage.seconds});
  }
  return times;
}

void Progress::update(const std::string& stage, bool is_news) {
  if (!listener_) return;
  double total = 0;
  double done = 0;
  for (const Stage& each : stages_) {
    total += each.estimate;
    done += each.estimate * each.done;
  }
  // Work without estimates tells only how far its stage is.
  if (total == 0) return listener_({stage, find(stage).done, 0, is_news});
  const double pace = (clock_.seconds() - plan_start_ + trust_in_plan * total) / (done + trust_in_plan * total);
  listener_({stage, done / total, pace * (total - done), is_news});
}

}  // namespace eigenstream
