#include "ooc/device/cpu/lapack.hpp"

#include <cblas.h>
#include <fmt/core.h>
#include <omp.h>

#define lapack_complex_float eigenstream::Complex64
#define lapack_complex_double eigenstream::Complex128
#include <lapacke.h>

#include <tuple>

#include "ooc/core/error.hpp"

namespace eigenstream::cpu {
namespace {

/// The one of a routine's s, d, c and z versions that takes T.
template <Scalar T, class... Routines>
constexpr auto version(Routines... routines) {
  return std::get<static_cast<std::size_t>(scalar_type<T>)>(std::tuple{routines...});
}

void check(lapack_int info, const char* routine) {
  if (info < 0) throw machine_error(fmt::format("LAPACK's {} rejected its argument {}", routine, -info));
  if (info > 0) throw Error(ExitCode::check, fmt::format("LAPACK's {} did not converge (info {})", routine, info));
}

/// Keeps the BLAS to the calling thread. Its own teams vary in size, and at every change GCC's OpenMP ends or starts
/// threads.
class OneThread {
 public:
  OneThread() { omp_set_num_threads(1); }
  ~OneThread() { omp_set_num_threads(threads_); }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;

 private:
  int threads_ = omp_get_max_threads();
};

/// Entries of each of ?syevd's work arrays.
struct DenseWork {
  Index scalars;
  Index reals;
  Index integers;
};

DenseWork dense_work(Index n, bool complex, bool vectors) {
  const Index blocked = 66 * n + 4160;  // lets the reduction and the back-transform use blocks of 64
  if (!vectors) return {blocked, complex ? n : 0, 1};
  if (complex) return {n * n + blocked, 2 * n * n + 5 * n + 1, 5 * n + 3};
  return {std::max(2 * n * n + 6 * n + 1, n * n + blocked), 0, 5 * n + 3};
}

DenseWork svd_work(const DenseSvd& problem) {
  const Index m = problem.matrix.rows;
  const Index n = problem.matrix.cols;
  const bool complex = is_complex_type(problem.matrix.type);
  const Index blocked = 64 * (m + n) + 10 * n;
  if (problem.u.empty()) return {blocked, complex ? 7 * n : 0, 8 * n};
  if (complex) return {2 * n * n + blocked, n * std::max(5 * n + 7, 2 * m + 2 * n + 1), 8 * n};
  return {4 * n * n + blocked, 0, 8 * n};
}

Index bytes_of(const DenseWork& work, ScalarType type) {
  return work.scalars * size_of(type) + work.reals * size_of(type) / 2 + work.integers * Index{sizeof(lapack_int)};
}

}  // namespace

void multiply_alone(const Product& product) {
  const OneThread alone;
  dispatch(product.c.type, [&]<Scalar T>() {
    const auto op = [](Op which) { return which == Op::plain ? CblasNoTrans : CblasConjTrans; };
    const View<T> c = product.c.as<T>();
    const auto gemm = [&](auto alpha, auto beta) {
      version<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm)(
          CblasColMajor, op(product.op_a), op(product.op_b), narrow(c.rows), narrow(c.cols), narrow(product.inner()),
          alpha, product.a.as<T>().data, narrow(product.a.ld), product.b.as<T>().data, narrow(product.b.ld), beta,
          c.data, narrow(c.ld));
    };
    const T alpha = make_scalar<T>(product.alpha);
    const T beta = make_scalar<T>(product.beta);
    if constexpr (is_complex<T>) {
      gemm(&alpha, &beta);
    } else {
      gemm(alpha, beta);
    }
  });
}

void factor_qr(AnyView a, AnyView triangle) {
  const OneThread alone;
  dispatch(a.type, [&]<Scalar T>() {
    const Index count = std::min(a.rows, a.cols);
    Matrix<T> work(count, a.cols);
    check(version<T>(LAPACKE_sgeqrt_work, LAPACKE_dgeqrt_work, LAPACKE_cgeqrt_work, LAPACKE_zgeqrt_work)(
              LAPACK_COL_MAJOR, narrow(a.rows), narrow(a.cols), narrow(count), a.as<T>().data, narrow(a.ld),
              triangle.as<T>().data, narrow(triangle.ld), work.data()),
          "geqrt");
  });
}

void tridiagonalize(AnyView a, AnyView diagonals) {
  dispatch(a.type, [&]<Scalar T>() {
    const View<Real<T>> both = diagonals.as<Real<T>>();
    std::vector<T> taus(a.rows);
    check(
        version<T>(LAPACKE_ssytrd, LAPACKE_dsytrd, LAPACKE_chetrd, LAPACKE_zhetrd)(
            LAPACK_COL_MAJOR, 'L', narrow(a.rows), a.as<T>().data, narrow(a.ld), &both(0, 0), &both(0, 1), taus.data()),
        "sytrd");
    for (Index j = 0; j + 1 < a.rows; ++j) a.as<T>()(j + 1, j) = taus[j];
  });
}

