#include "solver/verify/extreme.hpp"

#include <fmt/core.h>

#include "ooc/tiles/transfer.hpp"
#include "solver/iterative/orthonormal.hpp"
#include "solver/iterative/search.hpp"
#include "solver/load/general_reader.hpp"
#include "solver/load/load.hpp"
#include "solver/modes/hermitian_input.hpp"
#include "solver/modes/sizes.hpp"
#include "solver/modes/sparse_operator.hpp"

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

struct SparseExtremeBuffers {
  SparseExtremeBuffers(Layout& layout, Index rows, Index count, ScalarType type)
      : search(layout, rows, probe_count, type),
        vectors(layout.take(rows, count, type)),
        parts(layout.take(count, probe_count, type)) {}

  SearchBuffers search;
  AnyView vectors;
  AnyView parts;
};

double unit_of(const ExtremeClaim& claim) { return claim.norm > 0 ? claim.norm : 1; }

/// Of the matrix over its norm, with the wanted end upward. The products are still to be filled in.
Search search_for(const ExtremeClaim& claim, double bound) {
  const double limit = claim.direction * claim.last / unit_of(claim) + (claim.norm > 0 ? 2 * bound : 0x1p-60);
  return {.limit = claim.triangle ? limit : limit * limit,
          .most_steps = most_search_steps,
          .seed = probe_seed(Side::symmetric) + 1};
}

/// Empty if the vectors do not fit the devices.
std::optional<Beyond> search_sparse(Context& context, const ExtremeClaim& claim, Index count, Search search) {
  const HermitianInput input(context.workers(), claim.matrix, claim.triangle.value(), claim.type);
  const sparse::Survey& survey = input.survey();
  const Range rows = survey.share;
  const Index bytes = measure<SparseExtremeBuffers>(rows.size(), count, claim.type) + least_strip_bytes +
                      measure<InterleavedBuffers>(rows.size(), std::ssize(survey.halo.needed),
                                                  std::ssize(survey.halo.sent), claim.type);
  if (context.workers().max(bytes > context.scheduler().cache_bytes() ? 1 : 0) > 0) return std::nullopt;
  SparseOperator matrix(context, survey, claim.type);
  const Allocated<SparseExtremeBuffers> buffers(context, rows.size(), count, claim.type);
  if (!rows.empty()) read_to_device(context, claim.vectors, rows.begin, 0, buffers.vectors);
  matrix.load(false);
  const double factor = claim.direction / std::ldexp(unit_of(claim), survey.exponent);
  search.multiply = [&](AnyView x, AnyView y) { matrix.multiply_scaled(factor, x, y); };
  search.deflate = [&](AnyView x) {
    inner_products(context, buffers.vectors, x, buffers.parts, buffers.search.sums);
    gemm(context.compute(), Op::plain, Op::plain, -1, buffers.vectors, buffers.parts, 1, x);
  };
  search.first_row = rows.begin;
  return search_beyond(context, buffers.search, search);
}

Beyond search_tiles(Context& context, const ExtremeClaim& claim, Index count, Search search) {
  const MatrixInfo& info = claim.matrix.info();
  const bool singular = !claim.triangle;
  const Index length = claim.left ? info.rows : info.cols;
  const Index other_length = !singular ? 0 : claim.left ? info.cols : info.rows;
  const Index spare =
      context.scheduler().cache_bytes() - measure<ExtremeBuffers>(length, other_length, count, claim.type);
  const Index room = -std::llround(context.workers().max(-static_cast<double>(spare)));
  const Loaded matrix(context, claim.matrix, claim.triangle, claim.type, room);
  const Loaded vectors(context, claim.vectors, std::nullopt, claim.type, room);
  const Allocated<ExtremeBuffers> buffers(context, length, other_length, count, claim.type);

  Queue& queue = context.compute();
  const double unit = unit_of(claim);
  const bool along_rows = singular && claim.left != is_wide(info);
  const auto apply = [&](Op op, AnyView x, AnyView y) {
    matrix.tiles.multiply(context, op, x, y);
    copy(queue, y, y, claim.direction / (unit * matrix.scale));
  };
  search.multiply = [&](AnyView x, AnyView y) {
    if (!singular) return apply(Op::plain, x, y);
    apply(along_rows ? Op::adjoint : Op::plain, x, buffers.image);
    apply(along_rows ? Op::plain : Op::adjoint, buffers.image, y);
  };
  search.deflate = [&](AnyView x) {
    vectors.tiles.multiply(context, Op::adjoint, x, buffers.parts);
    vectors.tiles.multiply(context, Op::plain, buffers.parts, buffers.found);
    add_scaled(queue, buffers.found, x, -1 / (vectors.scale * vectors.scale));
  };
  return search_beyond(context, buffers.search, search);
}

}  // namespace

void search_for_missing_value(Context& context, const ExtremeClaim& claim, CheckResult& check) {
  const MatrixInfo& info = claim.matrix.info();
  const Index count = std::min(claim.vectors.info().rows, claim.vectors.info().cols);
  if (!check.passed || count == std::min(info.rows, info.cols)) return;

  const Search search = search_for(claim, check.bound);
  const auto found = info.sparse && claim.triangle ? search_sparse(context, claim, count, search) : std::nullopt;
  if ((found ? *found : search_tiles(context, claim, count, search)) != Beyond::one) return;
  check.passed = false;
  check.cause = fmt::format("a value {} {:.9g} is missing", claim.direction > 0 ? "above" : "below", claim.last);
}

}  // namespace eigenstream
