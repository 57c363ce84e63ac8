// The checks of a routine's arguments, which end in one `info` for all ranks of its grid.
#pragma once

#include "bindings/scalapack/request.hpp"
#include "mpi/block_cyclic.hpp"
#include "ooc/comm/communicator.hpp"
#include "solver/types.hpp"

namespace eigenstream::library {

/// Under ScaLAPACK's own names a routine behaves as the original does, in ways that the renamed ones need not.
struct Manners {
  bool original = false;
};

enum class Entry : std::uint8_t { kind, context, rows, cols, row_block, col_block, first_row, first_col, ld };

inline int entry_of(const Submatrix& matrix, Entry entry) { return matrix.descriptor[static_cast<int>(entry)]; }

/// All −1 outside the grid.
struct GridPlace {
  explicit GridPlace(const Submatrix& matrix);
  int rows = -1;
  int cols = -1;
  int row = -1;
  int col = -1;
};

/// A submatrix that the routine reads or writes.
struct Operand {
  const char* name = nullptr;
  Submatrix place;
  Index rows = 0;
  Index cols = 0;

  BlockCyclicMatrix whole(ScalarType type) const;
};

bool is_query(const Request& request);

/// Sets the first entry of each workspace that has one: `work` for those of numbers, and `integers` for the other.
void answer_query(const Request& request, Index work, Index integers);

class CheckedArguments {
 public:
  /// Checks what this rank can see alone. Of a query, that is the scalars, and with the original's manners the
  /// descriptors.
  CheckedArguments(const Request& request, Manners manners);

  /// Collective. Throws a usage error on all ranks if any has a bad argument, or if they differ in one.
  void agree(Communicator& processes);

  /// 0, or ScaLAPACK's code for the first bad argument in the list. It is this rank's until all agree.
  int local_info() const { return -bad_; }
  const std::string& complaint() const { return complaint_; }

  bool left = false;  ///< z or u is wanted
  bool right = false;
  Triangle triangle = Triangle::lower;
  Subset subset;
  std::vector<Operand> operands;  ///< a, and then those of b, z and vt that are used

 private:
  struct Global {
    int code;  ///< as bad_
    double value;
  };

  void check_eigenproblem();
  void check_svd();
  void check_selection();
  void check_alignment();
  void check_workspaces();
  void add_operand(const char* name, const Submatrix& matrix, Index rows, Index cols);

  void require(bool condition, int code, const std::string& what);
  void require_global(double value, int code) { globals_.push_back({code, value}); }
  /// Which of `letters` the argument is, in either case. It is global.
  int letter(char given, std::string_view letters, int argument, const char* name);

  const Request& request_;
  Manners manners_;
  int bad_ = 0;  ///< an argument's place, or 100 times that plus the place in a descriptor
  std::string complaint_;
  std::vector<Global> globals_;
};

}  // namespace eigenstream::library
