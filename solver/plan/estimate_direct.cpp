// The estimate of the direct method, stage by stage, and of the tall SVD around it.
#include <bit>

#include "solver/check/check.hpp"
#include "solver/panel/panel.hpp"
#include "solver/plan/estimate.hpp"
#include "solver/state/cost_model.hpp"
#include "solver/state/stages.hpp"
#include "solver/tall/tall.hpp"
#include "solver/to_band/rehearsal.hpp"
#include "solver/tree/secular.hpp"

namespace eigenstream {
namespace {

class DirectEstimate : public CostModel {
 public:
  /// `ends` includes the loading and the writing.
  DirectEstimate(const ProblemSize& size, const Blocking& blocking, const Machine& given, bool ends)
      : CostModel(size, blocking, given, Method::direct),
        blocking_(blocking),
        footprint_(direct_footprint(size, blocking)) {
    for (const Side side : problem.sides()) {
      const auto length = static_cast<double>(problem.length(side));
      const double triangle = n * (n + static_cast<double>(blocking.block)) / 2;
      ++sides_;
      lengths_ += length;
      chase_set_ += triangle * entry / workers;
      dense_set_ += (triangle + (length - n) * n) * entry / workers;
    }
    if (problem.generalized) add_overlap_stage(stage::factor_overlap, 1.0 / 3);
    if (ends) strip_traffic.down = add_load(footprint_.dense_to_band);
    if (problem.generalized) add_overlap_stage(stage::reduce_overlap, 1);
    if (blocking.one_stage()) {
      add_one_stage();
    } else {
      add_dense_to_band();
      add_chases();
    }
    add(stage::divide_and_conquer, 0, n * n / rates.secular + n * rates.tree_row + rates.launches);
    if (problem.vectors > 0) add_slabs(ends);
  }

  Moved strip_traffic;  ///< between the device and the tile store

 private:
  /// Writes off the device the reflectors that no longer fit, once `bytes` of them exist.
  Moved spill_reflectors(const StageFootprint& stage, double bytes, double beside = 0) {
    const double away = std::min(bytes, hold(stage, bytes + beside));
    Moved moved{.down = std::max(0.0, away - spilled_)};
    spilled_ += moved.down;
    const double over = std::clamp(spilled_ + (away > 0 ? beside : 0) - host - reflectors_on_disk_, 0.0, moved.down);
    moved.written = over;
    reflectors_on_disk_ += over;
    return moved;
  }

  /// `part` is both its flops in units of n³, and the part of the triangle that its average sweep moves.
  void add_overlap_stage(const char* name, double part) {
    const auto width = static_cast<double>(blocking_.panel);
    const double sweeps = part * n / width + 5;
    const bool factoring = part < 1;
    held_ = n * (n + width) / 2 * entry / workers;
    const Moved one = sweep(footprint_.overlap, strips(n), true);
    const double panels = workers > 1 ? 2 * n * n * entry : 0;
    const double loaded = factoring ? strips(n) : 0;
    Moved moved = spill_reflectors(footprint_.overlap, held_, factoring ? 0 : strips(n));
    moved.up += sweeps * one.up + loaded + panels;
    moved.down += (sweeps - 5) * one.down + panels;
    moved.read += sweeps * one.read;
    moved.written += (sweeps - 5) * one.written;
    const double flops = flop * part * n * n * n;
    const double compute = rates.product_seconds(flops / workers + flop * 3 * n * n * width * part, width);
    add(name, flops, loaded / entry / rates.input + panels / rates.network + std::max(compute, move(moved)));
  }

  /// A panel's broadcast and two sums, with their five copies over the link; no product runs meanwhile. Round a ring
  /// within one node, a core makes both the copy that it sends and the one that it receives.
  double exchange_seconds(double bytes) const {
    const double ring = std::max(1.0, 2 - 2.0 / machine.workers_per_card);
    return bytes * ((1 + 4 * ring) / rates.network + 5 / rates.link);
  }

