// A matrix less the mean of each of its rows or columns.
#pragma once

#include "ooc/comm/communicator.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// The means of a matrix's rows or columns, as one column in double precision. Those of very many short lines would be
/// a large part of the matrix, so they are not kept, but found again whenever they are read.
class LineMeans final : public Source {
 public:
  /// Collective: the workers read the matrix once between them, if the means are to be kept.
  LineMeans(Communicator& workers, const Source& matrix, bool by_rows);

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override;

  bool by_rows() const { return by_rows_; }

 private:
  template <Scalar T>
  void find(Index first, AnyView means) const;

  const Source& matrix_;
  bool by_rows_;
  Index length_;
  MatrixInfo info_;
  std::vector<double> kept_;  ///< real and imaginary parts in turn, for a complex matrix
};

class CenteredSource final : public Source {
 public:
  enum class Center : std::uint8_t { rows, columns };

  /// Collective. The matrix must outlive this source.
  CenteredSource(Communicator& workers, const Source& matrix, Center center)
      : matrix_(matrix), means_(workers, matrix, center == Center::rows) {}

  const MatrixInfo& info() const override { return matrix_.info(); }
  Grain grain(Range rows, Range cols) const override { return matrix_.grain(rows, cols); }
  void read(Index row, Index col, AnyView block) const override;

  const Source& means() const { return means_; }

 private:
  const Source& matrix_;
  LineMeans means_;
};

}  // namespace eigenstream
