// A call of any ScaLAPACK routine, under its own name or with "eigenstream_" before it. This is also all that passes
// between the drop-in and the library, which are built and installed together.
#pragma once

#include "ooc/core/scalar.hpp"

namespace eigenstream::library {

/// The part of a distributed matrix that starts at (row, col), counted from 1.
struct Submatrix {
  int argument =
      0;  ///< the place of `local` in the routine's list, or 0 if it has none; row, col and descriptor follow
  void* local = nullptr;
  int row = 1;
  int col = 1;
  const int* descriptor = nullptr;
};

struct Work {
  void* data = nullptr;
  const int* length = nullptr;
};

/// Which of these may be read depends on `range`.
struct Selection {
  const char* range = nullptr;  ///< null in a routine that finds all pairs
  const void* vl = nullptr;
  const void* vu = nullptr;
  const int* il = nullptr;
  const int* iu = nullptr;
  int* m = nullptr;
  int* nz = nullptr;
};

struct Diagnostics {
  int* ifail = nullptr;  ///< null in a routine that has none
  int* iclustr = nullptr;
  void* gap = nullptr;
};

struct Request {
  const char* routine = nullptr;  ///< such as "pdsyevd"
  ScalarType type = ScalarType::float64;
  int ibtype = 1;
  char jobz = 0;  ///< or jobu
  char jobvt = 0;
  char uplo = 0;
  int rows = 0;
  int cols = 0;
  Submatrix a;
  Submatrix b;
  Selection selection;
  void* values = nullptr;
  Submatrix z;  ///< or u
  Submatrix vt;
  Work work;
  Work rwork;
  Work iwork;
  Diagnostics diagnostics;

  bool singular() const { return vt.argument != 0; }
  bool generalized() const { return b.argument != 0; }
  int order() const { return rows < cols ? rows : cols; }
};

/// Does what ScaLAPACK's routine of that name does, and sets `info`. Returns false, and does nothing, if the call is
/// for that routine itself.
extern "C" bool eigenstream_private_stand_in(const Request* request, int* info);

}  // namespace eigenstream::library