  /// Each column reads and writes the trailing matrix, and what shared memory does not hold of it takes longer.
  void add_one_stage() {
    // Fitted on Hopper cards.
    constexpr double column = 2.3e-6;
    constexpr double shared_bytes = 28e6;
    constexpr double shared_rate = 15e12;
    constexpr double cached_rate = 4e12;
    const double kept = std::min(n, std::sqrt(shared_bytes / entry));
    const double beyond = (n - kept) * (n - kept) * (n + 2 * kept);
    const double passes = 2 * entry / 3 * (n * n * n / shared_rate + beyond / cached_rate);
    const double moving = move(spill_reflectors(footprint_.dense_to_band, held_ += dense_set_));
    add(stage::dense_to_band, flop * 4 * n * n * n / 3, n * column + passes + moving);
  }

  void add_dense_to_band() {
    const StageFootprint& stage = footprint_.dense_to_band;
    const auto wide = static_cast<double>(blocking_.wide_band);
    const auto tile = static_cast<double>(std::min(problem.n, blocking_.tile));
    const bool singular = problem.singular();
    const double sweeps = singular ? 2 : 1;
    double seconds = singular ? rates.panel_seconds(flop * 3 * rows * wide * wide, std::min(n, wide)) : 0;
    for (double order = n - wide; order > 0; order -= wide) {
      // A strip keeps its full size until its last column is finished.
      const double live = strips(n - std::floor((n - order - wide) / tile) * tile);
      const double streamed = plan.streamed ? live - staying(stage, live, singular ? 1 : order / n) : 0;
      // What this sweep loads was stored by the one before, but the first changes nothing, and loading is counted
      // on its own.
      const double stored = order + 2 * wide < n ? streamed : 0;
      Moved moved = spill_reflectors(stage, held_ + dense_set_ * (1 - order * order / (n * n)), live);
      const double height = rows - n + order;
      const double panels = workers > 1 ? (height + (singular ? 1.3 * order : 0)) * wide * entry : 0;
      strip_traffic.up += sweeps * streamed;
      strip_traffic.down += stored;
      moved.up += sweeps * streamed + (3 - 1 / workers) * panels;
      moved.down += stored + (2 + 1 / workers) * panels;
      moved.read += sweeps * streamed * on_disk(live);
      moved.written += stored * on_disk(live);

      const double half = flop * 4 * wide * (singular ? height * order / workers : strips(order) / entry);
      const double compute =
          rates.product_seconds(half, wide <= 256 ? 2 * wide : wide) + rates.product_seconds(half, 4 * wide);
      seconds += rates.panel_seconds(flop * 12 * height * wide * wide, sweeps * wide) + exchange_seconds(panels) +
                 std::max(compute, move(moved));
    }
    held_ += dense_set_;
    add(stage::dense_to_band, flop * (singular ? 4 * n * n * (rows - n / 3) : 4 * n * n * n / 3), seconds);
  }

  void add_chases() {
    const auto wide = static_cast<double>(blocking_.wide_band);
    const auto band = static_cast<double>(blocking_.band);
    const double chunks = n / static_cast<double>(blocking_.chunk);
    const double work = problem.singular() ? 4.0 / 3 : 1;
    const auto dealt = [&](const StageFootprint& stage) {
      Moved moved = spill_reflectors(stage, held_ += chase_set_);
      const double sent = chase_set_ * (workers - 1);
      moved.up += sent / workers;
      moved.down += sent / workers;
      return move(moved) / 2 + sent / rates.network;
    };
    if (wide > band) {
      const double flops = work * flop * 6 * n * n * wide;
      const double panels = (2 * n / band + chunks * n / wide / 2) * (problem.singular() ? 2 : 1);
      add(stage::narrow_band, flops,
          rates.product_seconds(flops, band) + panels * band * rates.panel_column + dealt(footprint_.narrow_band));
    }
    const double step =
        work * rates.chase_step * (rates.chase_blocks > narrow_panel ? 1 : std::pow(band / narrow_panel, 2));
    const double steps = std::max(2 * n + chunks * n / band / 2, n * n / (2 * band) / rates.chase_blocks);
    add(stage::chase(problem.singular()), work * flop * 6 * n * n * band, steps * step + dealt(footprint_.tridiagonal));
  }

