#include "bindings/scalapack/grid_job.hpp"

#include <unistd.h>

#include <mutex>

#include "bindings/c/settings.hpp"
#include "bindings/c/thread.hpp"
#include "mpi/world.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/units.hpp"

// BLACS's Fortran interface, which gives a communicator as a Fortran handle.
extern "C" {
void blacs_get_(const int* context, const int* what, int* value);
int blacs2sys_handle_(const int* handle);
}

namespace eigenstream::library {
namespace {

/// Each call starts NCCL anew, which takes seconds, and a smaller problem takes no more than that in all.
constexpr Index least_order_for_nccl = 16'384;

/// The caller's RAM is not held between calls beyond this. A job that needs more takes far longer than a start.
constexpr double most_kept_host_bytes = gibibyte;

/// The cards do not change, and listing them takes milliseconds.
const MachineProbe& whole_machine() {
  static const MachineProbe probe{inspect_process,
                                  [] {
                                    static const GpuList cards = list_gpus();
                                    return cards;
                                  },
                                  free_gpu_bytes, why_no_nccl};
  return probe;
}

/// What a process keeps from one call to the next.
struct WarmDevices {
  /// Never destroyed, since at exit CUDA may have ended first.
  static WarmDevices& of_process() {
    static auto* const warm = new WarmDevices;
    return *warm;
  }

  std::mutex in_use;
  std::optional<Session> session;
  std::vector<std::uint64_t> grid;  ///< its processes, in order
  Index entry_bytes = 0;            ///< of the largest matrix since the free memory was measured
};

bool keeps_devices() { return count_in_environment("EIGENSTREAM_KEEP_DEVICES").value_or(1) != 0; }

std::vector<std::uint64_t> identities_of(Communicator& processes) {
  std::vector<std::uint64_t> all;
  for (const auto& one : all_gather(processes, std::vector{node_identity(), static_cast<std::uint64_t>(getpid())})) {
    all.insert(all.end(), one.begin(), one.end());
  }
  return all;
}

double host_bytes_held(const Findings& findings) {
  const auto& figures = findings.figures;
  return figures.at("host_peak") + (figures.at("gpus") > 0 ? 0 : figures.at("device_peak"));
}

}  // namespace

std::unique_ptr<Communicator> processes_of_grid(const Submatrix& matrix) {
  constexpr int system_context = 10;
  const int context = entry_of(matrix, Entry::context);
  int handle = 0;
  blacs_get_(&context, &system_context, &handle);
  return adopt_communicator(blacs2sys_handle_(&handle));
}

bool is_left_with_cpus(const Submatrix& matrix) {
  const CallersThread callers;
  const auto processes = processes_of_grid(matrix);
  bool here = false;
  together(*processes, [&] {
    const auto device = default_request().device;
    here = device ? device == DeviceKind::cpu : whole_machine().gpus().gpus.empty();
  });
  return processes->max(here ? 1 : 0) > 0;
}

GridJob::GridJob(Communicator& processes, Index order) : processes_(processes) {
  const CallersThread callers;
  together(processes, [&] {
    request_ = default_request();
    share_ = share_among_grids(processes, request_, whole_machine());
  });
  workers = static_cast<int>(processes.sum(share_.works() ? 1 : 0));
  if (!request_.transport && workers > 1 && order < least_order_for_nccl) request_.transport = Transport::mpi;
}

std::vector<double> GridJob::run(ScalarType type, const std::vector<Operand>& operands, bool stays_warm,
                                 const Solver& solver) {
  WarmDevices for_one_call;
  std::unique_lock lock(WarmDevices::of_process().in_use, std::defer_lock);
  WarmDevices& devices = stays_warm && keeps_devices() && lock.try_lock() ? WarmDevices::of_process() : for_one_call;
  // The caller may have taken much memory for a larger problem since the budgets were set.
  const Index entry_bytes = operands.front().rows * operands.front().cols * size_of(type);
  if (auto grid = identities_of(processes_); grid != devices.grid || entry_bytes > 2 * devices.entry_bytes) {
    devices.session.reset();
    devices.grid = std::move(grid);
    devices.entry_bytes = entry_bytes;
  }

  std::vector<BlockCyclicMatrix> layouts;
  layouts.reserve(operands.size());
  for (const Operand& operand : operands) layouts.push_back(operand.whole(type));
  std::vector<double> values;
  const auto work = [&](Communicator& team, std::span<DistributedMatrix* const> whole) {
    std::vector<SubmatrixWindow> windows;
    windows.reserve(whole.size());
    for (std::size_t i = 0; i < whole.size(); ++i) windows.emplace_back(*whole[i], operands[i]);
    Session& session = devices.session ? *devices.session : devices.session.emplace();
    session.run_lent_job(team, request_, share_.narrowed(whole_machine()), [&] { values = solver(session, windows); });
    findings = last_findings();
    if (host_bytes_held(findings) > most_kept_host_bytes) devices.session.reset();
  };
  try {
    with_distributed_matrices(processes_, layouts, work, share_.works());
  } catch (...) {
    devices.session.reset();
    throw;
  }
  if (workers < processes_.size()) share_results(values);
  return values;
}

void GridJob::share_results(std::vector<double>& values) {
  const auto root = static_cast<int>(processes_.max(share_.works() ? processes_.rank() : 0));
  processes_.broadcast(values, root);
  constexpr std::array names{"residual", "orthogonality", "bound", "norm", "overlap_condition", "first_index"};
  std::vector<double> figures;
  for (const char* name : names)
    figures.push_back(findings.figures.contains(name) ? findings.figures[name] : std::nan(""));
  processes_.broadcast(figures, root);
  for (std::size_t i = 0; i < names.size(); ++i) findings.figures[names.at(i)] = figures[i];
}

}  // namespace eigenstream::library
