// What Linux lets this process use of its node: cores, RAM, address space and the limits of its control groups.
#pragma once

#include <bitset>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

using CoreSet = std::bitset<4096>;

/// An amount that all processes with the same `group` draw on.
struct SharedLimit {
  std::uint64_t group = 0;
  double amount = std::numeric_limits<double>::infinity();
};

struct MemoryAndQuota {
  Index available_bytes = 0;  ///< the node's RAM that is free or can be reclaimed
  SharedLimit cgroup_bytes;   ///< the least room left under a control group's memory limit
  SharedLimit cgroup_cores;   ///< the smallest CPU quota
};

/// Plain data, so that ranks can exchange it.
struct ProcessFacts {
  std::uint64_t node = 0;  ///< equal for the processes of one node
  CoreSet cores;           ///< the affinity mask, before OpenMP bound any thread
  int unbound_cores = 0;   ///< the cores it would have if a launcher had not bound it; 0 without a launcher
  int thread_limit = 0;    ///< OMP_NUM_THREADS, or 0
  MemoryAndQuota limits;
  double address_bytes = std::numeric_limits<double>::infinity();  ///< what `ulimit -v` and `ulimit -d` leave it
};

/// Reads proc/ and sys/fs/cgroup/ (version 1 or 2) under `root`.
MemoryAndQuota read_limits(const std::filesystem::path& root = "/");

/// Equal for the processes of one node.
std::uint64_t node_identity();

ProcessFacts inspect_process();

/// The whole number that an environment variable starts with.
std::optional<int> count_in_environment(const char* name);

}  // namespace eigenstream
