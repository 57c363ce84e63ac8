// A matrix that is made from data: a Gram matrix, a kinship matrix or a kernel. The solver forms it on the device from
// the prepared data. As a Source it gives the same entries on the host, slowly and in double precision.
#pragma once

#include "ooc/comm/communicator.hpp"
#include "ooc/io/input/genotypes.hpp"
#include "solver/types.hpp"

namespace eigenstream {

struct FormOptions {
  Recipe recipe = Recipe::stored;
  bool of_columns = false;   ///< the Gram matrix is Xᴴ·X
  bool standardized = true;  ///< each marker of a kinship is divided by its deviation under Hardy–Weinberg
  double gamma = 0;
  bool center = false;  ///< the means of the matrix's rows and columns are subtracted
};

struct MarkerCounts {
  Index used = 0;
  Index constant = 0;
  Index off_autosomes = 0;
  Index missing = 0;  ///< genotypes of the used ones
};

/// An entry of a kernel is scale·(exp(−gamma·d) − [less_one] − mᵢ − mⱼ), for the squared distance d of prepared data.
struct KernelTerms {
  double gamma = 0;
  bool less_one = false;        ///< which centring takes off in any case, and would cancel most digits
  bool by_differences = false;  ///< since ‖x‖² + ‖y‖² − 2·x·y would cancel too many
  std::vector<double> squares;  ///< of each sample's norm
  std::vector<double> means;    ///< the mᵢ, which are zero without centring
};

class FormedMatrix final : public Source {
 public:
  /// Collective: the workers read the data between them. Throws a usage error for an entry that is not finite. The data
  /// must outlive it, and are Genotypes for a kinship. A kernel is centred only by subtract_means().
  FormedMatrix(Communicator& workers, const Source& data, const FormOptions& options, ScalarType working_type);

  /// Known without reading the data.
  static MatrixInfo describe(const MatrixInfo& data, const FormOptions& options);
  static Formation formation_of(const MatrixInfo& data, const FormOptions& options);

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override;

  Formation formation() const { return formation_of(data_.info(), options_); }
  /// The device gets the matrix times this power of two, and that is what the rest describes.
  double scale() const { return scale_; }
  double trace() const { return trace_; }

  /// Samples by features, shifted and scaled. Unless the matrix is a kernel, it is these times their adjoint.
  void read_prepared(Index sample, Index feature, AnyView block) const;
  Grain prepared_grain() const;

  /// Null but for a kinship, whose prepared data are levels()(code, marker).
  const Genotypes* genotypes() const { return genotypes_; }
  View<const double> levels() const { return levels_.view(); }
  const MarkerCounts& markers() const { return markers_; }

  const KernelTerms& kernel() const { return kernel_; }
  /// Centres a kernel, given the sums of its scaled rows.
  void subtract_means(std::span<const double> row_sums);

 private:
  void survey_markers(Communicator& workers);
  void survey_data(Communicator& workers, ScalarType working_type);
  void prepare_kernel(std::vector<double> squares, ScalarType working_type);
  template <Scalar T>
  void survey_entries(Communicator& workers, std::vector<double>& squares);
  template <Scalar T>
  void read_wide(Index sample, Index feature, View<T> block) const;
  template <Scalar T>
  void form_on_host(Index row, Index col, View<T> block) const;

  const Source& data_;
  FormOptions options_;
  MatrixInfo info_;
  const Genotypes* genotypes_;
  Matrix<double> levels_;
  MarkerCounts markers_;
  std::vector<Complex128> shifts_;  ///< of each feature, or empty
  double factor_ = 1;               ///< of the shifted data
  double scale_ = 1;
  double trace_ = 0;
  KernelTerms kernel_;
};

/// Null for a stored matrix.
const FormedMatrix* as_formed(const Source& input);

}  // namespace eigenstream
