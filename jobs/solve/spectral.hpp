// What eig and svd share between their options and the solvers: the method, the plan, the files and the outcome.
#pragma once

#include "jobs/command/arguments.hpp"
#include "jobs/command/problem.hpp"
#include "ooc/io/binary/npy.hpp"

namespace eigenstream {

Method method_of(const Arguments& arguments);
Verify verify_of(const Arguments& arguments);
Triangle triangle_of(const Arguments& arguments);
IterationLimits limits_of(const Arguments& arguments);
std::optional<double> threshold_of(const Arguments& arguments);

/// From --precision and the inputs' own type.
ScalarType working_type(const Arguments& arguments, ScalarType natural);

/// The type that holds the numbers of both.
ScalarType common_type(ScalarType a, ScalarType b);

/// All but the size of the result.
Plan job_plan(const SolverPlan& plan, ScalarType type);

/// Collective. A file of vectors that every worker writes to. The solver compares those that it finds there with its
/// checkpoint, and makes them again if they differ.
NpySink open_vector_file(Communicator& workers, const std::filesystem::path& path, Index rows, Index cols,
                         ScalarType type, const ResumePoint& resume, bool transposed = false);

/// `order` is the matrix's larger dimension.
Outcome assess(SolverResult result, bool generalized = false);

/// Each value's share of the variance, for the summary, the report and its page.
void add_explained(Outcome& outcome, std::vector<double> shares);

}  // namespace eigenstream
