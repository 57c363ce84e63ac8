#include "solver/overlap/scaling.hpp"

#include <fmt/core.h>

#include "ooc/algebra/algebra.hpp"
#include "ooc/io/resident.hpp"

namespace eigenstream {
namespace {

bool is_positive(double value) { return value > 0 && std::isfinite(value); }

void fetch_diagonal(Context& context, AnyConstView matrix, Range rows, std::vector<double>& diagonal) {
  if (rows.empty()) return;
  const auto entries = fetch(context, {matrix(rows, rows).data, 1, rows.size(), matrix.ld + 1, matrix.type});
  for (Index i = 0; i < rows.size(); ++i) diagonal[rows.begin + i] = real(entries(0, i));
}

}  // namespace

std::vector<double> read_diagonal(Context& context, const Source& matrix) {
  constexpr Index side = 64;
  Communicator& workers = context.workers();
  const Index n = matrix.info().rows;
  const Range mine{n * workers.rank() / workers.size(), n * (workers.rank() + 1) / workers.size()};
  std::vector<double> diagonal(n);
  const ResidentMatrix resident = resident_on(context.resources(), matrix);
  if (resident) fetch_diagonal(context, resident.stored, mine, diagonal);
  const auto blocks = split(resident ? Range{} : mine, side);
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic, 8) if (blocks.size() > 16)
  for (const Range block : blocks) {
    failure.guard([&] {
      dispatch(make_scalar_type(is_complex_type(matrix.info().type), false), [&]<Scalar T>() {
        Matrix<T> square(block.size(), block.size());
        matrix.read(block.begin, block.begin, square.view());
        for (Index i = 0; i < block.size(); ++i) diagonal[block.begin + i] = real(square(i, i));
      });
    });
  }
  failure.rethrow();
  workers.sum(diagonal.data(), n);
  return diagonal;
}

PencilDiagonals PencilDiagonals::read(Context& context, const Source& a, const Source* b) {
  return {read_diagonal(context, a), b != nullptr ? read_diagonal(context, *b) : std::vector(a.info().rows, 1.0)};
}

bool PencilDiagonals::uneven_overlap() const {
  const auto [least, most] = std::ranges::minmax(b);
  return std::ranges::all_of(b, is_positive) && most > 4 * least;
}

std::vector<double> PencilDiagonals::scaling(double shift) const {
  std::vector<double> factors(b.size(), 1);
  for (std::size_t i = 0; i < b.size(); ++i) {
    const double entry = shift > 0 ? a[i] + shift * b[i] : b[i];
    if (is_positive(entry)) factors[i] = std::exp2(std::round(-std::log2(entry) / 2));
  }
  return factors;
}

std::vector<double> unit_scaling(std::vector<double> diagonal) {
  for (double& entry : diagonal) entry = is_positive(entry) ? 1 / std::sqrt(entry) : 1;
  return diagonal;
}

ScaledSource::ScaledSource(const MatrixInfo& like, std::span<const double> scaling, const Source* m, double shift,
                           const Source* b)
    : info_{.name = like.name, .format = like.format, .rows = like.rows, .cols = like.cols, .hermitian = true},
      scaling_(scaling),
      m_(m),
      shift_(shift),
      b_(b) {
  bool complex = false;
  bool single = false;
  const double largest = std::ranges::max(scaling);
  for (const auto& [term, factor] : {std::pair(m, 1.0), std::pair(b, shift)}) {
    if (term == nullptr) continue;
    complex = complex || is_complex_type(term->info().type);
    single = single || is_single(term->info().type);
    info_.hermitian = info_.hermitian && term->info().hermitian;
    info_.rounding += term->info().rounding * std::fabs(factor) * largest * largest;
  }
  info_.type = make_scalar_type(complex, single);
  if (m != nullptr && b != nullptr) info_.name = fmt::format("{} + {:.1e} times {}", like.name, shift, b->info().name);
}

Grain ScaledSource::grain(Range rows, Range cols) const {
  const Source* first = m_ != nullptr ? m_ : b_;
  return first != nullptr ? first->grain(rows, cols) : Grain::none;
}

void ScaledSource::combine(void (Source::*read_term)(Index, Index, AnyView) const, Index row, Index col,
                           AnyView block) const {
  dispatch(block.type, [&]<Scalar T>() {
    Matrix<Wide<T>> m(block.rows, block.cols);
    Matrix<Wide<T>> b(b_ != nullptr ? block.rows : 0, block.cols);
    if (m_ != nullptr) (m_->*read_term)(row, col, m.view());
    if (b_ != nullptr) (b_->*read_term)(row, col, b.view());
    for (Index j = 0; j < block.cols; ++j) {
      for (Index i = 0; i < block.rows; ++i) {
        const Wide<T> second = b_ != nullptr ? b(i, j) : Wide<T>{row + i == col + j ? 1.0 : 0.0};
        block.as<T>()(i, j) = scalar_cast<T>((m(i, j) + second * shift_) * scaling_[row + i] * scaling_[col + j]);
      }
    }
  });
}

}  // namespace eigenstream
