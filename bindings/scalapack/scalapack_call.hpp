// What ScaLAPACK's routines have in common: the grid's processes, submatrices, and one `info` for all ranks.
#pragma once

#include <span>

#include "bindings/c/session.hpp"

namespace eigenstream::library {

/// The rows × cols of a distributed matrix that start at (row, col), counted from 1.
struct Submatrix {
  int argument = 0;  ///< the place of `local` in the routine's list; row, col and descriptor follow it
  void* local = nullptr;
  int row = 1;
  int col = 1;
  const int* descriptor = nullptr;
  Index rows = 0;
  Index cols = 0;
};

/// All −1 outside the grid.
struct GridPlace {
  explicit GridPlace(int context);
  int rows = -1;
  int cols = -1;
  int row = -1;
  int col = -1;
};

class Window : public Source, public Sink {};

class ScalapackCall {
 public:
  /// Notes a bad argument unless the condition holds. The first in the list, on any rank, is the one reported.
  void require(bool condition, int argument, const std::string& what);

  /// Notes an argument that is bad unless all ranks give the same.
  void require_global(double value, int argument) { globals_.push_back({argument, value}); }

  /// Which of `letters` the argument is, in either case. It is global.
  int letter(char given, std::string_view letters, int argument, const char* name);

  /// Collective over the grid of the first matrix. Runs `work` unless an argument is bad, and returns `info`.
  int run(ScalarType type, const std::vector<Submatrix>& matrices,
          const std::function<void(Session&, std::span<Window* const>)>& work);

  /// Of this rank's arguments alone.
  int local_info() const { return -bad_; }

 private:
  struct Global {
    int code;  ///< as bad_
    double value;
  };

  void refuse(int code, const std::string& what);
  void agree(Communicator& processes);

  int bad_ = 0;  ///< an argument's place, or 100 times that plus the place in a descriptor
  std::string complaint_;
  std::vector<Global> globals_;
};

}  // namespace eigenstream::library
