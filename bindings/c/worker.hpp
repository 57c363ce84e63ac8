// One worker's engine, which can be kept from job to job while the team and the observer around it are made anew.
#pragma once

#include <optional>
#include <utility>

#include "ooc/tiles/context.hpp"
#include "solver/eig.hpp"

namespace eigenstream::library {

class Worker final : private Communicator, private Observer {
 public:
  /// A job has a fresh engine on the kept equipment, unless the last one holds a factor and has the same budgets.
  void start_job(const Resources& resources, Equipment& equipment);
  void drop_engine();

  const Resources& resources() const { return resources_; }

  void run(Equipment& equipment, Communicator& team, Observer& observer, const std::function<void(Context&)>& work);

  /// The place for the factor of the overlap matrix of this name, which is emptied if it held another's.
  std::shared_ptr<OverlapFactor>& kept_factor(const std::string& name) {
    if (std::exchange(factor_name_, name) != name) factor_.reset();
    return factor_;
  }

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

  void stage_started(const std::string& stage) override { observer_->stage_started(stage); }
  void stage_finished(const std::string& stage, double seconds) override { observer_->stage_finished(stage, seconds); }
  void advanced(const std::string& stage, double fraction) override { observer_->advanced(stage, fraction); }

  Resources resources_;
  Communicator* team_ = nullptr;
  int rank_ = 0;
  int size_ = 1;
  Observer silent_;
  Observer* observer_ = &silent_;

  std::optional<Context> context_;
  std::string factor_name_;
  std::shared_ptr<OverlapFactor> factor_;  ///< in the context's tiles
};

}  // namespace eigenstream::library
