// The BLACS calls. They return no status.
#include "mpi/blacs.hpp"

#include <fmt/core.h>

#include "mpi/mpi_communicator.hpp"
#include "ooc/core/error.hpp"

extern "C" {
int Csys2blacs_handle(MPI_Comm communicator);
void Cfree_blacs_system_handle(int system);
void Cblacs_gridinit(int* context, const char* order, int rows, int cols);
void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);
void Cblacs_gridexit(int context);
}

namespace eigenstream {
namespace {

constexpr int dense_descriptor = 1;

MPI_Comm handle_of(const Communicator& processes) {
  if (const auto* mpi = dynamic_cast<const MpiCommunicator*>(&processes)) return mpi->handle();
  if (processes.size() > 1) {
    throw usage_error("ScaLAPACK runs one worker in each MPI rank", "drop --gpus, and start more ranks instead");
  }
  start_mpi_alone();
  return MPI_COMM_SELF;
}

}  // namespace

BlacsGrid::BlacsGrid(Communicator& processes, Index rows, Index cols) {
  MPI_Comm handle = handle_of(processes);
  // BLACS waits outside the roll call, where it would never hear of a failure.
  processes.barrier();
  const int system = context_ = Csys2blacs_handle(handle);
  Cblacs_gridinit(&context_, "Row", narrow(rows), narrow(cols));
  Cfree_blacs_system_handle(system);
}

BlacsGrid::~BlacsGrid() {
  if (context_ >= 0) Cblacs_gridexit(context_);
}

Descriptor BlacsGrid::descriptor(const BlockCyclicMatrix& matrix) const {
  return {dense_descriptor,          context_,
          narrow(matrix.rows.size),  narrow(matrix.cols.size),
          narrow(matrix.rows.block), narrow(matrix.cols.block),
          narrow(matrix.rows.first), narrow(matrix.cols.first),
          narrow(matrix.local.ld)};
}

BlockCyclicMatrix from_descriptor(const Descriptor& descriptor, ScalarType type, void* local) {
  const auto [kind, context, rows, cols, row_block, col_block, first_row, first_col, ld] = descriptor;
  if (context < 0) return {};
  if (kind != dense_descriptor) {
    throw usage_error(fmt::format("the descriptor is of type {}, not 1", kind), "make it with descinit");
  }
  int grid_rows = -1;
  int grid_cols = -1;
  int row = -1;
  int col = -1;
  Cblacs_gridinfo(context, &grid_rows, &grid_cols, &row, &col);
  if (row < 0) throw usage_error(fmt::format("the descriptor's BLACS context {} is not a grid", context));

  const auto axis = [](const char* name, CyclicAxis given) {
    if (given.size < 0 || given.block < 1 || given.first < 0 || given.first >= given.processes) {
      throw usage_error(fmt::format("the descriptor deals out {} {} in blocks of {}, from process {} of {}", given.size,
                                    name, given.block, given.first, given.processes),
                        "make it with descinit, and check the status");
    }
    return given;
  };
  BlockCyclicMatrix matrix{axis("rows", {rows, row_block, grid_rows, first_row}),
                           axis("columns", {cols, col_block, grid_cols, first_col}), row, col};
  matrix.local = {static_cast<std::byte*>(local), matrix.rows.count(row), matrix.cols.count(col), ld, type};
  if (ld < matrix.local.rows) {
    throw usage_error(fmt::format("the descriptor's leading dimension {} is less than the {} rows of process ({}, {})",
                                  ld, matrix.local.rows, row, col));
  }
  return matrix;
}

}  // namespace eigenstream
