/* Routines with ScaLAPACK's own argument lists: put "eigenstream_" before the name in a call. Each exists with and
 * without a trailing underscore, so Fortran calls them as external subroutines.
 *
 * All processes of the grid call, and all get the same info: 0; or -i for a bad i-th argument; or 1 for any other
 * failure, which eigenstream_message() explains. The inputs are left as they are, and the workspaces are not used.
 *
 * A program that is not to be edited links libeigenstream_scalapack instead, and needs no header. */
#ifndef EIGENSTREAM_SCALAPACK_H
#define EIGENSTREAM_SCALAPACK_H

#include "eigenstream.h"

/* R is the real type. T is R, or void for complex numbers. */

#define EIGENSTREAM_REAL_WORK(R) R *work, const int *lwork
#define EIGENSTREAM_COMPLEX_WORK(R) void *work, const int *lwork, R *rwork, const int *lrwork

#define EIGENSTREAM_EV_ARGUMENTS(T, R, WORK)                                                                          \
  const char *jobz, const char *uplo, const int *n, T *a, const int *ia, const int *ja, const int *desca, R *w, T *z, \
      const int *iz, const int *jz, const int *descz, WORK(R), int *info

#define EIGENSTREAM_EVR_ARGUMENTS(T, R, WORK)                                                                \
  const char *jobz, const char *range, const char *uplo, const int *n, T *a, const int *ia, const int *ja,   \
      const int *desca, const R *vl, const R *vu, const int *il, const int *iu, int *m, int *nz, R *w, T *z, \
      const int *iz, const int *jz, const int *descz, WORK(R), int *iwork, const int *liwork, int *info

#define EIGENSTREAM_EVD_ARGUMENTS(T, R, WORK)                                                                         \
  const char *jobz, const char *uplo, const int *n, T *a, const int *ia, const int *ja, const int *desca, R *w, T *z, \
      const int *iz, const int *jz, const int *descz, WORK(R), int *iwork, const int *liwork, int *info

#define EIGENSTREAM_EXPERT_ARGUMENTS(T, R, WORK)                                                                  \
  const R *vl, const R *vu, const int *il, const int *iu, const R *abstol, int *m, int *nz, R *w, const R *orfac, \
      T *z, const int *iz, const int *jz, const int *descz, WORK(R), int *iwork, const int *liwork, int *ifail,   \
      int *iclustr, R *gap, int *info

#define EIGENSTREAM_EVX_ARGUMENTS(T, R, WORK)                                                              \
  const char *jobz, const char *range, const char *uplo, const int *n, T *a, const int *ia, const int *ja, \
      const int *desca, EIGENSTREAM_EXPERT_ARGUMENTS(T, R, WORK)

#define EIGENSTREAM_GVX_ARGUMENTS(T, R, WORK)                                                                  \
  const int *ibtype, const char *jobz, const char *range, const char *uplo, const int *n, T *a, const int *ia, \
      const int *ja, const int *desca, T *b, const int *ib, const int *jb, const int *descb,                   \
      EIGENSTREAM_EXPERT_ARGUMENTS(T, R, WORK)

#define EIGENSTREAM_SVD_ARGUMENTS(T, R)                                                                    \
  const char *jobu, const char *jobvt, const int *m, const int *n, T *a, const int *ia, const int *ja,     \
      const int *desca, R *s, T *u, const int *iu, const int *ju, const int *descu, T *vt, const int *ivt, \
      const int *jvt, const int *descvt, T *work, const int *lwork

#ifdef __cplusplus
extern "C" {
#endif

#define EIGENSTREAM_DECLARE(name, ...) \
  void name(__VA_ARGS__);              \
  void name##_(__VA_ARGS__);

EIGENSTREAM_DECLARE(eigenstream_pssyev, EIGENSTREAM_EV_ARGUMENTS(float, float, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pdsyev, EIGENSTREAM_EV_ARGUMENTS(double, double, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pcheev, EIGENSTREAM_EV_ARGUMENTS(void, float, EIGENSTREAM_COMPLEX_WORK))
EIGENSTREAM_DECLARE(eigenstream_pzheev, EIGENSTREAM_EV_ARGUMENTS(void, double, EIGENSTREAM_COMPLEX_WORK))

EIGENSTREAM_DECLARE(eigenstream_pssyevd, EIGENSTREAM_EVD_ARGUMENTS(float, float, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pdsyevd, EIGENSTREAM_EVD_ARGUMENTS(double, double, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pcheevd, EIGENSTREAM_EVD_ARGUMENTS(void, float, EIGENSTREAM_COMPLEX_WORK))
EIGENSTREAM_DECLARE(eigenstream_pzheevd, EIGENSTREAM_EVD_ARGUMENTS(void, double, EIGENSTREAM_COMPLEX_WORK))

EIGENSTREAM_DECLARE(eigenstream_pssyevr, EIGENSTREAM_EVR_ARGUMENTS(float, float, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pdsyevr, EIGENSTREAM_EVR_ARGUMENTS(double, double, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pcheevr, EIGENSTREAM_EVR_ARGUMENTS(void, float, EIGENSTREAM_COMPLEX_WORK))
EIGENSTREAM_DECLARE(eigenstream_pzheevr, EIGENSTREAM_EVR_ARGUMENTS(void, double, EIGENSTREAM_COMPLEX_WORK))

EIGENSTREAM_DECLARE(eigenstream_pssyevx, EIGENSTREAM_EVX_ARGUMENTS(float, float, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pdsyevx, EIGENSTREAM_EVX_ARGUMENTS(double, double, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pcheevx, EIGENSTREAM_EVX_ARGUMENTS(void, float, EIGENSTREAM_COMPLEX_WORK))
EIGENSTREAM_DECLARE(eigenstream_pzheevx, EIGENSTREAM_EVX_ARGUMENTS(void, double, EIGENSTREAM_COMPLEX_WORK))

/* ibtype must be 1. If b is not positive definite, info is 16 and ifail[0] is the order of the minor. */
EIGENSTREAM_DECLARE(eigenstream_pssygvx, EIGENSTREAM_GVX_ARGUMENTS(float, float, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pdsygvx, EIGENSTREAM_GVX_ARGUMENTS(double, double, EIGENSTREAM_REAL_WORK))
EIGENSTREAM_DECLARE(eigenstream_pchegvx, EIGENSTREAM_GVX_ARGUMENTS(void, float, EIGENSTREAM_COMPLEX_WORK))
EIGENSTREAM_DECLARE(eigenstream_pzhegvx, EIGENSTREAM_GVX_ARGUMENTS(void, double, EIGENSTREAM_COMPLEX_WORK))

EIGENSTREAM_DECLARE(eigenstream_psgesvd, EIGENSTREAM_SVD_ARGUMENTS(float, float), int* info)
EIGENSTREAM_DECLARE(eigenstream_pdgesvd, EIGENSTREAM_SVD_ARGUMENTS(double, double), int* info)
EIGENSTREAM_DECLARE(eigenstream_pcgesvd, EIGENSTREAM_SVD_ARGUMENTS(void, float), float* rwork, int* info)
EIGENSTREAM_DECLARE(eigenstream_pzgesvd, EIGENSTREAM_SVD_ARGUMENTS(void, double), double* rwork, int* info)

#undef EIGENSTREAM_DECLARE

#ifdef __cplusplus
}
#endif
#endif
