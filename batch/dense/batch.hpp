// Many small problems of one shape: singular values, eigenpairs, solves and inverses.
//
// A job is collective. Every worker names the whole stacks, and reads and writes only its share of the items.
// It returns the same summary on every worker, when the outputs are complete. A failed item is reported there and in
// its status; an Error is thrown for operands that do not go together, a budget too small or a machine that fails.
// With `legs`, whose files must be the outputs, a job can stop and resume.
#pragma once

#include "batch/options.hpp"
#include "batch/summary.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::batch {

class Legs;

/// Those that a problem does not have stay empty.
struct Outputs {
  Output left;    ///< u, the eigenvectors (one per column), X or the inverse
  Output values;  ///< descending singular values, or ascending eigenvalues
  Output right;   ///< vh
  StatusOutput status;
};

/// One of a job's results, as the array that its caller gets.
struct ResultForm {
  std::string name;
  Output Outputs::* output;
  std::vector<Index> shape;
  ScalarType type;
};

/// With the values last. `b` is the shape of a solve's right-hand sides.
std::vector<ResultForm> result_forms(Problem problem, StackShape a, const std::vector<Index>& b,
                                     const Options& options);

/// `b` has the right-hand sides of A·X = B, which are n × k, or an eigenproblem's overlap matrices if it has any.
Summary run(Context& context, Problem problem, const Input& a, const Input& b, const Outputs& outputs,
            const Options& options = {}, Legs* legs = nullptr);

/// What a job will take when its outputs are files.
struct Estimate {
  ScalarType type = ScalarType::float64;
  Method method = Method::direct;  ///< never `automatic`
  Index chunk = 0;                 ///< items that go to a device at once
  Usage usage;                     ///< memory per worker, bytes summed over workers
  double flops = 0;
  double seconds = 0;  ///< of arithmetic alone, roughly
};

/// Pure, and throws the usage errors that the job would.
Estimate estimate(Problem problem, const Input& a, const Input& b, const Options& options, const Resources& worker,
                  int workers);

}  // namespace eigenstream::batch
