#include "solver/modes/sparse_operator.hpp"

#include <utility>

#include "ooc/algebra/precision.hpp"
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

/// The terms of a sparse::Recur, of which any but `current` may be empty.
struct SparseOperator::Pass {
  FilterStep step;
  std::array<double, sparse::group_width> weights{};
  AnyView current;
  AnyView previous;
  AnyView source;
  AnyView next;
  AnyView result;
};

InterleavedBuffers::InterleavedBuffers(Layout& layout, Index rows, Index halo, Index sent, ScalarType type)
    : current(layout.take(sparse::group_width, rows + halo, type)),
      previous(layout.take(sparse::group_width, rows + halo, rough_type_of(type))),
      source(layout.take(sparse::group_width, rows + halo, rough_type_of(type))),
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

Storage SparseOperator::load(bool rough) {
  sparse::StripMaker& maker = maker_.emplace(context_, survey_, sparse::in_one_part, nullptr);
  const Storage storage = sparse::suitable_storage(maker, buffers_.current.type);
  strips_.emplace(maker, storage, buffers_.current.type);
  if (rough && !is_single(buffers_.current.type)) rough_strips_.emplace(*strips_, buffers_.source.type);
  return storage;
}

void SparseOperator::interleave(AnyView columns, AnyView group) {
  dispatch(group.type, [&]<Scalar T>() {
    sparse::run_rows(context_.compute(), {.rows = columns.rows},
                     sparse::Interleave<T>{{}, sparse::GroupColumns<T>(columns), groups_in<T>(group)});
  });
}

void SparseOperator::exchange_halo(AnyView group) {
  if (context_.workers().size() == 1) return;
  const AnyView leaving = reused_for(group.type, buffers_.leaving);
  dispatch(group.type, [&]<Scalar T>() {
    sparse::run_rows(
        context_.compute(), {.rows = leaving.cols},
        sparse::GatherEntries<sparse::Group<T>>{{}, buffers_.leaving_rows, groups_in<T>(group), groups_in<T>(leaving)});
  });
  Shipment shipment;
  for (int peer = 0; peer < context_.workers().size(); ++peer) {
    shipment.send(peer, leaving.col_range(survey_.halo.to[peer]));
    shipment.receive(peer, group.col_range(survey_.halo.from[peer] + survey_.share.size()));
  }
  shipment.exchange(context_, context_.compute(), "halo");
}

void SparseOperator::take(const Pass& pass) {
  exchange_halo(pass.current);
  const sparse::TiledRows& strips = (pass.current.type == buffers_.current.type ? strips_ : rough_strips_).value();
  strips.for_each_strip([&](Queue& queue, Range rows, const sparse::Strip& strip) {
    dispatch(pass.current.type, [&]<Scalar T>() {
      const auto own = [&](AnyView group) { return group.empty() ? nullptr : groups_in<T>(group) + rows.begin; };
      sparse::Recur<T> recur{.gain = static_cast<Real<T>>(pass.step.gain),
                             .centre = static_cast<Real<T>>(pass.step.centre),
                             .keep = static_cast<Real<T>>(pass.step.keep),
                             .current = own(pass.current),
                             .previous = own(pass.previous),
                             .source = own(pass.source),
                             .next = own(pass.next),
                             .result = sparse::GroupColumns<T>(pass.result.row_range(rows))};
      for (int k = 0; k < sparse::group_width; ++k) recur.weights[k] = static_cast<Real<T>>(pass.weights[k]);
      sparse::run_rows(queue, {.rows = rows.size()},
                       sparse::MultiplyGroup<T>{{}, strip, groups_in<T>(pass.current), recur});
    });
  });
}

// With wₖ = pₖ(A)·x − pₖ(θ)·x, the recurrence is wₖ₊₁ = gain·((A − centre)·wₖ + pₖ(θ)·r) + keep·wₖ₋₁, from w₀ = 0 and
// w₁ = gain·r. The residuals are taken for w₁, which only scales the result.
void SparseOperator::filter(std::span<const FilterStep> steps, std::span<const double> thetas, AnyView residuals) {
  const AnyView source = buffers_.source;
  const std::array turns{reused_for(source.type, buffers_.current), buffers_.previous};
  for (const Range cols : split({0, residuals.cols}, sparse::group_width)) {
    interleave(residuals.col_range(cols), source);
    std::array<double, sparse::group_width> earlier{};
    std::array<double, sparse::group_width> at_theta{};
    for (Index j = 0; j < cols.size(); ++j) {
      earlier[j] = 1 / steps.front().gain;
      at_theta[j] = thetas[cols.begin + j] - steps.front().centre;
    }
    Pass pass{.current = source, .source = source};
    for (std::size_t k = 1; k < steps.size(); ++k) {
      const FilterStep& step = pass.step = steps[k];
      for (Index j = 0; j < cols.size(); ++j) {
        pass.weights[j] = step.gain * at_theta[j];
        const double next = pass.weights[j] * (thetas[cols.begin + j] - step.centre) + step.keep * earlier[j];
        earlier[j] = std::exchange(at_theta[j], next);
      }
      pass.next = turns[k % 2];
      pass.result = residuals.col_range(k + 1 == steps.size() ? cols : Range{});
      take(pass);
      pass.previous = std::exchange(pass.current, pass.next);
    }
  }
}

void SparseOperator::multiply_scaled(double factor, AnyView x, AnyView y) {
  const AnyView group = reused_for(x.type, buffers_.current);
  for (const Range cols : split({0, x.cols}, sparse::group_width)) {
    interleave(x.col_range(cols), group);
    take({.step = {.gain = factor}, .current = group, .result = y.col_range(cols)});
  }
}

void SparseOperator::multiply(Op /*op*/, AnyView x, AnyView y, double share) {
  multiply_scaled(1, x, y);
  note_progress(context_, share);
}

}  // namespace eigenstream