  void add_slabs(bool writing) {
    const double before = plan.seconds();
    const auto count = static_cast<double>(problem.vectors);
    const double rounds = std::ceil(count / workers / static_cast<double>(blocking_.slab));
    const double depth = count / workers / rounds;
    const double flops = 2 * n * n * count * sides_;
    // The check reads an overlap matrix again, and multiplies by it in each round.
    if (problem.generalized) held_ += chase_set_;
    move(spill_reflectors(footprint_.slabs, held_));
    const double away = hold(footprint_.slabs, held_) / held_;
    const auto back = [&](const char* name, double set, double work, double useful) {
      const double streamed = rounds * set * away;
      const double received = workers > 1 ? rounds * set * workers : 0;
      const Moved moved{.up = streamed + received * (1 - 1 / workers),
                        .down = received / workers,
                        .read = streamed * reflectors_on_disk_ / held_,
                        .network = received};
      const double compute = rates.product_seconds(flop * work / workers, depth) / useful;
      // On a shared card, one worker's copies wait for another's kernels.
      add(name, flop * work, machine.workers_per_card > 1 ? compute + move(moved) : std::max(compute, move(moved)));
    };

    add(stage::tree_vectors(problem.singular()), flops, rates.product_seconds(flops / workers, depth / 4));
    if (!blocking_.one_stage()) {
      back(stage::back_chase(problem.singular()), chase_set_, flops,
           blocking_.band == narrow_panel ? rates.chains : rates.narrow_chains);
    }
    if (blocking_.wide_band > blocking_.band) {
      const auto wide = static_cast<double>(blocking_.wide_band);
      back(stage::back_narrow, chase_set_, flops, 0.75 * wide / (wide + std::max(wide / 4, std::min(wide, 256.0))));
    }
    back(stage::back_dense, dense_set_, flops * dense_set_ / chase_set_,
         0.95 / (1 + rates.half_depth / static_cast<double>(blocking_.block)));
    if (problem.generalized) back(stage::back_overlap, 2 * chase_set_, flops / 2, 0.8);
    if (!writing) return;
    // A file is written while later rounds are made, so only the first round, or else the last write, adds to it.
    const double bytes = lengths_ * count * entry / workers;
    const double making = plan.seconds() - before;
    add(stage::check_and_write, 0,
        std::max({move({.down = bytes}), writing_seconds(bytes) / rounds,
                  writing_seconds(bytes) - making * (1 - 1 / rounds)}));
  }

