#include "jobs/sparse/residuals.hpp"

#include <fmt/core.h>

#include "batch/summary.hpp"
#include "ooc/comm/team.hpp"
#include "solver/sparse/cg.hpp"

namespace eigenstream::sparse {
namespace {

long double long_size(LongScalar x) { return x.im == 0 ? std::abs(x.re) : std::sqrt(squared_size(x)); }

/// An entry of b − A·x.
struct ResidualEntry {
  LongScalar value{0};
  long double size = 0;      ///< the sum of the sizes of its terms
  long double diagonal = 0;  ///< of its row of A
};

/// Those of a block, column by column. x is read in blocks of as many rows, where the matrix has entries for them.
std::vector<ResidualEntry> residual_block(const Source& matrix, const Source& rhs, const Source& x, Range rows,
                                          Range sides, Index height) {
  Matrix<Complex128> block(height, sides.size());
  rhs.read(rows.begin, sides.begin, block.view().row_range({0, rows.size()}));
  std::vector<ResidualEntry> residual(rows.size() * sides.size());
  for (Index k = 0; k < std::ssize(residual); ++k) {
    const LongScalar b = lengthened(block(k % rows.size(), k / rows.size()));
    residual[k] = {b, long_size(b)};
  }
  for (const Range cols : split({0, matrix.info().cols}, height)) {
    bool loaded = false;
    matrix.read_entries(rows, cols, [&](Index i, Index j, Complex128 entry) {
      if (!std::exchange(loaded, true)) x.read(cols.begin, sides.begin, block.view().row_range({0, cols.size()}));
      for (Index c = 0; c < sides.size(); ++c) {
        const LongScalar term = lengthened(entry) * lengthened(block(j - cols.begin, c));
        ResidualEntry& sum = residual[i - rows.begin + c * rows.size()];
        sum = {sum.value - term, sum.size + long_size(term), sum.diagonal + (i == j ? entry.re : 0)};
      }
    });
  }
  return residual;
}

}  // namespace

ItemErrors measure_system(const SparsePattern& pattern, ScalarType type, std::span<const AnyConstView> operands) {
  const auto at = [&](std::size_t operand, Index k) {
    const AnyConstView column = operands[operand];
    return is_complex_type(type) ? lengthened(column.as<Complex128>()(k, 0)) : lengthened(column.as<double>()(k, 0));
  };
  const Index sides = operands[1].rows / pattern.order;
  double worst = 0;
  for (Index c = 0; c < sides; ++c) {
    std::vector<ResidualEntry> rows(pattern.order);
    const auto add = [&](Index i, Index j, LongScalar entry) {
      rows[i] = {rows[i].value + entry * at(2, j * sides + c), rows[i].size + long_size(entry)};
    };
    for (Index k = 0; k < std::ssize(pattern.places); ++k) {
      const auto [i, j] = pattern.places[k];
      const LongScalar entry = at(0, k);
      add(i, j, entry);
      if (!pattern.mirror || i == j) continue;
      const Complex128 narrowed{static_cast<double>(entry.re), static_cast<double>(entry.im)};
      add(j, i, lengthened(reflect(narrowed, *pattern.mirror)));
    }
    long double largest = 0;
    for (Index i = 0; i < pattern.order; ++i) largest = std::max(largest, long_size(at(2, i * sides + c)));
    for (Index i = 0; i < pattern.order; ++i) {
      const LongScalar b = at(1, i * sides + c);
      worst = std::max(worst, relative_error(long_size(rows[i].value - b), rows[i].size * smallest_step(type),
                                             rows[i].size * largest + long_size(b)));
    }
  }
  return {worst};
}

Verdict audit_cg(const Audit& audit, const Source& matrix, const Source& rhs, const Source& x) {
  constexpr Index most_sides = 8;
  constexpr Index entry_bytes = sizeof(ResidualEntry) + sizeof(Complex128);
  const Index n = rhs.info().rows;
  const Index count = rhs.info().cols;
  const Index height = std::clamp<Index>(audit.host_bytes / entry_bytes / std::min(count, most_sides), 1, n);
  const Range share = batch::share_of(n, audit.processes.rank(), audit.processes.size());
  Verdict verdict{{.bound = audit.report.bound, .residual = 0}, fmt::format("{} right-hand side(s)", count)};
  for (const Range sides : split({0, count}, most_sides)) {
    // For each side, the squares of the norms of the residual, of the sizes of its terms, and of b; and the same three
    // with each row divided by its diagonal entry.
    std::array<std::array<long double, 6>, most_sides> squares{};
    for (const Range rows : split(share, height)) {
      const auto residual = residual_block(matrix, rhs, x, rows, sides, height);
      Matrix<Complex128> b(rows.size(), sides.size());
      rhs.read(rows.begin, sides.begin, b.view());
      for (Index k = 0; k < std::ssize(residual); ++k) {
        const ResidualEntry& entry = residual[k];
        const std::array terms{squared_size(entry.value), entry.size * entry.size,
                               squared_size(lengthened(b.data()[k]))};
        auto& sums = squares.at(k / rows.size());
        for (std::size_t which = 0; which < terms.size(); ++which) {
          sums.at(which) += terms.at(which);
          sums.at(terms.size() + which) += terms.at(which) / (entry.diagonal * entry.diagonal);
        }
      }
      audit.advance(static_cast<double>(rows.size() * sides.size()) / static_cast<double>(share.size() * count));
    }
    const auto all = all_gather(audit.processes, std::vector{squares});
    for (Index c = 0; c < sides.size(); ++c) {
      const auto norm = [&](std::size_t which) {
        long double sum = 0;
        for (const auto& theirs : all) sum += theirs.front().at(c).at(which);
        return std::sqrt(sum);
      };
      verdict.check.residual = std::max(*verdict.check.residual, relative_error(norm(0), 0, norm(2)));
      // The run's own sums were rounded to double precision.
      const auto exceeds = [&](std::size_t first, double bound) {
        return relative_error(norm(first), 4 * epsilon_of(ScalarType::float64) * norm(first + 1), norm(first + 2)) >
               bound;
      };
      // Its diagonal may have been rounded to single.
      const double scaled_bound = scaled_tolerance_factor * verdict.check.bound * (1 + epsilon_of(ScalarType::float32));
      if (!verdict.fault.empty()) continue;
      if (exceeds(0, verdict.check.bound)) {
        verdict.fault = fmt::format("the first wrong solution is that of right-hand side {}", sides.begin + c);
      } else if (exceeds(3, scaled_bound)) {
        verdict.fault = fmt::format(
            "the first wrong solution is that of right-hand side {}, whose residual is {:.1e} once each row is divided "
            "by its diagonal entry",
            sides.begin + c, relative_error(norm(3), 0, norm(5)));
      }
    }
  }
  verdict.check.passed = verdict.fault.empty();
  return verdict;
}

}  // namespace eigenstream::sparse
