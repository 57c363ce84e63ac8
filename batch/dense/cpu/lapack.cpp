#include "batch/dense/cpu/lapack.hpp"

#define lapack_complex_float eigenstream::Complex64
#define lapack_complex_double eigenstream::Complex128
#include <lapacke.h>

#include <tuple>

#include "batch/dense/kernels.hpp"
#include "ooc/core/error.hpp"
#include "ooc/device/cpu/lapack.hpp"

namespace eigenstream::batch {
namespace {

/// Entries of each of ?gesdd's work arrays: its documented needs, and room for blocks of 32.
struct SvdWork {
  explicit SvdWork(const core::Recipe& recipe) {
    const Index m = recipe.rows;
    const Index n = recipe.cols;
    const Index matrices = recipe.vectors ? 5 * n * n + 2 * m * n : 0;
    scalars = matrices + 40 * (m + n);
    reals = is_complex_type(recipe.type) ? matrices + 8 * n : 0;
    integers = 8 * n;
  }

  Index scalars;
  Index reals;
  Index integers;
};

bool accepted(lapack_int info, const char* routine) {
  if (info < 0) throw machine_error(std::string("LAPACK's ") + routine + " rejected argument " + std::to_string(-info));
  return info == 0;
}

template <Scalar T>
bool decompose_singular(const core::Recipe& recipe, T* a, T* vh, Real<T>* values, std::byte* workspace) {
  const SvdWork work(recipe);
  auto* scalars = reinterpret_cast<T*>(workspace);
  auto* reals = reinterpret_cast<Real<T>*>(scalars + work.scalars);
  auto* integers = reinterpret_cast<lapack_int*>(reals + work.reals);
  const int m = narrow(recipe.rows);
  const int n = narrow(recipe.cols);
  const auto call = [&](auto... rest) {
    const auto routines =
        std::make_tuple(LAPACKE_sgesdd_work, LAPACKE_dgesdd_work, LAPACKE_cgesdd_work, LAPACKE_zgesdd_work);
    return std::get<static_cast<std::size_t>(scalar_type<T>)>(routines)(LAPACK_COL_MAJOR, recipe.vectors ? 'O' : 'N', m,
                                                                        n, a, m, values, nullptr, m, vh, n, scalars,
                                                                        narrow(work.scalars), rest...);
  };
  if constexpr (is_complex<T>) {
    return accepted(call(reals, integers), "gesdd");
  } else {
    return accepted(call(integers), "gesdd");
  }
}

/// A zero pivot is left for the kernel's condition estimate to find.
template <Scalar T>
void solve_linear(const core::Recipe& recipe, T* a, T* sides, std::byte* workspace) {
  const int n = narrow(recipe.rows);
  const auto routines = std::make_tuple(LAPACKE_sgesv_work, LAPACKE_dgesv_work, LAPACKE_cgesv_work, LAPACKE_zgesv_work);
  accepted(std::get<static_cast<std::size_t>(scalar_type<T>)>(routines)(
               LAPACK_COL_MAJOR, n, narrow(recipe.sides), a, n, reinterpret_cast<lapack_int*>(workspace), sides, n),
           "gesv");
}

bool decompose_hermitian(const DenseEigenproblem& problem, std::span<std::byte> workspace) {
  try {
    cpu::solve_dense(problem, workspace);
    return true;
  } catch (const Error& error) {
    if (error.code() != ExitCode::check) throw;
    return false;
  }
}

}  // namespace

Index lapack_bytes(const core::Recipe& recipe) {
  constexpr Index integer = sizeof(lapack_int);
  if (recipe.solves()) return recipe.rows * integer;
  if (recipe.problem == Problem::eig) return cpu::dense_workspace_bytes(recipe.rows, recipe.type, recipe.vectors);
  const SvdWork work(recipe);
  return (2 * work.scalars + work.reals) * size_of(recipe.type) / 2 + work.integers * integer;
}

bool call_lapack(const core::Recipe& recipe, core::LibraryOperands operands, std::span<std::byte> workspace) {
  return dispatch(recipe.type, [&]<Scalar T>() {
    const Index n = recipe.cols;
    auto* matrix = static_cast<T*>(operands.a);
    auto* second = static_cast<T*>(operands.second);
    auto* reals = static_cast<Real<T>*>(operands.values);
    if (recipe.problem == Problem::svd) {
      return decompose_singular(recipe, matrix, second, reals, workspace.data());
    }
    if (recipe.problem == Problem::eig) {
      return decompose_hermitian({View<T>{matrix, n, n, n}, View<Real<T>>{reals, n, 1, n}, recipe.vectors}, workspace);
    }
    solve_linear(recipe, matrix, second, workspace.data());
    return true;
  });
}

}  // namespace eigenstream::batch
