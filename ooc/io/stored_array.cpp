#include "ooc/io/stored_array.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {

MatrixInfo describe_array(std::string name, std::string format, const std::vector<Index>& dimensions, Element element,
                          Order order) {
  if (count_entries(name, dimensions) == 0) {
    throw usage_error(fmt::format("{} has the shape {}, so it has no entries", name, format_shape(dimensions)));
  }
  return {.name = std::move(name),
          .format = std::move(format),
          .type = element.scalar(),
          .storage = fmt::format("{}, {} order", element.name(), order == Order::row_major ? "C" : "Fortran"),
          .dimensions = dimensions};
}

std::unique_ptr<Source> as_matrix(StoredArray array, bool flatten) {
  MatrixInfo& info = array.info;
  const Shape shape =
      flatten ? flat_shape(info.name, info.dimensions, array.order) : matrix_shape(info.name, info.dimensions);
  check_shape(info.name, shape);
  info.rows = shape.rows;
  info.cols = shape.cols;
  if (std::ssize(info.row_labels) != info.rows) info.row_labels.clear();
  return dense_source(std::move(info), {shape.rows, shape.cols, array.element, array.order}, std::move(array.bytes));
}

}  // namespace eigenstream
