// The routines with "eigenstream_" before ScaLAPACK's names.
#include "bindings/scalapack/routines.hpp"
#include "bindings/scalapack/solve.hpp"

namespace eigenstream::library {
namespace {

/// No workspace is used, so the answer to a query is the least that a program can allocate.
int renamed_info(const Request& request) {
  if (!is_query(request)) return solve_on_grid(request, {}).info;
  answer_query(request, 1, 1);
  return CheckedArguments(request, {}).local_info();
}

}  // namespace

// Fortran passes the lengths of character arguments after the last; they are not needed.
#define EIGENSTREAM_RENAMED(name, parameters, names, letters, ...)                                         \
  extern "C" void eigenstream_##name parameters { *info = renamed_info({.routine = #name, __VA_ARGS__}); } \
  extern "C" void eigenstream_##name##_ parameters __attribute__((alias("eigenstream_" #name)));

// The tolerances abstol and orfac are met whatever they are.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
EIGENSTREAM_ROUTINES(EIGENSTREAM_RENAMED)
#pragma GCC diagnostic pop

}  // namespace eigenstream::library
