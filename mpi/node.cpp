// Reads the affinity mask, /proc/meminfo and the control group hierarchy.
#include "mpi/node.hpp"

#include <omp.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <future>
#include <string>
#include <vector>

#include "mpi/launcher.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;
using CoreMask = std::array<cpu_set_t, CoreSet().size() / CPU_SETSIZE>;

/// The number after `key` in a file of "key number" lines.
std::optional<double> read_field(const fs::path& file, const std::string& key) {
  std::ifstream in(file);
  for (std::string word; in >> word;) {
    if (double value = 0; word == key && in >> value) return value;
  }
  return std::nullopt;
}

/// Nothing for a missing file, or for "max" and −1, which stand for no limit.
std::optional<double> read_number(const fs::path& file, int position = 0) {
  std::ifstream in(file);
  double value = 0;
  for (int i = 0; i <= position; ++i) in >> value;
  return in && value >= 0 ? std::optional(value) : std::nullopt;
}

void tighten(SharedLimit& limit, const fs::path& group, double amount) {
  if (amount < limit.amount) limit = {fs::hash_value(group), std::max(amount, 0.0)};
}

struct CgroupFiles {
  const char* memory_limit;
  const char* memory_used;
  const char* stat_prefix;
  const char* quota;
  const char* period;
  int period_position;
};
constexpr CgroupFiles version_1{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_",
                                "cpu.cfs_quota_us",      "cpu.cfs_period_us",     0};
constexpr CgroupFiles version_2{"memory.max", "memory.current", "", "cpu.max", "cpu.max", 1};

void apply_group(const fs::path& group, const CgroupFiles& files, MemoryAndQuota& limits) {
  if (const auto limit = read_number(group / files.memory_limit)) {
    // The page cache is charged to the group, but gives way.
    double used = read_number(group / files.memory_used).value_or(0);
    for (const char* cache : {"active_file", "inactive_file"}) {
      used -= read_field(group / "memory.stat", std::string(files.stat_prefix) + cache).value_or(0);
    }
    tighten(limits.cgroup_bytes, group, *limit - std::max(used, 0.0));
  }
  const auto quota = read_number(group / files.quota);
  const auto period = read_number(group / files.period, files.period_position);
  if (quota && period) tighten(limits.cgroup_cores, group, *quota / *period);
}

CoreSet affinity() {
  CoreMask mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) throw machine_error("cannot read the CPU affinity mask");
  CoreSet cores;
  for (std::size_t core = 0; core < cores.size(); ++core) cores[core] = CPU_ISSET_S(core, sizeof mask, mask.data());
  return cores;
}

/// Under OMP_PROC_BIND, the runtime has bound this thread to one of its places. Together they are the mask that it
/// found.
CoreSet usable_cores() {
  CoreSet cores = affinity();
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    for (const int id : ids) cores.set(id);
  }
  return cores;
}

double address_space_left() {
  double left = std::numeric_limits<double>::infinity();
  for (const auto& [resource, field] : {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) throw machine_error("cannot read the process's limits");
    if (limit.rlim_cur == RLIM_INFINITY) continue;
    const double used = read_field("/proc/self/status", field).value_or(0) * kibibyte;
    left = std::min(left, std::max(static_cast<double>(limit.rlim_cur) - used, 0.0));
  }
  return left;
}

/// A spare thread asks for every core, and the kernel grants those of the job's cpuset.
int count_unbound_cores() {
  const auto widen = [] {
    CoreMask mask{};
    for (std::size_t core = 0; core < CoreSet().size(); ++core) CPU_SET_S(core, sizeof mask, mask.data());
    return sched_setaffinity(0, sizeof mask, mask.data()) == 0 ? narrow(affinity().count()) : 0;
  };
  return std::async(std::launch::async, widen).get();
}

}  // namespace

std::optional<int> count_in_environment(const char* name) {
  const char* const value = std::getenv(name);
  const std::string text = value == nullptr ? "" : value;
  int count = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), count).ec != std::errc{}) return std::nullopt;
  return count;
}

MemoryAndQuota read_limits(const fs::path& root) {
  MemoryAndQuota limits;
  const auto available = read_field(root / "proc/meminfo", "MemAvailable:");
  limits.available_bytes =
      available ? static_cast<Index>(*available) * kibibyte : Index{sysconf(_SC_AVPHYS_PAGES)} * sysconf(_SC_PAGESIZE);

  // Lines are "id:controllers:path", with no controllers in version 2. Slurm limits the job and puts the process in a
  // group below it, so every ancestor counts.
  std::ifstream in(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(in, id, ':') && std::getline(in, controllers, ':') && std::getline(in, path);) {
    const auto& files = controllers.empty() ? version_2 : version_1;
    fs::path group = root / "sys/fs/cgroup" / controllers;
    apply_group(group, files, limits);
    for (const auto& part : fs::path(path).relative_path()) apply_group(group /= part, files, limits);
  }
  return limits;
}

std::uint64_t node_identity() {
  utsname system{};
  if (uname(&system) != 0) throw machine_error("cannot read the host's name");
  return std::hash<std::string>{}(system.nodename);
}

ProcessFacts inspect_process() {
  return {.node = node_identity(),
          .cores = usable_cores(),
          .unbound_cores = find_launch() ? count_unbound_cores() : 0,
          .thread_limit = std::max(count_in_environment("OMP_NUM_THREADS").value_or(0), 0),
          .limits = read_limits(),
          .address_bytes = address_space_left()};
}

}  // namespace eigenstream
