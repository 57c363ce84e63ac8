#include "ooc/io/binary/raw.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {

FileLayout described_layout(const std::string& name, const Hints& hints, Order usual_order) {
  if (hints.shape.empty() || !hints.element) {
    throw usage_error(name + " is binary, and does not say what shape and type it holds",
                      "describe it with --shape and --dtype, as in --shape 5000x5000 --dtype float64");
  }
  if (hints.packed != Part::whole && !hints.order) {
    throw usage_error(name + " may hold its triangle row by row or column by column",
                      "give --order C for rows, or --order F for columns as in LAPACK");
  }
  const Order order = hints.order.value_or(usual_order);
  const bool flat = hints.flatten && hints.packed == Part::whole;
  const Shape shape = flat ? flat_shape(name, hints.shape, order) : matrix_shape(name, hints.shape);
  const FileLayout layout{shape.rows, shape.cols, *hints.element, order, hints.packed};
  check_layout(name, layout);
  return layout;
}

std::unique_ptr<Source> open_raw(const std::filesystem::path& path, const Hints& hints) {
  File file(path, File::Mode::read);
  const FileLayout layout = described_layout(path, hints, Order::row_major);
  const Index offset = hints.offset.value_or(0);
  if (file.size() - offset != layout.bytes()) {
    throw usage_error(fmt::format("{} has {} bytes{}, but {} takes {}", path.string(), file.size(),
                                  offset > 0 ? fmt::format(", of which {} are skipped", offset) : "", summarize(layout),
                                  layout.bytes()),
                      "check --shape, --dtype, --offset and --packed, and that the file is not truncated");
  }
  return dense_source(describe(path, "raw", layout), layout, std::make_unique<FileBytes>(std::move(file), offset));
}

}  // namespace eigenstream
