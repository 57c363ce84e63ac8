// BLACS process grids, and ScaLAPACK's array descriptors.
#pragma once

#include <array>
#include <span>

#include "mpi/block_cyclic.hpp"
#include "ooc/comm/communicator.hpp"

namespace eigenstream {

using Descriptor = std::array<int, 9>;

/// The first rows × cols of the processes, row by row. The others stay outside it.
class BlacsGrid {
 public:
  /// Collective. `processes` is a World's or an adopted communicator. For one process alone, MPI is started now.
  BlacsGrid(Communicator& processes, Index rows, Index cols);
  ~BlacsGrid();
  BlacsGrid(const BlacsGrid&) = delete;
  BlacsGrid& operator=(const BlacsGrid&) = delete;

  /// For a matrix laid out on this grid.
  Descriptor descriptor(const BlockCyclicMatrix& matrix) const;

 private:
  int context_ = -1;
};

/// A caller's matrix. As in ScaLAPACK, a process outside the grid gives a context of −1.
BlockCyclicMatrix from_descriptor(const Descriptor& descriptor, ScalarType type, void* local);

}  // namespace eigenstream
