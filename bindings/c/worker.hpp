// One worker, kept from job to job while the team around it is made anew, and the progress that it reports.
#pragma once

#include <chrono>
#include <optional>

#include "bindings/c/session.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::library {

class Worker final : private Communicator, private Observer {
 public:
  /// The one that `speaks` runs on the caller's thread.
  Worker(Session& session, bool speaks) : session_(session), speaks_(speaks) {}
  ~Worker() override;

  /// A job has a fresh engine on the kept equipment, unless the last one holds a factor and has the same budgets.
  void start_job(const Resources& resources);
  void drop_engine();
  void release_device();
  Index held_bytes() const { return equipment_.device_bytes(); }

  const Resources& resources() const { return resources_; }

  void run(Communicator& team, const std::vector<StageEstimate>& stages, const std::function<void(Context&)>& work);

  std::shared_ptr<OverlapFactor>& kept_factor(const std::string& name) {
    if (std::exchange(factor_name_, name) != name) factor_.reset();
    return factor_;
  }

  /// The engine's peaks, and the bytes moved since the last call.
  Usage take_usage();

 private:
  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void broadcast(std::span<std::byte> bytes, int root) override { team_->broadcast(bytes, root); }
  void all_reduce(std::span<float> values, Reduction reduction) override { team_->all_reduce(values, reduction); }
  void all_reduce(std::span<double> values, Reduction reduction) override { team_->all_reduce(values, reduction); }
  void barrier() override { team_->barrier(); }
  void deliver(std::span<const Parcel> leaving, std::span<const Parcel> arriving) override {
    team_->deliver(leaving, arriving);
  }
  [[noreturn]] void fail(std::exception_ptr error) override;

  void stage_started(const std::string& stage) override { report(stage, true); }
  void advanced(const std::string& stage, double fraction) override;
  void report(const std::string& stage, bool is_news);

  Session& session_;
  Resources resources_;
  bool speaks_;
  Communicator* team_ = nullptr;
  int rank_ = 0;
  int size_ = 1;

  const std::vector<StageEstimate>* stages_ = nullptr;
  std::map<std::string, double> done_;
  std::chrono::steady_clock::time_point last_report_;

  Usage taken_;
  Equipment equipment_;
  std::optional<Context> context_;
  std::string factor_name_;
  std::shared_ptr<OverlapFactor> factor_;  ///< in the context's tiles
};

}  // namespace eigenstream::library
