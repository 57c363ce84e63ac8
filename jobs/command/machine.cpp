#include "jobs/command/machine.hpp"

#include "jobs/solve/values.hpp"
#include "mpi/shares.hpp"
#include "ooc/core/words.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

/// A common share of a node's cores for one GPU.
constexpr int assumed_threads = 8;

}  // namespace

ResourceRequest resource_request(const Arguments& arguments, const std::filesystem::path& scratch) {
  ResourceRequest request;
  for (const std::string_view name : split_at(setting_names, '|')) {
    if (arguments.has(name)) apply_setting(request, name, arguments.text(name));
  }
  request.scratch = scratch;
  if (!request.device && arguments.word("method", "") == "scalapack") request.device = DeviceKind::cpu;
  return request;
}

bool describes_cluster(const Arguments& arguments) {
  return arguments.has("nodes") || arguments.has("gpus-per-node") || arguments.has("gpu-memory") ||
         arguments.has("node-memory") || arguments.has("ranks-per-node");
}

Placement place_on_cluster(const Arguments& arguments, const ResourceRequest& request) {
  if (!request.gpus.empty()) throw usage_error("--gpus names this machine's devices", "use --gpus-per-node");
  const auto gpu_memory = arguments.integer("gpu-memory");
  const auto node_memory = arguments.integer("node-memory");
  const bool wants_gpus = gpu_memory || request.device == DeviceKind::cuda;
  const int gpus =
      request.device == DeviceKind::cpu ? 0 : narrow(arguments.integer("gpus-per-node").value_or(wants_gpus));
  if (gpus == 0 && request.device == DeviceKind::cuda) {
    throw usage_error("--device cuda contradicts --gpus-per-node 0", "leave one out");
  }
  if (gpus == 0 && request.emulated_fp64) {
    throw usage_error("--fp64 emulated needs GPUs, and the cluster has none", "leave it out, or give --gpu-memory");
  }
  if (gpus > 0 && !gpu_memory && !request.device_bytes) {
    throw usage_error("the memory of the cluster's GPUs is not known", "give it, as in --gpu-memory 80GB");
  }
  if (!node_memory && !(request.host_bytes && (gpus > 0 || request.device_bytes))) {
    throw usage_error("the memory of the cluster's nodes is not known", "give it, as in --node-memory 512GiB");
  }

  const int ranks_per_node = gpus > 0 ? gpus : narrow(arguments.integer("ranks-per-node").value());
  if (arguments.has("ranks-per-node") && arguments.integer("ranks-per-node") != ranks_per_node) {
    throw usage_error("a node with GPUs runs a rank for each", "leave out --ranks-per-node");
  }
  const ProcessFacts rank{.limits = {.available_bytes = node_memory.value_or(0) / ranks_per_node}};
  const Index memory = share_of_memory(rank, {&rank, 1});
  Resources worker{.threads = request.threads.value_or(assumed_threads), .scratch = request.scratch};
  if (gpus > 0) {
    const Index room = gpu_memory ? share_of_card_memory(*gpu_memory, 1) : request.device_bytes.value_or(0);
    worker.kind = DeviceKind::cuda;
    worker.emulated_fp64 = request.emulated_fp64;
    worker.device_bytes = std::min(room, request.device_bytes.value_or(room));
    worker.host_bytes = request.host_bytes.value_or(memory);
  } else {
    const auto budgets = divide_cpu_memory(memory, 1, request.device_bytes, request.host_bytes);
    worker.device_bytes = budgets.device_bytes;
    worker.host_bytes = budgets.host_bytes;
  }
  const int nodes = narrow(arguments.integer("nodes").value());
  const int workers = narrow(Index{nodes} * ranks_per_node);
  worker.transport = workers == 1 ? Transport::none : request.transport.value_or(Transport::mpi);
  if (worker.transport == Transport::nccl) {
    if (gpus == 0 || worker.device_bytes <= nccl_bytes) {
      throw usage_error("--transport nccl needs GPUs with a budget of over " + format_bytes(nccl_bytes),
                        "leave it out");
    }
    worker.device_bytes -= nccl_bytes;
  }
  return {.workers = {worker},
          .smallest = worker,
          .total_workers = workers,
          .nodes = nodes,
          .device_name = gpus > 0 ? "GPU" : "CPU"};
}

Machine machine_to_plan_for(const Arguments& arguments) {
  constexpr double tera = 1e12;
  return {.gemm_flops = arguments.parsed("device-tflops", parse_positive).value_or(0) * tera,
          .link_bytes = arguments.parsed("link-speed", parse_rate).value_or(0),
          .disk_bytes = arguments.parsed("disk-speed", parse_rate).value_or(0),
          .network_bytes = arguments.parsed("network-speed", parse_rate).value_or(0),
          .writes_files = true,
          .local_scratch = arguments.has("scratch")};
}

void count_file_time(Plan& plan, const Machine& machine, Index input_bytes, bool resumed) {
  if (plan.stages.empty()) return;
  const Rates rates(machine);
  const auto lengthen = [&](StageEstimate& estimate, double seconds) {
    estimate.seconds += std::max(seconds, 0.0);
    plan.seconds += std::max(seconds, 0.0);
  };
  StageEstimate& last = plan.stages.back();
  if (!resumed) {
    const auto loads = std::ranges::find_if(plan.stages, [](const StageEstimate& estimate) {
      return estimate.name == std::string_view(stage::load) || estimate.name == std::string_view(stage::tall_qr);
    });
    StageEstimate& reader = loads != plan.stages.end() ? *loads : last;
    const double reading = static_cast<double>(input_bytes) / rates.file_read;
    const double writing = static_cast<double>(plan.result_bytes - plan.copy_bytes) / rates.file_write;
    lengthen(reader, reading - reader.seconds);
    // A dense solver's plan has its vectors' writing already, which a stream of items does beside its work.
    lengthen(last, reading + writing - plan.seconds);
  }
  lengthen(last, static_cast<double>(plan.copy_bytes) / rates.file_write);
}

}  // namespace eigenstream
