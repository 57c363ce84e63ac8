#include "solver/verify/verify.hpp"

#include <fmt/core.h>

#include <utility>

#include "ooc/core/error.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/check/check.hpp"
#include "solver/form/data_product.hpp"
#include "solver/load/hermitian_reader.hpp"
#include "solver/overlap/scaling.hpp"
#include "solver/passes/threshold.hpp"
#include "solver/plan/plan.hpp"
#include "solver/plan/sizing.hpp"
#include "solver/state/stages.hpp"
#include "solver/state/tiled_matrix.hpp"
#include "solver/verify/extreme.hpp"
#include "solver/verify/gram_errors.hpp"

namespace eigenstream {
namespace {

/// The coordinates in which one pass's residuals are measured.
struct Measure {
  Pass pass;
  std::vector<double> scaling;  ///< may be empty
  AnyConstView left_out;
};

struct VerifyBuffers {
  VerifyBuffers(Layout& layout, const Claim& claim, Index width, Index slab, ScalarType type)
      : z(layout.take(claim.matrix.info().rows, slab, type)),
        weighted(claim.overlap != nullptr ? layout.take(z.rows, slab, type) : z),
        product(layout.take(z.rows, slab, type)),
        strip(layout.take(z.rows, width, type)),
        gram(layout.take(width, slab, type)),
        values(layout.take<double>(slab, 1)),
        factors(layout.take<double>(z.rows, claim.passes.empty() ? 0 : 1)),
        squares(layout, slab) {}

  AnyView z;
  AnyView weighted;  ///< B·z
  AnyView product;
  AnyView strip;  ///< of a matrix, or of earlier vectors
  AnyView gram;
  View<double> values;
  View<double> factors;
  ColumnSquares squares;
};

class Verifier {
 public:
  Verifier(Context& context, const Claim& claim, double scale, Index width, Index slab, ScalarType type)
      : context_(context), claim_(claim), scale_(scale), buffers_(context, claim, width, slab, type) {}

  Invariants invariants() const { return multiply(claim_.matrix, scale_, {}, buffers_.product); }

  void check(Range vectors, const Measure& measure, VectorErrors& errors) const {
    const Range all{0, vectors.size()};
    const AnyView weighted = buffers_.weighted.col_range(all);
    const AnyView product = buffers_.product.col_range(all);
    read_to_device(context_, *claim_.vectors, 0, vectors.begin, buffers_.z.col_range(all));
    if (claim_.overlap != nullptr) multiply(*claim_.overlap, 1, all, weighted);
    multiply(claim_.matrix, scale_, all, product);

    Matrix<double> scaled(all.size(), 1);
    for (Index j = 0; j < all.size(); ++j) scaled(j, 0) = claim_.values[vectors.begin + j] * scale_;
    context_.put(scaled.view(), buffers_.values.row_range(all));
    add_scaled(context_.compute(), weighted, product, -1, buffers_.values);
    for (const Range earlier : split({0, vectors.end}, buffers_.strip.cols)) {
      const AnyView others = buffers_.strip.col_range({0, earlier.size()});
      const AnyView gram = buffers_.gram.corner(earlier.size(), all.size());
      read_to_device(context_, *claim_.vectors, 0, earlier.begin, others);
      gemm(context_.compute(), Op::adjoint, Op::plain, 1, others, weighted, 0, gram);
      note_gram_block(context_, errors.orthogonality, gram, earlier.begin - vectors.begin);
    }

    rescale(measure, buffers_.z.col_range(all), product);
    const auto residuals = buffers_.squares.norms(context_, product);
    const auto lengths = buffers_.squares.norms(context_, buffers_.z.col_range(all));
    const Pass& pass = measure.pass;
    for (Index j = 0; j < all.size(); ++j) {
      const double size =
          pass.matrix_norm + std::fabs(claim_.values[vectors.begin + j] + pass.shift) * pass.overlap_norm;
      note_error(errors.residual,
                 residuals[j] == 0 ? 0 : residuals[j] / (size * scale_ * (claim_.passes.empty() ? 1 : lengths[j])));
    }
  }

 private:
  void rescale(const Measure& measure, AnyView z, AnyView residuals) const {
    if (measure.scaling.empty()) return;
    Queue& queue = context_.compute();
    put_real_column(context_, measure.scaling, buffers_.factors);
    scale_rows(queue, residuals, buffers_.factors);
    std::vector<double> inverse = measure.scaling;
    for (double& factor : inverse) factor = 1 / factor;
    put_real_column(context_, inverse, buffers_.factors);
    scale_rows(queue, z, buffers_.factors);
    if (measure.left_out.empty()) return;

    const MemorySource left_out(measure.left_out);
    for (const Range some : split({0, measure.left_out.cols}, buffers_.strip.cols)) {
      const AnyView directions = buffers_.strip.col_range({0, some.size()});
      const AnyView parts = buffers_.gram.corner(some.size(), z.cols);
      read_to_device(context_, left_out, 0, some.begin, directions);
      gemm(queue, Op::adjoint, Op::plain, 1, directions, residuals, 0, parts);
      gemm(queue, Op::plain, Op::plain, -1, directions, parts, 1, residuals);
    }
  }

