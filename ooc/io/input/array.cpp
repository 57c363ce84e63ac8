#include "ooc/io/input/array.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/io/binary/fortran.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/io/input/flatten.hpp"
#include "ooc/io/input/gallery.hpp"
#include "ooc/io/scientific/variables.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {
namespace {

/// The entries of a single column, in its own type.
class ColumnBytes final : public Bytes {
 public:
  explicit ColumnBytes(std::unique_ptr<Source> column) : column_(std::move(column)) {}

  void read(Index offset, std::span<std::byte> bytes) const override {
    const ScalarType type = column_->info().type;
    const Index count = std::ssize(bytes) / size_of(type);
    column_->read(offset / size_of(type), 0, {bytes.data(), count, 1, count, type});
  }

 private:
  std::unique_ptr<Source> column_;
};

StoredArray matrix_as_array(const std::string& input, ReadOptions options) {
  options.host_bytes /= 2;
  options.hints.snapshot_axis.reset();
  auto matrix = open_source(input, options);
  MatrixInfo info = matrix->info();
  info.dimensions = has_one_axis(info) ? std::vector{info.rows} : std::vector{info.rows, info.cols};
  auto column = flattened(std::move(matrix), options);
  info.decoded = column->info().decoded;
  const Element element = Element::of(info.type);
  return {std::move(info), element, Order::row_major, std::make_unique<ColumnBytes>(std::move(column))};
}

NpyHeader described_header(const std::string& name, const Hints& hints, Order usual_order) {
  if (hints.shape.empty() || !hints.element) {
    throw usage_error(name + " is binary, and does not say what shape and type it holds",
                      "describe it as in --shape 1000x9x8 --dtype float64");
  }
  return {{*hints.element, hints.order.value_or(usual_order), hints.shape}, hints.offset.value_or(0)};
}

StoredArray open_binary_array(const std::string& name, Format format, const Hints& hints) {
  File file(name, File::Mode::read);
  const bool npy = format == Format::npy;
  const bool fortran = format == Format::fortran;
  const NpyHeader header =
      npy ? read_npy_header(file) : described_header(name, hints, fortran ? Order::column_major : Order::row_major);
  StoredArray array{describe_array(name, std::string(format_name(format)), header.shape, header.element, header.order),
                    header.element, header.order};
  const Index needed = count_entries(name, header.shape) * header.element.size;
  const std::string summary = fmt::format("a {} array of shape {}", header.element.name(), format_shape(header.shape));
  if (fortran) {
    array.bytes = open_records(std::move(file), hints, needed, summary, array.element);
    return array;
  }
  if (const Index held = file.size() - header.data_start; npy ? held < needed : held != needed) {
    throw usage_error(fmt::format("{} holds {} bytes of numbers, but {} takes {}", name, held, summary, needed),
                      npy ? "it is truncated: copy or save it again" : "check --shape, --dtype and --offset");
  }
  array.bytes = std::make_unique<FileBytes>(std::move(file), header.data_start);
  return array;
}

}  // namespace

StoredArray open_array(const std::string& input, const ReadOptions& options) {
  if (input.starts_with(gallery_prefix)) return matrix_as_array(input, options);
  const Hints& hints = options.hints;
  const Format format = format_of(input, hints);
  if (holds_variables(format)) {
    if (auto array = open_variable_array(split_input_name(input), format, options)) return std::move(*array);
  }
  if (hints.packed != Part::whole && hints.shape.size() > 2) {
    throw usage_error("--packed does not apply to a stack", "store both triangles of each item");
  }
  const bool binary = format == Format::npy || format == Format::raw || format == Format::fortran;
  return binary && hints.packed == Part::whole ? open_binary_array(input, format, hints)
                                               : matrix_as_array(input, options);
}

}  // namespace eigenstream
