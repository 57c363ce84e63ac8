#include "solver/modes/hermitian_input.hpp"

#include "solver/load/entries.hpp"

namespace eigenstream {
namespace {

/// One triangle of a source, and its mirror image.
class MirroredTriangle final : public Source {
 public:
  MirroredTriangle(const Source& whole, bool lower) : whole_(whole), info_(whole.info()), lower_(lower) {
    info_.hermitian = true;
  }

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    Matrix<Complex128> sums(block.rows, block.cols);
    read_entries({row, row + block.rows}, {col, col + block.cols},
                 [&](Index i, Index j, Complex128 value) { sums(i - row, j - col) += value; });
    convert(sums.view(), block);
  }

  void read_entries(Range rows, Range cols, const VisitEntry& visit) const override {
    whole_.read_entries(rows, cols, [&](Index i, Index j, Complex128 value) {
      if (i == j || (i > j) == lower_) visit(i, j, i == j ? Complex128{value.re} : value);
    });
    whole_.read_entries(cols, rows, [&](Index j, Index i, Complex128 value) {
      if (i != j && (j > i) == lower_) visit(i, j, conj(value));
    });
  }

 private:
  const Source& whole_;
  MatrixInfo info_;
  bool lower_;
};

}  // namespace

HermitianInput::HermitianInput(Communicator& workers, const Source& given, Triangle triangle, ScalarType working_type) {
  if (triangle == Triangle::both || given.info().hermitian) {
    const sparse::Survey& whole = survey_.emplace(workers, given, 1);
    if (!whole.exactly_hermitian) {
      sparse::require_hermitian(workers, given,
                                {.absolute = allowed_asymmetry(given.info(), working_type, whole.largest)},
                                "give --triangle lower or --triangle upper to use that half alone");
      survey_.reset();
    }
  }
  if (!survey_) mirrored_ = std::make_unique<MirroredTriangle>(given, triangle != Triangle::upper);
  sparse::Survey& survey = survey_ ? *survey_ : survey_.emplace(workers, *mirrored_, 1);
  if (survey.largest > 0) survey.exponent = std::clamp(-std::ilogb(survey.largest), -1022, 1022);
}

double typical_ratio(const sparse::Survey& a, const sparse::Survey* b) {
  constexpr Index samples = 10'000;
  const Index n = std::ssize(a.diagonal);
  std::vector<double> ratios;
  // The stride is odd, and no multiple of 3, so that it meets every kind of a node's unknowns.
  for (Index i = 0; i < n; i += n / samples / 6 * 6 + 1) {
    const double ratio = std::fabs(a.diagonal[i]) / (b != nullptr ? b->diagonal[i] : 1);
    if (ratio > 0 && std::isfinite(ratio)) ratios.push_back(ratio);
  }
  if (ratios.empty()) return a.largest > 0 ? a.largest / (b != nullptr && b->largest > 0 ? b->largest : 1) : 1;
  // The lower quartile, since a fine boundary may have a penalty in half of the rows.
  const auto quartile = ratios.begin() + std::ssize(ratios) / 4;
  std::ranges::nth_element(ratios, quartile);
  return *quartile;
}

}  // namespace eigenstream
