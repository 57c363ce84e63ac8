// Runs a row kernel on either kind of device. Its sums do not depend on the number of threads, or on their timing.
#pragma once

#include "ooc/device/launch.hpp"
#include "solver/sparse/row_kernels.hpp"

namespace eigenstream::sparse {

/// Adds up `work` over pieces of the rows, which the host's threads share.
void sum_pieces(Index rows, Totals totals, const std::function<Sums(Range)>& work);

template <class Kernel>
void run_rows_here(const RowLaunch& launch, Kernel kernel) {
  if (!kernel.start()) return;
  sum_pieces(launch.rows, launch.totals, [&kernel](Range piece) {
    const Kernel local = kernel;
    Sums sums;
    for (Index i = piece.begin; i < piece.end; ++i) sums.add(local(i));
    return sums;
  });
}

template <Scalar T>
void run_rows_here(const RowLaunch& launch, const SubstituteLevels<T>& kernel) {
  const Range stored{kernel.level_starts[kernel.levels.begin], kernel.level_starts[kernel.levels.end]};
  double sum = 0;
  for (Index k = 0; k < stored.size(); ++k) {
    sum += kernel.substitute(kernel.backward ? stored.end - 1 - k : stored.begin + k).first;
  }
  launch.totals.add({sum});
}

template <class Kernel>
void run_rows(Queue& queue, const RowLaunch& launch, const Kernel& kernel) {
  if (launch.rows == 0) return;
  if (run_if_cuda(queue, [&](auto& gpu) { run_rows_on_gpu(gpu, launch, kernel); })) return;
  queue.run_on_host([launch, kernel] {
    if (launch.gate.open()) run_rows_here(launch, kernel);
  });
}

}  // namespace eigenstream::sparse
