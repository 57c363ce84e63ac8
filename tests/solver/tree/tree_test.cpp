// Divide and conquer and its vectors alone, on hard tridiagonal and bidiagonal matrices, by their residuals and their
// orthogonality. The orders are large enough for several tiers of clusters.
#include <gtest/gtest.h>

#include "ooc/algebra/algebra.hpp"
#include "ooc/comm/team.hpp"
#include "solver/tree/tree_vectors.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

enum class Band : std::uint8_t { semicircle, toeplitz, clusters, graded, glued, partly_split, outlier };

/// A tridiagonal matrix with these eigenvalues and equal weights, whose vectors are spread, so that little deflates. It
/// takes them in one at a time, and chases each one's bulge away.
Diagonals with_spectrum(const std::vector<double>& values) {
  Diagonals matrix{values, std::vector<double>(values.size())};
  auto& [d, e] = matrix;
  for (Index first = std::ssize(d) - 2; first >= 0; --first) {
    double above = 1;
    double bulge = std::sqrt(static_cast<double>(std::ssize(d) - 1 - first));
    for (Index i = first; i + 1 < std::ssize(d); ++i) {
      const double length = std::hypot(above, bulge);
      const double c = above / length;
      const double s = bulge / length;
      if (i > first) e[i - 1] = length;
      const double gap = d[i + 1] - d[i];
      const double moved = s * (s * gap + 2 * c * e[i]);
      d[i] += moved;
      d[i + 1] -= moved;
      above = e[i] = c * s * gap + (c * c - s * s) * e[i];
      bulge = s * e[i + 1];
      e[i + 1] *= c;
    }
  }
  return matrix;
}

Diagonals hard_band(Band kind, Index n, bool singular) {
  const Dense noise = gaussian(n, 2, ScalarType::float64, 1);
  Diagonals matrix{std::vector<double>(n), std::vector<double>(n)};
  auto& [d, e] = matrix;
  for (Index i = 0; i < n; ++i) {
    const double x = noise.get(i, 0).re;
    const double y = noise.get(i, 1).re;
    const double chi = std::sqrt(static_cast<double>(n - i));
    const double along = static_cast<double>(i) / static_cast<double>(n);
    d[i] = singular ? 1 : 2;
    e[i] = -1;
    if (kind == Band::semicircle) std::tie(d[i], e[i]) = std::pair{singular ? chi + x : x, chi + y / 2};
    if (kind == Band::clusters) d[i] = static_cast<double>(i % 3) + 1e-9 * along;
    if (kind == Band::graded) d[i] = std::pow(1e-12, along);
    if (kind == Band::glued) std::tie(d[i], e[i]) = std::pair{std::abs(i % 21 - 10), i % 21 == 20 ? 1e-9 : 1};
    if (kind == Band::partly_split && i > n / 3 && i < n / 2) d[i] += 3 * x;
    if (kind == Band::outlier && i == n / 4 - 1) e[i] = 1e3;
  }
  if (kind == Band::clusters || kind == Band::graded) matrix = with_spectrum(d);
  // The Cholesky factor has the roots of those eigenvalues as its singular values.
  for (Index i = 0; singular && kind == Band::graded && i < n; ++i) {
    d[i] = std::sqrt(d[i] - (i > 0 ? e[i - 1] * e[i - 1] : 0));
    e[i] /= d[i];
  }
  e.back() = 0;
  return matrix;
}

struct TreeTrial {
  Band kind = Band::semicircle;
  Index n = 1300;
  bool singular = false;
  ScalarType type = ScalarType::float64;
  Blocking blocking{.leaf = 32, .slab = 150};
};

class SolvedBand {
 public:
  SolvedBand(const TreeTrial& trial, Communicator& workers)
      : trial_(trial),
        problem_{.n = trial.n,
                 .type = trial.type,
                 .vectors = trial.n,
                 .long_side = trial.singular ? trial.n : 0,
                 .left = trial.singular},
        matrix_(hard_band(trial.kind, trial.n, trial.singular)),
        context_(test_resources(32 * mebibyte), workers, observer_),
        tree_(divide_and_conquer(context_, problem_, matrix_, trial.blocking.leaf)) {}

  const Tree& tree() const { return tree_; }

  /// The largest residual over the norm, and the loss of orthogonality, in units of the type's epsilon.
  std::pair<double, double> errors(Range columns) {
    BySide<Dense> vectors;
    double orthogonality = 0;
    for (const Side side : problem_.sides()) {
      vectors[side] = make(side, columns);
      orthogonality = std::max(orthogonality, loss_of_orthogonality(vectors[side]));
    }
    const Dense right = vectors.right.as(ScalarType::float64);
    const Dense left = trial_.singular ? vectors.left.as(ScalarType::float64) : right;
    const double norm = std::max(std::fabs(tree_.values.front()), std::fabs(tree_.values.back()));
    const double epsilon = epsilon_of(trial_.type);
    return {residual(right.view().as<double>(), left.view().as<double>(), columns) / norm / epsilon,
            orthogonality / epsilon};
  }

 private:
  Dense make(Side side, Range columns) {
    const Allocated<OneMatrix> slab(context_, trial_.n, trial_.blocking.slab, trial_.type);
    Dense vectors(trial_.n, columns.size(), trial_.type);
    for (const Range some : split(columns, trial_.blocking.slab)) {
      const Allocated<TreeVectorBuffers> buffers(context_, problem_, trial_.blocking);
      const AnyView part = slab.matrix.col_range({0, some.size()});
      make_tree_vectors(context_, tree_, side, some, part, buffers, 0);
      context_.get(part, vectors.view().col_range(some - columns.begin));
    }
    return vectors;
  }

