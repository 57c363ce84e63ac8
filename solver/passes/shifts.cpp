#include "solver/passes/shifts.hpp"

namespace eigenstream {
namespace {

// A pass serves the values from σ / 256 to 32·σ, and up to four times beyond. Both ends cost that factor in
// orthogonality, which the bound's 50·√n leaves room for.
constexpr double reach_below = 256;
constexpr double reach_above = 32;

}  // namespace

Shifts::Shifts(const PencilDiagonals& diagonals) {
  for (std::size_t i = 0; i < diagonals.a.size(); ++i) {
    const double a = diagonals.a[i];
    const double b = diagonals.b[i];
    if (b > 0 && std::isfinite(a / b)) {
      sizes_.push_back(a / b);
    } else if (!(b >= 0 && a > 0)) {
      sizes_.clear();
      return;
    }
  }
  std::ranges::sort(sizes_);
  if (sizes_.empty()) return;
  floor_ = 2 * std::max(-sizes_.front(), 0.0);
  for (double& size : sizes_) size += floor_;
  const auto positive = std::ranges::upper_bound(sizes_, 0.0);
  if (positive == sizes_.end()) {
    sizes_.clear();
    return;
  }
  std::fill(sizes_.begin(), positive, *positive);
  largest_ = sizes_.size() < diagonals.a.size() ? std::numeric_limits<double>::infinity() : sizes_.back();
}

bool Shifts::is_graded(Range wanted, double contrast) const {
  return wanted.end <= finite_count() && largest_ > contrast * sizes_[wanted.begin];
}

double Shifts::covering(Range wanted, double size) const {
  const auto end = std::upper_bound(sizes_.begin(), sizes_.begin() + wanted.end, size * reach_below * reach_above);
  return std::max(floor_, (end == sizes_.begin() ? size : std::max(size, *std::prev(end))) / reach_above);
}

double Shifts::next(Range wanted, double shift, std::optional<double> value, bool overlap_is_definite) const {
  const double least = reach_above * shift;
  const double size = std::max(least, value.value_or(sizes_[wanted.begin]));
  const bool plain_suffices = overlap_is_definite && largest_ <= reach_below * size;
  const bool hopeless = shift > reach_below * sizes_.back();
  return plain_suffices || hopeless ? 0 : std::max(least, covering(wanted, size));
}

Index values_within_reach(std::span<const double> reciprocals, double largest) {
  const auto count_above = [&](double least) {
    return std::ranges::upper_bound(reciprocals, least, std::greater{}) - reciprocals.begin();
  };
  const Index most = count_above(largest / (4 * reach_above));
  if (most == 0 || most == std::ssize(reciprocals)) return most;
  Index best = most;
  for (Index count = std::max<Index>(count_above(largest / reach_above), 1); count < most; ++count) {
    if (reciprocals[count] / reciprocals[count - 1] < reciprocals[best] / reciprocals[best - 1]) best = count;
  }
  return best;
}

}  // namespace eigenstream
