// From the solvers' plans and results to a job's, with the words for its summary and its failure.
#pragma once

#include "batch/summary.hpp"
#include "jobs/solve/record.hpp"
#include "solver/sparse/cg.hpp"

namespace eigenstream {

/// All but the size of the result.
Plan job_plan(const SolverPlan& plan, ScalarType type);

Outcome assess(SolverResult result, bool generalized = false);
Outcome assess(const batch::Summary& summary);
/// `last_iterate` is what a user who wants to go on can start from.
Outcome assess(const CgResult& result, const CgOptions& options, std::string_view last_iterate);

/// Each value's share of the variance, for the summary, the report and its page.
void add_explained(Outcome& outcome, std::vector<double> shares);

}  // namespace eigenstream
