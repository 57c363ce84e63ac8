// A sparse input that has been surveyed, as an exactly Hermitian matrix.
#pragma once

#include "solver/sparse/survey.hpp"
#include "solver/types.hpp"

namespace eigenstream {

class HermitianInput {
 public:
  /// Collective. Throws a usage error for an entry that is not finite, and for triangles that must agree and don't.
  HermitianInput(Communicator& workers, const Source& given, Triangle triangle, ScalarType working_type);

  /// Its exponent brings the largest entry near 1.
  const sparse::Survey& survey() const { return survey_.value(); }

 private:
  std::unique_ptr<Source> mirrored_;  ///< null where the given matrix serves as it is
  std::optional<sparse::Survey> survey_;
};

/// The size of A(i,i) / B(i,i) in most rows, which neither penalties nor massless rows change. It is near the largest
/// values of the part of the pencil that is free of both. A null B is the identity.
double typical_ratio(const sparse::Survey& a, const sparse::Survey* b);

}  // namespace eigenstream
