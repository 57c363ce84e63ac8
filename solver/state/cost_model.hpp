// What the estimates of all methods are made of: a machine's rates, and the books of one worker's memory and traffic.
#pragma once

#include "solver/plan/footprint.hpp"

namespace eigenstream {

/// Per second and worker, and seconds for the latencies. The defaults are an H100 on PCIe 5 and AVX-512 cores.
struct Rates {
  double gemm;        ///< real flops of a large product
  double half_depth;  ///< the inner dimension at which an update runs at half that rate
  double link;
  double disk_read;
  double disk_write;
  double network;
  double pinning;        ///< bytes of fresh host memory
  double input;          ///< entries read and checked
  double panel_column;   ///< latency of one column of a panel
  double chase_step;     ///< latency of one step of stage 3 at band 64
  double chase_blocks;   ///< steps that run at once
  double secular;        ///< pairs of a pole and a root, over the whole tree
  double tree_row;       ///< the host's time for a row of that tree
  double launches;       ///< what the direct method's stages take at any order, beyond the vendor's
  double chains;         ///< the share of `gemm` that stage 3's back-transform makes useful
  double narrow_chains;  ///< the same for a band below 64, which a GPU cannot fuse
  double one_stage;      ///< bytes that the vendor's reduction reads
  double vendor_column;

  Rates(const Machine& machine, ScalarType type);

  double product_seconds(double flops, double depth) const { return flops / gemm * (1 + half_depth / depth); }

  /// Of the Householder QR of a panel.
  double panel_seconds(double flops, double width) const { return width * panel_column + product_seconds(flops, 128); }
};

/// One worker's bytes.
struct Moved {
  double up = 0;
  double down = 0;
  double read = 0;
  double written = 0;
  double network = 0;  ///< also crosses the link, and overlaps with nothing in stage 1
};

class CostModel {
 public:
  CostModel(const ProblemSize& size, const Blocking& blocking, const Machine& given, Method method);

  /// Charges the stage for the host memory that has been taken since the last.
  void add(const char* name, double flops, double seconds);

  /// Counts the traffic, and returns the time of its slowest tier.
  double move(const Moved& moved);

  /// What a sweep over `bytes` of tiles finds on the device from the sweep before. The tiles in flight, which have
  /// shrunk by `shrinkage`, displace some.
  double staying(const StageFootprint& stage, double bytes, double shrinkage = 1) const;

  /// Notes the peaks while `bytes` of tiles exist, and returns how many of them are off the device.
  double hold(const StageFootprint& stage, double bytes);

  /// The part of `bytes` of tiles that host memory cannot hold.
  double on_disk(double bytes) const { return bytes > host ? 1 - host / bytes : 0; }

  /// The traffic of a sweep that reads `bytes` of tiles, and perhaps changes them.
  Moved sweep(const StageFootprint& stage, double bytes, bool changes);

  /// One worker's strips of a trailing matrix with `order` columns.
  double strips(double order) const;

  /// Adds the stage that loads the matrix into tiles, and returns the bytes that it evicts.
  double add_load(const StageFootprint& stage);

  /// Of `bytes` of vectors from each worker, once they are made.
  double writing_seconds(double bytes) const;

  /// With the memory that every method takes.
  SolverPlan finish() const;

  const ProblemSize& problem;
  const Machine& machine;
  const Rates rates;
  const double n;
  const double rows;
  const double entry;
  const double workers;
  const double flop;  ///< real flops in one of the scalar type
  const double arena;
  const double host;
  SolverPlan plan;

 private:
  Index pinned_ = 0;
};

}  // namespace eigenstream
