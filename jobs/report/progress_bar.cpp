#include "jobs/report/progress_bar.hpp"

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
constexpr std::string_view erase_line = "\r\033[K";

/// A line that wraps cannot be drawn over.
std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

class Bar {
 public:
  ~Bar() {
    if (terminal_) log_verbatim(erase_line);
  }

  void show(const ProgressState& state) {
    const double now = clock_.seconds();
    if (!state.is_news && now - last_shown_ < (terminal_ ? seconds_between_bars : seconds_between_lines)) return;
    last_shown_ = now;
    const std::string line = fmt::format("{:3.0f}%  about {} left, {} elapsed: {}", std::floor(100 * state.fraction),
                                         format_seconds(state.seconds_left), format_seconds(now), state.stage);
    if (!terminal_) return log_line(line);
    const std::string filled(static_cast<std::size_t>(state.fraction * bar_width), '#');
    const std::string bar = fmt::format("[{:.<{}}] {}", filled, bar_width, line);
    log_verbatim(fmt::format("{}{}", erase_line, bar.substr(0, terminal_width() - 1)));
  }

 private:
  Stopwatch clock_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  double last_shown_ = 0;
};

}  // namespace

ProgressListener progress_bar(ProgressListener next) {
  return [bar = std::make_shared<Bar>(), next = std::move(next)](const ProgressState& state) {
    bar->show(state);
    if (next) next(state);
  };
}

void log_over_bar(const std::string& line) {
  if (isatty(STDERR_FILENO) != 0) log_verbatim(erase_line);
  log_line(line);
}

}  // namespace eigenstream
