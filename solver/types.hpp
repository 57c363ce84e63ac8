// The options, plans and results of the eigensolver and the SVD, which their callers and their stages share.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ooc/algebra/rates.hpp"
#include "ooc/core/observer.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

class Context;
struct Checkpoints;

enum class Method : std::uint8_t { automatic, direct, vendor, scalapack, iterative, sparse };

/// `full` is `probe` to a solver; the caller follows it with solver/verify/verify.hpp on what was written.
enum class Verify : std::uint8_t { probe, full, none };

/// The block sizes of a method.
struct Blocking {
  Index tile = 0;         ///< side of a tile of the matrix
  Index wide_band = 0;    ///< the band that the dense matrix is reduced to; a multiple of `band`
  Index band = 0;         ///< the band that is chased to tridiagonal or bidiagonal form, up to 64
  Index block = 0;        ///< columns of a band or of reflectors in one tile; a multiple of `band`
  Index chunk = 0;        ///< columns that a worker chases at a time; a multiple of `block`
  Index leaf = 0;         ///< largest leaf of the divide-and-conquer tree, at least 2
  Index slab = 0;         ///< vectors that a worker makes at a time
  Index slab_copies = 1;  ///< 2 lets a slab leave the device while the next is made
  /// With an overlap matrix, the columns in a block of its factor. For an SVD, the rows in a block of the tall QR,
  /// which are at least twice its columns; 0 does without that QR.
  Index panel = 0;
  Index width = 0;          ///< iterative: vectors multiplied in one pass
  Index basis = 0;          ///< iterative: vectors kept; at least twice `width`, or all that there are
  Index panels_held = 1;    ///< of the wide band's width, whose updates reach the dense matrix together
  Index halves_bytes = 0;   ///< for the operands of single-precision products, split into half-precision parts
  bool look_ahead = false;  ///< the matrix is updated a slice at a time, beside the work on panels
  /// The columns whose sweeps one worker runs while the band passes through it, in the narrowing and in the last chase.
  /// Each divides `chunk`, and the first is a multiple of `band`. With 0, worker 0 runs them all.
  Index narrowing_convoy = 0;
  Index chase_convoy = 0;

  /// Both bands are 1, and nothing is chased.
  bool one_stage() const { return band == 1; }
};

/// The parts of a solve that a checkpoint can be in, in the order in which they run.
enum class Phase : std::uint8_t {
  load,
  iterations,
  tall_qr,
  factor_overlap,
  reduce_overlap,
  dense_to_band,
  narrow_band,
  band_to_tridiagonal,
  band_to_bidiagonal,
  vectors
};

/// How far a checkpoint has come, and the block sizes that its data fix. All others may change.
struct ResumePoint {
  Phase phase = Phase::load;
  Index column = 0;  ///< the columns, vectors, iterations or blocks that the phase has finished
  Index wide_band = 0;
  Index band = 0;
  Index leaf = 0;
  Index panel = 0;
  Index written = 0;  ///< vectors that earlier passes have written

  /// A chase goes on at the start of a block, so the block size must divide this.
  Index block_multiple(Index n) const {
    const bool last = phase == Phase::band_to_tridiagonal || phase == Phase::band_to_bidiagonal;
    const bool chasing = (phase == Phase::narrow_band && column < n - band) || (last && column < n - 1);
    return chasing ? column : 0;
  }
};

/// For the iterative method. Without a tolerance it takes 1e-8, or 1e-4 in single precision, but where `automatic`
/// chose it, it goes on to the accuracy of the direct method.
struct IterationLimits {
  std::optional<double> tolerance;  ///< on ‖A·z − λ·z‖₂ / ‖A‖₂
  std::optional<Index> max_iterations;
};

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

enum class Recipe : std::uint8_t { stored, gram, kinship, rbf };

/// How a matrix comes from data, which have a row for each of its rows and a column for each feature.
struct Formation {
  Recipe recipe = Recipe::stored;
  Index features = 0;

  explicit operator bool() const { return recipe != Recipe::stored; }
  /// Whether it is the data times their adjoint, and so can multiply vectors without being formed.
  bool is_product() const { return recipe == Recipe::gram || recipe == Recipe::kinship; }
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
  Formation formation;  ///< of an input that is a FormedMatrix
  Index projected = 0;  ///< the columns of a Y whose Zᴴ·Y is wanted in place of the vectors; not with an overlap
};

struct OverlapFactor;

