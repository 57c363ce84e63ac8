// Reads blocks of an SVD's matrix, or of its adjoint if that is the taller, and checks what it reads.
#pragma once

#include <mutex>

#include "ooc/comm/communicator.hpp"
#include "solver/load/entries.hpp"

namespace eigenstream {

inline bool is_wide(const MatrixInfo& matrix) { return matrix.rows < matrix.cols; }

class GeneralReader {
 public:
  GeneralReader(const Source& source, bool adjoint) : source_(source), adjoint_(adjoint) {}

  /// Any block, from any thread. Throws a usage error at a NaN or an infinity.
  void read(Index row, Index col, AnyView block);

  /// The same for a large block, from one thread, which shares it out in the parts that the source reads fastest.
  void read_piece(Index row, Index col, AnyView piece);

  /// Of what has been read, in which no entry may have come twice.
  double largest() const { return largest_; }
  double squares(double scale) const { return static_cast<double>(squares_ * scale * scale); }

  /// Collective. Throws a usage error if the working type is too narrow.
  Invariants finish(Communicator& workers, ScalarType working_type) const;

 private:
  template <Scalar T>
  void read_and_count(Index row, Index col, View<T> block);

  const Source& source_;
  bool adjoint_;
  std::mutex mutex_;
  double largest_ = 0;
  long double squares_ = 0;
};

}  // namespace eigenstream
