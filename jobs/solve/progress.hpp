// Follows a worker through the stages of its plan: how far it is, how long each took, and on request every span.
#pragma once

#include <array>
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
  bool is_news = false;  ///< the stage has just started for the first time
};

/// Hears of every step. It may throw to end the job.
using ProgressListener = std::function<void(const ProgressState&)>;

/// A span in a form that can be sent between ranks.
struct TracedSpan {
  std::array<char, 39> name{};  ///< ends in a null
  Track track = Track::stages;
  Index begin = 0;  ///< nanoseconds since the worker started
  Index end = 0;
  Index bytes = 0;
};

/// For each worker: 32 MB in memory and about 50 MB of the file. Past it, only stages are kept.
constexpr Index most_spans = 500'000;

class Progress final : public Observer {
 public:
  /// With no `spans` it traces nothing. Workers that trace make theirs at the same moment, which is their common zero.
  Progress(const std::vector<StageEstimate>& estimates, ProgressListener listener,
           std::vector<TracedSpan>* spans = nullptr);

  void stage_started(const std::string& stage) override;
  void stage_finished(const std::string& stage, double seconds) override;
  void advanced(const std::string& stage, double fraction) override;
  bool traces() const override { return spans_ != nullptr; }
  void traced(const Span& span) noexcept override;

  /// Starts again from nothing with another plan, and keeps the times so far.
  void follow(const std::vector<StageEstimate>& estimates);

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

  std::vector<Stage> stages_;
  ProgressListener listener_;
  Stopwatch clock_;
  std::vector<TracedSpan>* spans_;
  std::chrono::steady_clock::time_point zero_ = std::chrono::steady_clock::now();
  double plan_start_ = 0;
};

}  // namespace eigenstream
