#include "ooc/algebra/rates.hpp"

#include <cmath>

namespace eigenstream {

Rates::Rates(const Machine& machine, ScalarType type) {
  const bool cuda = machine.worker.kind == DeviceKind::cuda;
  const double threads = machine.worker.threads;
  const auto either = [](double given, double otherwise) { return given > 0 ? given : otherwise; };
  const double share = 1.0 / machine.workers_per_card;
  gemm = either(machine.gemm_flops, cuda ? 53e12 : 35e9 * threads) * (!cuda && is_single(type) ? 2 : 1) * share;
  half_depth = (cuda ? 80.0 : 25.0) / (is_complex_type(type) ? 2 : 1);
  link = either(machine.link_bytes, cuda ? 30e9 : 5e9) * share;
  disk_read = either(machine.disk_bytes, 1.5e9);
  disk_write = either(machine.disk_bytes, 0.7e9);
  network = either(machine.network_bytes, 3e9);
  pinning = 20e9;
  input = 1e8 * threads;
  parsed = 5e6 * std::sqrt(threads);
  memory = cuda ? 2.5e12 * share : 8e9 * std::sqrt(threads);
}

}  // namespace eigenstream