  double residual(View<const double> right, View<const double> left, Range columns) const {
    const auto& [d, e] = matrix_;
    double largest = 0;
    for (Index j = 0; j < right.cols; ++j) {
      double squares = 0;
      for (Index i = 0; i < right.rows; ++i) {
        double entry = d[i] * right(i, j) - tree_.values[columns.begin + j] * left(i, j);
        if (i + 1 < right.rows) entry += e[i] * right(i + 1, j);
        if (i > 0 && !trial_.singular) entry += e[i - 1] * right(i - 1, j);
        squares += entry * entry;
      }
      if (!(squares <= largest)) largest = std::isnan(squares) ? std::numeric_limits<double>::infinity() : squares;
    }
    return std::sqrt(largest);
  }

  TreeTrial trial_;
  ProblemSize problem_;
  Diagonals matrix_;
  Observer observer_;
  Context context_;
  Tree tree_;
};

void expect_accurate(const TreeTrial& trial, Range columns) {
  SelfCommunicator alone;
  const auto [residual, orthogonality] = SolvedBand(trial, alone).errors(columns);
  const double limit = is_single(trial.type) ? 20 : 60;
  SCOPED_TRACE(::testing::Message() << "kind " << static_cast<int>(trial.kind) << ", order " << trial.n << ", "
                                    << name_of(trial.type) << (trial.singular ? ", singular" : ""));
  EXPECT_LE(residual, limit);
  EXPECT_LE(orthogonality, limit);
}

TEST(TreeVectors, OfHardMatrices) {
  for (const Band kind : {Band::semicircle, Band::toeplitz, Band::clusters, Band::graded, Band::glued,
                          Band::partly_split, Band::outlier}) {
    for (const bool singular : {false, true}) {
      for (const ScalarType type : {ScalarType::float64, ScalarType::float32}) {
        // Both ends of the spectrum have their turn, in two slabs.
        const Index first = singular == is_single(type) ? 0 : 1100;
        expect_accurate({.kind = kind, .singular = singular, .type = type}, {first, first + 200});
      }
    }
  }
}

// Narrow slabs leave room for a few blocks at a time, so that rows of blocks are cut between batches.
TEST(TreeVectors, InSlabsOfAnyWidth) {
  std::uint64_t seed = 0;
  for (const ScalarType type : all_types) {
    for (const Index slab : {1, 7, 130}) {
      Dice dice(++seed, type);
      const Index n = slab == 7 ? dice.between(2700, 3000) : dice.between(650, 1500);
      const Index first = dice.between(0, n - 2 * slab - 1);
      expect_accurate({.kind = seed % 4 == 0 ? Band::partly_split : Band::semicircle,
                       .n = n,
                       .singular = seed % 2 == 0,
                       .type = type,
                       .blocking = {.leaf = dice.between(8, 128), .slab = slab}},
                      {first, first + 2 * slab + 1});
    }
  }
}

TEST(Tree, IsTheSameWhenWorkersShareItsEquations) {
  SelfCommunicator alone;
  const Index n = 2 * least_shared_order(test_resources().kind) + 77;
  for (const bool singular : {false, true}) {
    const TreeTrial trial{.kind = Band::partly_split, .n = n, .singular = singular};
    const Tree expected = SolvedBand(trial, alone).tree();
    run_team(alone, 3, [&](Communicator& workers, int /*local_index*/) {
      const Tree tree = SolvedBand(trial, workers).tree();
      EXPECT_EQ(tree.values, expected.values);
      ASSERT_EQ(tree.levels.size(), expected.levels.size());
      for (std::size_t depth = 0; depth < tree.levels.size(); ++depth) {
        const Matrix<double>& table = tree.levels[depth].table;
        EXPECT_TRUE(std::equal(table.data(), table.data() + n * table.cols(), expected.levels[depth].table.data()));
      }
    });
  }
}

TEST(TreeVectors, TakeFewEntriesForEachRow) {
  const auto entries_per_row = [](Band kind, Index n) {
    SelfCommunicator alone;
    const SolvedBand solved({.kind = kind, .n = n}, alone);
    const MergeLevel& level = solved.tree().levels.at(1);
    double entries = 0;
    double dense = 0;
    for (const BlockBatch& batch : plan_merges(level, Side::symmetric, node_count<double>, {4096, 64, 64})) {
      EXPECT_LE(batch.entries, 4096);
      entries += static_cast<double>(batch.entries);
    }
    for (const MergeNode& node : level.nodes) dense += static_cast<double>(node.kept * node.kept);
    return std::pair{entries / static_cast<double>(n), dense / static_cast<double>(n)};
  };
  const auto [even, even_dense] = entries_per_row(Band::semicircle, 4000);
  EXPECT_GT(even_dense, 1500);
  EXPECT_LT(even, 400);
  for (const Band kind : {Band::graded, Band::clusters, Band::outlier}) {
    const auto [uneven, dense] = entries_per_row(kind, 1500);
    EXPECT_LT(uneven, 1.1 * dense) << static_cast<int>(kind);
  }
}

}  // namespace
}  // namespace eigenstream::testing