/// B in A·z = λ·B·z. One for each worker, and for one context, which outlives it. The first solve reads the matrix and
/// leaves its Cholesky factor here, and later ones in the same working type use that.
struct Overlap {
  const Source& matrix;
  std::shared_ptr<OverlapFactor> factor;
  bool kept = false;  ///< there will be later solves
};

/// Called once by every worker, when the number of eigenvectors is known, for the n × count sink that takes them.
using OpenVectors = std::function<Sink&(Index count)>;

struct SvdOptions {
  ScalarType type = ScalarType::float64;  ///< the working type; complex if the input is
  bool left = true;                       ///< U is wanted
  bool right = true;
  std::optional<Index> largest;  ///< all min(rows, cols) of them if empty
  Method method = Method::automatic;
  Verify verify = Verify::probe;
  std::optional<Blocking> blocking;  ///< overrides the planner, for tests and tuning
  ResumePoint resume;
  IterationLimits limits;
};

struct StageEstimate {
  std::string name;
  double flops = 0;
  double seconds = 0;
};

struct SolverPlan {
  Method method = Method::direct;  ///< never `automatic`
  Blocking blocking;
  bool streamed = false;       ///< the matrix does not stay on the devices
  Index vector_count = 0;      ///< an upper bound for an interval
  Index scratch_bytes = 0;     ///< per worker
  Index checkpoint_bytes = 0;  ///< the most, while a new one stands beside the last; 0 if the method writes none
  Usage usage;                 ///< predicted: memory per worker, bytes summed over workers
  std::vector<StageEstimate> stages;
  /// What an automatic choice of the iterative method turns to once it would need more than `patience` iterations.
  std::shared_ptr<const SolverPlan> fallback;
  Index patience = 0;
  Machine machine;            ///< that it was made for
  std::string dense_because;  ///< why a sparse input is made dense, if one is

  double seconds() const {
    double total = 0;
    for (const auto& stage : stages) total += stage.seconds;
    return total;
  }
};

struct CheckResult {
  bool passed = true;
  double bound = 0;                     ///< as in docs/accuracy.md, or an iteration's tolerance
  std::optional<double> residual;       ///< max‖A·z − λ·z‖₂ / ‖A‖₂; for values alone, the error in trace and norm
  std::optional<double> orthogonality;  ///< max|ZᴴZ − I|, or max|ZᴴBZ − I|
  std::string cause;                    ///< of a failure, where more is known than the figures
  std::string fix;
};

/// One solve of the pencil (A, B), with B = I for a badly scaled matrix, which gives some of the values. The figures
/// are estimates from below.
struct Pass {
  Index end = 0;     ///< of its values among the result's
  double shift = 0;  ///< σ if A + σ·B was factored, and 0 if B was
  Index scaled =
      0;  ///< 1 if the pencil was scaled by the diagonal of that matrix, and the rest is then of the scaled one
  double condition = 1;    ///< of the factored matrix
  double matrix_norm = 0;  ///< ‖A + σ·B‖₂
  double overlap_norm = 0;
};

struct IterationRecord {
  Index iterations = 0;
  Index passes = 0;               ///< over the matrix
  std::vector<double> residuals;  ///< of each value, relative to ‖A‖₂

  // Of the sparse method.
  std::string storage;     ///< the format of its products; empty if it solved with a factor
  Index factor_bytes = 0;  ///< in host memory
  double shift = 0;        ///< σ if A − σ·B, or its negative, was factored
};

struct SolverResult {
  std::vector<double> values;  ///< the selected ones: eigenvalues ascend, and singular values descend
  Range indices;               ///< their places among all of the matrix's
  double norm = 0;             ///< ‖A‖₂; with an overlap matrix, the largest eigenvalue's magnitude
  CheckResult check;
  Method method = Method::direct;  ///< the one that gave it
  std::optional<IterationRecord> iteration;
  double lowest = 0;  ///< the smallest and the largest of all the values
  double highest = 0;
  std::vector<double> errors;  ///< an estimate of each value's absolute error
  std::vector<Pass> passes;    ///< none for a standard problem that is solved as it stands
  double matrix_norm = 0;      ///< with passes, estimates of ‖A‖₂ and ‖B‖₂ from below
  double overlap_norm = 0;
  Index left_out = 0;         ///< directions below the overlap's threshold
  long double frobenius = 0;  ///< ‖A‖_F, which may be beyond the range of a double

  /// The worst of the passes'.
  double condition() const;
  /// How many values are smaller than their error, and so cannot be told from zero.
  Index below_error() const;
};

}  // namespace eigenstream
