#include "solver/tree/cost.hpp"

#include "solver/state/stages.hpp"

namespace eigenstream {

void estimate_tree(CostModel& model) {
  const double pairs = model.either(3e10, 5e7 * model.machine.worker.threads);  // of a pole and a root, per second
  const double host_row = model.either(2.2e-6, 5e-6);
  const double launches = model.either(3e-4, 0);  // of all the stages, beyond those of the vendor's routine
  model.add(stage::divide_and_conquer, 0, model.n * model.n / pairs + model.n * host_row + launches);
}

void estimate_tree_vectors(CostModel& model, double slab) {
  const double flops =
      2 * model.n * model.n * static_cast<double>(model.problem.vectors * std::ssize(model.problem.sides()));
  model.add(stage::tree_vectors(model.problem.singular()), flops,
            model.rates.product_seconds(flops / model.workers, slab / 4));
}

}  // namespace eigenstream
