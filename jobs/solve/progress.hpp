// Progress with the time remaining: a bar on a terminal, plain lines in a log. Also keeps the stages' times.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "solver/eig.hpp"

namespace eigenstream {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct StageTime {
  std::string name;
  double seconds = 0;
};

struct ProgressState {
  std::string stage;
  double fraction = 0;  ///< of the whole job
  double seconds_left = 0;
};

/// Hears of every step. It may throw to end the job.
using ProgressListener = std::function<void(const ProgressState&)>;

class Progress final : public Observer {
 public:
  Progress(const std::vector<StageEstimate>& estimates, ProgressListener listener);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() override;

  void stage_started(const std::string& stage) override;
  void stage_finished(const std::string& stage, double seconds) override;
  void advanced(const std::string& stage, double fraction) override;

  /// Starts again from nothing with another plan, and keeps the times so far.
  void follow(const std::vector<StageEstimate>& estimates);

  /// Logs a line without garbling the bar.
  void note(const std::string& line) const;

  /// Of the stages that have started, summed over slabs.
  std::vector<StageTime> times() const;

 private:
  struct Stage {
    std::string name;
    double estimate = 0;
    double done = 0;  ///< the fraction of its work
    double seconds = 0;
    bool started = false;
  };

  Stage& find(const std::string& name);
  void update(const std::string& stage, bool is_news);
  void show(const ProgressState& state) const;

  std::vector<Stage> stages_;
  ProgressListener listener_;
  Stopwatch clock_;
  bool terminal_;
  double last_shown_ = 0;
  double plan_start_ = 0;
};

}  // namespace eigenstream
