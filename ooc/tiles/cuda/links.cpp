#include "ooc/tiles/cuda/links.hpp"

#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::cuda {

std::shared_ptr<std::byte> allocate_mailbox(Queue& /*queue*/, Index bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocate a buffer for the other workers' data");
  return {static_cast<std::byte*>(memory), [](std::byte* allocated) { cudaFree(allocated); }};
}

void reach_card(Queue& /*queue*/, int other) {
  int own = 0;
  int connected = 0;
  check(cudaGetDevice(&own), "name the card");
  check(cudaDeviceCanAccessPeer(&connected, own, other), "describe the cards' links");
  // An earlier job may have enabled it, or the card has too many peers. Copies work either way.
  if (connected != 0 && cudaDeviceEnablePeerAccess(other, 0) != cudaSuccess) static_cast<void>(cudaGetLastError());
}

}  // namespace eigenstream::cuda
