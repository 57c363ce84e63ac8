// ELPA's 1-stage and 2-stage solvers as peers.
#include <fmt/core.h>
#include <mpi.h>

#include <complex>
#include <memory>

#include "ooc/core/error.hpp"
#include "tests/bench/ranks/peers.hpp"

// The header leaves this one function without C linkage.
extern "C" const char* elpa_strerr(int elpa_error);
#include <elpa/elpa.h>

namespace eigenstream::bench {
namespace {

void check_elpa(int status, const char* step) {
  if (status != ELPA_OK) throw machine_error(fmt::format("ELPA failed at {}: {}", step, elpa_strerr(status)));
}

void release_elpa(elpa_t handle) {
  int status = ELPA_OK;
  elpa_deallocate(handle, &status);
  if (status != ELPA_OK) fmt::print(stderr, "ELPA kept its memory: {}\n", elpa_strerr(status));
}

}  // namespace

std::function<void()> prepare_elpa(CyclicProblem& problem, int kernel) {
  static const int started = elpa_init(ELPA_API_VERSION);
  check_elpa(started, "its start");
  int status = ELPA_OK;
  const std::shared_ptr<elpa_struct> handle(elpa_allocate(&status), release_elpa);
  check_elpa(status, "its allocation");
  const auto set = [&](const char* name, Index value) {
    elpa_set_integer(handle.get(), name, narrow(value), &status);
    check_elpa(status, name);
  };
  const BlockCyclicMatrix& layout = problem.layout;
  set("na", layout.rows.size);
  set("nev", problem.count);
  set("local_nrows", layout.local.rows);
  set("local_ncols", layout.local.cols);
  set("nblk", layout.rows.block);
  set("mpi_comm_parent", MPI_Comm_c2f(MPI_COMM_WORLD));
  set("process_row", layout.grid_row);
  set("process_col", layout.grid_col);
  check_elpa(elpa_setup(handle.get()), "its setup");
  set("solver", kernel == 0 ? ELPA_SOLVER_1STAGE : ELPA_SOLVER_2STAGE);
  if (kernel != 0) set("real_kernel", kernel);
  return [handle, &problem] {
    int solved = ELPA_OK;
    elpa_eigenvectors_double(handle.get(), problem.matrix.data(), problem.values.data(), problem.vectors.data(),
                             &solved);
    check_elpa(solved, "the solve");
  };
}

std::vector<int> elpa_kernels() {
  std::vector<int> kernels;
#define EIGENSTREAM_LIST_KERNEL(name, number, built, ...) \
  if ((built) != 0 && std::string_view(#name).find("GPU") == std::string_view::npos) kernels.push_back(number);
  ELPA_FOR_ALL_2STAGE_REAL_KERNELS(EIGENSTREAM_LIST_KERNEL, unused)
  return kernels;
}

}  // namespace eigenstream::bench
