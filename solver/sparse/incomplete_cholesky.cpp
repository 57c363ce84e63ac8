// IC(0): L·Lᴴ ≈ A with the pattern of A's lower triangle, factored on the host and applied level by level.
#include <numeric>

#include "solver/sparse/preconditioner.hpp"
#include "solver/sparse/run_rows.hpp"

namespace eigenstream::sparse {
namespace {

/// After a breakdown the diagonal grows by this share, which doubles until the factorization goes through
/// (Manteuffel's shift). A positive definite matrix is diagonally dominant before it reaches the length of a row.
constexpr double first_shift = 1e-3;
constexpr double smallest_pivot_share = 1e-10;

/// A level with more rows has a launch of its own.
constexpr Index widest_narrow_level = 1024;

struct LowerFactor {
  HostRows lower;  ///< without the diagonal; columns count from the strip's start
  std::vector<double> inverse_diagonal;
};

std::optional<LowerFactor> factor_incompletely(const HostRows& rows, Range strip, double shift) {
  LowerFactor factor;
  HostRows& lower = factor.lower;
  std::vector<Complex128> current(strip.size(), Complex128{0});
  for (Index i = 0; i < strip.size(); ++i) {
    double diagonal = 0;
    double squares = 0;
    for (auto [col, value] : rows[i]) {
      const Index j = col - strip.begin;
      if (j == i) diagonal = value.re * (1 + shift);
      if (j < 0 || j >= i) continue;
      for (const auto& [k, earlier] : lower[j]) value -= current[k] * conj(earlier);
      current[j] = value * factor.inverse_diagonal[j];
      squares += abs2(current[j]);
      lower.entries.push_back({narrow(j), current[j]});
    }
    lower.end_row();
    for (const HostRows::Entry& entry : lower[i]) current[entry.col] = 0;
    if (!(diagonal - squares > smallest_pivot_share * diagonal)) return std::nullopt;
    factor.inverse_diagonal.push_back(1 / std::sqrt(diagonal - squares));
  }
  return factor;
}

/// A row of L needs only rows of earlier levels, and a row of Lᴴ only those of later ones.
struct LevelOrder {
  explicit LevelOrder(const HostRows& lower) : place(lower.size()) {
    std::vector<std::int32_t> level(lower.size());
    for (Index i = 0; i < lower.size(); ++i) {
      for (const HostRows::Entry& entry : lower[i]) level[i] = std::max(level[i], level[entry.col] + 1);
    }
    starts.resize(std::ranges::max(level) + 2);
    for (const std::int32_t own : level) ++starts[own + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    auto next = starts;
    for (Index i = 0; i < lower.size(); ++i) place[i] = next[level[i]]++;
  }

  std::vector<std::int32_t> starts;
  std::vector<std::int32_t> place;  ///< where each row is stored
};

/// L or Lᴴ, with its rows in their stored order.
HostRows stored_triangle(const HostRows& lower, const LevelOrder& order, bool adjoint) {
  HostRows result{std::vector<Index>(lower.starts.size()), std::vector<HostRows::Entry>(lower.entries.size())};
  for (Index i = 0; i < lower.size(); ++i) {
    for (const HostRows::Entry& entry : lower[i]) ++result.starts[order.place[adjoint ? entry.col : i] + 1];
  }
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  auto next = result.starts;
  for (std::int32_t i = 0; i < lower.size(); ++i) {
    for (const HostRows::Entry& entry : lower[i]) {
      result.entries[next[order.place[adjoint ? entry.col : i]]++] =
          adjoint ? HostRows::Entry{i, conj(entry.value)} : entry;
    }
  }
  return result;
}

struct FactorShape {
  struct Launch {
    Range levels;
    Range stored;  ///< their rows
  };

  Range strip;
  StripShape triangle;
  Index level_count = 0;
  std::vector<Launch> launches;
};

std::vector<FactorShape::Launch> group_levels(const std::vector<std::int32_t>& starts) {
  std::vector<FactorShape::Launch> launches;
  bool after_narrow = false;
  for (Index level = 0; level + 1 < std::ssize(starts); ++level) {
    const bool is_narrow = starts[level + 1] - starts[level] <= widest_narrow_level;
    if (!is_narrow || !after_narrow) launches.push_back({{level, level}, {starts[level], starts[level]}});
    launches.back().levels.end = level + 1;
    launches.back().stored.end = starts[level + 1];
    after_narrow = is_narrow;
  }
  return launches;
}

struct FactorArrays {
  FactorArrays(Layout& layout, const FactorShape& shape, ScalarType type)
      : triangles{shape.triangle.carve(layout, type), shape.triangle.carve(layout, type)},
        rows(layout.take<std::int32_t>(shape.strip.size(), 1).data),
        level_starts(layout.take<std::int32_t>(shape.level_count + 1, 1).data),
        inverse_diagonal(layout.take(shape.strip.size(), 1, make_scalar_type(false, is_single(type)))) {}

