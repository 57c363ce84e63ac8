// The ranks tell each other what they see, and each then takes its share.
#include "mpi/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <set>

#include "mpi/shares.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

/// Ordinals depend on each rank's CUDA_VISIBLE_DEVICES, so ranks compare cards by UUID.
std::vector<std::size_t> identify(const std::vector<GpuInfo>& cards) {
  std::vector<std::size_t> identities;
  identities.reserve(cards.size());
  for (const auto& card : cards) identities.push_back(std::hash<std::string>{}(card.uuid));
  return identities;
}

std::string counted(int count, const char* noun) { return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s"); }

class Placer {
 public:
  Placer(Communicator& processes, const ResourceRequest& request, const MachineProbe& probe)
      : processes_(processes), request_(request), probe_(probe) {}

  Placement place() {
    meet_neighbours();
    placement_.default_budget = !request_.device_bytes;
    const auto cards = choose_cards();
    if (cards.empty()) {
      place_on_cpu();
    } else {
      place_on_cards(cards);
    }
    choose_transport(cards);
    share_threads();
    keep_within_address_space();
    describe(cards);
    summarize();
    return placement_;
  }

 private:
  void meet_neighbours() {
    self_ = probe_.process();
    std::set<std::uint64_t> nodes;
    const auto all = all_gather(processes_, std::vector{self_});
    for (int rank = 0; rank < processes_.size(); ++rank) {
      nodes.insert(all[rank][0].node);
      if (all[rank][0].node != self_.node) continue;
      neighbour_ranks_.push_back(rank);
      neighbours_.push_back(all[rank][0]);
    }
    placement_.nodes = narrow(nodes.size());
    memory_ = share_of_memory(self_, neighbours_);
  }

  /// One for each local worker; none for the CPU. All ranks run one plan, so they all use the same kind of device.
  std::vector<GpuInfo> choose_cards() {
    const GpuList visible = request_.device == DeviceKind::cpu ? GpuList{} : probe_.gpus();
    if (request_.device == DeviceKind::cuda && visible.gpus.empty()) {
      const auto where = processes_.size() > 1 ? fmt::format(" on rank {}", processes_.rank()) : "";
      throw usage_error(fmt::format("--device cuda found no usable GPU{}: {}", where, visible.why_none),
                        "use --device cpu, or run where a GPU is visible");
    }
    if (!visible.gpus.empty()) std::ranges::for_each(visible.passed_over, [&](const auto& why) { warn(why); });
    const auto seen = all_gather(processes_, identify(visible.gpus));
    const auto blind = std::ranges::find_if(seen, [](const auto& cards) { return cards.empty(); });
    if (blind != seen.end()) {
      if (!visible.gpus.empty()) {
        warn(fmt::format("rank {} sees no GPU, so all ranks use the CPU; give every rank a GPU", blind - seen.begin()));
      } else if (!request_.device) {
        placement_.notes.push_back(fmt::format("no usable GPU ({}), so the CPU does the work", visible.why_none));
      }
      return {};
    }
    if (!request_.gpus.empty()) return named_cards(visible);

    std::vector<int> peers = neighbour_ranks_;
    std::erase_if(peers, [&](int rank) { return seen[rank] != seen[processes_.rank()]; });
    const auto place = std::ranges::find(peers, processes_.rank()) - peers.begin();
    const Range mine = share_of_cards(narrow(visible.gpus.size()), narrow(peers.size()), narrow(place));
    return {visible.gpus.begin() + mine.begin, visible.gpus.begin() + mine.end};
  }

  std::vector<GpuInfo> named_cards(const GpuList& list) const {
    const std::vector<GpuInfo>& visible = list.gpus;
    std::vector<GpuInfo> cards;
    for (const int ordinal : request_.gpus) {
      const auto card = std::ranges::find(visible, ordinal, &GpuInfo::ordinal);
      if (card == visible.end()) {
        throw usage_error(fmt::format("--gpus names GPU {}, but this process sees {}", ordinal,
                                      counted(narrow(visible.size()), "GPU")),
                          list.passed_over.empty()
                              ? "ids count from 0 within CUDA_VISIBLE_DEVICES, as `eigenstream devices` lists them"
                              : list.passed_over.front());
      }
      cards.push_back(*card);
    }
    return cards;
  }

  void place_on_cpu() {
    if (request_.emulated_fp64) {
      throw usage_error("--fp64 emulated works through cuBLAS, and this run is on the CPU",
                        "leave it out, or run on a GPU");
    }
    const int workers = std::max(1, narrow(request_.gpus.size()));
    const auto budgets = divide_cpu_memory(memory_, workers, request_.device_bytes, request_.host_bytes);
    placement_.workers.assign(workers, {.kind = DeviceKind::cpu,
                                        .device_bytes = budgets.device_bytes,
                                        .host_bytes = budgets.host_bytes / workers,
                                        .scratch = request_.scratch});
    placement_.device_name = "CPU";
    warn_beyond_memory((static_cast<double>(request_.device_bytes.value_or(0)) * workers) +
                       static_cast<double>(request_.host_bytes.value_or(0)));
  }

  void place_on_cards(const std::vector<GpuInfo>& cards) {
    // Every context takes memory, so free memory counts only once all ranks have started theirs.
    for (const auto& card : cards) probe_.free_gpu_bytes(card.ordinal);
    const auto mine = identify(cards);
    const auto chosen = all_gather(processes_, mine);
    for (std::size_t i = 0; i < cards.size(); ++i) {
      Index users = 0;
      for (const int rank : neighbour_ranks_) users += std::ranges::count(chosen[rank], mine[i]);
      placement_.workers_per_card = std::max(placement_.workers_per_card, narrow(users));
      const Index room = share_of_card_memory(probe_.free_gpu_bytes(cards[i].ordinal), narrow(users));
      if (request_.device_bytes > room) {
        warn(fmt::format("--device-memory {} is more than is free for each of the {} on a GPU; using what is free",
                         format_bytes(request_.device_bytes.value_or(0)), counted(narrow(users), "worker")));
      }
      const Index whole = share_of_card_memory(cards[i].total_bytes, narrow(users));
      uncrowded_ = std::min({uncrowded_, whole, request_.device_bytes.value_or(whole)});
      placement_.workers.push_back({.kind = DeviceKind::cuda,
                                    .gpu = cards[i].ordinal,
                                    .device_bytes = std::min(room, request_.device_bytes.value_or(room)),
                                    .host_bytes = request_.host_bytes.value_or(memory_) / std::ssize(cards),
                                    .scratch = request_.scratch,
                                    .emulated_fp64 = request_.emulated_fp64});
    }
    placement_.device_name = cards[0].name;
    warn_beyond_memory(static_cast<double>(request_.host_bytes.value_or(0)));
  }

  void choose_transport(const std::vector<GpuInfo>& cards) {
    std::vector<Resources>& workers = placement_.workers;
    Transport transport = request_.transport.value_or(Transport::nccl);
    if (processes_.size() == 1 && workers.size() == 1) transport = Transport::none;
    if (transport == Transport::threads && processes_.size() > 1)
      throw usage_error("--transport threads cannot join several ranks", "use --transport auto");
    if (transport == Transport::nccl) {
      const std::string obstacle = obstacle_to_nccl(cards);
      if (request_.transport && !obstacle.empty()) {
        throw usage_error("--transport nccl cannot be used: " + obstacle, "use --transport auto");
      }
      if (processes_.max(obstacle.empty() ? 0 : 1) > 0)
        transport = processes_.size() == 1 ? Transport::threads : Transport::mpi;
    }
    const Index reserve = transport == Transport::nccl ? nccl_bytes : 0;
    for (Resources& worker : workers) {
      worker.transport = transport;
      worker.device_bytes -= reserve;
    }
    uncrowded_ -= reserve;
    if (reserve > 0)
      placement_.notes.push_back(fmt::format("NCCL has {} of each device budget", format_bytes(reserve)));
  }

  /// NCCL refuses two workers on one card, unless the user has told it that they are on different hosts.
  std::string obstacle_to_nccl(const std::vector<GpuInfo>& cards) const {
    if (cards.empty()) return "this run is on the CPU";
    if (placement_.workers_per_card > 1 && (!request_.transport || std::getenv("NCCL_HOSTID") == nullptr)) {
      return "several workers share a card";
    }
    const Index least = request_.transport ? nccl_bytes + mebibyte : 4 * nccl_bytes;
    if (std::ranges::any_of(placement_.workers, [&](const Resources& worker) { return worker.device_bytes < least; })) {
      return fmt::format("its buffers take {}, which leaves nothing of the device budget", format_bytes(nccl_bytes));
    }
    return probe_.why_no_nccl();
  }

  void warn_beyond_memory(double requested) {
    if (requested <= static_cast<double>(memory_)) return;
    warn("the memory budgets exceed a rank's share of the free RAM; lower them if the run swaps or is killed");
  }

  void share_threads() {
    const int threads = request_.threads.value_or(share_of_cores(self_, neighbours_));
    for (auto& worker : placement_.workers) worker.threads = std::max(1, threads / narrow(placement_.workers.size()));
    if (const int idle = idle_cores(neighbours_); idle > 0) {
      warn(
          fmt::format("the launcher's binding leaves {} of a node idle; start mpirun with --bind-to none, "
                      "or give srun --cpus-per-task",
                      counted(idle, "core")));
    }
  }

  /// A GPU's memory takes addresses too. Each budget may have half, or what the other leaves.
  void keep_within_address_space() {
    const Index workers = std::ssize(placement_.workers);
    const int threads = narrow(placement_.workers[0].threads * workers);
    // Starting a card has taken much of it since the neighbours met.
    const Index room = share_of_address_space(probe_.process(), threads) / workers;
    bool lowered = false;
    for (Resources& worker : placement_.workers) {
      const Index device = std::min(worker.device_bytes, std::max(room / 2, room - worker.host_bytes));
      const Index host = std::min(worker.host_bytes, room - device);
      lowered |=
          (request_.device_bytes && device < worker.device_bytes) || (request_.host_bytes && host < worker.host_bytes);
      worker.device_bytes = device;
      worker.host_bytes = host;
    }
    uncrowded_ = std::min(uncrowded_, room / 2);
    if (lowered) warn("the memory budgets exceed what ulimit -v or -d allows; using what it does");
  }

  void describe(const std::vector<GpuInfo>& cards) {
    for (std::size_t i = 0; i < placement_.workers.size(); ++i) {
      const auto& worker = placement_.workers[i];
      const auto device = cards.empty() ? "CPU" : fmt::format("GPU {} ({})", worker.gpu, cards[i].name);
      placement_.notes.push_back(fmt::format("{}: {} of device memory, {} of host memory, {}", device,
                                             format_bytes(worker.device_bytes), format_bytes(worker.host_bytes),
                                             counted(worker.threads, "thread")));
    }
  }

  void summarize() {
    auto& smallest = placement_.smallest = placement_.workers[0];
    std::vector<std::array<Index, 3>> mine;
    mine.reserve(placement_.workers.size());
    for (const auto& worker : placement_.workers)
      mine.push_back({worker.device_bytes, worker.host_bytes, worker.threads});
    for (const auto& process : all_gather(processes_, mine)) {
      for (const auto& [device_bytes, host_bytes, threads] : process) {
        smallest.device_bytes = std::min(smallest.device_bytes, device_bytes);
        smallest.host_bytes = std::min(smallest.host_bytes, host_bytes);
        smallest.threads = std::min(smallest.threads, narrow(threads));
        ++placement_.total_workers;
      }
    }
    const Index uncrowded = smallest.kind == DeviceKind::cuda ? uncrowded_ : 0;
    placement_.uncrowded_device_bytes = static_cast<Index>(-processes_.max(-static_cast<double>(uncrowded)));
    if (placement_.total_workers > 1) {
      placement_.notes.push_back(fmt::format("{} in {} on {}", counted(placement_.total_workers, "device"),
                                             counted(processes_.size(), "rank"), counted(placement_.nodes, "node")));
    }

    std::set<std::string> warnings;
    for (const auto& text : all_gather(processes_, warnings_)) {
      for (auto line = text.begin(); line != text.end(); line = std::find(line, text.end(), '\0') + 1) {
        warnings.emplace(&*line);
      }
    }
    placement_.warnings.assign(warnings.begin(), warnings.end());
  }

  void warn(const std::string& text) {
    warnings_.insert(warnings_.end(), text.c_str(), text.c_str() + text.size() + 1);
  }

  Communicator& processes_;
  const ResourceRequest& request_;
  const MachineProbe& probe_;
  ProcessFacts self_;
  std::vector<int> neighbour_ranks_;  ///< the ranks of this node, this one among them
  std::vector<ProcessFacts> neighbours_;
  Index memory_ = 0;
  Index uncrowded_ = std::numeric_limits<Index>::max();
  std::vector<char> warnings_;  ///< each ends in a null
  Placement placement_;
};

}  // namespace

Placement place_workers(Communicator& processes, const ResourceRequest& request, const MachineProbe& probe) {
  Placement placement;
  together(processes, [&] { placement = Placer(processes, request, probe).place(); });
  placement.workers_per_card = static_cast<int>(processes.max(placement.workers_per_card));
  return placement;
}

}  // namespace eigenstream
