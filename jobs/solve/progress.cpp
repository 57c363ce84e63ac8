#include "jobs/solve/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "jobs/report/console.hpp"
#include "jobs/solve/values.hpp"

namespace eigenstream {
namespace {

constexpr double seconds_between_bars = 0.1;
constexpr double seconds_between_lines = 15;
constexpr std::size_t bar_width = 20;

/// The plan's pace counts for as much as this fraction of the job, so that the first moments do not swing the estimate.
constexpr double trust_in_plan = 0.02;

constexpr std::string_view erase_line = "\r\033[K";

/// A line that wraps cannot be drawn over.
std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(const std::vector<StageEstimate>& estimates, ProgressListener listener)
    : listener_(std::move(listener)), terminal_(isatty(STDERR_FILENO) != 0) {
  follow(estimates);
}

void Progress::follow(const std::vector<StageEstimate>& estimates) {
  std::erase_if(stages_, [](const Stage& stage) { return !stage.started; });
  for (Stage& stage : stages_) stage.estimate = stage.done = 0;
  for (const auto& estimate : estimates) find(estimate.name).estimate += estimate.seconds;
  plan_start_ = clock_.seconds();
}

Progress::~Progress() {
  if (terminal_) log_verbatim(erase_line);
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

void Progress::note(const std::string& line) const {
  if (terminal_) log_verbatim(erase_line);
  log_line(line);
}

std::vector<StageTime> Progress::times() const {
  std::vector<StageTime> times;
  for (const Stage& stage : stages_) {
    if (stage.started) times.push_back({stage.name, stage.seconds});
  }
  return times;
}

void Progress::update(const std::string& stage, bool is_news) {
  double total = std::numeric_limits<double>::min();
  double done = 0;
  for (const Stage& each : stages_) {
    total += each.estimate;
    done += each.estimate * each.done;
  }
  const double now = clock_.seconds();
  const double pace = (now - plan_start_ + trust_in_plan * total) / (done + trust_in_plan * total);
  const ProgressState state{stage, done / total, pace * (total - done)};
  if (is_news || now - last_shown_ >= (terminal_ ? seconds_between_bars : seconds_between_lines)) {
    last_shown_ = now;
    show(state);
  }
  if (listener_) listener_(state);
}

void Progress::show(const ProgressState& state) const {
  const std::string line = fmt::format("{:3.0f}%  about {} left, {} elapsed: {}", std::floor(100 * state.fraction),
                                       format_seconds(state.seconds_left), format_seconds(last_shown_), state.stage);
  if (!terminal_) return log_line(line);
  const std::string filled(static_cast<std::size_t>(state.fraction * bar_width), '#');
  const std::string bar = fmt::format("[{:.<{}}] {}", filled, bar_width, line);
  log_verbatim(fmt::format("{}{}", erase_line, bar.substr(0, terminal_width() - 1)));
}

}  // namespace eigenstream
