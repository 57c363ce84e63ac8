// The kernels of the sparse product for a block, for a GPU.
#include "solver/modes/block_kernels.hpp"
#include "solver/sparse/cuda/launch_rows.cuh"

namespace eigenstream::sparse {

#define INSTANTIATE(T)                                                              \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const Interleave<T>&);    \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const MultiplyGroup<T>&); \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const GatherEntries<Group<T>>&);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace eigenstream::sparse
