#include "solver/sparse/recurrence.hpp"

#include "ooc/tiles/collectives.hpp"
#include "solver/sparse/run_rows.hpp"

namespace eigenstream::sparse {
namespace {

View<double> numbers_from(double& first, Index count) { return {&first, count, 1, count}; }

View<double> numbers_of(CgStep* steps) {
  return numbers_from(steps->residual, (steps_at_once + 2) * Index{sizeof(CgStep) / sizeof(double)});
}

}  // namespace

Recurrence::Recurrence(StripMaker& maker, const CgVectors& vectors, const TiledRows& matrix, const TiledRows& exact,
                       const CgOptions& options)
    : maker_(maker),
      context_(maker.context()),
      vectors_(vectors),
      matrix_(matrix),
      exact_(exact),
      rounds_x_(is_single(options.type)),
      jacobi_(options.preconditioner == Preconditioner::jacobi),
      preconditioner_(make_preconditioner(maker, matrix, vectors, options)) {
  streamed_ = maker.streams(matrix.bytes() + (preconditioner_ ? preconditioner_->bytes() : 0));
  shift_ = context_.workers().max(preconditioner_ ? preconditioner_->shift() : 0);
}

void Recurrence::put_steps() { context_.put(numbers_of(steps_.data()), numbers_of(step(0))); }
void Recurrence::get_steps() { context_.get(numbers_of(step(0)), numbers_of(steps_.data())); }

Totals Recurrence::residual_totals(Index k) const {
  return {&step(k)->residual, preconditioner_ ? nullptr : &step(k)->rho, &step(k)->scaled};
}

void Recurrence::finish_residual(Index k, Gate gate) {
  if (preconditioner_) preconditioner_->apply(vectors_, gate, &step(k)->rho);
  sum_over_workers(context_, numbers_from(step(k)->residual, 3));
}

Recurrence::Squares Recurrence::replace_residual(double weight) {
  const CgVectors& v = vectors_;
  weight_ = weight;
  steps_[1] = {};
  put_steps();
  exchange_halo(maker_, v, v.x, v.product);
  exact_.multiply(v.x, v.product);
  const auto subtract = [&](Queue& queue, Range rows) {
    dispatch(v.r.type(), [&]<Scalar T>() {
      const Index i = rows.begin;
      run_rows(queue, maker_.launch(rows.size(), {}, residual_totals(1)),
               TrueResidual<T>{{},
                               v.b.at<Wide<T>>(i),
                               v.product.at<Wide<T>>(i),
                               v.inverse_diagonal.at<Real<T>>(i),
                               jacobi_,
                               v.r.at<T>(i)});
    });
  };
  sweep_parts(context_, v.rows, {{v.b}, {v.product}, {v.inverse_diagonal}, {v.r, Access::overwrite}}, subtract);
  finish_residual(1, {});
  get_steps();
  return {steps_[1].residual, steps_[1].scaled, steps_[1].error(weight_)};
}

void Recurrence::enqueue_step(Index k, double threshold, bool first, bool conjugate) {
  const CgVectors& v = vectors_;
  const Gate gate{step(k), threshold, weight_};
  const PartedVector none;
  const PartedVector& scaling = jacobi_ ? v.inverse_diagonal : none;
  const PartedVector& z = preconditioner_ ? v.z : v.r;
  const auto next_direction = [&](Queue& queue, Range rows) {
    dispatch(v.r.type(), [&]<Scalar T>() {
      const Index i = rows.begin;
      run_rows(
          queue, maker_.launch(rows.size(), gate),
          NextDirection<T>{step(k), first, conjugate, z.at<T>(i), scaling.at<Real<T>>(i), v.p.at<T>(i), v.d.at<T>(i)});
    });
  };
  const auto next_residual = [&](Queue& queue, Range rows) {
    dispatch(v.r.type(), [&]<Scalar T>() {
      const Index i = rows.begin;
      run_rows(queue, maker_.launch(rows.size(), gate, residual_totals(k + 1)),
               NextResidual<T>{step(k), v.q.at<T>(i), v.inverse_diagonal.at<Real<T>>(i), jacobi_, v.r.at<T>(i)});
    });
  };
  sweep_parts(context_, v.rows, {{z}, {scaling}, {v.p, Access::update}, {v.d, Access::update}}, next_direction);
  exchange_halo(maker_, v, v.p, v.q);
  matrix_.multiply(v.p, v.q, gate, &step(k)->curvature);
  sum_over_workers(context_, numbers_from(step(k)->curvature, 1));
  sweep_parts(context_, v.rows, {{v.q}, {v.inverse_diagonal}, {v.r, Access::update}}, next_residual);
  finish_residual(k + 1, gate);
}

void Recurrence::add_correction(double alpha) {
  const CgVectors& v = vectors_;
  sweep_parts(context_, v.rows, {{v.d}, {v.p}, {v.x, Access::update}}, [&](Queue& queue, Range rows) {
    dispatch(v.r.type(), [&]<Scalar T>() {
      const Index i = rows.begin;
      run_rows(queue, maker_.launch(rows.size()),
               AddCorrection<T>{{}, v.d.at<T>(i), alpha, v.p.at<T>(i), rounds_x_, v.x.at<Wide<T>>(i)});
    });
  });
}

void Recurrence::resume(const CgStep& last) {
  steps_[0] = last;
  add_correction(last.alpha());
}

Recurrence::Run Recurrence::run(double threshold, Index most, bool conjugate,
                                const std::function<void(const Run&)>& progress) {
  // A step that is queued in vain costs only its launches, unless it moves tiles or halos.
  const Index at_once = streamed_ || context_.workers().size() > 1 ? 1 : steps_at_once;
  Run run;
  while (!run.breakdown && steps_[1].error(weight_) > threshold && std::ssize(run.residuals) < most) {
    const Index count = std::min(at_once, most - std::ssize(run.residuals));
    std::fill(steps_.begin() + 2, steps_.end(), CgStep{});
    put_steps();
    for (Index k = 1; k <= count; ++k) {
      const bool first = k == 1 && run.residuals.empty();
      enqueue_step(k, threshold, first, conjugate || !first);
    }
    get_steps();
    Index k = 1;
    for (; k <= count && steps_[k].error(weight_) > threshold && !run.breakdown; ++k) {
      if (steps_[k].usable()) {
        run.residuals.push_back(steps_[k + 1].residual);
      } else {
        run.breakdown = steps_[k];
      }
    }
    steps_[0] = steps_[k - 1];
    steps_[1] = {steps_[k].residual, steps_[k].rho, steps_[k].scaled};
    run.error = steps_[1].error(weight_);
    run.last = steps_[0];
    progress(run);
  }
  add_correction(run.breakdown ? 0 : steps_[0].alpha());
  return run;
}

}  // namespace eigenstream::sparse
