// The full check of an SVD, for the matrix or its adjoint, whichever is the taller, by blocks of rows.
#include "solver/verify/verify.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/check/check.hpp"
#include "solver/load/general_reader.hpp"
#include "solver/plan/sizing.hpp"
#include "solver/state/stages.hpp"
#include "solver/verify/extreme.hpp"
#include "solver/verify/gram_errors.hpp"

namespace eigenstream {
namespace {

struct SvdCheckBuffers {
  SvdCheckBuffers(Layout& layout, Index n, Index height, Index slab, ScalarType type)
      : a(layout.take(height, n, type)),
        v(layout.take(n, slab, type)),
        z(layout.take(n, slab, type)),
        u(layout.take(height, slab, type)),
        y(layout.take(height, slab, type)),
        gram(layout.take(slab, slab, type)),
        values(layout.take<double>(slab, 1)),
        squares(layout, slab) {}

  AnyView a;
  AnyView v;
  AnyView z;  ///< Aᴴ·U
  AnyView u;
  AnyView y;  ///< A·V
  AnyView gram;
  View<double> values;
  ColumnSquares squares;
};

/// A source of vectors, which is Vᴴ if `adjoint`.
struct StoredVectors {
  const Source* source = nullptr;
  bool adjoint = false;
  Index length = 0;
};

class SvdVerifier {
 public:
  SvdVerifier(Context& context, const SvdClaim& claim, double scale, Index height, Index slab, ScalarType type)
      : context_(context),
        claim_(claim),
        wide_(is_wide(claim.matrix.info())),
        scale_(scale),
        vectors_{{claim.vh, true, claim.matrix.info().cols}, {claim.u, false, claim.matrix.info().rows}},
        buffers_(context, std::min(vectors_.left.length, vectors_.right.length), height, slab, type) {
    if (wide_) std::swap(vectors_.left, vectors_.right);
  }

  /// With one side alone, the residual is that of an eigenvector of Aᴴ·A or A·Aᴴ.
  void check(Range columns, VectorErrors& errors) {
    Queue& queue = context_.compute();
    const bool left = vectors_.left.source != nullptr;
    const bool right = vectors_.right.source != nullptr;
    const Range all{0, columns.size()};
    const AnyView v = buffers_.v.col_range(all);
    const AnyView z = buffers_.z.col_range(all);
    const View<double> values = buffers_.values.row_range(all);
    Matrix<double> scaled(all.size(), 1);
    for (Index j = 0; j < all.size(); ++j)
      scaled(j, 0) = std::pow(claim_.values[columns.begin + j] * scale_, left && right ? 1 : 2);
    context_.put(scaled.view(), values);

    if (right) {
      read(vectors_.right, {0, v.rows}, columns, v);
    } else {
      fill_zero(queue, v);
      pass(columns, [&](AnyView a, AnyView u) { gemm(queue, Op::adjoint, Op::plain, 1, a, u, 1, v); });
    }
    fill_zero(queue, z);
    buffers_.squares.clear(queue);
    pass(columns, [&](AnyView a, AnyView u) {
      const AnyView y = buffers_.y.corner(a.rows, all.size());
      gemm(queue, Op::plain, Op::plain, 1, a, v, 0, y);
      if (right) gemm(queue, Op::adjoint, Op::plain, 1, a, left ? u : y, 1, z);
      if (!left) return;
      add_scaled(queue, u, y, -1, values);
      buffers_.squares.add(queue, y);
    });
    for (const double sum : buffers_.squares.sums(context_)) note_error(errors.residual, std::sqrt(sum));
    if (right) add_scaled(queue, v, z, -1, values);
    for (const double norm : buffers_.squares.norms(context_, z)) note_error(errors.residual, norm);

    for (const StoredVectors& side : {vectors_.left, vectors_.right}) {
      if (side.source != nullptr) add_inner_products(side, columns, errors);
    }
  }

  Invariants invariants() {
    GeneralReader reader(claim_.matrix, wide_);
    for (const Range rows : split({0, vectors_.left.length}, buffers_.a.rows)) read_rows(reader, rows);
    SelfCommunicator alone;
    return reader.finish(alone, buffers_.a.type);
  }

 private:
  void read(const StoredVectors& side, Range rows, Range columns, AnyView to) const {
    GeneralReader reader(*side.source, side.adjoint);
    try {
      read_to_device(context_, to,
                     [&](Index i, Index j, AnyView part) { reader.read(rows.begin + i, columns.begin + j, part); });
    } catch (const Error& error) {
      if (error.code() != ExitCode::usage) throw;
      throw Error(ExitCode::check, side.source->info().name + " holds an entry that is not finite");
    }
  }

  AnyView read_rows(GeneralReader& reader, Range rows) const {
    const AnyView a = buffers_.a.row_range({0, rows.size()});
    read_to_device(context_, a, [&](Index i, Index j, AnyView part) { reader.read(rows.begin + i, j, part); });
    copy(context_.compute(), a, a, scale_);
    return a;
  }

