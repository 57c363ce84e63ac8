// What one worker may use, and the GPUs that the process can see.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

enum class DeviceKind : std::uint8_t { cpu, cuda };

/// How matrices pass between workers' devices: `threads` needs them all in one process, and `mpi` serves any team.
enum class Transport : std::uint8_t { none, threads, nccl, mpi };

struct Resources {
  DeviceKind kind = DeviceKind::cpu;
  int gpu = 0;             ///< CUDA ordinal
  Index device_bytes = 0;  ///< hard cap on the device's memory, library workspaces included
  Index host_bytes = 0;    ///< hard cap on matrix data in host memory
  int threads = 1;
  std::filesystem::path scratch;  ///< takes the tiles that exceed host_bytes; made when first needed
  /// Puts the CPU device in its checking mode: fresh memory holds NaN and queues run in a seeded random legal order.
  std::optional<std::uint64_t> checking_seed;
  /// Large double-precision products run on a GPU's integer units, which takes a part of the device budget.
  bool emulated_fp64 = false;
  /// On a GPU that another worker of this process keeps busy, this one's kernels go first.
  bool urgent = false;
  Transport transport = Transport::mpi;  ///< the same on all workers
};

struct GpuInfo {
  int ordinal = 0;
  std::string name;
  std::string uuid;
  int compute_capability = 0;  ///< 90 for 9.0
  Index total_bytes = 0;
};

struct GpuList {
  std::vector<GpuInfo> gpus;
  std::string why_none;                  ///< when empty: a build without CUDA, no driver, no card
  std::vector<std::string> passed_over;  ///< for each card that this build cannot run on, the cause and the fix
};

/// Starts no CUDA context, but on a card of a later generation than any that the build names.
GpuList list_gpus();

/// Starts this process's context on the card, and reports what is free beside it: 0 if not even that fits.
Index free_gpu_bytes(int ordinal);

/// Such as "CUDA 13.0, cuBLAS 13.1.0, cuSOLVER 12.0.4"; empty in a build without CUDA.
std::string cuda_versions();

}  // namespace eigenstream
