// What the estimates of all methods are made of: the books of one worker's memory and traffic.
#pragma once

#include "solver/state/problem_size.hpp"

namespace eigenstream {

/// The device memory of a stage on the worker that needs the most, measured with the layouts that the stage uses.
struct StageFootprint {
  Index workspace = 0;
  Index tile = 0;  ///< the most that one task needs

  Index with_tiles(Index count) const { return workspace + count * tile; }
};

/// Of worker 0, which has the most.
Index largest_strip(const ProblemSize& problem, Index tile);
Index strip_bytes(const ProblemSize& problem, Index tile);

/// The larger of a block of a band, and one of the reflectors that are kept.
Index largest_block(const ProblemSize& problem, const Blocking& blocking, Index band);

/// One worker's bytes.
struct Moved {
  double up = 0;
  double down = 0;
  double read = 0;
  double written = 0;
  double network = 0;  ///< received; over MPI it also crosses a GPU's link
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

  /// Adds the stage that loads the matrix into tiles.
  void add_load(const StageFootprint& stage);

  /// Keeps `bytes` more of reflectors or factors to the end, and writes off the device those that no longer fit with
  /// the tiles `beside` them.
  Moved keep(const StageFootprint& stage, double bytes, double beside = 0);

  /// The traffic of `rounds` passes over `bytes` of what is kept, each block of which every worker needs.
  Moved stream_kept(const StageFootprint& stage, double bytes, double rounds);

  /// One worker's bytes of the reflectors of the dense matrix, or of those of a band.
  double reflector_bytes(bool dense) const;

  double either(double on_gpu, double on_cpu) const {
    return machine.worker.kind == DeviceKind::cuda ? on_gpu : on_cpu;
  }

  /// What an exchange takes beside its bytes: the workers' threads meet, and wake or launch their queues.
  double exchange_seconds() const { return workers > 1 ? 4e-5 * std::log2(2 * workers) : 0; }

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
  double kept_ = 0;
  double spilled_ = 0;
  double kept_on_disk_ = 0;
};

}  // namespace eigenstream