  std::array<Strip, 2> triangles;  ///< L and Lᴴ
  std::int32_t* rows;
  std::int32_t* level_starts;
  AnyView inverse_diagonal;
};

class IncompleteCholesky final : public Preconditioning {
 public:
  IncompleteCholesky(StripMaker& maker, ScalarType type) : maker_(maker) {
    for (const Range strip : maker.strips({}, maker.survey().lengths, type)) add_strip(strip, factor(strip), type);
  }

  void apply(const CgVectors& vectors, Gate gate, double* rho) const override {
    const auto solve_strip = [&](Queue& queue, std::size_t k) {
      Layout layout = layout_of(tiles_[k]);
      const FactorShape& shape = shapes_[k];
      const FactorArrays arrays(layout, shape, vectors.r.type());
      for (const auto& launch : shape.launches) substitute(queue, vectors, arrays, shape, launch, gate, nullptr);
      for (auto launch = shape.launches.rbegin(); launch != shape.launches.rend(); ++launch) {
        substitute(queue, vectors, arrays, shape, *launch, gate, rho);
      }
    };
    Sweep sweep;
    for (std::size_t k = 0; k < tiles_.size(); ++k) {
      sweep.push_back(strip_task(tiles_[k], shapes_[k].strip, vectors.r, vectors.z,
                                 [&, k](Queue& queue) { solve_strip(queue, k); }));
    }
    run_repeated(maker_.context(), sweep);
  }

  Index bytes() const override { return bytes_; }
  double shift() const override { return shift_; }

 private:
  LowerFactor factor(Range strip) {
    const Survey& survey = maker_.survey();
    for (double shift = 0;; shift = std::max(first_shift, 2 * shift)) {
      shift_ = std::max(shift_, shift);
      if (auto result = factor_incompletely(maker_.rows(strip), strip, shift)) return *std::move(result);
      if (shift > std::ranges::max(survey.lengths)) {
        throw not_positive_definite(survey.source, "an entry outweighs the diagonal entries of its row and column");
      }
    }
  }

  void add_strip(Range strip, const LowerFactor& factor, ScalarType type) {
    const HostRows& lower = factor.lower;
    const LevelOrder order(lower);
    shapes_.push_back({strip,
                       {.rows = strip.size(), .has_tail = true, .tail = std::ssize(lower.entries)},
                       std::ssize(order.starts) - 1,
                       group_levels(order.starts)});
    const Index bytes = measure<FactorArrays>(shapes_.back(), type);
    bytes_ += bytes;
    tiles_.push_back(maker_.make_tile(bytes, 2 * lower.bytes(), [&](Layout& layout) {
      const FactorArrays arrays(layout, shapes_.back(), type);
      for (const bool adjoint : {false, true}) {
        pack_compressed(stored_triangle(lower, order, adjoint), arrays.triangles[adjoint ? 1 : 0], type);
      }
      std::ranges::copy(order.starts, arrays.level_starts);
      Matrix<double> inverse_diagonal(strip.size(), 1);
      for (std::int32_t i = 0; i < strip.size(); ++i) {
        arrays.rows[order.place[i]] = i;
        inverse_diagonal(order.place[i], 0) = factor.inverse_diagonal[i];
      }
      convert(inverse_diagonal.view(), arrays.inverse_diagonal);
    }));
  }

  /// With Lᴴ if there is a sum to make, and otherwise with L.
  void substitute(Queue& queue, const CgVectors& vectors, const FactorArrays& arrays, const FactorShape& shape,
                  FactorShape::Launch launch, Gate gate, double* rho) const {
    const bool backward = rho != nullptr;
    dispatch(vectors.r.type(), [&]<Scalar T>() {
      const T* r = vectors.r.at<T>(shape.strip.begin);
      T* z = vectors.z.at<T>(shape.strip.begin);
      Substitute<T> kernel{{},
                           arrays.triangles[backward ? 1 : 0],
                           arrays.rows,
                           arrays.inverse_diagonal.as<Real<T>>().data,
                           r,
                           backward ? z : r,
                           z};
      const RowLaunch rows = maker_.launch(launch.stored.size(), gate, {rho});
      if (launch.levels.size() > 1) {
        run_rows(queue, rows, SubstituteLevels<T>{kernel, arrays.level_starts, launch.levels, backward});
      } else {
        kernel.first = launch.stored.begin;
        run_rows(queue, rows, kernel);
      }
    });
  }

  StripMaker& maker_;
  std::vector<FactorShape> shapes_;
  std::vector<Tile> tiles_;
  Index bytes_ = 0;
  double shift_ = 0;
};

}  // namespace

std::unique_ptr<Preconditioning> make_incomplete_cholesky(StripMaker& maker, ScalarType type) {
  return std::make_unique<IncompleteCholesky>(maker, type);
}

}  // namespace eigenstream::sparse
