// Preloaded into the program, this stands for a faulty device: cblas_dgemm's first entry is slightly wrong.
#include <dlfcn.h>

extern "C" void cblas_dgemm(int order, int op_a, int op_b, int m, int n, int k, double alpha, const double* a, int lda,
                            const double* b, int ldb, double beta, double* c, int ldc) {
  static const auto sound = reinterpret_cast<decltype(&cblas_dgemm)>(dlsym(RTLD_NEXT, "cblas_dgemm"));
  sound(order, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
  if (m > 0 && n > 0) c[0] *= 1 + 1e-7;
}
