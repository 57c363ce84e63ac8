#include "solver/iterative/krylov.hpp"

#include <utility>

#include "ooc/algebra/dense.hpp"
#include "ooc/tiles/collectives.hpp"
#include "solver/check/check.hpp"

namespace eigenstream {
namespace {

constexpr std::uint64_t krylov_seed = 0xE7037ED1A0B428DB;

}  // namespace

KrylovBuffers::KrylovBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : basis{layout.take(problem.n, blocking.basis, problem.type),
            layout.take(problem.long_side, blocking.basis, problem.type)},
      z(layout.take(problem.n, blocking.basis, problem.type)),
      block(layout.take(problem.rows(), blocking.width, problem.type)),
      coefficients(layout.take(blocking.basis, blocking.width, problem.type)),
      q(layout.take(blocking.basis, blocking.basis, problem.type)),
      p(problem.singular() ? layout.take(blocking.basis, blocking.basis, problem.type) : q),
      qh(layout.take(blocking.basis, problem.singular() ? blocking.basis : 0, problem.type)),
      values(layout.take(blocking.basis, 1, real_type_of(problem.type))),
      qr(layout, problem.rows(), blocking.width, problem.type),
      squares(layout, blocking.width),
      search(layout, problem.n, problem.type),
      searched_image(layout.take(problem.long_side, probe_count, problem.type)),
      searched_parts(layout.take(blocking.width, probe_count, problem.type)) {}

Krylov::Krylov(const SolveSetup& solve, const TiledMatrix& matrix, Index count, bool first, double frobenius)
    : solve_(solve),
      context_(solve.context),
      matrix_(matrix),
      buffers_(context_, solve.problem, solve.blocking()),
      width_(solve.blocking().width),
      count_(count),
      first_(first),
      noise_(epsilon_of(solve.problem.type) *
             (frobenius > 0 ? frobenius / std::sqrt(static_cast<double>(solve.problem.n)) : 1)) {
  if (solve.leads()) fill_random(context_, context_.compute(), start(), krylov_seed + 1);
}

void Krylov::multiply(Op op, AnyView x, AnyView y, double share) {
  matrix_.multiply(context_, op, x, y, share);
  ++passes;
}

/// A block has fewer dimensions than columns once vectors have converged, or if the matrix has low rank. Noise the size
/// of rounding error makes the rest new directions, which the QR factorization alone would not.
void Krylov::orthonormalize(Side side, Range fresh) {
  Queue& queue = context_.compute();
  const AnyView old = buffers_.basis[side].col_range({0, fresh.begin});
  const AnyView block = buffers_.basis[side].col_range(fresh);
  if (solve_.leads()) {
    const AnyView noise = buffers_.qr.v.corner(block.rows, block.cols);
    fill_random(context_, context_.compute(), noise, krylov_seed, 0,
                std::exchange(noise_columns_, noise_columns_ + block.cols));
    const double size = std::max(noise_, epsilon_of(block.type) * norm);
    add_scaled(queue, noise, block, size / std::sqrt(static_cast<double>(block.rows)));

    // Twice is enough, unless little room is left beside the basis.
    const int rounds = old.empty() ? 1 : fresh.end + block.cols > block.rows ? 3 : 2;
    const AnyView coefficients = buffers_.coefficients.corner(old.cols, block.cols);
    for (int round = 0; round < rounds; ++round) {
      gemm(queue, Op::adjoint, Op::plain, 1, old, block, 0, coefficients);
      gemm(queue, Op::plain, Op::plain, -1, old, coefficients, 1, block);
      buffers_.qr.factor(queue, block);
      buffers_.qr.form_q(queue, block);
    }
  }
  broadcast(context_, queue, block, 0);
}

void Krylov::step(double share) {
  const Index n = solve_.problem.n;
  const Index capacity = buffers_.z.cols;
  if (size_ + width_ > capacity && capacity < n) compress(best(std::max(width_, (capacity - width_) / 2)));
  const Range fresh{size_, std::min(size_ + width_, n)};
  const AnyView v = buffers_.basis.right.col_range(fresh);
  if (size_ > 0 && solve_.leads()) copy(context_.compute(), buffers_.block.corner(n, v.cols), v);
  orthonormalize(Side::right, fresh);
  if (solve_.problem.singular()) {
    const AnyView u = buffers_.basis.left.col_range(fresh);
    multiply(Op::plain, v, u, share / 2);
    orthonormalize(Side::left, fresh);
    multiply(Op::adjoint, u, buffers_.z.col_range(fresh), share / 2);
  } else {
    multiply(Op::plain, v, buffers_.z.col_range(fresh), share);
  }
  size_ = fresh.end;
  project();
}

void Krylov::project() {
  Queue& queue = context_.compute();
  const Range all{0, size_};
  const Range wanted = best(count_);
  const Range next = best(width_);
  std::vector<double> ritz;
  std::vector<double> absolute;
  if (solve_.leads()) {
    const AnyView z = buffers_.z.col_range(all);
    const AnyView q = buffers_.q(all, all);
    const AnyView p = buffers_.p(all, all);
    const AnyView theta = buffers_.values.row_range(all);
    gemm(queue, Op::adjoint, Op::plain, 1, z, buffers_.basis.right.col_range(all), 0, q);
    if (solve_.problem.singular()) {
      ritz = solve_in_memory(context_, cpu::DenseSvd{q, theta, p, buffers_.qh(all, all)});
      copy_adjoint(queue, buffers_.qh(all, all), q);
    } else {
      ritz = solve_in_memory(context_, DenseEigenproblem{q, theta});
    }
    const AnyView block = buffers_.block.row_range({0, z.rows});
    gemm(queue, Op::plain, Op::plain, 1, z, p.col_range(next), 0, block);
    add_scaled(queue, best_vectors(), block, -1, theta.row_range(next));
    absolute = buffers_.squares.norms(context_, block);
  }
  context_.workers().broadcast(ritz, 0);
  context_.workers().broadcast(absolute, 0);
  norm = std::max({norm, std::fabs(ritz.front()), std::fabs(ritz.back())});
  lowest = std::ranges::min(ritz);
  values.assign(ritz.begin() + wanted.begin, ritz.begin() + wanted.end);
  best_values_.assign(ritz.begin() + next.begin, ritz.begin() + next.end);
  best_residuals_ = absolute;
  if (!first_) {
    std::ranges::reverse(best_values_);
    std::ranges::reverse(best_residuals_);
  }
  set_residuals({absolute.begin() + (wanted.begin - next.begin), absolute.begin() + (wanted.end - next.begin)});
}

/// How many Ritz vectors to deflate, and the limit for what is left. Those beyond the wanted ones widen the gap that
/// the search has to see. By Haynsworth's inertia formula, each costs r² / (t − θ) of the limit t.
std::pair<Index, double> Krylov::deflation(double slack) const {
  const bool singular = solve_.problem.singular();
  const double direction = first_ && !singular ? -1 : 1;
  const auto outward = [&](double value) { return singular ? value * value : direction * value; };
  const double limit = outward(best_values_[count_ - 1] + direction * slack * norm);
  std::pair best{count_, limit};
  double widest = 0;
  double left = limit;
  for (Index j = count_; j < width_; ++j) {
    const double value = outward(best_values_[j]);
    if (left - value > widest) {
      widest = left - value;
      best = {j, left};
    }
    left -= std::pow(best_residuals_[j] * (singular ? best_values_[j] : 1), 2) / (limit - value);
  }
  return best;
}

Beyond Krylov::search(double slack, Index most_steps) {
  if (exhausted() || norm == 0) return Beyond::none;
  Queue& queue = context_.compute();
  const bool singular = solve_.problem.singular();
  const auto [deflated, limit] = deflation(slack);
  const Range columns = first_ ? Range{0, deflated} : Range{width_ - deflated, width_};
  const AnyView found = solve_.leads() ? best_vectors().col_range(columns) : AnyView{};
  const AnyView parts = buffers_.searched_parts.row_range({0, deflated});
  const double sign = first_ && !singular ? -1 : 1;
  const auto apply = [&](AnyView x, AnyView y) {
    multiply(Op::plain, x, singular ? buffers_.searched_image : y, 0);
    if (singular) multiply(Op::adjoint, buffers_.searched_image, y, 0);
    copy(queue, y, y, sign / (singular ? norm * norm : norm));
  };
  const auto deflate = [&](AnyView x) {
    if (!solve_.leads()) return;
    gemm(queue, Op::adjoint, Op::plain, 1, found, x, 0, parts);
    gemm(queue, Op::plain, Op::plain, -1, found, parts, 1, x);
  };
  const Beyond beyond = search_beyond(context_, buffers_.search,
                                      {.multiply = apply,
                                       .deflate = deflate,
                                       .limit = limit / (singular ? norm * norm : norm),
                                       .most_steps = most_steps,
                                       .seed = krylov_seed + 2 + static_cast<std::uint64_t>(passes)});
  if (beyond != Beyond::none && solve_.leads()) {
    const Index some = std::min(probe_count, ceil_div(width_, 2));
    const Range place = first_ ? Range{width_ - some, width_} : Range{0, some};
    copy(queue, buffers_.search.filtered.col_range({0, some}), buffers_.block({0, solve_.problem.n}, place), norm);
  }
  return beyond;
}

void Krylov::set_residuals(std::vector<double> absolute) {
  residuals = std::move(absolute);
  for (double& residual : residuals) residual = residual == 0 ? 0 : residual / norm;
}

AnyView Krylov::best_vectors() const {
  const AnyView vectors = buffers_.qr.v.row_range({0, solve_.problem.n});
  gemm(context_.compute(), Op::plain, Op::plain, 1, buffers_.basis.right.col_range({0, size_}),
       buffers_.q({0, size_}, best(width_)), 0, vectors);
  return vectors;
}

/// Replaces the basis with some of the Ritz vectors, a few rows at a time.
void Krylov::compress(Range kept) {
  const AnyView spare = buffers_.qr.v;
  const Index height = spare.ld * spare.cols / kept.size();
  const auto rotate = [&](AnyView basis, AnyConstView small) {
    for (const Range rows : split({0, basis.rows}, height)) {
      const AnyView rotated{spare.data, rows.size(), kept.size(), rows.size(), spare.type};
      gemm(context_.compute(), Op::plain, Op::plain, 1, basis(rows, {0, size_}), small({0, size_}, kept), 0, rotated);
      copy(context_.compute(), rotated, basis(rows, {0, kept.size()}));
    }
  };
  if (solve_.leads()) {
    rotate(buffers_.basis.right, buffers_.q);
    rotate(buffers_.basis.left, buffers_.p);
    rotate(buffers_.z, buffers_.p);
  }
  size_ = kept.size();
}

BySide<AnyView> Krylov::finish() {
  const Range wanted = best(count_);
  compress(wanted);
  buffers_.values = buffers_.values.row_range(wanted);
  const BySide<AnyView> vectors{buffers_.basis.right.col_range({0, count_}),
                                buffers_.basis.left.col_range({0, count_})};
  for (const AnyView& some : {vectors.right, vectors.left}) {
    if (!some.empty()) broadcast(context_, context_.compute(), some, 0);
  }
  return vectors;
}

double Krylov::check() {
  const Range all{0, count_};
  std::vector<double> absolute(count_);
  double orthogonality = 0;
  const auto check_side = [&](AnyView own, AnyView other, Op op) {
    const AnyView image = buffers_.block.corner(own.rows, count_);
    multiply(op, other, image, 0);
    if (!solve_.leads()) return;
    add_scaled(context_.compute(), own, image, -1, buffers_.values);
    const auto norms = buffers_.squares.norms(context_, image);
    gemm(context_.compute(), Op::adjoint, Op::plain, 1, own, own, 0, buffers_.q(all, all));
    note_gram(orthogonality, fetch(context_, buffers_.q(all, all)), 0);
    for (Index j = 0; j < count_; ++j) note_error(absolute[j], norms[j]);
  };
  const AnyView v = buffers_.basis.right.col_range(all);
  const AnyView u = solve_.problem.singular() ? buffers_.basis.left.col_range(all) : v;
  check_side(u, v, Op::plain);
  if (solve_.problem.singular()) check_side(v, u, Op::adjoint);
  context_.workers().broadcast(absolute, 0);
  set_residuals(std::move(absolute));
  return context_.workers().max(orthogonality);
}

}  // namespace eigenstream
