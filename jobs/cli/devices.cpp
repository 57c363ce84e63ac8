// The devices command: what this process can compute on, and the budgets that a job would take.
#include <fmt/core.h>

#include "jobs/command/commands.hpp"
#include "jobs/report/console.hpp"
#include "mpi/placement.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

void list_devices(const Arguments& /*arguments*/, Communicator& processes) {
  const Placement placement = place_workers(processes, {});
  if (processes.rank() != 0) return;

  const ProcessFacts process = inspect_process();
  print(fmt::format("cpu     {} cores, {} of RAM available\n", process.cores.count(),
                    format_bytes(process.limits.available_bytes)));
  const GpuList list = list_gpus();
  if (list.gpus.empty()) print(fmt::format("cuda    no GPU: {}\n", list.why_none));
  for (const GpuInfo& gpu : list.gpus) {
    print(fmt::format("cuda {:<3}{}, {}, compute capability {}.{}\n", gpu.ordinal, gpu.name,
                      format_bytes(gpu.total_bytes), gpu.compute_capability / 10, gpu.compute_capability % 10));
  }
  print("\nBy default, a job takes what it needs, up to:\n");
  for (const auto& note : placement.notes) print(fmt::format("  {}\n", note));
  for (const auto& warning : placement.warnings) log_line("warning: " + warning);
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "List the CPU and the GPUs, and the budgets that a job takes by default",
          .examples =
              "  eigenstream devices\n"
              "  mpirun -n 4 eigenstream devices\n",
          .run = list_devices};
}

}  // namespace eigenstream
