// The matrix of an eigenproblem, from its input: some samples kept, the matrix formed, and its means subtracted.
#pragma once

#include "solver/form/formed_matrix.hpp"

namespace eigenstream {

/// What is known before the input is read. It is shared by a process's workers.
class Composition {
 public:
  /// `kept` ascends, and is empty for all of the input's rows. The input must outlive it.
  Composition(const Source& input, const FormOptions& options, std::vector<Index> kept = {});

  const MatrixInfo& matrix() const { return info_; }
  const FormOptions& options() const { return options_; }
  Formation formation() const { return FormedMatrix::formation_of(samples().info(), options_); }

  const Source& input() const { return *input_; }
  const std::vector<Index>& kept() const { return kept_; }
  /// The input without the others.
  const Source& samples() const { return samples_ ? *samples_ : *input_; }

  /// An estimate for making a Composed.
  double survey_seconds(const Machine& machine) const;

 private:
  const Source* input_;
  FormOptions options_;
  std::vector<Index> kept_;
  std::unique_ptr<Source> samples_;
  MatrixInfo info_;
};

/// One worker's matrix.
class Composed {
 public:
  /// Collective. Reads the input for whatever the entries depend on, as a stage. `composition` must outlive it.
  Composed(Context& context, const Composition& composition, Triangle triangle, ScalarType working_type);

  const Source& matrix() const { return own_ ? *own_ : *samples_; }

 private:
  const Source* samples_;
  std::unique_ptr<Source> own_;
};

}  // namespace eigenstream
