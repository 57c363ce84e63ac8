#include "batch/dense/cuda/block_lu.cuh"
#include "batch/dense/cuda/fast_lu.hpp"
#include "batch/dense/cuda/register_lu.cuh"
#include "ooc/core/error.hpp"

namespace eigenstream::batch {
namespace {

constexpr int register_lu_threads = 128;

extern __shared__ __align__(16) std::byte block_lu_memory[];

template <Scalar T, int order, int lanes>
__global__ void __launch_bounds__(register_lu_threads, 4) lu_in_registers(const core::Chunk<T> chunk) {
  constexpr int items = register_lu_threads / lanes;
  using Shared = RegisterLu<T, order, lanes>::Shared;
  __shared__ __align__(alignof(Shared)) std::byte memory[items * sizeof(Shared)];
  auto* shared = reinterpret_cast<Shared*>(memory);
  const unsigned slot = threadIdx.x / lanes;
  RegisterLu<T, order, lanes>(chunk, shared[slot], Index{blockIdx.x} * items + slot).run();
}

template <Scalar T>
__global__ void __launch_bounds__(BlockLu<T>::most_threads, 2) lu_in_blocks(const core::Chunk<T> chunk) {
  BlockLu<T>(chunk, block_lu_memory).run();
}

template <int order, int lanes, Scalar T>
bool launch_in_registers(cuda::CudaQueue& queue, const core::Chunk<T>& chunk) {
  if (chunk.rows > order) return false;
  const auto blocks = narrow<unsigned>(ceil_div(chunk.count, register_lu_threads / lanes));
  lu_in_registers<T, order, lanes><<<blocks, register_lu_threads, 0, queue.stream()>>>(chunk);
  return true;
}

template <Scalar T>
bool launch_in_blocks(cuda::CudaQueue& queue, const core::Chunk<T>& chunk) {
  if (chunk.rows > BlockLu<T>::most_threads) return false;
  const int order = narrow(chunk.rows);
  const int bytes = BlockLu<T>::shared_bytes(order);
  if (bytes > queue.card().shared_bytes) return false;
  allow_shared_memory(lu_in_blocks<T>, queue);
  lu_in_blocks<T><<<narrow<unsigned>(chunk.count), BlockLu<T>::threads(order), bytes, queue.stream()>>>(chunk);
  return true;
}

}  // namespace

template <Scalar T>
bool launch_fast_lu(cuda::CudaQueue& queue, const core::Chunk<T>& chunk) {
  bool launched = false;
  if constexpr (std::same_as<T, double>) launched = launch_in_registers<2, 1>(queue, chunk);
  launched = launched || launch_in_registers<4, 2>(queue, chunk);
  if constexpr (!is_complex<T>) {
    launched = launched || launch_in_registers<8, 4>(queue, chunk) || launch_in_registers<16, 8>(queue, chunk);
  }
  launched = launched || launch_in_blocks(queue, chunk);
  cuda::check(cudaGetLastError(), "launch the LU kernel");
  return launched;
}

#define INSTANTIATE(T) template bool launch_fast_lu(cuda::CudaQueue&, const core::Chunk<T>&);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::batch