  /// On the host, a few vectors at a time, in a time that grows with the entries alone.
  void multiply_sparse(const Source& matrix, double scale, Range columns, AnyView product) const {
    constexpr Index vectors_at_once = 8;
    const Range all{0, product.rows};
    const Triangle triangle = claim_.triangle;
    for (const Range some : split(columns, vectors_at_once)) {
      const Matrix<Complex128> z = fetch(context_, buffers_.z.col_range(some));
      Matrix<Complex128> image(all.end, some.size());
      const auto add = [&](Index i, Index j, Complex128 value) {
        for (Index k = 0; k < some.size(); ++k) image(i, k) += value * scale * z(j, k);
      };
      matrix.read_entries(all, all, [&](Index i, Index j, Complex128 value) {
        if (triangle == Triangle::both) return add(i, j, value);
        if (i == j) return add(i, i, value.re);
        if ((i > j) != (triangle == Triangle::lower)) return;
        add(i, j, value);
        add(j, i, conj(value));
      });
      AnyMatrix rounded(all.end, some.size(), product.type);
      convert(image.view(), rounded.view());
      context_.put(rounded.view(), product.col_range(some));
    }
  }

  /// Reads the matrix once, for the `columns` of z. The invariants are those of a call without any.
  Invariants multiply(const Source& matrix, double scale, Range columns, AnyView product) const {
    if (matrix.info().sparse && !columns.empty()) {
      multiply_sparse(matrix, scale, columns, product);
      return {};
    }
    Queue& queue = context_.compute();
    const Index n = product.rows;
    if (const FormedMatrix* formed = as_formed(matrix); formed != nullptr && !columns.empty()) {
      DataProduct(context_, matrix, product.type, columns.size(), context_.scheduler().cache_bytes(),
                  DataProduct::Sharing::alone)
          .multiply(buffers_.z.col_range(columns), product);
      copy(queue, product, product, scale / formed->scale());
      return {};
    }
    fill_zero(queue, product);
    HermitianReader reader(matrix, claim_.triangle, claim_.type);
    for (const Range cols : split({0, n}, buffers_.strip.cols)) {
      const Range rows{cols.begin, n};
      const AnyView block = buffers_.strip.corner(rows.size(), cols.size());
      read_to_device(context_, block,
                     [&](Index i, Index j, AnyView part) { reader.read(rows.begin + i, cols.begin + j, part); });
      copy(queue, block, block, scale);
      add_hermitian_product(queue, rows, cols, block, buffers_.z.col_range(columns), product.col_range(columns));
    }
    SelfCommunicator alone;
    return reader.finish(alone);
  }

