// Many small problems of one shape: singular values, eigenpairs, solves and inverses.
//
// The four jobs are collective. Every worker names the whole stacks, and reads and writes only its share of the items.
// Each returns the same summary on every worker, when the outputs are complete. A failed item is reported there and in
// its status; an Error is thrown for operands that do not go together, a budget too small or a machine that fails.
// With `legs`, whose files must be the outputs, a job can stop and resume.
#pragma once

#include "batch/options.hpp"
#include "batch/summary.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::batch {

class Legs;

/// With k = min(rows, cols): u is rows × k, s is k × 1 and descending, vh is k × cols. Without vectors, s alone.
struct SvdOutputs {
  Output u;
  Output s;
  Output vh;
  StatusOutput status;
};

/// values is n × 1 and ascending; vectors is n × n, one per column.
struct EigOutputs {
  Output values;
  Output vectors;
  StatusOutput status;
};

Summary svd(Context& context, const Input& a, const SvdOutputs& outputs, const Options& options = {},
            Legs* legs = nullptr);
Summary eig(Context& context, const Input& a, const EigOutputs& outputs, const Options& options = {},
            Legs* legs = nullptr);

/// A·X = B, where B and X are n × k.
Summary solve(Context& context, const Input& a, const Input& b, const SolveOutputs& outputs,
              const Options& options = {}, Legs* legs = nullptr);
Summary inverse(Context& context, const Input& a, const SolveOutputs& outputs, const Options& options = {},
                Legs* legs = nullptr);

/// What a job will take when its outputs are files.
struct Estimate {
  ScalarType type = ScalarType::float64;
  Method method = Method::direct;  ///< never `automatic`
  Index chunk = 0;                 ///< items that go to a device at once
  Usage usage;                     ///< memory per worker, bytes summed over workers
  double flops = 0;
  double seconds = 0;  ///< of arithmetic alone, roughly
};

/// Pure, and throws the usage errors that the job would. `b` is empty unless it is a solve.
Estimate estimate(Problem problem, const Input& a, const Input& b, const Options& options, const Resources& worker,
                  int workers);

}  // namespace eigenstream::batch
