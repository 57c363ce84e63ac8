#include "bindings/c/same_entries.hpp"

#include <fmt/core.h>

#include <random>

#include "bindings/c/arrays.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream::library {
namespace {

/// Randomly weighted sums of an array's columns, which are dealt round.
class Sketch {
 public:
  static constexpr Index sum_count = 1024;

  Sketch() : weights_(weight_count) {
    std::mt19937_64 random(weight_count);
    for (double& weight : weights_) {
      const std::uint64_t bits = random();
      weight = std::ldexp(static_cast<double>((bits >> 32U) | (1ULL << 31U)), -32) * ((bits & 1U) != 0 ? unit : -unit);
    }
  }

  /// `first_col` counts the columns of the items before it.
  void add(const Source& matrix, Part part, Index first_col) {
    constexpr Index side = 256;
    const MatrixInfo& info = matrix.info();
    const Index reals = is_complex_type(info.type) ? 2 : 1;
    block_.resize(reals * std::min(side, info.rows) * std::min(side, info.cols));
    for (const Range cols : split({0, info.cols}, side)) {
      for (const Range rows : split({0, info.rows}, side)) {
        matrix.read(rows.begin, cols.begin,
                    {reinterpret_cast<std::byte*>(block_.data()), rows.size(), cols.size(), rows.size(),
                     make_scalar_type(reals == 2, false)});
        for (Index col = cols.begin; col < cols.end; ++col) {
          const Range read =
              intersect(rows, {part == Part::lower ? col : 0, part == Part::upper ? col + 1 : info.rows});
          const double* column = &block_[reals * (col - cols.begin) * rows.size()];
          double sum = 0;
          for (Index k = reals * read.begin; k < reals * read.end; ++k) {
            const double entry = column[k - (reals * rows.begin)];
            if (!std::isfinite(entry)) continue;
            sum += weights_[k % weight_count] * entry;
            largest_ = std::max(largest_, std::abs(entry));
          }
          sums[(first_col + col) % sum_count] += sum * (weights_[(first_col + col) % weight_count] / unit);
        }
      }
    }
  }

  /// How far apart two sums of so many entries may be, if each entry is rounded some tens of times.
  double tolerance(Index entries, ScalarType type) const {
    return 64 * epsilon_of(type) * std::sqrt(static_cast<double>(entries)) * unit * largest_;
  }

  std::vector<long double> sums = std::vector<long double>(sum_count);

 private:
  static constexpr Index weight_count = 8191;
  static constexpr double unit = 0x1p-10;  ///< keeps the sum of a block's column finite

  std::vector<double> weights_;
  std::vector<double> block_;
  double largest_ = 0;
};

}  // namespace

void require_same_entries(Communicator& processes, const eigenstream_array& array, const std::string& name) {
  const Strided memory(array, name);
  if (memory.entries() == 0) return;
  const bool stack = memory.dimensions == 3;
  eigenstream_array item = array;
  if (stack) {
    item.dimensions = 2;
    std::copy_n(array.shape + 1, 2, item.shape);
    std::copy_n(array.strides + 1, 2, item.strides);
  }
  Sketch sketch;
  const Index items = stack ? memory.shape[0] : 1;
  const Index cols = memory.shape[stack ? 2 : 1];
  for (Index k = 0; k < items; ++k) {
    item.data = memory.data + (k * memory.strides[0] * memory.element.size);
    sketch.add(*open_matrix(&item, name, {}), triangle_of(array), k * cols);
  }

  std::vector<long double> first = sketch.sums;
  processes.broadcast(first, 0);
  const double tolerance = sketch.tolerance(memory.shape[stack ? 1 : 0] * ceil_div(items * cols, Sketch::sum_count),
                                            memory.element.scalar());
  together(processes, [&] {
    if (std::ranges::equal(first, sketch.sums, [&](auto a, auto b) { return std::abs(a - b) <= tolerance; })) return;
    throw usage_error(fmt::format("{} has different entries on ranks 0 and {}", name, processes.rank()),
                      "all ranks solve one problem together: give them the same input, or each a context without a "
                      "communicator");
  });
}

}  // namespace eigenstream::library