  Context& context_;
  const Claim& claim_;
  double scale_;
  Allocated<VerifyBuffers> buffers_;
};

LeftOut left_out_of(Context& context, const Claim& claim) {
  const EigOptions options{.type = claim.type, .triangle = claim.triangle, .method = Method::direct};
  Machine machine{context.resources(), context.workers().size()};
  machine.worker.device_bytes = -std::llround(context.workers().max(-static_cast<double>(machine.worker.device_bytes)));
  const MatrixInfo& info = claim.overlap->info();
  const SolverPlan plan = plan_eig(info, options, machine);
  const SolverJob job{{context, size_of_problem(info, options, machine.workers), plan},
                      {.input = *claim.overlap, .triangle = claim.triangle}};
  Series series(job, options);
  return find_left_out(series, *claim.overlap, claim.overlap_threshold.value());
}

std::vector<Measure> measures_of(Context& context, const Claim& claim, double norm, const LeftOut& left_out) {
  if (claim.passes.empty()) return {{.pass = {.end = std::ssize(claim.values), .matrix_norm = norm}}};
  if (claim.overlap_threshold) return {{claim.passes.front(), left_out.scaling, left_out.directions.view()}};
  const auto diagonals = PencilDiagonals::read(context, claim.matrix, claim.overlap);
  std::vector<Measure> measures;
  for (const Pass& pass : claim.passes)
    measures.push_back({pass, pass.scaled != 0 ? diagonals.scaling(pass.shift) : std::vector<double>{}});
  return measures;
}

double norm_of(const Claim& claim) {
  double norm = claim.norm;
  for (const double value : claim.overlap == nullptr ? claim.values : std::span<const double>{})
    norm = std::max(norm, std::fabs(value));
  return norm;
}

CheckResult verify_claim(Context& context, const Claim& claim, ScalarType type, const LeftOut& left_out) {
  Communicator& workers = context.workers();
  const Index n = claim.matrix.info().rows;
  const Index count = claim.vectors == nullptr ? 0 : std::ssize(claim.values);
  const double scale = unit_scale(norm_of(claim));
  const auto measures = measures_of(context, claim, norm_of(claim), left_out);

  const Index room = context.scheduler().cache_bytes() / (as_formed(claim.matrix) != nullptr ? 2 : 1);
  const Index width = std::clamp<Index>(room / footprint(n, 16, size_of(type)), 1, std::min<Index>(n, 1024));
  const Range mine{count * workers.rank() / workers.size(), count * (workers.rank() + 1) / workers.size()};
  const Index slab = std::max<Index>(1, largest_that(1, mine.size(), [&](Index some) {
                                       return measure<VerifyBuffers>(claim, width, some, type) <= room;
                                     }));
  const Verifier verifier(context, claim, scale, width, slab, type);

  VectorErrors errors;
  if (claim.vectors == nullptr && workers.rank() == 0)
    errors.residual = unscaled_spectrum_error(claim.values, verifier.invariants(), false);
  Index begin = 0;
  double condition = 1;
  for (const Measure& measure : measures) {
    for (const Range vectors :
         split(intersect(mine, {std::exchange(begin, measure.pass.end), measure.pass.end}), slab)) {
      context.scheduler().run(Task{{},
                                   [&](Queue& /*queue*/) { verifier.check(vectors, measure, errors); },
                                   static_cast<double>(vectors.size()) / static_cast<double>(mine.size())});
    }
    if (claim.overlap != nullptr) condition = std::max(condition, measure.pass.condition);
  }
  return judge_claim(workers, errors, 1, claim.vectors != nullptr,
                     std::max(claim.tolerance, accuracy_bound(n, claim.type, condition)));
}

}  // namespace

Claim claim_of(const Source& matrix, const Source* overlap, const EigOptions& options, const SolverResult& result,
               const Source* vectors) {
  return {.matrix = matrix,
          .triangle = options.triangle,
          .values = result.values,
          .vectors = vectors,
          .type = options.type,
          .norm = overlap != nullptr ? result.matrix_norm : result.norm,
          .tolerance = result.iteration ? result.check.bound : 0,
          .overlap = overlap,
          .passes = result.passes,
          .overlap_threshold = result.left_out > 0 ? options.overlap_threshold : std::nullopt};
}

CheckResult verify_eig(Context& context, const Claim& claim) {
  const MatrixInfo& matrix = claim.matrix.info();
  const Index count = std::ssize(claim.values);
  if (matrix.rows != matrix.cols || matrix.rows == 0) throw usage_error(matrix.name + " is not a square matrix");
  if (claim.vectors == nullptr && (count != matrix.rows || claim.overlap != nullptr)) {
    throw usage_error(fmt::format("{} of {} eigenvalues{} cannot be checked without their vectors", count, matrix.rows,
                                  claim.overlap != nullptr ? " with an overlap matrix" : ""),
                      "solve for the vectors too");
  }
  bool complex = is_complex_type(matrix.type);
  if (claim.vectors != nullptr) {
    const MatrixInfo& vectors = claim.vectors->info();
    if (vectors.rows != matrix.rows || vectors.cols != count) {
      throw usage_error(fmt::format("{} is {} by {}, but {} values of a matrix of order {} go with it", vectors.name,
                                    vectors.rows, vectors.cols, count, matrix.rows));
    }
    complex = complex || is_complex_type(vectors.type);
  }
  const ScalarType type = make_scalar_type(complex, false);
  if (claim.overlap != nullptr) require_overlap_for(matrix, claim.overlap->info(), type);
  if (claim.passes.empty()
          ? claim.overlap != nullptr
          : claim.passes.back().end != count || !std::ranges::is_sorted(claim.passes, {}, &Pass::end)) {
    throw Error(ExitCode::check, "the report's passes do not match the values");
  }
  const LeftOut left_out = claim.overlap_threshold ? left_out_of(context, claim) : LeftOut{};
  return context.stage(stage::verify, [&] {
    CheckResult check = verify_claim(context, claim, type, left_out);
    const bool largest = claim.end == Subset::Kind::largest;
    if (claim.vectors != nullptr && claim.overlap == nullptr && (largest || claim.end == Subset::Kind::smallest)) {
      search_for_missing_value(context,
                               {.matrix = claim.matrix,
                                .triangle = claim.triangle,
                                .vectors = *claim.vectors,
                                .type = make_scalar_type(complex, is_single(claim.type)),
                                .last = largest ? claim.values.front() : claim.values.back(),
                                .direction = largest ? 1.0 : -1.0,
                                .norm = norm_of(claim)},
                               check);
    }
    return check;
  });
}

}  // namespace eigenstream
