// The caller's submatrices as the solvers read and write them.
#pragma once

#include "bindings/scalapack/arguments.hpp"
#include "mpi/distributed_matrix.hpp"

namespace eigenstream::library {

class SubmatrixWindow final : public Source, public Sink {
 public:
  SubmatrixWindow(DistributedMatrix& whole, const Operand& part);

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override { whole_.read(row_ + row, col_ + col, block); }
  void write(Index row, Index col, AnyConstView block) override { whole_.write(row_ + row, col_ + col, block); }

 private:
  DistributedMatrix& whole_;
  Index row_;
  Index col_;
  MatrixInfo info_;
};

/// Takes the solver's Vᴴ, which comes transposed.
class TransposingSink final : public Sink {
 public:
  explicit TransposingSink(Sink& sink) : sink_(sink) {}
  void write(Index row, Index col, AnyConstView block) override;

 private:
  Sink& sink_;
};

/// Takes the lower triangle L, and stores L or Lᴴ in one triangle of a matrix, whose other triangle stays as it is.
class TriangleSink final : public Sink {
 public:
  TriangleSink(SubmatrixWindow& matrix, Triangle triangle) : matrix_(matrix), upper_(triangle == Triangle::upper) {}
  void write(Index row, Index col, AnyConstView block) override;

 private:
  SubmatrixWindow& matrix_;
  bool upper_;
};

class DiscardingSink final : public Sink {
 public:
  void write(Index /*row*/, Index /*col*/, AnyConstView /*block*/) override {}
};

}  // namespace eigenstream::library
