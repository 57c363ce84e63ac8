// The benchmark's opponents on a GPU. They allocate their own device memory.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

#include "ooc/device/device.hpp"

namespace eigenstream::bench {

struct Csr {
  std::vector<int> starts{0};
  std::vector<int> cols;
  std::vector<double> values;  ///< of one system after another

  int order() const { return static_cast<int>(starts.size()) - 1; }
};

/// After one run to warm up.
inline double median_seconds(int runs, const std::function<void()>& work) {
  work();
  std::vector<double> seconds;
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

/// cusolverSpDcsrqrsvBatched with its operands on the device, without its analysis. It does no ordering of its own.
double time_batched_qr(Queue& queue, const Csr& systems, const std::vector<double>& rhs, std::vector<double>& x);

struct CgTiming {
  double seconds = 0;   ///< of an iteration
  double residual = 0;  ///< relative, after the last
};

/// Conjugate gradients from cusparseSpMV and cuBLAS calls. An empty `inverse_diagonal` stands for no preconditioner.
CgTiming time_library_cg(Queue& queue, const Csr& matrix, const std::vector<double>& b,
                         const std::vector<double>& inverse_diagonal, int iterations);

}  // namespace eigenstream::bench