void solve_tridiagonal(double* diagonal, double* off_diagonal, View<double> vectors) {
  Matrix<double> work(2, vectors.rows);
  check(LAPACKE_dsteqr_work(LAPACK_COL_MAJOR, 'I', narrow(vectors.rows), diagonal, off_diagonal, vectors.data,
                            narrow(vectors.ld), work.data()),
        "dsteqr");
}

void solve_bidiagonal(double* diagonal, double* off_diagonal, View<double> left, View<double> right_transposed) {
  Matrix<double> work(4, left.cols);
  check(LAPACKE_dbdsqr_work(LAPACK_COL_MAJOR, 'U', narrow(left.cols), narrow(right_transposed.cols), narrow(left.rows),
                            0, diagonal, off_diagonal, right_transposed.data, narrow(right_transposed.ld), left.data,
                            narrow(left.ld), nullptr, 1, work.data()),
        "dbdsqr");
}

std::optional<Index> factor_cholesky(AnyView a) {
  const lapack_int info = dispatch(a.type, [&]<Scalar T>() {
    return version<T>(LAPACKE_spotrf_work, LAPACKE_dpotrf_work, LAPACKE_cpotrf_work, LAPACKE_zpotrf_work)(
        LAPACK_COL_MAJOR, 'L', narrow(a.rows), a.as<T>().data, narrow(a.ld));
  });
  if (info > 0) return info - 1;
  check(info, "potrf");
  return std::nullopt;
}

void solve_triangular(bool from_left, Op op, AnyConstView lower, AnyView x) {
  dispatch(x.type, [&]<Scalar T>() {
    const auto solve = [&](auto alpha) {
      version<T>(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm)(
          CblasColMajor, from_left ? CblasLeft : CblasRight, CblasLower,
          op == Op::plain ? CblasNoTrans : CblasConjTrans, CblasNonUnit, narrow(x.rows), narrow(x.cols), alpha,
          lower.as<T>().data, narrow(lower.ld), x.as<T>().data, narrow(x.ld));
    };
    const T one{1};
    if constexpr (is_complex<T>) {
      solve(&one);
    } else {
      solve(one);
    }
  });
}

Index svd_workspace_bytes(const DenseSvd& problem) { return bytes_of(svd_work(problem), problem.matrix.type); }

void solve_svd(const DenseSvd& problem, std::span<std::byte> workspace) {
  dispatch(problem.matrix.type, [&]<Scalar T>() {
    const View<T> a = problem.matrix.as<T>();
    const DenseWork work = svd_work(problem);
    auto* scalars = reinterpret_cast<T*>(workspace.data());
    auto* reals = reinterpret_cast<Real<T>*>(scalars + work.scalars);
    auto* integers = reinterpret_cast<lapack_int*>(reals + work.reals);
    const auto solve = [&](auto... rest) {
      check(version<T>(LAPACKE_sgesdd_work, LAPACKE_dgesdd_work, LAPACKE_cgesdd_work, LAPACKE_zgesdd_work)(
                LAPACK_COL_MAJOR, problem.u.empty() ? 'N' : 'S', narrow(a.rows), narrow(a.cols), a.data, narrow(a.ld),
                problem.values.as<Real<T>>().data, problem.u.as<T>().data, narrow(problem.u.ld),
                problem.vh.as<T>().data, narrow(problem.vh.ld), scalars, narrow(work.scalars), rest...),
            "gesdd");
    };
    if constexpr (is_complex<T>) {
      solve(reals, integers);
    } else {
      solve(integers);
    }
  });
}

Index dense_workspace_bytes(Index n, ScalarType type, bool vectors) {
  return bytes_of(dense_work(n, is_complex_type(type), vectors), type);
}

void solve_dense(const DenseEigenproblem& problem, std::span<std::byte> workspace) {
  dispatch(problem.matrix.type, [&]<Scalar T>() {
    const View<T> a = problem.matrix.as<T>();
    const DenseWork work = dense_work(a.rows, is_complex<T>, problem.vectors);
    auto* scalars = reinterpret_cast<T*>(workspace.data());
    auto* reals = reinterpret_cast<Real<T>*>(scalars + work.scalars);
    auto* integers = reinterpret_cast<lapack_int*>(reals + work.reals);
    const auto solve = [&](auto... rest) {
      check(version<T>(LAPACKE_ssyevd_work, LAPACKE_dsyevd_work, LAPACKE_cheevd_work, LAPACKE_zheevd_work)(
                LAPACK_COL_MAJOR, problem.vectors ? 'V' : 'N', 'L', narrow(a.rows), a.data, narrow(a.ld),
                problem.values.as<Real<T>>().data, scalars, narrow(work.scalars), rest...),
            "syevd");
    };
    if constexpr (is_complex<T>) {
      solve(reals, narrow(work.reals), integers, narrow(work.integers));
    } else {
      solve(integers, narrow(work.integers));
    }
  });
}

}  // namespace eigenstream::cpu