  Blocking blocking_;
  DirectFootprint footprint_;
  double sides_ = 0;
  double lengths_ = 0;    ///< of a vector of each side
  double dense_set_ = 0;  ///< one worker's bytes of stage 1's reflectors
  double chase_set_ = 0;  ///< and of a later stage's
  double held_ = 0;       ///< and of all the finished sets, with an overlap matrix's factor
  double spilled_ = 0;
  double reflectors_on_disk_ = 0;
};

Index direct_checkpoint_bytes(const ProblemSize& problem, const Blocking& sizes) {
  const Index n = problem.n;
  const Index sides = std::ssize(problem.sides());
  const auto triangle = [&](Index step) { return n * (n + std::min(n, step)) / 2; };
  const Index matrix = problem.singular() ? problem.long_side * n : triangle(std::max(sizes.tile, sizes.block));
  const Index reflectors = sides * (sizes.wide_band > sizes.band ? 3 : 2) * triangle(sizes.block) +
                           (problem.keeps(Side::left) ? (problem.long_side - n) * n : 0);
  const Index band = (n + sizes.wide_band) * (sizes.wide_band + 1);
  const Index factor = problem.generalized ? triangle(sizes.panel) : 0;
  const Index entries = factor + std::max(2 * matrix + band, reflectors + 7 * band);
  const Index levels = std::bit_width(static_cast<std::uint64_t>(n));
  const Index tree = sides > 0 ? n * (sides * sizes.leaf + field::stored_count(problem.singular()) * levels) : 0;
  const Index probes = 4 * probe_count * (n + problem.long_side + (problem.generalized ? n : 0));
  return (entries + probes) * size_of(problem.type) + tree * Index{sizeof(double)};
}

}  // namespace

SolverPlan estimate_direct(const ProblemSize& problem, const Blocking& blocking, const Machine& machine) {
  SolverPlan plan = DirectEstimate(problem, blocking, machine, true).finish();
  plan.checkpoint_bytes = direct_checkpoint_bytes(problem, blocking);
  return plan;
}

SolverPlan refine_direct(const ProblemSize& problem, const Blocking& blocking, const Machine& machine) {
  SolverPlan plan = estimate_direct(problem, blocking, machine);
  if (!plan.streamed || problem.singular() || problem.generalized || problem.workers > 1 ||
      problem.resume.phase != Phase::load)
    return plan;
  if (const auto rehearsed = rehearse_dense_to_band(problem, blocking, arena_bytes(machine.worker))) {
    const Moved reckoned = DirectEstimate(problem, blocking, machine, true).strip_traffic;
    plan.usage.to_device += std::llround(rehearsed->up - reckoned.up);
    plan.usage.from_device += std::llround(rehearsed->down - reckoned.down);
  }
  return plan;
}

SolverPlan estimate_tall(const ProblemSize& problem, const Blocking& blocking, const Machine& machine) {
  CostModel model(problem, blocking, machine, Method::direct);
  const TallFootprint needs = tall_footprint(problem, blocking.panel);
  const bool left = problem.keeps(Side::left);
  const double n = model.n;
  const auto count = static_cast<double>(problem.vectors);
  const double leaves = std::ceil(model.rows / static_cast<double>(blocking.panel));
  const double own_leaves = std::ceil(leaves / model.workers);
  const double own_rows = model.rows * own_leaves / leaves;
  const double tree = 1 / (1 - n / static_cast<double>(blocking.panel));
  const double input = own_rows * n * model.entry;
  const double triangles = own_leaves * n * (n + probe_count) * model.entry;
  const double kept = triangles + (left ? own_rows * (n * tree + 2 * probe_count) * model.entry : 0);

  const double away = model.hold(needs.qr, kept);
  model.plan.streamed = away > 0 || (!left && own_leaves > 1);
  const double product = model.flop * own_rows * n * n * tree;
  const double compute = own_leaves * tree * n * model.rates.panel_column +
                         model.rates.product_seconds(3 * product, narrow_panel) +
                         model.rates.product_seconds(left ? 2 * product : 0, n);
  const double moving =
      model.move({.up = input + triangles * away / kept, .down = away, .written = away * model.on_disk(kept)});
  model.add(stage::tall_qr, (left ? 5 : 3) * product * model.workers,
            std::max({compute + input / model.rates.link, moving, input / model.entry / model.rates.input}));

  const ProblemSize triangle = triangle_problem(problem);
  for (const StageEstimate& stage : DirectEstimate(triangle, blocking, machine, false).finish().stages) {
    model.plan.stages.push_back(stage);
  }
  if (problem.vectors > 0) {
    const double flops = left ? model.flop * 4 * own_rows * n * count : 0;
    const double written = ((left ? own_rows : 0) + n / model.workers) * count * model.entry;
    const Moved once = left ? model.sweep(needs.vectors, kept, false) : Moved{};
    const double moved = model.move({.up = 2 * once.up, .down = written, .read = 2 * once.read});
    model.add(stage::back_tall, flops * model.workers,
              std::max({model.rates.product_seconds(flops, n), moved, model.writing_seconds(written)}));
  }
  model.plan.checkpoint_bytes = std::llround(kept / own_leaves * leaves);
  return model.finish();
}

}  // namespace eigenstream
