// The time of the SVD of a tall matrix.
#include "solver/panel/cost.hpp"
#include "solver/panel/panel.hpp"
#include "solver/state/stages.hpp"
#include "solver/tall/tall.hpp"

namespace eigenstream {

SolverPlan estimate_tall(const ProblemSize& problem, const SolverPlan& triangle, const Machine& machine) {
  const Blocking& blocking = triangle.blocking;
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
  const double compute = own_leaves * tree * n * panel_column_seconds(model) +
                         model.rates.product_seconds(3 * product, narrow_panel) +
                         model.rates.product_seconds(left ? 2 * product : 0, n);
  const double moving =
      model.move({.up = input + triangles * away / kept, .down = away, .written = away * model.on_disk(kept)});
  model.add(stage::tall_qr, (left ? 5 : 3) * product * model.workers,
            std::max({compute + input / model.rates.link, moving, input / model.entry / model.rates.input}));

  for (const StageEstimate& stage : triangle.stages) model.plan.stages.push_back(stage);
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
