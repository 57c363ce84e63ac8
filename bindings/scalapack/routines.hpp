// The table of the routines. EIGENSTREAM_ROUTINES(DEFINE) gives DEFINE(name, (parameters), (their names), letters,
// fields of the Request...) for each, where `letters` is the number of its character arguments.
#pragma once

#include "bindings/scalapack/request.hpp"
#include "eigenstream_scalapack.h"

// clang-format off
#define EIGENSTREAM_AT(place, x) Submatrix{place, x, *i##x, *j##x, desc##x}
#define EIGENSTREAM_SQUARE .jobz = *jobz, .uplo = *uplo, .rows = *n, .cols = *n
#define EIGENSTREAM_SELECTION .selection = {range, vl, vu, il, iu, m, nz}
#define EIGENSTREAM_EXPERT_FIELDS .iwork = {iwork, liwork}, .diagnostics = {ifail, iclustr, gap}

#define EIGENSTREAM_REAL_WORK_NAMES work, lwork
#define EIGENSTREAM_COMPLEX_WORK_NAMES work, lwork, rwork, lrwork
#define EIGENSTREAM_REAL_WORK_FIELDS .work = {work, lwork}
#define EIGENSTREAM_COMPLEX_WORK_FIELDS .work = {work, lwork}, .rwork = {rwork, lrwork}

#define EIGENSTREAM_EIG_ROUTINES(DEFINE, prefix, scalar, T, R, WORK)                                                   \
  DEFINE(prefix##ev, (EIGENSTREAM_EV_ARGUMENTS(T, R, WORK)),                                                           \
         (jobz, uplo, n, a, ia, ja, desca, w, z, iz, jz, descz, WORK##_NAMES, info), 2,                                \
         .type = scalar, EIGENSTREAM_SQUARE, .a = EIGENSTREAM_AT(4, a), .values = w, .z = EIGENSTREAM_AT(9, z),        \
         WORK##_FIELDS)                                                                                                \
  DEFINE(prefix##evd, (EIGENSTREAM_EVD_ARGUMENTS(T, R, WORK)),                                                         \
         (jobz, uplo, n, a, ia, ja, desca, w, z, iz, jz, descz, WORK##_NAMES, iwork, liwork, info), 2,                 \
         .type = scalar, EIGENSTREAM_SQUARE, .a = EIGENSTREAM_AT(4, a), .values = w, .z = EIGENSTREAM_AT(9, z),        \
         WORK##_FIELDS, .iwork = {iwork, liwork})                                                                      \
  DEFINE(prefix##evr, (EIGENSTREAM_EVR_ARGUMENTS(T, R, WORK)),                                                         \
         (jobz, range, uplo, n, a, ia, ja, desca, vl, vu, il, iu, m, nz, w, z, iz, jz, descz, WORK##_NAMES, iwork,     \
          liwork, info), 3,                                                                                            \
         .type = scalar, EIGENSTREAM_SQUARE, .a = EIGENSTREAM_AT(5, a), EIGENSTREAM_SELECTION, .values = w,            \
         .z = EIGENSTREAM_AT(16, z), WORK##_FIELDS, .iwork = {iwork, liwork})                                          \
  DEFINE(prefix##evx, (EIGENSTREAM_EVX_ARGUMENTS(T, R, WORK)),                                                         \
         (jobz, range, uplo, n, a, ia, ja, desca, vl, vu, il, iu, abstol, m, nz, w, orfac, z, iz, jz, descz,           \
          WORK##_NAMES, iwork, liwork, ifail, iclustr, gap, info), 3,                                                  \
         .type = scalar, EIGENSTREAM_SQUARE, .a = EIGENSTREAM_AT(5, a), EIGENSTREAM_SELECTION, .values = w,            \
         .z = EIGENSTREAM_AT(18, z), WORK##_FIELDS, EIGENSTREAM_EXPERT_FIELDS)                                         \
  DEFINE(prefix##gvx, (EIGENSTREAM_GVX_ARGUMENTS(T, R, WORK)),                                                         \
         (ibtype, jobz, range, uplo, n, a, ia, ja, desca, b, ib, jb, descb, vl, vu, il, iu, abstol, m, nz, w, orfac,   \
          z, iz, jz, descz, WORK##_NAMES, iwork, liwork, ifail, iclustr, gap, info), 3,                                \
         .type = scalar, .ibtype = *ibtype, EIGENSTREAM_SQUARE, .a = EIGENSTREAM_AT(6, a), .b = EIGENSTREAM_AT(10, b), \
         EIGENSTREAM_SELECTION, .values = w, .z = EIGENSTREAM_AT(23, z), WORK##_FIELDS, EIGENSTREAM_EXPERT_FIELDS)

#define EIGENSTREAM_SVD_NAMES jobu, jobvt, m, n, a, ia, ja, desca, s, u, iu, ju, descu, vt, ivt, jvt, descvt, work, lwork
#define EIGENSTREAM_SVD_FIELDS                                                                                         \
  .jobz = *jobu, .jobvt = *jobvt, .rows = *m, .cols = *n, .a = EIGENSTREAM_AT(5, a), .values = s,                      \
  .z = EIGENSTREAM_AT(10, u), .vt = EIGENSTREAM_AT(14, vt), .work = {work, lwork}

#define EIGENSTREAM_REAL_SVD(DEFINE, name, scalar, R)                                                                  \
  DEFINE(name, (EIGENSTREAM_SVD_ARGUMENTS(R, R), int* info), (EIGENSTREAM_SVD_NAMES, info), 2,                         \
         .type = scalar, EIGENSTREAM_SVD_FIELDS)
#define EIGENSTREAM_COMPLEX_SVD(DEFINE, name, scalar, R)                                                               \
  DEFINE(name, (EIGENSTREAM_SVD_ARGUMENTS(void, R), R* rwork, int* info), (EIGENSTREAM_SVD_NAMES, rwork, info), 2,     \
         .type = scalar, EIGENSTREAM_SVD_FIELDS, .rwork = {rwork})

#define EIGENSTREAM_ROUTINES(DEFINE)                                                                                   \
  EIGENSTREAM_EIG_ROUTINES(DEFINE, pssy, ScalarType::float32, float, float, EIGENSTREAM_REAL_WORK)                     \
  EIGENSTREAM_EIG_ROUTINES(DEFINE, pdsy, ScalarType::float64, double, double, EIGENSTREAM_REAL_WORK)                   \
  EIGENSTREAM_EIG_ROUTINES(DEFINE, pche, ScalarType::complex64, void, float, EIGENSTREAM_COMPLEX_WORK)                 \
  EIGENSTREAM_EIG_ROUTINES(DEFINE, pzhe, ScalarType::complex128, void, double, EIGENSTREAM_COMPLEX_WORK)               \
  EIGENSTREAM_REAL_SVD(DEFINE, psgesvd, ScalarType::float32, float)                                                    \
  EIGENSTREAM_REAL_SVD(DEFINE, pdgesvd, ScalarType::float64, double)                                                   \
  EIGENSTREAM_COMPLEX_SVD(DEFINE, pcgesvd, ScalarType::complex64, float)                                               \
  EIGENSTREAM_COMPLEX_SVD(DEFINE, pzgesvd, ScalarType::complex128, double)
// clang-format on
