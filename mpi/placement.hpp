// From the user's flags to each worker's device, memory and threads, shared fairly among the ranks of a node.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mpi/node.hpp"
#include "ooc/comm/communicator.hpp"
#include "ooc/core/resources.hpp"
#include "ooc/tiles/nccl.hpp"

namespace eigenstream {

/// The flags as given; an empty one takes its default.
struct ResourceRequest {
  std::optional<DeviceKind> device;   ///< empty for `auto`
  std::vector<int> gpus;              ///< this rank's devices
  std::optional<Index> device_bytes;  ///< per device
  std::optional<Index> host_bytes;    ///< per rank
  std::optional<int> threads;         ///< per rank
  std::filesystem::path scratch;      ///< passed on as it is
  bool emulated_fp64 = false;
  std::optional<Transport> transport;  ///< empty for `auto`

  bool operator==(const ResourceRequest&) const = default;
};

struct Placement {
  std::vector<Resources> workers;  ///< this process's; they divide its host memory and threads
  Resources smallest;              ///< the least memory and threads of any process's worker: what to plan for
  int total_workers = 0;
  int nodes = 0;
  int workers_per_card = 1;           ///< on the most crowded card
  std::string device_name;            ///< of this process's first worker: the card's, or "CPU"
  std::vector<std::string> notes;     ///< log lines on this process's choice
  std::vector<std::string> warnings;  ///< those of all processes, each once
  bool default_budget = false;        ///< the device budget was not given, so a job takes only what it needs of it
  Index uncrowded_device_bytes = 0;   ///< the smallest device budget, had no other job been using the cards
};

/// Where placement learns about the machine. Tests describe machines of their own.
struct MachineProbe {
  std::function<ProcessFacts()> process;
  std::function<GpuList()> gpus;
  std::function<Index(int ordinal)> free_gpu_bytes;
  std::function<std::string()> why_no_nccl = [] { return "this machine has no NCCL"; };
};

/// Collective, and an error is thrown on all processes. Starts a CUDA context on each card that it chooses.
Placement place_workers(Communicator& processes, const ResourceRequest& request,
                        const MachineProbe& probe = {inspect_process, list_gpus, free_gpu_bytes, why_no_nccl});

}  // namespace eigenstream
