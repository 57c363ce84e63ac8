#include "solver/to_band/panel_qr.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/core/error.hpp"
#include "solver/panel/panel.hpp"

namespace eigenstream {
namespace {

class QrTree {
 public:
  QrTree(const PanelQr& job, AnyView panel, AnyView v, AnyView t)
      : job_(job),
        workers_(job.context.workers().size()),
        place_((job.context.workers().rank() + workers_ - job.root) % workers_),
        width_(panel.cols),
        pivots_{job.rows.begin, std::min(job.rows.end, job.rows.begin + width_)},
        panel_(job.grid.in_shares(job.course, job.rows, panel)),
        v_(job.grid.in_shares(job.course, job.rows, v)),
        t_(t) {}

  void factor() const {
    const PanelGrid::Spread rest = panel_.within({pivots_.end, job_.rows.end});
    std::vector<Index> heights(workers_);
    for (Index place = 0; place < workers_; ++place) heights[place] = rest.of(worker_at(place)).local().size();
    const Range own = rest.of(worker_at(place_)).local();
    climb(0, 1, heights, panel_.at(own), v_.at(own));
  }

 private:
  int worker_at(Index place) const { return narrow((place + job_.root) % workers_); }

  /// The workers at every `stride`-th place from the root have `heights` rows each. This one's are `a`, and `v` gets
  /// the same rows of the reflectors.
  void climb(std::size_t depth, Index stride, const std::vector<Index>& heights, AnyView a, AnyView v) const {
    const PanelQrBuffers::Level& level = job_.buffers.levels.at(depth);
    const bool last = depth + 1 == job_.buffers.levels.size();
    const Index parent = round_down(place_, stride * most_qr_children);
    const AnyView own_v = level.own_v.corner(a.rows, width_);
    const AnyView own_t = level.own_t.corner(width_, width_);
    const Range top{0, std::min(a.rows, width_)};
    if (a.rows > width_) {
      factor_wide_panel(job_.queue, a, own_v, own_t, job_.buffers.work);
      impose(job_.queue, kernels::Pattern::upper, a.row_range(top));
    }

    const AnyView stack = level.stack.col_range({0, width_});
    const AnyView stack_v = level.stack_v.col_range({0, width_});
    Shipment up;
    Shipment down;
    up.send(worker_at(parent), a.row_range(top));
    down.receive(worker_at(parent), v.row_range(top));
    if (place_ % stride == 0 && place_ != parent) down.receive(worker_at(parent), t_);
    std::vector<Index> stacked(ceil_div(std::ssize(heights), most_qr_children), last ? pivots_.size() : 0);
    for (Index k = 0; k < std::ssize(heights); ++k) {
      Index& height = stacked[k / most_qr_children];
      const Range rows = Range{0, std::min(heights[k], width_)} + height;
      height = rows.end;
      if (round_down(k, most_qr_children) * stride != place_) continue;
      up.receive(worker_at(k * stride), stack.row_range(rows));
      down.send(worker_at(k * stride), stack_v.row_range(rows));
      if (k * stride != place_) down.send(worker_at(k * stride), t_);
    }
    if (last) {
      job_.grid.move(up, panel_, job_.grid.whole_on(job_.root, pivots_, stack));
      job_.grid.move(down, job_.grid.whole_on(job_.root, pivots_, stack_v), v_);
    }

    const Range mine{0, place_ == parent ? stacked[place_ / (stride * most_qr_children)] : 0};
    up.exchange(job_.context, job_.queue, "stack triangles");
    if (!last) {
      climb(depth + 1, stride * most_qr_children, stacked, stack.row_range(mine), stack_v.row_range(mine));
    } else if (place_ == 0) {
      factor_wide_panel(job_.queue, stack.row_range(mine), stack_v.row_range(mine), t_, job_.buffers.work);
    }
    down.exchange(job_.context, job_.queue, "return reflectors");
    if (a.rows > width_) expand(own_v, own_t, a.row_range(top), v);
  }

  /// x ← (I − V·T·Vᴴ)·x, where x stands for its top square with zeros below.
  void expand(AnyConstView v, AnyConstView t, AnyView spare, AnyView x) const {
    const Range top{0, width_};
    const Range rest{width_, x.rows};
    const AnyView small = job_.buffers.small.corner(width_, width_);
    gemm(job_.queue, Op::adjoint, Op::plain, 1, v.row_range(top), x.row_range(top), 0, small);
    gemm(job_.queue, Op::plain, Op::plain, 1, t, small, 0, spare);
    gemm(job_.queue, Op::plain, Op::plain, -1, v.row_range(top), spare, 1, x.row_range(top));
    gemm(job_.queue, Op::plain, Op::plain, -1, v.row_range(rest), spare, 0, x.row_range(rest));
  }

  const PanelQr& job_;
  Index workers_;
  Index place_;  ///< counted from the root
  Index width_;
  Range pivots_;
  PanelGrid::Spread panel_;
  PanelGrid::Spread v_;
  AnyView t_;
};

}  // namespace

PanelQrBuffers::PanelQrBuffers(Layout& layout, const ProblemSize& problem, Index share, Index width)
    : small(layout.take(width, problem.workers > 1 ? width : 0, problem.type)) {
  Index height = share;
  Index tallest = share;
  for (Index members = problem.workers; members > 1; members = ceil_div(members, most_qr_children)) {
    Level& level = levels.emplace_back();
    level.own_v = layout.take(height, width, problem.type);
    level.own_t = layout.take(width, width, problem.type);
    const Index above = members <= most_qr_children ? width : 0;
    height = std::min(problem.rows(), std::min(members, most_qr_children) * std::min(height, width) + above);
    head = layout.take(above + height, width, problem.type);
    level.stack = head.data == nullptr ? head : head.row_range({above, head.rows});
    level.stack_v = layout.take(height, width, problem.type);
    tallest = std::max(tallest, height);
  }
  work = layout.take_bytes(panel_work_bytes(tallest, width, problem.type));
}

void PanelQr::factor(AnyView panel, AnyView v, AnyView t) const {
  if (buffers.levels.empty())
    return factor_wide_panel(queue, panel.row_range(rows), v.row_range(rows), t, buffers.work);
  QrTree(*this, panel, v, t).factor();
}

AnyView PanelQr::head(AnyView panel, Index above) const {
  const Range wanted{-above, std::min(rows.size(), panel.cols)};
  if (buffers.levels.empty()) return panel.row_range(wanted + rows.begin);
  return buffers.head(wanted + buffers.head.cols, {0, panel.cols});
}

}  // namespace eigenstream
