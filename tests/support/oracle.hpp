// Test matrices, and the errors of a result measured with LAPACK and BLAS alone.
#pragma once

#include <span>

#include "ooc/device/device.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream::testing {

/// A host matrix of any scalar type.
class Dense {
 public:
  Dense() = default;
  Dense(Index rows, Index cols, ScalarType type);
  Dense(const Source& source, ScalarType type);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  ScalarType type() const { return type_; }
  AnyView view() { return {bytes_.data(), rows_, cols_, std::max<Index>(rows_, 1), type_}; }
  AnyConstView view() const { return {bytes_.data(), rows_, cols_, std::max<Index>(rows_, 1), type_}; }

  Complex128 get(Index i, Index j) const;
  void set(Index i, Index j, Complex128 value);
  Dense as(ScalarType type) const;
  Dense times(double factor) const;

 private:
  Index rows_ = 0;
  Index cols_ = 0;
  ScalarType type_ = ScalarType::float64;
  std::vector<std::byte> bytes_;
};

Dense gaussian(Index rows, Index cols, ScalarType type, std::uint64_t seed);
Dense random_hermitian(Index n, ScalarType type, std::uint64_t seed);
Dense diagonal(std::span<const double> values, ScalarType type);

/// Q·A·Qᴴ for a random unitary Q, exactly Hermitian.
Dense rotated(const Dense& a, std::uint64_t seed);

/// P·A·Qᴴ for two random unitary matrices.
Dense mixed(const Dense& a, std::uint64_t seed);

Dense transposed(const Dense& a, bool conjugated);

/// op(a)·op(b) in double precision.
Dense product(Op op_a, const Dense& a, Op op_b, const Dense& b);

/// By LAPACK in double precision, descending.
std::vector<double> reference_singular_values(const Dense& a);

/// The 2-norms of the columns of x − y·diag(values); infinite where anything is NaN.
std::vector<double> column_errors(const Dense& x, const Dense& y, std::span<const double> values);

/// max|G − I|.
double distance_from_identity(const Dense& gram);

/// By LAPACK in double precision, ascending.
std::vector<double> reference_values(const Dense& a);

/// max‖A·z − λ·z‖₂ and max|ZᴴZ − I|; infinite if anything is NaN.
double largest_residual(const Dense& a, std::span<const double> values, const Dense& vectors);
double loss_of_orthogonality(const Dense& vectors);

}  // namespace eigenstream::testing
