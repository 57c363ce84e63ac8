#include "ooc/algebra/rates.hpp"

#include <cmath>

namespace eigenstream {
namespace {

/// Amdahl's law, with the part of one thread's time that more threads do not shorten. It stands for panels, barriers
/// and shared memory channels, and is assumed: nothing has been timed on more than 16 cores.
constexpr double serial_fraction = 0.01;

/// The bytes per second of one node, as measured with O_DIRECT on an H100's host.
constexpr double node_disk_read = 1.5e9;
constexpr double node_disk_write = 0.7e9;

/// MPI's is as measured between the ranks of one host. That between cards is assumed: PCIe 4, or 200 Gb/s InfiniBand.
double default_network_rate(const Machine& machine, double memory) {
  if (machine.worker.kind != DeviceKind::cuda || machine.worker.transport == Transport::mpi) return 3e9;
  return machine.workers_per_card > 1 && machine.worker.transport == Transport::threads ? memory / 2 : 25e9;
}

}  // namespace

Rates::Rates(const Machine& machine, ScalarType type) {
  const bool cuda = machine.worker.kind == DeviceKind::cuda;
  const double threads = machine.worker.threads;
  const auto either = [](double given, double otherwise) { return given > 0 ? given : otherwise; };
  const double share = 1.0 / machine.workers_per_card;
  cores = threads / (1 + serial_fraction * (threads - 1));
  gemm = either(machine.gemm_flops, cuda ? 53e12 : 35e9 * cores) * (!cuda && is_single(type) ? 2 : 1) * share;
  half_depth = (cuda ? 80.0 : 25.0) / (is_complex_type(type) ? 2 : 1);
  link = either(machine.link_bytes, cuda ? 30e9 : 5e9) * share;
  file_read = either(machine.disk_bytes, node_disk_read * machine.nodes);
  file_write = either(machine.disk_bytes, node_disk_write * machine.nodes);
  const double scratch_disks = machine.local_scratch && machine.disk_bytes > 0 ? machine.nodes : 1;
  disk_read = file_read * scratch_disks / machine.workers;
  disk_write = file_write * scratch_disks / machine.workers;
  pinning = 20e9;
  input = 1e8 * cores;
  parsed = 5e6 * std::sqrt(threads);
  memory = cuda ? 2.5e12 * share : 8e9 * std::sqrt(threads);
  network = either(machine.network_bytes, default_network_rate(machine, memory));
}

}  // namespace eigenstream