  /// Calls `work` for each block of rows of the matrix, with those rows of U if there is one.
  void pass(Range columns, const std::function<void(AnyView a, AnyView u)>& work) const {
    GeneralReader reader(claim_.matrix, wide_);
    for (const Range rows : split({0, vectors_.left.length}, buffers_.a.rows)) {
      const AnyView u = buffers_.u.corner(rows.size(), columns.size());
      if (vectors_.left.source != nullptr) read(vectors_.left, rows, columns, u);
      work(read_rows(reader, rows), u);
    }
  }

  void add_inner_products(const StoredVectors& side, Range columns, VectorErrors& errors) const {
    for (const Range earlier : split({0, columns.end}, buffers_.gram.rows)) {
      const AnyView gram = buffers_.gram.corner(earlier.size(), columns.size());
      for (const Range rows : split({0, side.length}, buffers_.u.rows)) {
        const AnyView own = buffers_.u.corner(rows.size(), columns.size());
        const AnyView others = buffers_.y.corner(rows.size(), earlier.size());
        read(side, rows, columns, own);
        read(side, rows, earlier, others);
        gemm(context_.compute(), Op::adjoint, Op::plain, 1, others, own, rows.begin == 0 ? 0 : 1, gram);
      }
      note_gram_block(context_, errors.orthogonality, gram, earlier.begin - columns.begin);
    }
  }

  Context& context_;
  const SvdClaim& claim_;
  bool wide_;
  double scale_;
  BySide<StoredVectors> vectors_;
  Allocated<SvdCheckBuffers> buffers_;
};

void require_shape(const Source* vectors, Index rows, Index cols) {
  if (vectors == nullptr || (vectors->info().rows == rows && vectors->info().cols == cols)) return;
  throw usage_error(fmt::format("{} is {} by {}, but the matrix and the values make it {} by {}", vectors->info().name,
                                vectors->info().rows, vectors->info().cols, rows, cols));
}

}  // namespace

CheckResult verify_svd(Context& context, const SvdClaim& claim) {
  const MatrixInfo& matrix = claim.matrix.info();
  const auto [n, rows] = std::minmax(matrix.rows, matrix.cols);
  const Index count = std::ssize(claim.values);
  const int sides = (claim.u != nullptr ? 1 : 0) + (claim.vh != nullptr ? 1 : 0);
  require_shape(claim.u, matrix.rows, count);
  require_shape(claim.vh, count, matrix.cols);
  if (sides == 0 && count != n) {
    throw usage_error(fmt::format("{} of {} singular values cannot be checked without their vectors", count, n),
                      "solve for the vectors too");
  }
  const ScalarType type = make_scalar_type(is_complex_type(matrix.type) || is_complex_type(claim.type), false);
  const double norm = claim.values.front();
  const double scale = unit_scale(norm);

  Communicator& workers = context.workers();
  const Index room = context.scheduler().cache_bytes();
  const Range mine =
      sides == 0 ? Range{}
                 : Range{count * workers.rank() / workers.size(), count * (workers.rank() + 1) / workers.size()};
  const Index height = std::clamp<Index>(room / 4 / (n * size_of(type)), 1, std::min<Index>(rows, 1 << 16));
  const Index slab = std::max<Index>(1, largest_that(1, mine.size(), [&, cols = n](Index some) {
                                       return measure<SvdCheckBuffers>(cols, height, some, type) <= room;
                                     }));
  CheckResult check = context.stage(stage::verify, [&, longer = rows] {
    SvdVerifier verifier(context, claim, scale, height, slab, type);
    VectorErrors errors;
    if (sides == 0 && workers.rank() == 0)
      errors.residual = unscaled_spectrum_error(claim.values, verifier.invariants(), true);
    for (const Range columns : split(mine, slab)) {
      context.scheduler().run(Task{{},
                                   [&](Queue& /*queue*/) { verifier.check(columns, errors); },
                                   static_cast<double>(columns.size()) / static_cast<double>(mine.size())});
    }
    const double unit = sides == 0 ? 1 : std::pow(norm * scale, 3 - sides);
    return judge_claim(workers, errors, unit, sides > 0, std::max(claim.tolerance, accuracy_bound(longer, claim.type)));
  });
  if (!claim.searched || sides == 0) return check;
  const bool left = claim.vh == nullptr || (claim.u != nullptr && is_wide(matrix));
  const ExtremeClaim extreme{.matrix = claim.matrix,
                             .vectors = left ? *claim.u : *claim.vh,
                             .left = left,
                             .type = make_scalar_type(is_complex_type(type), is_single(claim.type)),
                             .last = claim.values.back(),
                             .norm = norm};
  context.stage(stage::verify, [&] { search_for_missing_value(context, extreme, check); });
  return check;
}

}  // namespace eigenstream
