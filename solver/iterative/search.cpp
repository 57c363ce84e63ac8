#include "solver/iterative/search.hpp"

#include <utility>

#include "ooc/tiles/collectives.hpp"
#include "solver/iterative/orthonormal.hpp"
#include "solver/iterative/thin.hpp"

namespace eigenstream {
namespace {

/// The sum of the squares of this many Gaussian numbers is below the result with a probability under 5·10⁻⁷.
constexpr double unlikely_weight(Index probes) { return probes >= 8 ? 0.1 : 2e-3; }

/// If less of a vector's square is left by its deflation, rounding errors count, and it is deflated again.
constexpr double safe_remainder = 1e-2;

/// One start vector's polynomials, at the limit.
struct Polynomials {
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
      : context_(context),
        queue_(context.compute()),
        buffers_(buffers),
        search_(search),
        probes_(buffers.next.cols),
        recurrences_(probes_) {}

  Beyond run() {
    start();
    Beyond found = Beyond::unknown;
    for (Index steps = 0; found == Beyond::unknown && steps < search_.most_steps; ++steps) found = step();
    if (found == Beyond::none) return found;
    scale(buffers_.filtered, [](const Polynomials& r) { return 1 / std::sqrt(r.squares); });
    return found;
  }

 private:
  using Weight = std::function<double(const Polynomials&)>;

  void start() {
    draw_columns(context_, buffers_.current, search_.seed, search_.first_row.value_or(0));
    const auto squares = deflate(buffers_.current, column_products(buffers_.current, buffers_.current));
    for (Index i = 0; i < probes_; ++i) recurrences_[i] = {.start_squares = squares[i], .ended = squares[i] == 0};
    fill_zero(queue_, buffers_.previous);
    scale(buffers_.current, [](const Polynomials& r) { return 1 / std::sqrt(r.start_squares); });
    copy(queue_, buffers_.current, buffers_.filtered);
  }

  Beyond step() {
    if (!search_.first_row) broadcast(context_, queue_, buffers_.current, 0);
    search_.multiply(buffers_.current, buffers_.next);
    add(buffers_.previous, buffers_.next, [](const Polynomials& r) { return -r.beta; });
    const auto alphas = column_products(buffers_.current, buffers_.next);
    add(buffers_.current, buffers_.next, [&](const Polynomials& r) { return -alphas[&r - recurrences_.data()]; });
    // The matrix's norm bounds what a unit vector has become.
    const auto squares = deflate(buffers_.next, std::vector<double>(probes_, 1));

    bool crossed = false;
    double weight = 0;
    for (Index i = 0; i < probes_; ++i) {
      Polynomials& r = recurrences_[i];
      if (r.ended) continue;
      const double value = (search_.limit - alphas[i]) * r.current - r.beta * r.previous;
      // A polynomial that is not positive at the limit has a root beyond it, which is a Ritz value.
      crossed = crossed || !(value > 0);
      r.beta = std::sqrt(squares[i]);
      r.ended = value > 0 && r.start_squares * squares[i] < 1e-6 * unlikely_weight(probes_) * value * value;
      if (r.ended || r.beta == 0) continue;
      r.previous = std::exchange(r.current, value / r.beta);
      r.squares += r.current * r.current;
      weight += r.weight();
    }
    std::swap(buffers_.previous, buffers_.current);
    std::swap(buffers_.current, buffers_.next);
    scale(buffers_.current, [](const Polynomials& r) { return r.beta > 0 ? 1 / r.beta : 0; });
    add(buffers_.current, buffers_.filtered, [](const Polynomials& r) { return r.current; });
    if (crossed) return Beyond::one;
    return weight < unlikely_weight(probes_) ? Beyond::none : Beyond::unknown;
  }

  /// From bounds on the squares of x's lengths. Returns what they become.
  std::vector<double> deflate(AnyView x, const std::vector<double>& before) const {
    search_.deflate(x);
    auto after = column_products(x, x);
    if (std::ranges::equal(before, after, [](double old, double left) { return left >= safe_remainder * old; }))
      return after;
    search_.deflate(x);
    return column_products(x, x);
  }

  /// Of each column of x with its own of y.
  std::vector<double> column_products(AnyConstView x, AnyConstView y) const {
    if (search_.first_row) {
      inner_products(context_, x, y, buffers_.products, buffers_.sums);
    } else {
      multiply_across(queue_, x, y, buffers_.products, buffers_.sums);
    }
    const auto products = fetch(context_, buffers_.products);
    std::vector<double> diagonal(probes_);
    for (Index i = 0; i < probes_; ++i) diagonal[i] = products(i, i).re;
    if (!search_.first_row) context_.workers().broadcast(diagonal, 0);
    return diagonal;
  }

  void put_weights(const Weight& weight) const {
    std::vector<double> weights;
    for (const Polynomials& r : recurrences_) weights.push_back(r.ended ? 0 : weight(r));
    put_real_column(context_, weights, buffers_.weights);
  }

  void add(AnyConstView from, AnyView to, const Weight& weight) const {
    put_weights(weight);
    add_scaled(queue_, from, to, 1, buffers_.weights);
  }

  void scale(AnyView x, const Weight& weight) const {
    put_weights(weight);
    scale_columns(queue_, x, buffers_.weights);
  }

  Context& context_;
  Queue& queue_;
  SearchBuffers buffers_;
  const Search& search_;
  Index probes_;
  std::vector<Polynomials> recurrences_;
};

}  // namespace

SearchBuffers::SearchBuffers(Layout& layout, Index rows, Index probes, ScalarType type)
    : previous(layout.take(rows, probes, type)),
      current(layout.take(rows, probes, type)),
      next(layout.take(rows, probes, type)),
      filtered(layout.take(rows, probes, type)),
      products(layout.take(probes, probes, type)),
      weights(layout.take(probes, 1, real_type_of(type))),
      sums(take_thin_sums(layout, rows, type)) {}

SearchBuffers SearchBuffers::in_precision_of(ScalarType type) const {
  SearchBuffers same = *this;
  for (AnyView* view : {&same.previous, &same.current, &same.next, &same.filtered, &same.products}) view->type = type;
  same.weights.type = real_type_of(type);
  return same;
}

Beyond search_beyond(Context& context, const SearchBuffers& buffers, const Search& search) {
  return Searcher(context, buffers, search).run();
}

}  // namespace eigenstream
