// Reads blocks of a Hermitian matrix from the triangle that the user trusts, and checks what it reads.
#pragma once

#include <mutex>

#include "ooc/comm/communicator.hpp"
#include "solver/load/entries.hpp"
#include "solver/types.hpp"

namespace eigenstream {

class HermitianReader {
 public:
  HermitianReader(const Source& source, Triangle triangle, ScalarType working_type);

  /// Any block, from any thread. Throws a usage error at a NaN or an infinity. The statistics count the entries on
  /// and below the diagonal, so between them the workers must read each of those once before `finish`.
  void read(Index row, Index col, AnyView block);

  /// The same for a large block, from one thread, which shares it out in the parts that the source reads fastest.
  void read_piece(Index row, Index col, AnyView piece);

  /// Collective. Throws a usage error if the triangles differ beyond rounding, or the working type is too narrow.
  Invariants finish(Communicator& workers) const;

 private:
  struct Statistics {
    double largest = 0;
    long double trace = 0;
    long double squares = 0;
    double asymmetry = 0;
    Index worst_row = 0;
    Index worst_col = 0;
  };

  /// A Hermitian matrix is its own adjoint, so of the two we read the one whose columns run along the file's lines.
  /// Below, "stored" entries are those of that one.
  struct Approach {
    bool adjoint;
    bool trusts_mirror;  ///< the stored entries to use are those above the diagonal
    bool has_grain;
    bool crossed;  ///< a block and its mirror image are both read, and no shape of part suits the two
  };

  bool compares() const { return triangle_ == Triangle::both && !source_.info().hermitian; }
  bool rounds(ScalarType type) const { return is_single(type) && !is_single(source_.info().type); }
  Approach choose_approach() const;
  void read_stored(Approach approach, Index row, Index col, AnyView block) const;
  void read_part(Approach approach, Index row, Index col, AnyView block);
  void read_square(Approach approach, Index first, AnyView square);
  void read_piece_below_diagonal(Approach approach, Index row, Index col, AnyView piece);

  /// `filled`: the block holds its stored entries already.
  void read_below_diagonal(Approach approach, Index row, Index col, AnyView block, bool filled);
  bool settle_below_diagonal(Approach approach, Index row, Index col, AnyView block, AnyConstView mirror);
  void read_entry_by_entry(Index row, Index col, AnyView block);
  template <Scalar T>
  void settle_entry_by_entry(Index row, Index col, View<T> block, View<T> mirror);
  void count(const Statistics& found);

  const Source& source_;
  Triangle triangle_;
  ScalarType working_type_;
  std::mutex mutex_;
  Statistics total_;
};

}  // namespace eigenstream
