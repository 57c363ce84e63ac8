#include "bindings/c/dense_call.hpp"

#include "bindings/c/gpu.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream::library {
namespace {

/// Up to here one core solves a matrix in about the time that it takes to look at the machine and start the workers.
constexpr Index largest_small_side = 256;
/// The same where the workers would be the CPU's. On 16 cores they took 46 ms at order 257, and one core 12 ms.
constexpr Index largest_small_side_without_gpus = 384;

/// The headroom that every job leaves on a card holds results of this size.
constexpr Index negligible_result_bytes = 64 * mebibyte;

bool is_small(Index side, const ResourceRequest& request) {
  if (side <= largest_small_side || side > largest_small_side_without_gpus) return side <= largest_small_side;
  if (request.device == DeviceKind::cpu) return true;
  static const bool has_no_gpu = list_gpus().gpus.empty();
  return has_no_gpu;
}

/// Null unless `a` is small and on the host, and the settings leave the choice open.
std::unique_ptr<SmallVenue> small_venue(Session& session, const eigenstream_array& a) {
  const ResourceRequest& request = session.request();
  if (session.processes().size() > 1 || request.device == DeviceKind::cuda || !request.gpus.empty() ||
      request.device_bytes || request.emulated_fp64 || request.transport) {
    return nullptr;
  }
  if (a.path != nullptr || a.memory != EIGENSTREAM_HOST || a.dimensions != 2) return nullptr;
  const auto [shorter, longer] = std::minmax(a.shape[0], a.shape[1]);
  if (shorter < 1 || !is_small(longer, request)) return nullptr;
  // Enough that nothing is streamed, in any type and by any method. Below 2 MiB no huge page has to be cleared.
  constexpr Index copies = 16;
  const Index bytes = mebibyte + (copies * longer * longer * size_of(ScalarType::complex128));
  if (request.host_bytes.value_or(bytes) < bytes) return nullptr;
  return std::make_unique<SmallVenue>(bytes);
}

}  // namespace

Placement SmallVenue::place(Communicator& /*processes*/, const ResourceRequest& /*request*/) {
  const Resources worker{.device_bytes = bytes_, .host_bytes = bytes_, .transport = Transport::none};
  return {.workers = {worker}, .smallest = worker, .total_workers = 1, .nodes = 1, .device_name = "CPU"};
}

DenseCall::DenseCall(Session& session, const eigenstream_array& a, bool keeps_factor)
    : VenueChoice{keeps_factor ? nullptr : small_venue(session, a)},
      Call(session, small ? static_cast<Venue&>(*small) : session) {
  if (a.path == nullptr && a.memory == EIGENSTREAM_CUDA) input_gpu_ = Strided(a, "a").gpu;
  ResourceRequest request = session.request();
  if (input_gpu_ && processes_.size() == 1 && request.device != DeviceKind::cpu && request.gpus.empty()) {
    request.device = DeviceKind::cuda;
    request.gpus = {*input_gpu_};
  }
  place_as(request);
}

/// The vectors are allocated when their number is known, and by then the solver has taken its memory.
void DenseCall::leave_room_for(std::initializer_list<std::pair<const char*, Index>> result_bytes) {
  Index total = 0;
  for (const auto& [name, bytes] : result_bytes) {
    if (!result(name).asks_for_gpu()) continue;
    if (!input_gpu_)
      throw usage_error(std::string(name) + " is to be allocated on the GPU that holds a, and none does");
    total += bytes;
  }
  if (input_gpu_ && total > negligible_result_bytes) room_ = allocate_on_gpu(*input_gpu_, total);
}

std::shared_ptr<OverlapFactor>* DenseCall::kept_factor(int local_index, const std::string& name) {
  if (small) return nullptr;
  auto& kept = session_.worker(local_index).kept_factor(name);
  return name.empty() ? nullptr : &kept;
}

}  // namespace eigenstream::library
