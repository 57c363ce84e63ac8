// Applies short reflectors to a narrow slab, one at a time: a block for each column of the slab, and a thread for each
// link of a chain. As products they would be millions of launches that each do next to nothing.
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/vectors/back_transform.hpp"

namespace eigenstream::cuda {
namespace {

template <Scalar T>
__global__ void thin_chains_kernel(StoredReflectors<T> stored, View<T> slab) {
  T* z = &slab(0, blockIdx.x);
  for (Index column = stored.cols.end - 1; column >= stored.cols.begin; --column) {
    for (Index link = threadIdx.x; stored.shape.pivot(column, link) < stored.shape.n; link += blockDim.x) {
      const Index pivot = stored.shape.pivot(column, link);
      const Index end = stored.shape.end(column, link);
      T product = z[pivot];
      for (Index i = pivot + 1; i < end; ++i) product += conj(stored.at(i, column)) * z[i];
      product = stored.at(pivot, column) * product;
      z[pivot] -= product;
      for (Index i = pivot + 1; i < end; ++i) z[i] -= stored.at(i, column) * product;
    }
    __syncthreads();
  }
}

}  // namespace

template <Scalar T>
void apply_thin_chains(Queue& queue, const StoredReflectors<T>& stored, View<T> slab) {
  const Index threads = std::min<Index>(round_up(stored.links(), 32), 256);
  thin_chains_kernel<T>
      <<<narrow<unsigned>(slab.cols), narrow<unsigned>(threads), 0, CudaQueue::of(queue).stream()>>>(stored, slab);
  check(cudaGetLastError(), "launch the back-transform of a narrow slab");
}

#define INSTANTIATE(T) template void apply_thin_chains(Queue&, const StoredReflectors<T>&, View<T>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::cuda
