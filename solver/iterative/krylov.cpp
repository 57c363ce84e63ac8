#include "solver/iterative/krylov.hpp"

#include <utility>

#include "ooc/algebra/dense.hpp"
#include "ooc/algebra/precision.hpp"
#include "solver/check/check.hpp"
#include "solver/iterative/orthonormal.hpp"
#include "solver/iterative/thin.hpp"

namespace eigenstream {
namespace {

constexpr std::uint64_t krylov_seed = 0xE7037ED1A0B428DB;

/// A larger projected problem is worth the device's solver.
constexpr Index largest_on_host = 128;

/// Lanczos steps that find the far end of the spectrum, before a filter relies on it.
constexpr Index steps_before_filter = 4;

/// Of the norm. A search in single precision lowers its limit by this much, which is far more than rounding moves an
/// eigenvalue, and is made only where that is a small part of the gap.
constexpr double rough_margin = 1e-4;
constexpr double least_rough_gap = 10 * rough_margin;

}  // namespace

KrylovBuffers::KrylovBuffers(Layout& layout, const ProblemSize& problem, const BySide<Index>& rows,
                             const KrylovSizes& sizes)
    : basis{layout.take(rows.right, sizes.basis, problem.type), layout.take(rows.left, sizes.basis, problem.type)},
      z(layout.take(rows.right, sizes.basis, problem.type)),
      block(layout.take(std::max(rows.right, rows.left), sizes.width, problem.type)),
      spare(layout.take(std::max(block.rows, sizes.basis), sizes.width, problem.type)),
      coefficients(layout.take(sizes.basis, std::max(sizes.width, sizes.probes), problem.type)),
      q(layout.take(sizes.basis, sizes.basis, problem.type)),
      p(problem.singular() ? layout.take(sizes.basis, sizes.basis, problem.type) : q),
      values(layout.take(sizes.basis, 1, real_type_of(problem.type))),
      search(layout, rows.right, sizes.probes, problem.type),
      searched_image(layout.take(basis.left.rows, sizes.probes, problem.type)) {}

Index projection_bytes(const ProblemSize& problem, DeviceKind kind, Index basis) {
  if (!problem.singular()) return basis <= largest_on_host ? 0 : dense_eig_bytes(kind, basis, problem.type, true);
  return measure<OneMatrix>(basis, basis, problem.type) + dense_svd_bytes(kind, basis, basis, problem.type, true);
}

Krylov::Krylov(Context& context, const ProblemSize& problem, Operator& matrix, const KrylovSizes& sizes, Sought sought)
    : context_(context),
      problem_(problem),
      matrix_(matrix),
      sizes_(sizes),
      sought_(std::move(sought)),
      buffers_(context, problem, BySide<Index>{rows().size(), matrix.rows(Side::left).size()}, sizes),
      projected_(sizes.basis, sizes.basis, problem.type),
      residuals_(sizes.tracked, std::numeric_limits<double>::infinity()),
      plain_steps_(steps_before_filter) {}

void Krylov::multiply(Op op, AnyView x, AnyView y, double share) {
  matrix_.multiply(op, x, y, share);
  ++passes_;
}

void Krylov::orthonormalize(Side side, Range fresh) {
  const AnyView block = buffers_.basis[side].col_range(fresh);
  const auto add_noise = [&](double length) {
    const AnyView noise = buffers_.spare.corner(block.rows, block.cols);
    fill_random(context_, context_.compute(), noise, krylov_seed, matrix_.rows(side).begin,
                std::exchange(random_columns_, random_columns_ + block.cols));
    add_scaled(context_.compute(), noise, block, length / std::sqrt(static_cast<double>(problem_.length(side))));
  };
  extend_basis(context_, {buffers_.basis[side], fresh, buffers_.coefficients, buffers_.search.sums, add_noise});
}

/// The basis has the new vectors after its end.
void Krylov::append_block(Index width, double share) {
  const Range fresh{size_, size_ + width};
  const AnyView v = buffers_.basis.right.col_range(fresh);
  orthonormalize(Side::right, fresh);
  if (problem_.singular()) {
    const AnyView u = buffers_.basis.left.col_range(fresh);
    multiply(Op::plain, v, u, share / 2);
    orthonormalize(Side::left, fresh);
    multiply(Op::adjoint, u, buffers_.z.col_range(fresh), share / 2);
  } else {
    multiply(Op::plain, v, buffers_.z.col_range(fresh), share);
  }
  size_ = fresh.end;
}

/// Returns whether it did.
bool Krylov::filter_window() {
  if (sought_.rough == nullptr) return false;
  if (plain_steps_ > 0) {
    --plain_steps_;
    return false;
  }
  const Index unwanted = std::min(size_ - 1, sizes_.tracked + sizes_.width - 1);
  const auto steps = design_filter({ritz_.front(), ritz_[window_.end - 1], ritz_[unwanted], farthest_}, sought_.degree);
  if (steps.empty()) return false;
  sought_.rough->filter(steps, std::span(ritz_).subspan(window_.begin, window_.size()), buffers_.block);
  passes_ += std::ssize(steps) - 1;
  return true;
}

void Krylov::step(double share) {
  Queue& queue = context_.compute();
  const Index n = problem_.n;
  const Index width = sizes_.width;
  const auto next_columns = [&] { return buffers_.basis.right.col_range({size_, std::min(size_ + width, n)}); };
  if (size_ == 0) {
    const Index first = replace_start_ || sought_.rough != nullptr ? sizes_.tracked : width;
    for (const Range cols : split({0, first}, width)) {
      const AnyView start = buffers_.basis.right.col_range(cols);
      draw_columns(context_, start, krylov_seed + 1, rows().begin, cols.begin);
      if (replace_start_) replace_start_(cols, start);
      append_block(cols.size(), cols.begin == 0 ? share : 0);
    }
    while (size_ < sizes_.tracked) {
      const AnyView next = next_columns();
      copy(queue, buffers_.z.col_range(Range{0, next.cols} + (size_ - width)), next);
      append_block(next.cols, 0);
    }
  } else {
    const bool filtered = filter_window();
    if (size_ + width > sizes_.basis && sizes_.basis < n) compress(restart_size());
    const AnyView next = next_columns();
    copy(queue, buffers_.block.corner(next.rows, next.cols), next);
    if (!filtered) condition_block(context_, next, buffers_.coefficients, buffers_.search.sums);
    append_block(next.cols, share);
  }
  project();
}

/// Only the new rows and columns of Zᴴ·V are computed, but all of it after a restart, so that no error builds up.
void Krylov::project() {
  const Range all{0, size_};
  const Range old{0, projected_size_};
  const Range fresh{std::exchange(projected_size_, size_), size_};
  const auto extend = [&](Range rows, Range cols) {
    if (rows.empty()) return;
    const AnyView products = buffers_.q(rows, cols);
    inner_products(context_, buffers_.z.col_range(rows), buffers_.basis.right.col_range(cols), products,
                   buffers_.search.sums);
    context_.get(products, projected_.view()(rows, cols));
  };
  extend(fresh, all);
  if (problem_.singular()) extend(old, fresh);

  q_ = AnyMatrix(size_, size_, problem_.type);
  AnyMatrix p(size_, problem_.singular() ? size_ : 0, problem_.type);
  Communicator& workers = context_.workers();
  if (workers.rank() == 0) decompose(p);
  workers.broadcast(ritz_, 0);
  workers.broadcast(q_.bytes(), 0);
  context_.put(q_.view(), buffers_.q(all, all));
  if (problem_.singular()) {
    workers.broadcast(p.bytes(), 0);
    context_.put(p.view(), buffers_.p(all, all));
  }
  put_real_column(context_, ritz_, buffers_.values);
  const bool farther = sought_.first ? ritz_.back() > farthest_ : ritz_.back() < farthest_;
  if (farther || norm_ == 0) farthest_ = ritz_.back();
  norm_ = std::max({norm_, std::fabs(ritz_.front()), std::fabs(ritz_.back())});
}

void Krylov::decompose(AnyMatrix& p) {
  const Range all{0, size_};
  const AnyView q = buffers_.q(all, all);
  const AnyView theta = buffers_.values.row_range(all);
  if (!problem_.singular() && size_ <= largest_on_host) {
    convert(projected_.view()(all, all), q_.view());
    AnyMatrix found(size_, 1, theta.type);
    std::vector<std::byte> work(cpu::dense_workspace_bytes(size_, q.type, true));
    cpu::solve_dense({q_.view(), found.view()}, work);
    ritz_.resize(size_);
    convert(found.view(), View<double>{ritz_.data(), size_, 1, size_});
  } else if (!problem_.singular()) {
    context_.put(projected_.view()(all, all), q);
    ritz_ = solve_in_memory(context_, DenseEigenproblem{q, theta});
    context_.get(q, q_.view());
  } else {
    const Allocated<OneMatrix> qh(context_, size_, size_, q.type);
    context_.put(projected_.view()(all, all), q);
    ritz_ = solve_in_memory(context_, cpu::DenseSvd{q, theta, buffers_.p(all, all), qh.matrix});
    copy_adjoint(context_.compute(), qh.matrix, q);
    context_.get(q, q_.view());
    context_.get(buffers_.p(all, all), p.view());
  }
  if (sought_.first) return;
  std::ranges::reverse(ritz_);
  reverse_columns(q_.view());
}

void Krylov::form_vectors(Range which, AnyView vectors) const {
  combine_columns(context_.compute(), 1, buffers_.basis.right.col_range({0, size_}), buffers_.q({0, size_}, which), 0,
                  vectors);
}

/// The residuals are divided by the norm, which keeps their squares in range.
void Krylov::measure_window() {
  Queue& queue = context_.compute();
  const double scale = norm_ > 0 ? 1 / norm_ : 1;
  const AnyView vectors = buffers_.spare.row_range({0, rows().size()});
  const AnyView block = buffers_.block.row_range({0, rows().size()});
  form_vectors(window_, vectors);
  combine_columns(queue, scale, buffers_.z.col_range({0, size_}), buffers_.p({0, size_}, window_), 0, block);
  add_scaled(queue, vectors, block, -scale, buffers_.values.row_range(window_));
  const auto lengths = column_lengths(context_, block, buffers_.coefficients, buffers_.search.sums);
  for (Index j = 0; j < window_.size(); ++j) residuals_[window_.begin + j] = lengths[j] / scale;
}

bool Krylov::settle(double target) {
  const auto window_at = [&](Index first) {
    return Range{0, sizes_.width} + std::min(first, sizes_.tracked - sizes_.width);
  };
  window_ = {};
  const auto advance = [&] {
    while (window_ != window_at(settled_)) {
      window_ = window_at(settled_);
      measure_window();
      while (settled_ < std::min(sought_.count, window_.end) && relative_residual(settled_) <= target) ++settled_;
    }
    return settled_ == sought_.count;
  };
  // A value that turns up late displaces some that had settled, so all are seen again before they count.
  if (window_at(settled_).begin > 0 && settled_ < sought_.count && !advance()) return false;
  settled_ = 0;
  window_ = {};
  return advance();
}

/// Deflated Ritz vectors beyond the wanted ones widen the gap that the search has to see.
/// By Haynsworth's inertia formula, each costs r² / (t − θ) of the limit t.
Krylov::Deflation Krylov::deflation(double slack) const {
  const bool singular = problem_.singular();
  const Index count = sought_.count;
  const double direction = sought_.first && !singular ? -1 : 1;
  const auto outward = [&](double value) { return singular ? value * value : direction * value; };
  const double limit = outward(ritz_[count - 1] + direction * slack * unit(ritz_[count - 1]));
  Deflation best{count, limit};
  double left = limit;
  for (Index j = count; j < sizes_.tracked; ++j) {
    const double value = outward(ritz_[j]);
    if (left - value > best.gap) best = {j, left, left - value};
    left -= std::pow(residuals_[j] * (singular ? ritz_[j] : 1), 2) / (limit - value);
  }
  return best;
}

/// Leaves the best Ritz vectors as the basis, and the columns after them free.
void Krylov::restart_in_place() {
  compress(std::min(size_, restart_size()));
  const AnyView q = buffers_.q.corner(size_, size_);
  impose(context_.compute(), kernels::Pattern::identity, q);
  q_ = AnyMatrix(size_, size_, q.type);
  context_.get(q, q_.view());
  ritz_.resize(size_);
}

AnyView Krylov::vectors_to_deflate(Index count, ScalarType type) {
  if (count <= sizes_.width && type == problem_.type) {
    const AnyView vectors = buffers_.spare.corner(rows().size(), count);
    form_vectors({0, count}, vectors);
    return vectors;
  }
  restart_in_place();
  const AnyView vectors = buffers_.basis.right.col_range({0, count});
  if (type == problem_.type) return vectors;
  const AnyView rounded{buffers_.basis.right.col_range({size_, sizes_.basis}).data, vectors.rows, count, vectors.ld,
                        type};
  change_precision(context_.compute(), vectors, rounded);
  return rounded;
}

Beyond Krylov::search(double slack, Index most_steps) {
  if (exhausted() || norm_ == 0) return Beyond::none;
  Queue& queue = context_.compute();
  const bool singular = problem_.singular();
  const Deflation deflated = deflation(slack);
  const bool rough = sought_.rough != nullptr && !is_single(problem_.type) && deflated.gap > least_rough_gap * norm_ &&
                     deflated.count <= 2 * (sizes_.basis - restart_size());
  const ScalarType type = rough ? rough_type_of(problem_.type) : problem_.type;
  const double scale = singular ? norm_ * norm_ : norm_;
  const double factor = (sought_.first && !singular ? -1 : 1) / scale;
  const auto apply = [&](AnyView x, AnyView y) {
    if (sought_.rough != nullptr) {
      ++passes_;
      return sought_.rough->multiply_scaled(factor, x, y);
    }
    multiply(Op::plain, x, singular ? buffers_.searched_image : y, 0);
    if (singular) multiply(Op::adjoint, buffers_.searched_image, y, 0);
    copy(queue, y, y, factor);
  };
  const AnyView found = vectors_to_deflate(deflated.count, type);
  const AnyView parts = reused_for(type, buffers_.coefficients.corner(deflated.count, sizes_.probes));
  const auto deflate = [&](AnyView x) {
    inner_products(context_, found, x, parts, buffers_.search.sums);
    combine_columns(queue, -1, found, parts, 1, x);
  };
  const SearchBuffers buffers = buffers_.search.in_precision_of(type);
  const Beyond beyond = search_beyond(context_, buffers,
                                      {.multiply = apply,
                                       .deflate = deflate,
                                       .limit = deflated.limit / scale - (rough ? rough_margin : 0),
                                       .most_steps = most_steps,
                                       .seed = krylov_seed + 2 + static_cast<std::uint64_t>(passes_),
                                       .first_row = rows().begin});
  if (beyond != Beyond::none) {
    const Index some = std::min(sizes_.probes, ceil_div(sizes_.width, 2));
    change_precision(queue, buffers.filtered.col_range({0, some}),
                     buffers_.block({0, rows().size()}, {sizes_.width - some, sizes_.width}));
    plain_steps_ = 1;
  }
  return beyond;
}

std::vector<double> Krylov::in_order(std::span<const double> best_first) const {
  std::vector<double> wanted(best_first.begin(), best_first.begin() + sought_.count);
  if (!sought_.first) std::ranges::reverse(wanted);
  return wanted;
}

std::vector<double> Krylov::residuals() const {
  std::vector<double> relative(sought_.count);
  for (Index j = 0; j < sought_.count; ++j) relative[j] = relative_residual(j);
  return in_order(relative);
}

/// Of the device's Q. A second call undoes the first.
void Krylov::reverse_q(Index count) {
  if (sought_.first) return;
  reverse_columns(q_.view().col_range({0, count}));
  context_.put(q_.view(), buffers_.q.corner(size_, size_));
}

void Krylov::for_each_tracked(const std::function<void(Range, AnyView)>& work) {
  reverse_q(sizes_.tracked);
  for (const Range cols : split({0, sizes_.tracked}, sizes_.width)) {
    const AnyView vectors = buffers_.spare.corner(rows().size(), cols.size());
    form_vectors(cols, vectors);
    work(cols, vectors);
  }
  reverse_q(sizes_.tracked);
}

/// Replaces the basis with the first Ritz vectors, a few rows at a time.
void Krylov::compress(Index kept) {
  const AnyView spare = buffers_.spare;
  const Index height = spare.ld * spare.cols / kept;
  const auto rotate = [&](AnyView basis, AnyConstView small) {
    for (const Range rows : split({0, basis.rows}, height > 64 ? round_down(height, 32) : height)) {
      const AnyView rotated{spare.data, rows.size(), kept, rows.size(), spare.type};
      combine_columns(context_.compute(), 1, basis(rows, {0, size_}), small.corner(size_, kept), 0, rotated);
      copy(context_.compute(), rotated, basis(rows, {0, kept}));
    }
  };
  rotate(buffers_.basis.right, buffers_.q);
  rotate(buffers_.basis.left, buffers_.p);
  rotate(buffers_.z, buffers_.p);
  size_ = kept;
  projected_size_ = 0;
}

BySide<AnyView> Krylov::finish() {
  const Range all{0, sought_.count};
  reverse_q(all.end);
  compress(all.end);
  return {buffers_.basis.right.col_range(all), buffers_.basis.left.col_range(all)};
}

double Krylov::check() {
  const Index count = sought_.count;
  const double scale = norm_ > 0 ? 1 / norm_ : 1;
  put_real_column(context_, values(), buffers_.values);
  std::fill_n(residuals_.begin(), count, 0);
  double orthogonality = 0;
  const auto check_side = [&](AnyView own, AnyView other, Op op) {
    for (const Range cols : split({0, count}, sizes_.width)) {
      const AnyView image = buffers_.block.corner(own.rows, cols.size());
      multiply(op, other.col_range(cols), image, 0);
      add_scaled(context_.compute(), own.col_range(cols), image, -1, buffers_.values.row_range(cols));
      copy(context_.compute(), image, image, scale);
      const auto lengths = column_lengths(context_, image, buffers_.coefficients, buffers_.search.sums);
      for (Index j = cols.begin; j < cols.end; ++j)
        note_error(residuals_[sought_.first ? j : count - 1 - j], lengths[j - cols.begin] / scale);
    }
    inner_products(context_, own, own, buffers_.q.corner(count, count), buffers_.search.sums);
    note_gram(orthogonality, fetch(context_, buffers_.q.corner(count, count)));
  };
  const AnyView v = buffers_.basis.right.col_range({0, count});
  const AnyView u = problem_.singular() ? buffers_.basis.left.col_range({0, count}) : v;
  check_side(u, v, Op::plain);
  if (problem_.singular()) check_side(v, u, Op::adjoint);
  return orthogonality;
}

}  // namespace eigenstream
