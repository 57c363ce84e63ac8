#include "solver/iterative/search.hpp"

#include <utility>

#include "ooc/tiles/collectives.hpp"
#include "solver/check/check.hpp"

namespace eigenstream {
namespace {

/// The sum of the squares of 8 Gaussian numbers is below this with a probability of 2.5·10⁻⁷.
constexpr double unlikely_weight = 0.1;
static_assert(probe_count == 8);

/// One start vector's polynomials, at the limit.
struct Recurrence {
  double start_squares = 0;
  double previous = 0;
  double current = 1;
  double squares = 1;
  double beta = 0;
  bool ended = false;

  /// Bounds the square of the start vector's component along any eigenvector beyond the limit.
  double weight() const { return ended ? 0 : start_squares / squares; }
};

class Searcher {
 public:
  Searcher(Context& context, const SearchBuffers& buffers, const Search& search)
      : context_(context), queue_(context.compute()), buffers_(buffers), search_(search) {}

  Beyond run() {
    start();
    Beyond found = Beyond::unknown;
    for (Index steps = 0; found == Beyond::unknown && steps < search_.most_steps; ++steps) found = step();
    if (found == Beyond::none) return found;
    copy(queue_, buffers_.filtered, buffers_.next);
    scale_into(buffers_.next, buffers_.filtered, [](const Recurrence& r) { return 1 / std::sqrt(r.squares); });
    return found;
  }

 private:
  using Weight = std::function<double(const Recurrence&)>;

  void start() {
    fill_random(context_, queue_, buffers_.next, search_.seed);
    deflate_next();
    const auto squares = inner_products(buffers_.next, buffers_.next);
    for (Index i = 0; i < probe_count; ++i) recurrences_[i] = {.start_squares = squares[i], .ended = squares[i] == 0};
    fill_zero(queue_, buffers_.previous);
    scale_into(buffers_.next, buffers_.current, [](const Recurrence& r) { return 1 / std::sqrt(r.start_squares); });
    copy(queue_, buffers_.current, buffers_.filtered);
  }

  Beyond step() {
    broadcast(context_, queue_, buffers_.current, 0);
    search_.multiply(buffers_.current, buffers_.next);
    add(buffers_.previous, buffers_.next, [](const Recurrence& r) { return -r.beta; });
    const auto alphas = inner_products(buffers_.current, buffers_.next);
    add(buffers_.current, buffers_.next, [&](const Recurrence& r) { return -alphas[&r - recurrences_.data()]; });
    deflate_next();
    const auto squares = inner_products(buffers_.next, buffers_.next);

    bool crossed = false;
    double weight = 0;
    for (Index i = 0; i < probe_count; ++i) {
      Recurrence& r = recurrences_[i];
      if (r.ended) continue;
      const double value = (search_.limit - alphas[i]) * r.current - r.beta * r.previous;
      // A polynomial that is not positive at the limit has a root beyond it, which is a Ritz value.
      crossed = crossed || !(value > 0);
      r.beta = std::sqrt(squares[i]);
      r.ended = value > 0 && r.start_squares * squares[i] < 1e-6 * unlikely_weight * value * value;
      if (r.ended || r.beta == 0) continue;
      r.previous = std::exchange(r.current, value / r.beta);
      r.squares += r.current * r.current;
      weight += r.weight();
    }
    std::swap(buffers_.previous, buffers_.current);
    scale_into(buffers_.next, buffers_.current, [](const Recurrence& r) { return r.beta > 0 ? 1 / r.beta : 0; });
    add(buffers_.current, buffers_.filtered, [](const Recurrence& r) { return r.current; });
    if (crossed) return Beyond::one;
    return weight < unlikely_weight ? Beyond::none : Beyond::unknown;
  }

  /// Twice, since nearly all of a vector may go.
  void deflate_next() const {
    for (int round = 0; round < 2; ++round) search_.deflate(buffers_.next);
  }

  /// Of each column of x with its own of y, as worker 0 finds them.
  std::vector<double> inner_products(AnyConstView x, AnyConstView y) const {
    gemm(queue_, Op::adjoint, Op::plain, 1, x, y, 0, buffers_.products);
    const auto products = fetch(context_, buffers_.products);
    std::vector<double> diagonal(probe_count);
    for (Index i = 0; i < probe_count; ++i) diagonal[i] = products(i, i).re;
    context_.workers().broadcast(diagonal, 0);
    return diagonal;
  }

  void add(AnyConstView from, AnyView to, const Weight& weight) const {
    std::vector<double> weights;
    for (const Recurrence& r : recurrences_) weights.push_back(r.ended ? 0 : weight(r));
    put_real_column(context_, weights, buffers_.weights);
    add_scaled(queue_, from, to, 1, buffers_.weights);
  }

  void scale_into(AnyConstView from, AnyView to, const Weight& weight) const {
    fill_zero(queue_, to);
    add(from, to, weight);
  }

  Context& context_;
  Queue& queue_;
  SearchBuffers buffers_;
  const Search& search_;
  std::array<Recurrence, probe_count> recurrences_;
};

}  // namespace

SearchBuffers::SearchBuffers(Layout& layout, Index n, ScalarType type)
    : previous(layout.take(n, probe_count, type)),
      current(layout.take(n, probe_count, type)),
      next(layout.take(n, probe_count, type)),
      filtered(layout.take(n, probe_count, type)),
      products(layout.take(probe_count, probe_count, type)),
      weights(layout.take(probe_count, 1, real_type_of(type))) {}

Beyond search_beyond(Context& context, const SearchBuffers& buffers, const Search& search) {
  return Searcher(context, buffers, search).run();
}

}  // namespace eigenstream
