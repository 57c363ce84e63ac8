// A stored Hermitian matrix less the means of its rows and of its columns.
#pragma once

#include "ooc/comm/communicator.hpp"
#include "solver/types.hpp"

namespace eigenstream {

/// Only the triangle that is trusted has its true entries.
class DoublyCentered final : public Source {
 public:
  /// Collective: the workers read the matrix once between them, and check it as a load would. It must outlive this
  /// source.
  DoublyCentered(Communicator& workers, const Source& matrix, Triangle triangle, ScalarType working_type);

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override { subtract(false, row, col, block); }
  void read_adjoint(Index row, Index col, AnyView block) const override { subtract(true, row, col, block); }
  Grain grain(Range rows, Range cols) const override { return matrix_.grain(rows, cols); }

 private:
  void subtract(bool adjoint, Index row, Index col, AnyView block) const;

  const Source& matrix_;
  MatrixInfo info_;
  std::vector<Complex128> means_;  ///< of each row, less half the mean of all entries
};

}  // namespace eigenstream
