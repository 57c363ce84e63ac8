#include "solver/modes/sparse_operator.hpp"

#include "ooc/tiles/collectives.hpp"
#include "ooc/tiles/put_items.hpp"
#include "solver/modes/block_kernels.hpp"
#include "solver/sparse/run_rows.hpp"
#include "solver/sparse/storage.hpp"

namespace eigenstream {
namespace {

template <Scalar T>
sparse::Group<T>* groups_in(AnyView interleaved) {
  return reinterpret_cast<sparse::Group<T>*>(interleaved.data);
}

}  // namespace

GroupBuffers::GroupBuffers(Layout& layout, Index rows, Index halo, Index sent, ScalarType type)
    : current(layout.take(sparse::group_width, rows + halo, type)),
      previous(layout.take(sparse::group_width, rows + halo, type)),
      leaving(layout.take(sparse::group_width, sent, type)),
      leaving_rows(layout.take<std::int32_t>(sent, 1).data) {}

SparseOperator::SparseOperator(Context& context, const sparse::Survey& survey, ScalarType type)
    : context_(context),
      survey_(survey),
      buffers_(context, survey.share.size(), std::ssize(survey.halo.needed), std::ssize(survey.halo.sent), type) {
  std::vector<std::int32_t> rows = survey.halo.sent;
  for (std::int32_t& row : rows) row = survey.halo.exported[row];
  sparse::put_items<std::int32_t>(context, rows, buffers_.leaving_rows);
}

Storage SparseOperator::load() {
  sparse::StripMaker& maker = maker_.emplace(context_, survey_, sparse::in_one_part, nullptr);
  const Storage storage = sparse::suitable_storage(maker, buffers_.current.type);
  strips_.emplace(maker, storage, buffers_.current.type);
  return storage;
}

bool SparseOperator::streamed() const { return maker_.value().streams(strips_.value().bytes()); }

void SparseOperator::exchange_halo() {
  if (context_.workers().size() == 1) return;
  dispatch(buffers_.current.type, [&]<Scalar T>() {
    sparse::run_rows(context_.compute(), {.rows = buffers_.leaving.cols},
                     sparse::GatherEntries<sparse::Group<T>>{
                         {}, buffers_.leaving_rows, groups_in<T>(buffers_.current), groups_in<T>(buffers_.leaving)});
  });
  Shipment shipment;
  for (int peer = 0; peer < context_.workers().size(); ++peer) {
    shipment.send(peer, buffers_.leaving.col_range(survey_.halo.to[peer]));
    shipment.receive(peer, buffers_.current.col_range(survey_.halo.from[peer] + survey_.share.size()));
  }
  shipment.exchange(context_, context_.compute(), "halo");
}

void SparseOperator::take_step(const FilterStep& step, AnyView result) {
  exchange_halo();
  strips_.value().for_each_strip([&](Queue& queue, Range rows, const sparse::Strip& strip) {
    dispatch(result.type, [&]<Scalar T>() {
      const sparse::Group<T>* current = groups_in<T>(buffers_.current);
      const sparse::Recur<T> recur{.gain = static_cast<Real<T>>(step.gain),
                                   .centre = static_cast<Real<T>>(step.centre),
                                   .keep = static_cast<Real<T>>(step.keep),
                                   .current = current + rows.begin,
                                   .previous = groups_in<T>(buffers_.previous) + rows.begin,
                                   .result = result.as<T>().row_range(rows)};
      sparse::run_rows(queue, {.rows = rows.size()}, sparse::MultiplyGroup<T>{{}, strip, current, recur});
    });
  });
  std::swap(buffers_.current, buffers_.previous);
}

void SparseOperator::filter(std::span<const FilterStep> steps, AnyView x, AnyView y) {
  for (const Range cols : split({0, x.cols}, sparse::group_width)) {
    dispatch(x.type, [&]<Scalar T>() {
      sparse::run_rows(context_.compute(), {.rows = x.rows},
                       sparse::Interleave<T>{{}, x.col_range(cols).as<T>(), groups_in<T>(buffers_.current)});
    });
    for (const FilterStep& step : steps) take_step(step, y.col_range(&step == &steps.back() ? cols : Range{}));
  }
}

void SparseOperator::multiply(Op /*op*/, AnyView x, AnyView y, double share) {
  filter(std::array{FilterStep{}}, x, y);
  note_progress(context_, share);
}

}  // namespace eigenstream
