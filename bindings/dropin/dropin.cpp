// ScaLAPACK's own names. The library takes each call, or leaves it to the next definition of the name, which is the
// real one.
#include <dlfcn.h>

#include <cstdio>

#include "bindings/scalapack/routines.hpp"

namespace eigenstream::library {
namespace {

/// A real routine may call another of these names, as p?sygvx does.
thread_local bool in_real_routine = false;

template <int letters, class... Arguments>
void call_real(const char* symbol, int* info, Arguments... arguments) {
  void* const real = dlsym(RTLD_NEXT, symbol);
  if (real == nullptr) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-vararg)
    static_cast<void>(std::fprintf(stderr,
                                   "eigenstream: error: no ScaLAPACK after the drop-in has %s; link "
                                   "-leigenstream_scalapack before it, or set EIGENSTREAM_FORWARD_BELOW=0\n",
                                   symbol));
    *info = 1;
    return;
  }
  const bool outer = in_real_routine;
  in_real_routine = true;
  // Fortran takes the length of each character argument after the last argument.
  using Length = std::size_t;
  if constexpr (letters == 2) {
    reinterpret_cast<void (*)(Arguments..., Length, Length)>(real)(arguments..., 1, 1);
  } else {
    reinterpret_cast<void (*)(Arguments..., Length, Length, Length)>(real)(arguments..., 1, 1, 1);
  }
  in_real_routine = outer;
}

}  // namespace

#define EIGENSTREAM_LIST(...) __VA_ARGS__
#define EIGENSTREAM_STAND_IN(name, parameters, names, letters, ...)         \
  extern "C" void name##_ parameters {                                      \
    const Request request{.routine = #name, __VA_ARGS__};                   \
    if (in_real_routine || !eigenstream_private_stand_in(&request, info)) { \
      call_real<letters>(#name "_", info, EIGENSTREAM_LIST names);          \
    }                                                                       \
  }                                                                         \
  extern "C" void name parameters __attribute__((alias(#name "_")));

EIGENSTREAM_ROUTINES(EIGENSTREAM_STAND_IN)

}  // namespace eigenstream::library
