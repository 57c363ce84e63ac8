// The result check, which needs no second pass over the matrix or the vectors. docs/accuracy.md derives it.
#pragma once

#include <span>

#include "ooc/algebra/accuracy.hpp"
#include "ooc/algebra/algebra.hpp"
#include "solver/state/problem_size.hpp"

namespace eigenstream {

constexpr Index probe_count = 8;

/// The columns of a matrix of probes that are its first, second or third block.
constexpr Range probe_block(Index which) { return {which * probe_count, (which + 1) * probe_count}; }

/// Of a generalized problem, after A and B have been scaled.
struct Pencil {
  double a_scale = 1;
  double c_scale = 1;  ///< of the standard problem, beside the scales of A and B
  double a_norm = 0;
  double error = 0;  ///< of the reduction to a standard problem, relative to A
};

/// What is remembered of the scaled matrix A once it has been overwritten.
struct Fingerprint {
  Invariants invariants;
  /// [X, Y] for a Gaussian X, such that Yᴴ·z = λ·Xᴴ·z; empty where no vectors are checked. For an eigenproblem Y = A·X,
  /// and with an overlap matrix they are [B·X, A·X, X]. For an SVD, Y is A or Aᴴ times the other side's X, and so is
  /// the z on the right; with one side alone, Y is Aᴴ·A·X or A·Aᴴ·X, and λ = σ².
  BySide<AnyMatrix> probes;
  Pencil pencil;
};

/// Of the side's X.
std::uint64_t probe_seed(Side side);

/// Raises `worst` to `error`. A NaN counts as infinite, so that no comparison or reduction can lose it.
void note_error(double& worst, double error);

/// How far all the values are from the matrix's Frobenius norm, and eigenvalues from its trace, as a relative error.
double spectrum_error(std::span<const double> values, const Invariants& invariants, bool singular);

/// The state of the vectors' check between rounds of slabs.
struct VectorErrors {
  double residual = 0;  ///< not yet divided by ‖A‖₂
  double orthogonality = 0;
};

/// Collective: adds the vectors' errors to the check, with the residual divided by `unit`.
void judge_vectors(Communicator& workers, const VectorErrors& errors, double unit, CheckResult& check);

/// Gives a failed check its cause and fix, if the condition number explains it.
void explain_pencil_failure(CheckResult& check, double condition, ScalarType type);

// For the full checks.

/// The power of two that brings a norm near 1.
double unit_scale(double norm);

/// spectrum_error for values as the user has them.
double unscaled_spectrum_error(std::span<const double> values, const Invariants& invariants, bool singular);

/// Raises `worst` to the largest entry of ZᴴZ − I.
void note_gram(double& worst, const Matrix<Complex128>& gram);

/// Collective. The residual is divided by `unit`.
CheckResult judge_claim(Communicator& workers, const VectorErrors& errors, double unit, bool vectors, double bound);

// For the probes.

using Projections = Matrix<Complex128>;

/// Estimates ‖e‖₂ for the e of which rows `image` of `y`, less `value` times rows `own` of `x`, are projections.
double estimated_norm(const Projections& y, Range image, const Projections& x, Range own, Index column, double value);

/// The 8 × count weights Wᴴ of the orthogonality check, for the vectors from `first` on.
AnyMatrix orthogonality_weights(Index first, Index count, ScalarType type);

/// Raises `worst`, from the products Pᴴ·Z with P = Z·W.
void note_orthogonality(double& worst, const Projections& products, Index first, ScalarType type);

/// The check of one side's vectors.
struct CheckBuffers {
  CheckBuffers(Layout& layout, const ProblemSize& problem, Side side, Index slab);

  void start(Context& context, const AnyMatrix& fingerprint_probes) const;

  /// Collective, once per round. `slab` holds the vectors from index `first` on, and may be empty. `weigh` sets y =
  /// B·x, where they are to be B-orthonormal.
  void check_orthogonality(Context& context, AnyConstView slab, Index first, VectorErrors& errors,
                           const std::function<void(AnyView x, AnyView y)>& weigh = {}) const;

  /// The probes' adjoint times the slab.
  Projections project(Context& context, AnyConstView slab) const;

  AnyView probes;
  AnyView sum;      ///< P = Σ Z·W over all workers' slabs so far
  AnyView own_sum;  ///< this worker's terms of P
  AnyView weighed;  ///< B·P
  AnyView weights;  ///< Wᴴ
  AnyView products;
};

}  // namespace eigenstream
