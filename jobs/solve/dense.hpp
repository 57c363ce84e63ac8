// The eigenproblem and the SVD as jobs: from any sources, through the solver and the full check, to any results.
#pragma once

#include "jobs/solve/eig_inputs.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/io/input/open.hpp"
#include "solver/load/field.hpp"
#include "solver/svd.hpp"

namespace eigenstream {

/// One worker's way to the arrays of the result, by their names: "values", "vectors", "projected", "u", "s", "vh" and
/// "mean".
struct Results {
  /// Collective. The sink takes blocks as an NpySink does, lasts as long as the solve, and is null for an array that
  /// nobody wants.
  std::function<Sink*(const std::string& name, const ArrayForm&, const ResumePoint&)> open;
  /// What all workers have written, for checkpoints and for the full check, which calls it collectively.
  std::function<std::unique_ptr<Source>(const std::string& name)> read_back;

  /// Collective. Stores the column that every worker has, as an array of one axis.
  void store(Communicator& workers, const std::string& name, const Source& column, ScalarType type) const;
  /// Likewise, in the real type of that precision.
  void store(Communicator& workers, const std::string& name, const std::vector<double>& values, ScalarType type) const;
};

/// Whether the run may have to stop within so many seconds, which the vendor's one call cannot do.
using MayStop = std::function<bool(double seconds)>;

/// The two inputs of a generalized problem share what one may hold in memory.
inline ReadOptions reading_of_each(ReadOptions reading, bool generalized) {
  if (generalized) reading.host_bytes /= 2;
  return reading;
}

/// Shared by a process's workers. The sources must outlive it.
class Eigenproblem {
 public:
  /// `b` and `y` may be null. With `y`, the results have Zᴴ·Y.
  Eigenproblem(Composition a, const Source* b, const EigOptions& options, const Source* y = nullptr);
  Eigenproblem(const Source& a, const Source* b, const EigOptions& options)
      : Eigenproblem(Composition(a, {}), b, options) {}

  /// Of a, with what the readers of all need.
  const MatrixInfo& matrix() const { return info_; }
  const EigOptions& options() const { return options_; }
  const std::optional<ProjectedColumns>& projected() const { return y_; }

  /// solve() follows the last plan made.
  Plan plan(const Machine& machine, const MayStop& may_stop, const ResumePoint& resume = {});
  /// By that plan; an upper bound for an interval.
  Index vector_count() const { return plan_.vector_count; }

  /// Collective. Given a place for b's factor, it uses the one that is there and leaves it there.
  Outcome solve(Context& context, const Results& results, Checkpoints* checkpoints = nullptr,
                std::shared_ptr<OverlapFactor>* kept = nullptr) const;

  /// Collective, after a solve that has `kept` what factor it could. As write_overlap_factor.
  void write_factor(Context& context, const std::shared_ptr<OverlapFactor>& kept, Sink& lower) const;

 private:
  /// A pencil's vectors go to the projection as they are made, and so cannot outlast a stop.
  bool projects_pencil() const { return y_ && !options_.vectors && b_ != nullptr; }
  EigOptions solver_options() const;

  Composition a_;
  const Source* b_;
  MatrixInfo info_;
  EigOptions options_;
  std::optional<ProjectedColumns> y_;
  SolverPlan plan_;
};

/// As Eigenproblem, for the Field that the input is with `composition`.
class SvdProblem {
 public:
  /// Without a composition the input is taken as it stands, and a missing row is an error.
  SvdProblem(const Source& input, const SvdOptions& options, const std::optional<FieldOptions>& composition)
      : input_(input), options_(options), composition_(composition) {}

  Plan plan(const Machine& machine, const MayStop& may_stop, const ResumePoint& resume = {});
  Outcome solve(Context& context, const Results& results, Checkpoints* checkpoints = nullptr) const;

 private:
  SolverPlan plan_for(const MatrixInfo& solved, const Machine& machine) const;
  SolverPlan plan_again(Context& context, const MatrixInfo& solved) const;
  Outcome decompose(Context& context, Field* field, const SolverPlan& plan, const Results& results,
                    Checkpoints* checkpoints) const;

  const Source& input_;
  SvdOptions options_;
  std::optional<FieldOptions> composition_;
  MayStop may_stop_;
  Machine machine_;
  SolverPlan plan_;
};

}  // namespace eigenstream
