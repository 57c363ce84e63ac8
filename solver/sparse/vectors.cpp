#include "solver/sparse/vectors.hpp"

#include <fmt/core.h>

#include "ooc/core/units.hpp"
#include "ooc/tiles/put_items.hpp"
#include "solver/sparse/run_rows.hpp"

namespace eigenstream::sparse {
namespace {

/// Vectors stay on the device if they leave the matrix both this much and this share of it.
constexpr Index smallest_strip_room = 16 * kibibyte;
constexpr Index smallest_strip_share = 16;

/// The vectors that a step of Chebyshev's recurrence names.
constexpr Index most_operands = 5;

/// Calls `work` for each part that has exported entries, with the first of its rows and its range of those entries.
void for_each_exporting_part(const Halo& halo, Index part_size, const std::function<void(Index, Range)>& work) {
  for (Index begin = 0; begin < std::ssize(halo.exported);) {
    const Index first = round_down(halo.exported[begin], part_size);
    const Index end = std::ranges::lower_bound(halo.exported, first + part_size) - halo.exported.begin();
    work(first, {std::exchange(begin, end), end});
  }
}

}  // namespace

CgVectors::CgVectors(Layout& layout, const VectorShape& shape, const CgOptions& options) : rows{0, shape.rows} {
  using enum Preconditioner;
  const bool streamed = shape.part_size != in_one_part;
  Layout nowhere;
  const auto memory = [&](Index count, ScalarType type) { return (streamed ? nowhere : layout).take(count, 1, type); };
  const auto take = [&](Index count, ScalarType type) { return PartedVector(memory(count, type), shape.part_size); };
  const ScalarType type = options.type;
  const ScalarType wide = make_scalar_type(is_complex_type(type), false);
  const Preconditioner kind = options.preconditioner;
  const Index length = shape.rows + shape.halo;
  b = take(shape.rows, wide);
  x = take(length, wide);
  const AnyView products = memory(shape.rows, wide);
  product = {products, shape.part_size};
  q = {products, shape.part_size};
  d = take(shape.rows, type);
  r = take(shape.rows, type);
  p = take(length, type);
  z = take(kind == none || kind == jacobi ? 0 : kind == chebyshev ? length : shape.rows, type);
  e = take(kind == chebyshev ? shape.rows : 0, type);
  inverse_diagonal = take(shape.rows, make_scalar_type(false, is_single(type)));
  exports = take(streamed && shape.exported > 0 ? shape.rows : shape.exported, ScalarType::float32);
  steps = layout.take<CgStep>(steps_at_once + 2, 1);
  scratch = layout.take<SumScratch>(1, 1);
}

void CgVectors::prepare(Context& context, const Halo& halo) {
  for (PartedVector* vector : {&b, &x, &product, &exports}) vector->allocate(context.scheduler(), vector->type());
  const unsigned nobody = 0;
  put_items(context, std::span(&nobody, 1), &scratch.data->arrived);
  for_each_exporting_part(halo, exports.part_size(), [&](Index first, Range exported) {
    std::vector<std::int32_t> places;
    for (Index k = exported.begin; k < exported.end; ++k) places.push_back(narrow(halo.exported[k] - first));
    exports.put(context, first, column_in(std::as_bytes(std::span(places)), exports.type()));
  });
}

void CgVectors::set_type(Context& context, ScalarType type) {
  for (PartedVector* vector : {&d, &r, &p, &q, &z, &e}) vector->allocate(context.scheduler(), type);
  inverse_diagonal.allocate(context.scheduler(), make_scalar_type(false, is_single(type)));
}

VectorShape fit_vectors(VectorShape shape, const CgOptions& options, const Resources& worker, Index free_bytes) {
  const Index strip_room = std::max(smallest_strip_room, free_bytes / smallest_strip_share);
  if (measure<CgVectors>(shape, options) + strip_room <= free_bytes) return shape;
  const Index room = free_bytes - measure<CgVectors>(VectorShape{}, options);
  if (room < smallest_strip_room) {
    throw usage_error(
        "the device budget leaves cg no room for its rows",
        fmt::format("raise --device-memory to {} or more", format_size_option(worker.device_bytes + mebibyte)));
  }
  const Index entry_bytes = size_of(make_scalar_type(is_complex_type(options.type), false));
  shape.part_size = round_down(room / (tiles_in_flight * most_operands * entry_bytes), row_alignment(options));
  return shape;
}

void exchange_halo(const StripMaker& maker, const CgVectors& vectors, const PartedVector& vector,
                   const PartedVector& spare) {
  Context& context = maker.context();
  if (context.workers().size() == 1) return;
  const Halo& halo = maker.survey().halo;
  const Index size = size_of(vector.type());
  std::vector<std::byte> exported(halo.exported.size() * size);
  for_each_exporting_part(halo, vector.part_size(), [&](Index first, Range entries) {
    const auto gather = [&](Queue& queue, Range) {
      dispatch(vector.type(), [&]<Scalar T>() {
        run_rows(
            queue, maker.launch(entries.size()),
            GatherEntries<T>{{}, vectors.exports.at<std::int32_t>(first), vector.at<T>(first), spare.at<T>(first)});
      });
    };
    sweep_parts(context, {first, first + entries.size()}, {{vector}, {vectors.exports}, {spare, Access::overwrite}},
                gather);
    spare.get(context, first, column_in(std::span(exported), vector.type()).row_range(entries));
  });
  std::vector<std::byte> leaving;
  leaving.reserve(halo.sent.size() * size);
  for (const Index k : halo.sent) std::copy_n(&exported[k * size], size, std::back_inserter(leaving));
  std::vector<std::byte> arriving(halo.needed.size() * size);
  context.timeline().on_host("halo", std::ssize(arriving), [&] {
    context.workers().deliver(parcels_of(leaving, halo.to, size), parcels_of(arriving, halo.from, size));
  });
  vector.put(context, vectors.rows.end, column_in(std::span(arriving), vector.type()));
}

}  // namespace eigenstream::sparse
