#include "solver/svd.hpp"

#include "ooc/core/error.hpp"
#include "solver/load/general_reader.hpp"
#include "solver/plan/run.hpp"

namespace eigenstream {

SolverResult solve_svd(Context& context, const Source& input, const SvdSinks& sinks, const SvdOptions& options,
                       const SolverPlan& plan, Checkpoints* checkpoints) {
  if ((options.left && sinks.u == nullptr) || (options.right && sinks.vh_transposed == nullptr)) {
    throw usage_error("singular vectors are asked for, and there is no sink for them");
  }
  const ProblemSize problem = size_of_problem(input.info(), options, context.workers().size());
  const bool wide = is_wide(input.info());
  VectorOutputs outputs;
  if (options.left) outputs.push_back({wide ? Side::right : Side::left, sinks.u});
  if (options.right) outputs.push_back({wide ? Side::left : Side::right, sinks.vh_transposed, true});
  const Subset leading{.kind = Subset::Kind::index, .indices = {0, options.largest.value_or(problem.n)}};
  return run_plan({{context, problem, plan, checkpoints},
                   {.input = input,
                    .subset = leading,
                    .verify = options.verify,
                    .limits = options.limits,
                    .open_outputs = [&](Index /*count*/) { return outputs; }}});
}

}  // namespace eigenstream
