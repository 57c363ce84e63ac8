// The processes of a run: those that a launcher started, or this one alone, or those of a caller's communicator.
#pragma once

#include <memory>

#include "ooc/comm/communicator.hpp"

namespace eigenstream {

/// One per program, made first in main() and used from that thread alone. Starts MPI only where there may be several
/// ranks: MPI_Init is slow, and aborts under a launcher that offers no process management.
class World {
 public:
  World();
  /// Waits for all ranks, because a launcher kills the rest once one exits with a code other than 0.
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  Communicator& processes() { return *processes_; }

 private:
  std::unique_ptr<Communicator> processes_;
  bool started_mpi_ = false;
};

/// Collective. Works on a duplicate of the caller's communicator, given as MPI_Comm_c2f(communicator).
/// Destroy it before MPI_Finalize.
std::unique_ptr<Communicator> adopt_communicator(int fortran_handle);

}  // namespace eigenstream
