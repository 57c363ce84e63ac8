// The matrix that an SVD is asked of: its input X as diag(w)·(X − mean), without the rows that are missing throughout.
#pragma once

#include <optional>
#include <span>

#include "solver/load/centered.hpp"
#include "solver/load/row_mask.hpp"

namespace eigenstream {

struct FieldOptions {
  std::optional<CenteredSource::Center> center;
  std::span<const double> weights;  ///< none, or one for each row of the input
  int threads = 1;
};

class Field {
 public:
  /// Collective. The input and the weights must outlive the field.
  Field(Communicator& workers, const Source& input, const FieldOptions& options);
  Field(const Field&) = delete;
  Field& operator=(const Field&) = delete;

  const Source& matrix() const { return *matrix_; }
  const RowMask& mask() const { return mask_; }

  /// One column, of the unweighted input, with NaN for the rows that are left out. Null unless it is centred.
  const Source* mean() const;

  /// Takes the rows of the matrix's U, and gives `u`, which may be null, those of the input's.
  Sink* left_vectors(Sink* u);

 private:
  RowMask mask_;
  std::unique_ptr<Source> kept_;
  std::optional<CenteredSource> centered_;
  std::unique_ptr<Source> weighted_;
  std::unique_ptr<Source> row_means_;
  std::unique_ptr<Sink> all_rows_of_u_;
  const Source* matrix_;
};

/// Each σ² over ‖A‖_F².
std::vector<double> explained_variance(std::span<const double> singular_values, long double frobenius);

}  // namespace eigenstream
