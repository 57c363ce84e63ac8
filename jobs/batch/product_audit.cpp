#include "jobs/batch/product_audit.hpp"

#include <fmt/core.h>

#include "ooc/algebra/accuracy.hpp"
#include "ooc/algebra/algebra.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "ooc/tiles/transfer.hpp"

namespace eigenstream {
namespace {

/// FIXED is read again for each step of frames, so a step is large.
constexpr Index product_step_bytes = 128 * mebibyte;

/// Items that are stored one to a column, as one matrix in double precision.
AnyMatrix side_by_side(AnyConstView items, Index rows, Order order) {
  const Index cols = items.rows / rows;
  const ScalarType wide = make_scalar_type(is_complex_type(items.type), false);
  AnyMatrix matrix(rows, cols * items.cols, wide);
  for (Index k = 0; k < items.cols; ++k) {
    const batch::Strides strides = batch::dense_strides({1, rows, cols}, order);
    const batch::ConstStackView columns{
        items.col_range({k, k + 1}).data, items.type, {cols, rows, 1}, {strides.col, strides.row, 0}};
    gather(columns, 0, 0, matrix.view().col_range({k * cols, (k + 1) * cols}));
  }
  return matrix;
}

/// Calls `visit(i, j, entry)` for a matrix in double precision.
template <class Visit>
void visit_wide(AnyConstView a, const Visit& visit) {
  const bool complex = is_complex_type(a.type);
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; ++i) {
      visit(i, j, complex ? lengthened(a.as<Complex128>()(i, j)) : lengthened(a.as<double>()(i, j)));
    }
  }
}

/// products −= FIXED·frames. Returns the squares of the norms of FIXED's rows.
std::vector<long double> subtract_products(const Source& fixed, ScalarType type, Index side, AnyConstView frames,
                                           AnyView products) {
  std::vector<long double> squares(products.rows);
  AnyMatrix rounded(side, side, type);
  AnyMatrix wide(side, side, products.type);
  for (const Range cols : split({0, frames.rows}, side)) {
    for (const Range rows : split({0, products.rows}, side)) {
      const AnyView block = wide.view().corner(rows.size(), cols.size());
      fixed.read(rows.begin, cols.begin, rounded.view().corner(rows.size(), cols.size()));
      convert(rounded.view().corner(rows.size(), cols.size()), block);
      visit_wide(block, [&](Index i, Index /*j*/, LongScalar x) { squares[rows.begin + i] += squared_size(x); });
      cpu::multiply({.alpha = -1, .a = block, .b = frames.row_range(cols), .beta = 1, .c = products.row_range(rows)});
    }
  }
  return squares;
}

}  // namespace

Verdict audit_products(const Audit& audit, const Source& fixed, Frames& frames, const batch::StackFile& products) {
  const ScalarType type = products.info().type;
  const Index m = fixed.info().rows;
  const Index n = fixed.info().cols;
  const Index count = products.count();
  const Index wide_size = is_complex_type(type) ? 16 : 8;
  const Index side = std::clamp<Index>(static_cast<Index>(std::sqrt(audit.host_bytes / 8 / wide_size)), 1, 512);
  const Index fixed_bytes = 2 * side * side * wide_size;
  const Index frame_bytes = (std::max(m, n) * size_of(type) + (m + n) * wide_size) * frames.cols();
  require_audit_memory(audit, fixed_bytes + frame_bytes);
  const Index step = std::max<Index>(std::min(audit.host_bytes - fixed_bytes, product_step_bytes) / frame_bytes, 1);

  Communicator& processes = audit.processes;
  const Range share = frames.count() ? batch::share_of(count, processes.rank(), processes.size())
                                     : Range{0, processes.rank() == 0 ? count : 0};
  const double bound = accuracy_bound(std::max(m, n), type);
  const long double allowance = static_cast<long double>(smallest_step(type)) * n;
  const auto miscounted = [&] {
    return Error(ExitCode::check, fmt::format("{} does not hold the {} frames that {} answers", frames.name(), count,
                                              products.info().name));
  };
  double worst = 0;
  Index first_wrong = count;
  for (const Range items : split(share, step)) {
    AnyMatrix stored(n * frames.cols(), items.size(), type);
    for (const Range some : split({0, items.size()}, frames.count() ? items.size() : 1)) {
      if (!frames.read(items.begin + some.begin, stored.view().col_range(some))) throw miscounted();
    }
    const AnyMatrix x = side_by_side(stored.view(), n, frames.order());
    stored = {};
    stored = AnyMatrix(m * frames.cols(), items.size(), type);
    products.read_in_parts(0, items.begin, stored.view());
    AnyMatrix errors = side_by_side(stored.view(), m, Order::row_major);

    const auto row_squares = subtract_products(fixed, type, side, x.view(), errors.view());
    std::vector<long double> column_squares(x.view().cols);
    visit_wide(x.view(), [&](Index /*i*/, Index j, LongScalar entry) { column_squares[j] += squared_size(entry); });
    visit_wide(errors.view(), [&](Index i, Index j, LongScalar entry) {
      const long double reference = row_squares[i] * column_squares[j];
      if (!std::isfinite(column_squares[j]) || squared_size(entry) <= reference * worst * worst) return;
      worst = std::max(worst, relative_error(std::sqrt(squared_size(entry)), allowance, std::sqrt(reference)));
      if (worst > bound) first_wrong = std::min(first_wrong, items.begin + j / frames.cols());
    });
    audit.advance(static_cast<double>(items.size()) / static_cast<double>(share.size()));
  }
  if (!frames.count() && processes.rank() == 0) {
    if (AnyMatrix next(n * frames.cols(), 1, type); frames.read(count, next.view())) throw miscounted();
  }
  worst = processes.max(worst);
  const double first = -processes.max(-static_cast<double>(first_wrong));
  return {{worst <= bound, bound, worst},
          fmt::format("{} product(s)", count),
          worst <= bound ? "" : fmt::format("the first wrong product is that of frame {:.0f}", first)};
}

}  // namespace eigenstream
