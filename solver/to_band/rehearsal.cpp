#include "solver/to_band/rehearsal.hpp"

#include <numeric>

#include "solver/load/load.hpp"
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {
namespace {

/// Tiles are numbered by their strips, and then come the blocks of the band and of the reflectors in turn.
class Rehearsal {
 public:
  Rehearsal(const ProblemSize& problem, const Blocking& blocking, Index arena)
      : problem_(problem),
        blocking_(blocking),
        strips_(lower_strips(problem.n, blocking.tile, Grid{})),
        live_{0, std::ssize(strips_)},
        cache_{measure<LoadBuffers>(problem), arena} {}

  Moved run() {
    sweep(live_, Access::overwrite);
    cache_.begin = hermitian_reduction_bytes(problem_, blocking_.wide_band);
    follow(plan_eviction(std::move(residency_), {0, cache_.begin}));
    for (const Range cols : split({0, problem_.n}, blocking_.wide_band)) {
      Range gathered{live_.begin, live_.begin};
      while (gathered.end < live_.end && strips_[gathered.end].cols.begin < cols.end) ++gathered.end;
      sweep(gathered, Access::read);
      for (; !live_.empty() && strips_[live_.begin].cols.end <= cols.end; ++live_.begin) {
        std::erase_if(residency_.tiles, [&](const Resident& resident) { return resident.tile == live_.begin; });
      }
      store(cols, false);
      if (problem_.vectors > 0) store(intersect(cols, {0, problem_.n - blocking_.wide_band}), true);
      sweep(live_, cols.begin == 0 ? Access::read : Access::update);
    }
    return moved_;
  }

 private:
  Index bytes(Index rows, Index cols) const { return footprint(rows, cols, size_of(problem_.type)); }

  void sweep(Range strips, Access access) {
    std::vector<std::vector<TileUse>> tasks;
    for (Index i = strips.begin; i < strips.end; ++i)
      tasks.push_back({{i, bytes(strips_[i].rows, strips_[i].cols.size()), access}});
    std::vector<TileId> next(live_.size());
    std::iota(next.begin(), next.end(), live_.begin);
    follow(plan_sweep(tasks, std::move(residency_), next, cache_));
  }

  void store(Range cols, bool reflectors) {
    const Index block = blocking_.block;
    const Index end = problem_.n - (reflectors ? blocking_.wide_band : 0);
    std::vector<std::vector<TileUse>> tasks;
    for (Index i = cols.begin / block; !cols.empty() && i * block < cols.end; ++i) {
      const Index rows = reflectors ? end - i * block : blocking_.wide_band + 1;
      tasks.push_back({{live_.end + 2 * i + (reflectors ? 1 : 0), bytes(rows, std::min(block, end - i * block)),
                        i * block >= cols.begin ? Access::overwrite : Access::update}});
    }
    follow(plan_sweep(tasks, std::move(residency_), {}, cache_));
  }

  void follow(SweepPlan plan) {
    for (const Step& step : plan.steps) {
      if (step.subject >= live_.end) continue;
      if (step.kind == Step::Kind::load) moved_.up += static_cast<double>(step.place.size());
      if (step.kind == Step::Kind::store) moved_.down += static_cast<double>(step.place.size());
    }
    residency_ = std::move(plan.residency);
  }

  const ProblemSize& problem_;
  const Blocking& blocking_;
  std::vector<StripShape> strips_;
  Range live_;
  Range cache_;
  Residency residency_;
  Moved moved_;
};

}  // namespace

std::optional<Moved> rehearse_dense_to_band(const ProblemSize& problem, const Blocking& blocking, Index arena) {
  // More tasks than this would hold up a dry run, and their strips are small enough for the formula.
  constexpr Index most_tasks = 100'000;
  if (ceil_div(problem.n, blocking.tile) > most_tasks / ceil_div(problem.n, blocking.wide_band)) return std::nullopt;
  return Rehearsal(problem, blocking, arena).run();
}

}  // namespace eigenstream
