#include "ooc/io/shape.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

constexpr Index most_entries = Index{1} << 56;

}  // namespace

void check_shape(const std::string& name, Shape shape) {
  constexpr Index longest_side = std::numeric_limits<std::int32_t>::max();
  const std::string subject = fmt::format("{} is {} x {}", name, shape.rows, shape.cols);
  if (shape.rows < 1 || shape.cols < 1) throw usage_error(subject + ", so it has no entries");
  if (std::max(shape.rows, shape.cols) > longest_side || shape.rows * shape.cols > most_entries) {
    throw usage_error(fmt::format("{}, beyond the limits of {} on a side and 2^56 entries", subject, longest_side),
                      "check its header or sizes");
  }
}

Index count_entries(const std::string& name, const std::vector<Index>& dimensions) {
  Index entries = 1;
  for (const Index length : dimensions) {
    if (length > most_entries / entries) {
      throw usage_error(
          fmt::format("{} has the shape {}, beyond the limit of 2^56 entries", name, format_shape(dimensions)),
          "check its header or sizes");
    }
    entries *= std::max<Index>(length, 1);  // an empty axis does not excuse the others
  }
  return std::ranges::count(dimensions, 0) > 0 ? 0 : entries;
}

std::string format_shape(const std::vector<Index>& dimensions) {
  std::string lengths;
  for (const Index length : dimensions) lengths += fmt::format("{}{}", lengths.empty() ? "" : ", ", length);
  return fmt::format("({}{})", lengths, dimensions.size() == 1 ? "," : "");
}

Shape flat_shape(const std::string& name, const std::vector<Index>& dimensions, Order order) {
  Index count = 1;
  Index first = 1;
  for (const Index length : dimensions) {
    check_shape(name, {count, length});
    count *= length;
    if (first == 1) first = length;
  }
  check_shape(name, {count, 1});
  return order == Order::row_major ? Shape{count, 1} : Shape{first, count / first};
}

Shape matrix_shape(const std::string& name, std::vector<Index> dimensions) {
  std::string written;
  for (const Index length : dimensions) written += fmt::format("{}{}", written.empty() ? "" : " x ", length);
  while (dimensions.size() > 2) {
    const auto unit = std::ranges::find(dimensions, 1);
    if (unit == dimensions.end()) {
      throw usage_error(fmt::format("{} is a {} array, not a matrix", name, written),
                        "save one 2-D slice of it, or give svd its --snapshot-axis");
    }
    dimensions.erase(unit);
  }
  dimensions.resize(2, 1);
  return {dimensions[0], dimensions[1]};
}

}  // namespace eigenstream
