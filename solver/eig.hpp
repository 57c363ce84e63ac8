// The symmetric and Hermitian eigensolver: its options, its plan and its entry point.
#pragma once

#include <functional>

#include "solver/types.hpp"

namespace eigenstream {

/// The part of the input to believe. `both` requires the two triangles to agree to rounding.
enum class Triangle : std::uint8_t { both, lower, upper };

struct Subset {
  enum class Kind : std::uint8_t { all, smallest, largest, index, interval };
  Kind kind = Kind::all;
  Index count = 0;  ///< smallest, largest
  Range indices;    ///< index: from 0, in ascending order
  double low = 0;   ///< interval: (low, high]
  double high = 0;
};

struct EigOptions {
  ScalarType type = ScalarType::float64;  ///< the working type; complex if an input is
  bool vectors = true;
  Subset subset;
  Triangle triangle = Triangle::both;  ///< of the overlap matrix too
  Method method = Method::automatic;
  Verify verify = Verify::probe;
  std::optional<Blocking> blocking;  ///< overrides the planner, for tests and tuning
  ResumePoint resume;
  bool generalized = false;  ///< solve_eig is given an overlap matrix
  IterationLimits limits;
  /// Leaves out the directions in which the overlap matrix, scaled to a unit diagonal, has eigenvalues below this.
  std::optional<double> overlap_threshold;
};

struct OverlapFactor;

/// B in A·z = λ·B·z. One for each worker, and for one context, which outlives it. The first solve reads the matrix and
/// leaves its Cholesky factor here, and later ones in the same working type use that.
struct Overlap {
  const Source& matrix;
  std::shared_ptr<OverlapFactor> factor;
  bool kept = false;  ///< there will be later solves
};

/// Throws a usage error unless the overlap matrix has the size of the matrix, and suits the working type.
void require_overlap_for(const MatrixInfo& matrix, const MatrixInfo& overlap, ScalarType working_type);

/// Pure. Throws a usage error for a matrix that is not square, a subset out of range, or a budget too small.
SolverPlan plan_eig(const MatrixInfo& matrix, const EigOptions& options, const Machine& machine);

/// Called once by every worker, when the number of eigenvectors is known, for the n × count sink that takes them.
using OpenVectors = std::function<Sink&(Index count)>;

/// Collective, with the same plan on every worker; each gets the same result and writes its own slabs of vectors.
/// A failed check is reported in the result, not thrown.
SolverResult solve_eig(Context& context, const Source& input, const OpenVectors& open_vectors,
                       const EigOptions& options, const SolverPlan& plan, Checkpoints* checkpoints = nullptr,
                       Overlap* overlap = nullptr);

}  // namespace eigenstream
