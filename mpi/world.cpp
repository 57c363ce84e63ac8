// Starts and ends MPI.
#include "mpi/world.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "mpi/launcher.hpp"
#include "mpi/mpi_communicator.hpp"
#include "mpi/node.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

bool mpi_started() {
  int started = 0;
  check_mpi(MPI_Initialized(&started), "MPI_Initialized");
  return started != 0;
}

void start_mpi() {
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
  if (provided < MPI_THREAD_FUNNELED) {
    throw machine_error("this MPI library does not allow threads", "build against one with MPI_THREAD_FUNNELED");
  }
}

void end_mpi() {
  if (MPI_Barrier(MPI_COMM_WORLD) != MPI_SUCCESS || MPI_Finalize() != MPI_SUCCESS) {
    static_cast<void>(std::fputs("eigenstream: warning: MPI did not shut down cleanly\n", stderr));
  }
}

}  // namespace

void start_mpi_alone() {
  if (mpi_started()) return;
  if (!find_launch() && count_in_environment("SLURM_STEP_NUM_TASKS")) {
    throw usage_error("ScaLAPACK needs MPI, which cannot start under a plain srun", "use srun --mpi=pmix, or mpirun");
  }
  // Otherwise Open MPI starts a daemon, for which it needs ssh.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  start_mpi();
  if (std::atexit(end_mpi) != 0) throw machine_error("cannot arrange for MPI to end at exit");
}

World::World() {
  const Launch launch = find_launch().value_or(Launch{});
  if (!launch.may_have_others()) {
    processes_ = std::make_unique<SelfCommunicator>();
    return;
  }
  start_mpi();
  started_mpi_ = true;
  processes_ = std::make_unique<MpiCommunicator>(MPI_COMM_WORLD);
  if (processes_->size() == 1 && launch.ranks > 1) {
    throw usage_error(
        fmt::format("the launcher started {}{} ranks, but MPI sees this one alone", launch.exact ? "" : "at least ",
                    launch.ranks),
        "use the launcher or the srun --mpi plugin of the MPI library that eigenstream was built with, or set "
        "EIGENSTREAM_MPI=0 if each process has a job of its own");
  }
}

World::~World() {
  processes_.reset();
  if (started_mpi_) end_mpi();
}

std::unique_ptr<Communicator> adopt_communicator(int fortran_handle) {
  if (!mpi_started()) throw usage_error("MPI has not been started", "call MPI_Init_thread first");
  MPI_Comm parent = MPI_Comm_f2c(fortran_handle);
  if (parent == MPI_COMM_NULL) throw usage_error("the communicator is MPI_COMM_NULL");
  return std::make_unique<MpiCommunicator>(parent);
}

}  // namespace eigenstream
