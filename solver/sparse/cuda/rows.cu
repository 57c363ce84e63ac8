// The kernels of sparse strips and of conjugate gradients, for a GPU.
#include "solver/sparse/cuda/launch_rows.cuh"

namespace eigenstream::sparse {

#define INSTANTIATE(T)                                                                 \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const PackRows<T>&);         \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const MultiplyStrip<T>&);    \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const AddCouplings<T>&);     \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const NextDirection<T>&);    \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const NextResidual<T>&);     \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const TrueResidual<T>&);     \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const AddCorrection<T>&);    \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const ChebyshevStep<T>&);    \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const Substitute<T>&);       \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const SubstituteLevels<T>&); \
  template void run_rows_on_gpu(Queue&, const RowLaunch&, const GatherEntries<T>&);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::sparse
