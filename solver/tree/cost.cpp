#include "solver/tree/cost.hpp"

#include "solver/state/stages.hpp"
#include "solver/tree/level_plan.hpp"

namespace eigenstream {

void estimate_tree(CostModel& model) {
  const double pairs = model.either(3e10, 5e7 * model.rates.cores);  // of a pole and a root, per second
  const double host_row = model.either(2.2e-6, 5e-6);
  const double launches = model.either(3e-4, 0);  // of all the stages, beyond those of the vendor's routine
  // The nodes of one order have half as many pairs as those of twice that order.
  const double alone = std::min(1.0, static_cast<double>(least_shared_order(model.machine.worker.kind)) / model.n);
  const double sharers = model.workers / model.machine.workers_per_card;
  const double secular = model.n * model.n * (alone + (1 - alone) / sharers) / pairs;
  model.add(stage::divide_and_conquer, 0, secular + model.n * host_row + launches);
}

void estimate_tree_vectors(CostModel& model, double slab) {
  // For each row of a compressed level. Lists of the blocks for a semicircle of order 32,768 have 284 to 307.
  constexpr Index compressed_entries = 300;
  Index entries_per_row = 0;
  for (Index order = model.problem.n; order > model.plan.blocking.leaf;) {
    order = ceil_div(order, 2);
    entries_per_row += order > largest_dense_merge ? compressed_entries : order;
  }
  const double entries = model.n * static_cast<double>(entries_per_row);
  const auto columns = static_cast<double>(model.problem.vectors * std::ssize(model.problem.sides()));
  const double flops = 2 * entries * columns;
  // The products are thin, and those of the expansions are bound by memory. Each slab also has its blocks formed.
  const double useful = model.either(0.5, 0.7);
  const double forming = model.either(6e-11, 3e-9 / model.rates.cores);
  const double seconds = model.rates.product_seconds(flops, slab) / useful + columns / slab * entries * forming;
  model.add(stage::tree_vectors(model.problem.singular()), flops, seconds / model.workers);
}

}  // namespace eigenstream
