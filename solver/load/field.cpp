#include "solver/load/field.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

class WeightedRows final : public Source {
 public:
  WeightedRows(const Source& matrix, const RowMask& mask, std::span<const double> weights)
      : matrix_(matrix), mask_(mask), weights_(weights) {
    for (Index row = 0; row < matrix.info().rows; ++row) {
      if (std::isfinite(weights[mask.place_of(row)])) continue;
      throw usage_error(
          fmt::format("the weight of row {} (counting from 0) is missing or infinite", mask.place_of(row)),
          "give a finite weight to every row that has values");
    }
  }

  const MatrixInfo& info() const override { return matrix_.info(); }
  Grain grain(Range rows, Range cols) const override { return matrix_.grain(rows, cols); }

  void read(Index row, Index col, AnyView block) const override {
    matrix_.read(row, col, block);
    dispatch(block.type, [&]<Scalar T>() {
      for (Index j = 0; j < block.cols; ++j) {
        T* const column = &block.as<T>()(0, j);
        for (Index i = 0; i < block.rows; ++i) {
          column[i] = scalar_cast<T>(scalar_cast<Wide<T>>(column[i]) * weights_[mask_.place_of(row + i)]);
        }
      }
    });
  }

 private:
  const Source& matrix_;
  const RowMask& mask_;
  std::span<const double> weights_;
};

}  // namespace

Field::Field(Communicator& workers, const Source& input, const FieldOptions& options)
    : mask_(workers, input, options.threads),
      kept_(mask_.without_missing(input)),
      matrix_(kept_ ? kept_.get() : &input) {
  if (options.center) {
    matrix_ = &centered_.emplace(workers, *matrix_, *options.center);
    if (*options.center == CenteredSource::Center::rows) row_means_ = mask_.with_missing(centered_->means());
  }
  if (!options.weights.empty()) {
    weighted_ = std::make_unique<WeightedRows>(*matrix_, mask_, options.weights);
    matrix_ = weighted_.get();
  }
}

const Source* Field::mean() const {
  if (row_means_) return row_means_.get();
  return centered_ ? &centered_->means() : nullptr;
}

Sink* Field::left_vectors(Sink* u) {
  if (u != nullptr) all_rows_of_u_ = mask_.with_missing(*u);
  return all_rows_of_u_ ? all_rows_of_u_.get() : u;
}

std::vector<double> explained_variance(std::span<const double> singular_values, long double frobenius) {
  std::vector<double> shares;
  for (const double value : singular_values) {
    const long double part = frobenius > 0 ? value / frobenius : 0;
    shares.push_back(std::min(static_cast<double>(part * part), 1.0));
  }
  return shares;
}

}  // namespace eigenstream
