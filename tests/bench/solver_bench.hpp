// What the benchmarks of the eigensolver and the SVD share. Both sides of a comparison go from pinned host memory to
// pinned host memory with their libraries warm, and the project's time includes its result check.
#pragma once

#include <omp.h>

#include <atomic>
#include <map>
#include <sstream>
#include <thread>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "ooc/tiles/context.hpp"
#include "solver/types.hpp"

namespace eigenstream::bench {

class Case {
 public:
  explicit Case(const std::string& text) {
    std::istringstream items(text);
    for (std::string item; std::getline(items, item, ',');) {
      const auto equals = item.find('=');
      settings_[item.substr(0, equals)] = equals == std::string::npos ? 1 : std::stoll(item.substr(equals + 1));
    }
  }

  bool has(const std::string& key) const { return settings_.contains(key); }

  Index take(const std::string& key, Index otherwise = 0) {
    const auto setting = settings_.extract(key);
    return setting ? setting.mapped() : otherwise;
  }

  void reject_the_rest() const {
    if (!settings_.empty()) throw usage_error("unknown setting '" + settings_.begin()->first + "'");
  }

 private:
  std::map<std::string, Index> settings_;
};

template <class Work>
double seconds_of(const Work& work) {
  const double start = omp_get_wtime();
  work();
  return omp_get_wtime() - start;
}

struct StageTimes final : Observer {
  void stage_finished(const std::string& stage, double elapsed) override { seconds[stage] += elapsed; }
  std::map<std::string, double> seconds;
};

class PinnedMatrix {
 public:
  PinnedMatrix(Device& device, int threads, Index rows, Index cols, ScalarType type)
      : device_(device), pages_(rows * cols * size_of(type)), view_(pages_.bytes().data(), rows, cols, rows, type) {
    pages_.touch(threads);
    device.pin(pages_.bytes());
  }
  ~PinnedMatrix() { device_.unpin(pages_.bytes()); }
  PinnedMatrix(const PinnedMatrix&) = delete;
  PinnedMatrix& operator=(const PinnedMatrix&) = delete;

  AnyView view() const { return view_; }

 private:
  Device& device_;
  Pages pages_;
  AnyView view_;
};

/// The least free memory that the card had while this existed.
class CardWatch {
 public:
  explicit CardWatch(bool cuda) : before_(cuda ? free_gpu_bytes(0) : 0), least_(before_) {
    if (!cuda) return;
    thread_ = std::jthread([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
        least_ = std::min(least_.load(), free_gpu_bytes(0));
      }
    });
  }
  Index growth() const { return before_ - least_; }

 private:
  Index before_;
  std::atomic<Index> least_;
  std::jthread thread_;
};

struct StageFigures {
  std::string name;
  double seconds = 0;
  double flops = 0;
};

/// What a case finds of one solver.
struct Figures {
  std::string name;
  double seconds = 0;
  std::vector<StageFigures> stages;
  std::optional<CheckResult> accuracy;  ///< the solver's own estimate, unless it is checked in full
  std::map<std::string, Index> counts;
};

/// What the cases of a run share. Both sides of a comparison work on the same equipment.
struct Run {
  Index card_bytes = 0;  ///< 0 without a GPU
  Equipment equipment;
  std::vector<Figures> figures;  ///< of the case under way
};

/// The settings that every case has.
struct Setup {
  Setup(Run& shared, Case& settings);

  /// It inherits no pinned memory.
  std::unique_ptr<Context> context(const Resources& resources, Observer* observer = nullptr) const;

  /// Filled with a gallery matrix, unless `gallery` is empty.
  std::unique_ptr<PinnedMatrix> matrix(Index rows, Index cols, const std::string& gallery = {}) const;

  /// Calls `warm_up` and then `solve` for each repeat, prints the median run, and returns its time.
  double time_solver(const SolverPlan& plan, const std::function<void(Context&)>& warm_up,
                     const std::function<SolverResult(Context&)>& solve, SolverResult& result) const;

  /// Prints the median time of a peer, and the project's speed against it.
  void time_peer(const char* name, double ours, const std::function<void(bool warm_up)>& solve) const;

  void print_accuracy(const std::function<CheckResult(Context&)>& verify) const;

  Run& run;
  Index n;
  Index repeat;
  bool vendor;
  bool accuracy;
  bool own_accuracy;
  bool vectors;
  bool cuda;
  ScalarType type;
  Method method;
  IterationLimits limits;
  Resources whole;  ///< for the peers
  Resources budgeted;
  std::unique_ptr<Device> pinner;

 private:
  mutable SelfCommunicator alone_;
  mutable Observer silent_;
};

constexpr Index warm_up_order = 1024;

void run_eig_case(Run& run, Case settings);
void run_share_case(Run& run, Case settings);
void run_svd_case(Run& run, Case settings);

/// cusolverDnXgesvdp, which leaves V and not Vᴴ. Blocks until it is solved.
void solve_polar_svd(Queue& queue, const cpu::DenseSvd& problem, std::span<std::byte> workspace);

}  // namespace eigenstream::bench
