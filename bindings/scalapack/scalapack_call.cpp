#include "bindings/scalapack/scalapack_call.hpp"

#include <fmt/core.h>

#include <cctype>
#include <deque>

#include "mpi/blacs.hpp"
#include "mpi/distributed_matrix.hpp"
#include "mpi/world.hpp"
#include "ooc/comm/team.hpp"

// BLACS's Fortran interface, which gives a communicator as a Fortran handle.
extern "C" {
void blacs_get_(const int* context, const int* what, int* value);
int blacs2sys_handle_(const int* handle);
void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);
}

namespace eigenstream::library {
namespace {

enum DescriptorEntry : std::uint8_t {
  kind_at,
  context_at,
  rows_at,
  cols_at,
  row_block_at,
  col_block_at,
  first_row_at,
  first_col_at,
  ld_at
};

constexpr int descriptor_code(const Submatrix& matrix, DescriptorEntry entry) {
  return (100 * (matrix.argument + 3)) + entry + 1;
}

/// Arguments in the order of the list, and a descriptor's entries within its place.
int order_of(int code) { return code < 100 ? 100 * code : code; }

std::unique_ptr<Communicator> processes_of_grid(int context) {
  constexpr int system_context = 10;
  int handle = 0;
  blacs_get_(&context, &system_context, &handle);
  return adopt_communicator(blacs2sys_handle_(&handle));
}

/// The first entry that is not as descinit would have it.
std::optional<DescriptorEntry> bad_entry(const int* given, int context) {
  const GridPlace grid(context);
  if (given[kind_at] != 1) return kind_at;
  if (given[context_at] != context) return context_at;
  for (const auto size : {rows_at, cols_at}) {
    if (given[size] < 0) return size;
  }
  for (const auto block : {row_block_at, col_block_at}) {
    if (given[block] < 1) return block;
  }
  if (given[first_row_at] < 0 || given[first_row_at] >= grid.rows) return first_row_at;
  if (given[first_col_at] < 0 || given[first_col_at] >= grid.cols) return first_col_at;
  const CyclicAxis rows{given[rows_at], given[row_block_at], grid.rows, given[first_row_at]};
  if (given[ld_at] < rows.count(grid.row)) return ld_at;
  return std::nullopt;
}

class OffsetWindow final : public Window {
 public:
  OffsetWindow(DistributedMatrix& whole, const Submatrix& part)
      : whole_(whole), row_(part.row - 1), col_(part.col - 1), info_(whole.info()) {
    info_.name = fmt::format("the matrix in argument {}", part.argument);
    info_.rows = part.rows;
    info_.cols = part.cols;
  }

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override { whole_.read(row_ + row, col_ + col, block); }
  void write(Index row, Index col, AnyConstView block) override { whole_.write(row_ + row, col_ + col, block); }

 private:
  DistributedMatrix& whole_;
  Index row_;
  Index col_;
  MatrixInfo info_;
};

}  // namespace

GridPlace::GridPlace(int context) {
  if (context >= 0) Cblacs_gridinfo(context, &rows, &cols, &row, &col);
}

void ScalapackCall::refuse(int code, const std::string& what) {
  if (bad_ != 0 && order_of(bad_) <= order_of(code)) return;
  bad_ = code;
  complaint_ = fmt::format("argument {} is bad: {}", order_of(code) / 100, what);
}

void ScalapackCall::require(bool condition, int argument, const std::string& what) {
  if (!condition) refuse(argument, what);
}

int ScalapackCall::letter(char given, std::string_view letters, int argument, const char* name) {
  const auto place = letters.find(static_cast<char>(std::toupper(static_cast<unsigned char>(given))));
  require(place != std::string_view::npos, argument, fmt::format("{} is not one of the letters {}", name, letters));
  require_global(static_cast<double>(place), argument);
  return place != std::string_view::npos ? narrow(place) : 0;
}

void ScalapackCall::agree(Communicator& processes) {
  std::vector<Global> first = globals_;
  processes.broadcast(first, 0);
  // An argument that only some ranks read follows one in which they differ.
  for (const Global& global : globals_) {
    const auto other = std::ranges::find(first, global.code, &Global::code);
    if (other != first.end() && other->value != global.value) refuse(global.code, "it differs between the ranks");
  }
  const double none = -HUGE_VAL;
  const double earliest = processes.max(bad_ != 0 ? -order_of(bad_) : none);
  if (earliest == none) return;
  const bool mine = bad_ != 0 && -order_of(bad_) == earliest;
  bad_ = static_cast<int>(processes.max(mine ? bad_ : 0));
  together(processes, [&] {
    if (mine) throw usage_error(complaint_);
  });
}

int ScalapackCall::run(ScalarType type, const std::vector<Submatrix>& matrices,
                       const std::function<void(Session&, std::span<Window* const>)>& work) {
  Findings findings;
  const int status = status_of([&] {
    const int context = matrices.front().descriptor[context_at];
    if (GridPlace(context).row < 0) {
      bad_ = descriptor_code(matrices.front(), context_at);
      throw usage_error("this process is not in the grid of the descriptor's BLACS context",
                        "call from the grid's processes alone, and link the shared ScaLAPACK that eigenstream does");
    }
    for (const Submatrix& matrix : matrices) {
      const int* descriptor = matrix.descriptor;
      if (const auto entry = bad_entry(descriptor, context)) {
        refuse(descriptor_code(matrix, *entry), fmt::format("entry {} of the descriptor", *entry + 1));
        continue;
      }
      require_global(matrix.row, matrix.argument + 1);
      require_global(matrix.col, matrix.argument + 2);
      for (const auto entry : {rows_at, cols_at, row_block_at, col_block_at, first_row_at, first_col_at}) {
        require_global(descriptor[entry], descriptor_code(matrix, entry));
      }
      const bool empty = matrix.rows <= 0 || matrix.cols <= 0;
      require(matrix.row >= 1 && (empty || matrix.row - 1 + matrix.rows <= descriptor[rows_at]), matrix.argument + 1,
              fmt::format("{} rows from row {} on do not fit the matrix", matrix.rows, matrix.row));
      require(matrix.col >= 1 && (empty || matrix.col - 1 + matrix.cols <= descriptor[cols_at]), matrix.argument + 2,
              fmt::format("{} columns from column {} on do not fit the matrix", matrix.cols, matrix.col));
    }
    const auto processes = processes_of_grid(context);
    agree(*processes);
    if (matrices.front().rows == 0 || matrices.front().cols == 0) return;

    std::vector<BlockCyclicMatrix> layouts;
    for (const Submatrix& matrix : matrices) {
      Descriptor descriptor;
      std::copy_n(matrix.descriptor, descriptor.size(), descriptor.begin());
      layouts.push_back(from_descriptor(descriptor, type, matrix.local));
    }
    with_distributed_matrices(*processes, layouts, [&](Communicator& ranks, std::span<DistributedMatrix* const> whole) {
      std::deque<OffsetWindow> parts;
      std::vector<Window*> windows;
      for (std::size_t i = 0; i < whole.size(); ++i) windows.push_back(&parts.emplace_back(*whole[i], matrices[i]));
      Session session(&ranks);
      session.run_job([&] { work(session, windows); });
      findings = last_findings();
    });
  });
  last_findings().figures = findings.figures;
  if (status == EIGENSTREAM_OK) last_findings().message = findings.message;
  // In the expert routines an even info is a warning that many codes let pass.
  return bad_ != 0 ? -bad_ : status != EIGENSTREAM_OK ? 1 : 0;
}

}  // namespace eigenstream::library
