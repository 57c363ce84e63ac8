#include "solver/sparse/preconditioner.hpp"

#include <fmt/core.h>

#include "solver/sparse/run_rows.hpp"

namespace eigenstream::sparse {
namespace {

/// By Gauss–Jordan elimination, which a positive definite matrix allows without pivoting. False for any other.
bool invert_definite(View<Complex128> a) {
  for (Index k = 0; k < a.rows; ++k) {
    const double pivot = std::exchange(a(k, k), 1).re;
    if (!(pivot > 0)) return false;
    for (Index j = 0; j < a.cols; ++j) a(k, j) = a(k, j) / pivot;
    for (Index i = 0; i < a.rows; ++i) {
      if (i == k) continue;
      const Complex128 factor = std::exchange(a(i, k), 0);
      for (Index j = 0; j < a.cols; ++j) a(i, j) -= factor * a(k, j);
    }
  }
  return true;
}

HostRows invert_blocks(const Survey& survey, const HostRows& rows, Range strip) {
  HostRows inverse;
  inverse.entries.reserve(strip.size() * survey.alignment);
  for (const Range block : split(strip, survey.alignment)) {
    Matrix<Complex128> a(block.size(), block.size());
    for (Index i = 0; i < block.size(); ++i) {
      for (const auto& [col, value] : rows[block.begin - strip.begin + i]) {
        if (block.contains(col)) a(i, col - block.begin) = value;
      }
    }
    if (!invert_definite(a.view())) {
      const Range global = block + survey.share.begin;
      throw not_positive_definite(
          survey.source,
          fmt::format("nor is its diagonal block of rows {} to {}, counted from 1", global.begin + 1, global.end));
    }
    for (Index i = 0; i < block.size(); ++i) {
      for (Index j = 0; j < block.size(); ++j) {
        inverse.entries.push_back({narrow(block.begin + j), (a(i, j) + conj(a(j, i))) / 2.0});
      }
      inverse.end_row();
    }
  }
  return inverse;
}

/// The inverses of the diagonal blocks are one more sparse matrix. Shares and strips are aligned to the blocks.
class BlockJacobi final : public Preconditioning {
 public:
  BlockJacobi(StripMaker& maker, ScalarType type)
      : inverse_(maker, {Storage::hyb, maker.survey().alignment}, type, lengths_of(maker.survey()),
                 [&](const HostRows& rows, Range strip) { return invert_blocks(maker.survey(), rows, strip); }) {}

  void apply(const CgVectors& vectors, Gate gate, double* rho) const override {
    inverse_.multiply(vectors.r, vectors.z, gate, rho);
  }
  Index bytes() const override { return inverse_.bytes(); }

 private:
  static std::vector<std::int32_t> lengths_of(const Survey& survey) {
    std::vector<std::int32_t> lengths = survey.lengths;
    for (std::int32_t& length : lengths) length = std::max(length, narrow(survey.alignment));
    return lengths;
  }

  TiledRows inverse_;
};

/// Gershgorin's bound on the spectrum of D⁻¹A, from the rows of that matrix or of D^−½·A·D^−½, whichever is less.
double spectrum_bound(Communicator& workers, const Survey& survey) {
  const auto& diagonal = survey.diagonal;
  Matrix<double> sums(survey.share.size(), 2);
  survey.source.read_entries(survey.share, {0, std::ssize(diagonal)}, [&](Index i, Index j, Complex128 value) {
    sums(i - survey.share.begin, 0) += magnitude(value) / diagonal[i];
    sums(i - survey.share.begin, 1) += magnitude(value) / std::sqrt(diagonal[i]) / std::sqrt(diagonal[j]);
  });
  std::array<double, 2> bounds{};
  for (Index k = 0; k < 2; ++k) {
    for (Index i = 0; i < sums.rows(); ++i) bounds[k] = std::max(bounds[k], sums(i, k));
  }
  workers.all_reduce(std::span<double>(bounds), Reduction::max);
  return std::min(bounds[0], bounds[1]);
}

/// Steps of Chebyshev's iteration for A·z = r from z = 0, with Jacobi's scaling. The polynomial is positive on all of
/// (0, upper], so M is positive definite wherever the smallest eigenvalue lies.
class Chebyshev final : public Preconditioning {
 public:
  Chebyshev(const StripMaker& maker, const TiledRows& matrix, Index degree)
      : maker_(maker),
        matrix_(matrix),
        degree_(degree),
        upper_(spectrum_bound(maker.context().workers(), maker.survey())) {}

  void apply(const CgVectors& vectors, Gate gate, double* rho) const override {
    // A polynomial of degree m can damp a range of about m².
    const double lower = upper_ / static_cast<double>(2 * (degree_ + 1) * (degree_ + 1));
    const double centre = (upper_ + lower) / 2;
    const double radius = (upper_ - lower) / 2;
    double ratio = radius / centre;
    step(vectors, gate, 0, 1 / centre, true, nullptr);
    for (Index k = 1; k <= degree_; ++k) {
      exchange_halo(maker_, vectors, vectors.z, vectors.q);
      matrix_.multiply(vectors.z, vectors.q, gate);
      const double previous = std::exchange(ratio, 1 / (2 * centre / radius - ratio));
      step(vectors, gate, ratio * previous, 2 * ratio / radius, false, k == degree_ ? rho : nullptr);
    }
  }

 private:
  void step(const CgVectors& v, Gate gate, double keep, double gain, bool first, double* rho) const {
    const PartedVector none;
    const PartedVector& product = first ? none : v.q;
    const Access written = first ? Access::overwrite : Access::update;
    const auto work = [&](Queue& queue, Range rows) {
      dispatch(v.r.type(), [&]<Scalar T>() {
        using R = Real<T>;
        const Index i = rows.begin;
        run_rows(queue, maker_.launch(rows.size(), gate, {rho}),
                 ChebyshevStep<T>{{},
                                  static_cast<R>(keep),
                                  static_cast<R>(gain),
                                  v.r.at<T>(i),
                                  product.at<T>(i),
                                  v.inverse_diagonal.at<R>(i),
                                  v.e.at<T>(i),
                                  v.z.at<T>(i)});
      });
    };
    sweep_parts(maker_.context(), v.rows, {{v.r}, {product}, {v.inverse_diagonal}, {v.e, written}, {v.z, written}},
                work);
  }

  const StripMaker& maker_;
  const TiledRows& matrix_;
  Index degree_;
  double upper_;
};

void upload_inverse_diagonal(Context& context, const Survey& survey, const PartedVector& vector) {
  vector.fill(context,
              [&](Index i) { return 1 / std::ldexp(survey.diagonal[survey.share.begin + i], survey.exponent); });
}

}  // namespace

std::unique_ptr<Preconditioning> make_preconditioner(StripMaker& maker, const TiledRows& matrix,
                                                     const CgVectors& vectors, const CgOptions& options) {
  upload_inverse_diagonal(maker.context(), maker.survey(), vectors.inverse_diagonal);
  switch (options.preconditioner) {
    case Preconditioner::block_jacobi:
      return std::make_unique<BlockJacobi>(maker, vectors.r.type());
    case Preconditioner::chebyshev:
      return std::make_unique<Chebyshev>(maker, matrix, options.degree);
    case Preconditioner::ic0:
      return make_incomplete_cholesky(maker, vectors.r.type());
    default:
      return nullptr;
  }
}

}  // namespace eigenstream::sparse
