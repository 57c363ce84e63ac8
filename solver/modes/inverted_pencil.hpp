// Shift and invert. With F = ±A + σ·B = L·Lᴴ, the operator u·L⁻¹·B·L⁻ᴴ is Hermitian whatever B's rank, and its largest
// values μ = u / (±λ + σ) belong to the λ at one end. Worker 0 holds the pencil and the factor in host memory.
#pragma once

#include "ooc/core/error.hpp"
#include "solver/iterative/operator.hpp"
#include "solver/modes/cholesky.hpp"
#include "solver/sparse/survey.hpp"

namespace eigenstream {

/// What keeps the sparse method from a problem that a dense one may solve. All workers throw it together.
struct Obstacle : Error {
  Obstacle(const std::string& why, const std::string& fix) : Error(ExitCode::usage, why, fix), cause(why) {}
  std::string cause;
};

/// The σ of F = sign·A + σ·B, and the u of the operator.
struct Shift {
  double sign = 1;
  double value = 0;
  double unit = 1;
};

/// Every call that is not const is collective, but for solve().
class InvertedPencil final : public Operator {
 public:
  /// Analyses the pattern, for blocks of up to `columns` vectors of a double-precision type. A null B is the identity.
  /// Throws an Obstacle if the factor would not fit the host budget.
  InvertedPencil(Context& context, const sparse::Survey& a, const sparse::Survey* b, ScalarType type, Index columns);

  Index bytes() const { return bytes_; }
  double flops() const { return flops_; }

  /// Returns whether F is definite.
  bool factor(const Shift& shift);
  const Shift& shift() const { return shift_; }

  Range rows(Side side) const override;
  void multiply(Op op, AnyView x, AnyView y, double share) override;

  /// From this worker's rows of the operator's eigenvectors, gives worker 0 the whole of the pencil's. The others'
  /// `whole` has room for their own rows.
  void pencil_vectors(AnyView mine, AnyView whole);

  /// x ← F⁻¹·x, in the host memory of worker 0.
  void solve(AnyView x);

  // Empty on the other workers.
  const HostMatrix& a() const { return a_; }
  const HostMatrix& b() const { return b_; }

 private:
  void require_room(Index bytes, bool known) const;
  void gather(AnyView mine, AnyView whole);
  void scatter(AnyView whole, AnyView mine);
  void exchange(AnyView mine, AnyView whole, bool gathering);

  Context& context_;
  const MatrixInfo& info_;
  bool beside_reader_;  ///< which has its share of the host budget
  HostMatrix a_;
  HostMatrix b_;
  std::unique_ptr<SparseCholesky> cholesky_;
  AnyMatrix block_;
  AnyMatrix image_;
  Index bytes_ = 0;
  double flops_ = 0;
  Shift shift_;
};

}  // namespace eigenstream
