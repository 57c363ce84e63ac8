// What an eigenproblem takes beside its matrix: how that is composed from the input, and the Y to project.
#pragma once

#include "jobs/solve/given.hpp"
#include "jobs/solve/record.hpp"
#include "ooc/algebra/algebra.hpp"
#include "solver/load/composed.hpp"

namespace eigenstream {

inline constexpr Choices<bool> gram_choices{{"rows", false}, {"columns", true}};
inline constexpr Choices<Recipe> kernel_choices{{"rbf", Recipe::rbf}};
inline constexpr Choices<bool> kinship_choices{{"standardized", true}, {"centered", false}};

/// Throws a usage error for options that contradict one another. Genotypes give a kinship unless another matrix is
/// asked for.
FormOptions form_options(const GivenOptions& given, bool genotypes, bool overlap, bool keeps);

/// Adds the counts of a formed matrix's data, and each value's share of its trace.
void describe_composition(const Composition& composition, const Source& matrix, Outcome& outcome);

/// Y, whole in host memory. Each column is scaled by a power of two, so that its products cannot overflow.
class ProjectedColumns {
 public:
  /// Y has a row for each sample that is kept, or for each of the input's. If its labels name those, it may have them
  /// in any order, and others too. Throws a usage error otherwise, and for an entry that is not finite.
  ProjectedColumns(const Source& y, const Composition& composition, ScalarType working_type);

  /// In the working type. If only Y is complex, its imaginary parts follow its real parts.
  AnyConstView columns() const { return columns_.view(); }

  ScalarType type() const { return type_; }
  std::vector<Index> shape(Index rows) const;

  /// Zᴴ·Y, from Zᴴ·columns().
  AnyMatrix restore(AnyConstView images) const;

 private:
  ScalarType type_;
  bool is_vector_;
  std::vector<double> scales_;
  AnyMatrix columns_;
};

}  // namespace eigenstream
