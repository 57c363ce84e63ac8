#include "solver/iterative/krylov.hpp"

#include <utility>

#include "ooc/transfer.hpp"
#include "solver/check.hpp"
#include "solver/dense.hpp"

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
      squares(layout, blocking.width) {}

Krylov::Krylov(const Solve& solve, const TiledMatrix& matrix, Index count, bool first, double frobenius)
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
    const Range next = best(width_);
    const AnyView block = buffers_.block.row_range({0, z.rows});
    gemm(queue, Op::plain, Op::plain, 1, z, p.col_range(next), 0, block);
    add_scaled(queue, best_vectors(), block, -1, theta.row_range(next));
    absolute = buffers_.squares.norms(context_, block.col_range(wanted - next.begin));
  }
  context_.workers().broadcast(ritz, 0);
  norm = std::max({norm, std::fabs(ritz.front()), std::fabs(ritz.back())});
  values.assign(ritz.begin() + wanted.begin, ritz.begin() + wanted.end);
  share_residuals(std::move(absolute));
}

void Krylov::share_residuals(std::vector<double> absolute) {
  context_.workers().broadcast(absolute, 0);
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
  share_residuals(std::move(absolute));
  return context_.workers().max(orthogonality);
}

}  // namespace eigenstream
