// A machine's rates, from which every command estimates its time.
#pragma once

#include "ooc/core/resources.hpp"

namespace eigenstream {

/// The machine to plan for, which need not be this one. A rate of 0 stands for the default of the device's kind.
struct Machine {
  Resources worker;  ///< the smallest of the workers
  int workers = 1;
  int nodes = 1;
  double gemm_flops = 0;       ///< per second and worker, in double precision
  double link_bytes = 0;       ///< per second, between host and device
  double disk_bytes = 0;       ///< per second, of one file system, for all its users together
  double network_bytes = 0;    ///< per second, between workers
  int workers_per_card = 1;    ///< they divide its rates
  bool writes_files = false;   ///< the vectors go to the disk, not to memory
  bool local_scratch = false;  ///< each node has a scratch disk; otherwise scratch is beside the result
};

/// Per second and worker. The defaults are those of an H100 on PCIe 5, and of cores with AVX-512.
struct Rates {
  explicit Rates(const Machine& machine, ScalarType type = ScalarType::float64);

  double product_seconds(double flops, double depth) const { return flops / gemm * (1 + half_depth / depth); }

  double cores;       ///< how many times as fast the worker's threads are as one
  double gemm;        ///< real flops of a large product
  double half_depth;  ///< the inner dimension at which an update runs at half that rate
  double memory;      ///< bytes of the device's own
  double link;
  double disk_read;  ///< bytes of scratch, while all workers use it
  double disk_write;
  double file_read;   ///< bytes of the inputs, for the whole job and not for each worker
  double file_write;  ///< bytes of the result, likewise
  double network;
  double pinning;  ///< bytes of fresh host memory
  double input;    ///< binary entries read and checked
  double parsed;   ///< entries of a text file
};

}  // namespace eigenstream
