// Some of a matrix's rows, or its principal submatrix for them.
#pragma once

#include "ooc/io/source.hpp"

namespace eigenstream {

class KeptSource final : public Source {
 public:
  /// `kept` ascends, and selects the columns too if `principal`. The matrix must outlive this source.
  KeptSource(const Source& matrix, std::vector<Index> kept, bool principal);

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override { gather(false, row, col, block); }
  void read_adjoint(Index row, Index col, AnyView block) const override { gather(true, row, col, block); }
  void read_entries(Range rows, Range cols, const VisitEntry& visit) const override;
  Grain grain(Range rows, Range cols) const override;

 private:
  void gather(bool adjoint, Index row, Index col, AnyView block) const;

  const Source& matrix_;
  std::vector<Index> kept_;
  std::vector<Index> places_;  ///< of each of the matrix's rows among the kept ones, or −1
  bool principal_;
  MatrixInfo info_;
};

}  // namespace eigenstream
