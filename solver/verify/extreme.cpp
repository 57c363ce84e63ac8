#include "solver/verify/extreme.hpp"

#include <fmt/core.h>

#include "solver/iterative/search.hpp"
#include "solver/load/general_reader.hpp"
#include "solver/load/load.hpp"

namespace eigenstream {
namespace {

/// Enough to find a value that stands out by a thousandth of the spectrum's width.
constexpr Index most_search_steps = 200;

struct ExtremeBuffers {
  ExtremeBuffers(Layout& layout, Index length, Index other_length, Index count, ScalarType type)
      : search(layout, length, probe_count, type),
        image(layout.take(other_length, probe_count, type)),
        parts(layout.take(count, probe_count, type)),
        found(layout.take(length, probe_count, type)) {}

  SearchBuffers search;
  AnyView image;
  AnyView parts;  ///< of x along the result's vectors
  AnyView found;  ///< x's projection on them
};

/// A matrix that is not Hermitian is held as it is or as its adjoint, whichever is the taller.
struct Loaded {
  Loaded(Context& context, const Source& source, std::optional<Triangle> triangle, ScalarType type, Index room)
      : problem{.n = std::min(source.info().rows, source.info().cols),
                .type = type,
                .workers = context.workers().size(),
                .long_side = triangle ? 0 : std::max(source.info().rows, source.info().cols)},
        tiles(context, problem, std::clamp<Index>(room / 4 / footprint(problem.rows(), 1, size_of(type)), 1, 1024)),
        scale(load_matrix(context, source, problem, triangle.value_or(Triangle::both), false, tiles).invariants.scale) {
  }

  ProblemSize problem;
  TiledMatrix tiles;
  double scale;
};

}  // namespace

void search_for_missing_value(Context& context, const ExtremeClaim& claim, CheckResult& check) {
  const MatrixInfo& info = claim.matrix.info();
  const bool singular = !claim.triangle;
  const Index count = std::min(claim.vectors.info().rows, claim.vectors.info().cols);
  if (!check.passed || count == std::min(info.rows, info.cols)) return;

  const Index length = claim.left ? info.rows : info.cols;
  const Index other_length = !singular ? 0 : claim.left ? info.cols : info.rows;
  const Index spare =
      context.scheduler().cache_bytes() - measure<ExtremeBuffers>(length, other_length, count, claim.type);
  const Index room = -std::llround(context.workers().max(-static_cast<double>(spare)));
  const Loaded matrix(context, claim.matrix, claim.triangle, claim.type, room);
  const Loaded vectors(context, claim.vectors, std::nullopt, claim.type, room);
  const Allocated<ExtremeBuffers> buffers(context, length, other_length, count, claim.type);

  Queue& queue = context.compute();
  const double unit = claim.norm > 0 ? claim.norm : 1;
  const bool along_rows = singular && claim.left != is_wide(info);
  const auto apply = [&](Op op, AnyView x, AnyView y) {
    matrix.tiles.multiply(context, op, x, y);
    copy(queue, y, y, claim.direction / (unit * matrix.scale));
  };
  const auto multiply = [&](AnyView x, AnyView y) {
    if (!singular) return apply(Op::plain, x, y);
    apply(along_rows ? Op::adjoint : Op::plain, x, buffers.image);
    apply(along_rows ? Op::plain : Op::adjoint, buffers.image, y);
  };
  const auto deflate = [&](AnyView x) {
    vectors.tiles.multiply(context, Op::adjoint, x, buffers.parts);
    vectors.tiles.multiply(context, Op::plain, buffers.parts, buffers.found);
    add_scaled(queue, buffers.found, x, -1 / (vectors.scale * vectors.scale));
  };
  const double limit = claim.direction * claim.last / unit + (claim.norm > 0 ? 2 * check.bound : 0x1p-60);
  const Search search{.multiply = multiply,
                      .deflate = deflate,
                      .limit = singular ? limit * limit : limit,
                      .most_steps = most_search_steps,
                      .seed = probe_seed(Side::symmetric) + 1};
  if (search_beyond(context, buffers.search, search) != Beyond::one) return;
  check.passed = false;
  check.cause = fmt::format("a value {} {:.9g} is missing", claim.direction > 0 ? "above" : "below", claim.last);
}

}  // namespace eigenstream
