#include "bindings/scalapack/products.hpp"

#include <fmt/core.h>

#include <array>

#include "bindings/c/arrays.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream::library {

// Fortran takes the lengths of the character arguments last.
using Factorization = void(const char* uplo, const int* n, void* b, const int* ib, const int* jb, const int* descb,
                           int* info, std::size_t);
using TwoSidedProduct = void(const int* ibtype, const char* uplo, const int* n, void* a, const int* ia, const int* ja,
                             const int* desca, const void* b, const int* ib, const int* jb, const int* descb,
                             void* scale, int* info, std::size_t);
using TriangularOperation = void(const char* side, const char* uplo, const char* op, const char* diagonal, const int* m,
                                 const int* n, const void* alpha, const void* b, const int* ib, const int* jb,
                                 const int* descb, void* z, const int* iz, const int* jz, const int* descz);

extern "C" {
Factorization pspotrf_, pdpotrf_, pcpotrf_, pzpotrf_;
TwoSidedProduct pssygst_, pdsygst_, pchegst_, pzhegst_;
TriangularOperation pstrsm_, pdtrsm_, pctrsm_, pztrsm_, pstrmm_, pdtrmm_, pctrmm_, pztrmm_;
}

namespace {

template <class Routine>
Routine* routine_for(ScalarType type, const std::array<Routine*, 4>& s_d_c_z) {
  return s_d_c_z.at((is_complex_type(type) ? 2 : 0) + (is_single(type) ? 0 : 1));
}

void require_accepted(int info, const char* routine) {
  if (info < 0) throw usage_error(fmt::format("ScaLAPACK's {} refuses the matrices, with info = {}", routine, info));
}

}  // namespace

int reduce_product(const Request& request) {
  const Submatrix& a = request.a;
  const Submatrix& b = request.b;
  int info = 0;
  routine_for<Factorization>(request.type, {pspotrf_, pdpotrf_, pcpotrf_, pzpotrf_})(
      &request.uplo, &request.rows, b.local, &b.row, &b.col, b.descriptor, &info, 1);
  require_accepted(info, "p?potrf");
  if (info > 0) return info;
  // The routine's documentation says that it always sets this to 1.
  double scale = 0;
  routine_for<TwoSidedProduct>(request.type, {pssygst_, pdsygst_, pchegst_, pzhegst_})(
      &request.ibtype, &request.uplo, &request.rows, a.local, &a.row, &a.col, a.descriptor, b.local, &b.row, &b.col,
      b.descriptor, &scale, &info, 1);
  require_accepted(info, "p?sygst");
  return 0;
}

void restore_product_vectors(const Request& request, int count) {
  const Submatrix& b = request.b;
  const Submatrix& z = request.z;
  const bool solves = request.ibtype == 2;  // z = L⁻ᴴ·y, where the other has z = L·y
  const bool lower = request.uplo == 'L' || request.uplo == 'l';
  Complex128 one;
  store_as({1}, &one, request.type);
  auto* const apply = solves ? routine_for<TriangularOperation>(request.type, {pstrsm_, pdtrsm_, pctrsm_, pztrsm_})
                             : routine_for<TriangularOperation>(request.type, {pstrmm_, pdtrmm_, pctrmm_, pztrmm_});
  apply("L", &request.uplo, solves == lower ? "C" : "N", "N", &request.rows, &count, &one, b.local, &b.row, &b.col,
        b.descriptor, z.local, &z.row, &z.col, z.descriptor);
}

}  // namespace eigenstream::library
