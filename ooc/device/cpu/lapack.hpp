// The BLAS and LAPACK routines that the project calls, on views, with their sizes narrowed and their statuses checked.
#pragma once

#include <optional>
#include <span>

#include "ooc/device/device.hpp"

namespace eigenstream::cpu {

/// On all of the caller's threads.
void multiply(const Product& product);

/// The first item, on the calling thread (?gemm).
void multiply_alone(const Product& product);

/// The Householder QR of `a`, in place, and the triangular factor of its min(rows, cols) reflectors (?geqrt).
void factor_qr(AnyView a, AnyView triangle);

/// Reduces the lower triangle to tridiagonal form (?sytrd, ?hetrd), whose two diagonals go in the real columns of
/// `diagonals`. The reflectors stay below the diagonal, each with its tau in place of the leading 1.
void tridiagonalize(AnyView a, AnyView diagonals);

/// The eigenpairs of a small tridiagonal matrix, ascending in `diagonal`; `off_diagonal` is destroyed (dsteqr).
void solve_tridiagonal(double* diagonal, double* off_diagonal, View<double> vectors);

/// B = U·Σ·Vᵀ for a small square upper bidiagonal matrix, with Σ descending in `diagonal`. `left` is multiplied by U
/// from the right, and `right_transposed` by Vᵀ from the left (dbdsqr).
void solve_bidiagonal(double* diagonal, double* off_diagonal, View<double> left, View<double> right_transposed);

/// Replaces the lower triangle with its Cholesky factor (?potrf). Returns the first pivot that is not positive, if any.
std::optional<Index> factor_cholesky(AnyView a);

/// x ← op(L)⁻¹·x or x·op(L)⁻¹, for the lower triangle L (?trsm).
void solve_triangular(bool from_left, Op op, AnyConstView lower, AnyView x);

/// The thin SVD of a matrix with no more columns than rows, which is destroyed. The vectors are both empty, or neither.
struct DenseSvd {
  AnyView matrix;
  AnyView values;  ///< real, one column
  AnyView u;
  AnyView vh;
};

/// Of ?gesdd, from LAPACK's formulas.
Index svd_workspace_bytes(const DenseSvd& problem);

/// OpenBLAS 0.3.21's complex ?gemv reads one entry past a row, so a column's worth of memory must follow each matrix.
/// In an arena the workspace does.
void solve_svd(const DenseSvd& problem, std::span<std::byte> workspace);

/// The largest order for which ?syevd's workspace can be counted in 32 bits.
constexpr Index largest_dense_order = 32'766;

/// From LAPACK's formulas: a workspace query answers in a float, which rounds large sizes down.
Index dense_workspace_bytes(Index n, ScalarType type, bool vectors);
void solve_dense(const DenseEigenproblem& problem, std::span<std::byte> workspace);

}  // namespace eigenstream::cpu
