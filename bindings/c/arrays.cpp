#include "bindings/c/arrays.hpp"

#include <fmt/core.h>

#include <cstring>

#include "bindings/c/gpu.hpp"
#include "bindings/c/status.hpp"
#include "ooc/io/file.hpp"
#include "ooc/io/input/snapshots.hpp"
#include "ooc/io/resident.hpp"

namespace eigenstream::library {
namespace {

constexpr int kind_unit = 256;
constexpr int big_endian_flag = 65536;

Element element_of(int code, const std::string& name) {
  const int kind = code / kind_unit % kind_unit;
  const auto element = parse_element(
      fmt::format("{}{}{}", code / big_endian_flag == 1 ? ">" : "", static_cast<char>(kind), code % kind_unit));
  if (!element || code < 0 || code >= 2 * big_endian_flag) {
    throw usage_error(fmt::format("{} has the type {}, which is not one that is read", name, code),
                      "give one such as EIGENSTREAM_FLOAT64");
  }
  return *element;
}

/// Part of a matrix in host memory. Steps count bytes.
struct Patch {
  std::byte* data;
  Index row_step;
  Index col_step;
};

template <std::size_t size>
void copy_entries(Patch from, Patch to, Index rows, Index cols) {
  if (from.row_step == Index{size} && to.row_step == Index{size}) {
    for (Index j = 0; j < cols; ++j) std::memcpy(to.data + j * to.col_step, from.data + j * from.col_step, rows * size);
    return;
  }
  // Rows that lie a power of two apart share one set of the cache, which holds about this many.
  constexpr Index rows_at_once = 8;
  for (Index first = 0; first < rows; first += rows_at_once) {
    const Index end = std::min(rows, first + rows_at_once);
    for (Index j = 0; j < cols; ++j) {
      for (Index i = first; i < end; ++i) {
        std::memcpy(to.data + i * to.row_step + j * to.col_step, from.data + i * from.row_step + j * from.col_step,
                    size);
      }
    }
  }
}

class StridedMatrix final : public Source, public Sink, public MaybeResident {
 public:
  StridedMatrix(const Strided& array, const std::string& name)
      : array_(array),
        size_(array.element.size),
        info_{name, "memory", array.shape[0], array.shape[1], array.element.scalar()} {
    info_.dimensions.assign(array.shape.begin(), array.shape.begin() + array.dimensions);
    if (array.gpu && !runs_along(0) && !runs_along(1)) {
      throw usage_error(name + " is in a GPU's memory, and has gaps in both its rows and its columns",
                        "make it contiguous");
    }
  }

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    if (block.empty()) return;
    if (array_.element == Element::of(block.type)) {
      move(row, col, block.rows, block.cols, {block.data, size_, block.ld * size_}, true);
      return;
    }
    std::vector<std::byte> raw(block.rows * block.cols * size_);
    move(row, col, block.rows, block.cols, {raw.data(), size_, block.rows * size_}, true);
    for (Index j = 0; j < block.cols; ++j) {
      decode(array_.element, &raw[j * block.rows * size_], block.col_range({j, j + 1}));
    }
  }

  void write(Index row, Index col, AnyConstView block) override {
    if (block.empty()) return;
    if (array_.element != Element::of(block.type)) throw std::logic_error("a block does not have its array's type");
    move(row, col, block.rows, block.cols, {const_cast<std::byte*>(block.data), size_, block.ld * size_}, false);
  }

  bool calls_gpu() const override { return array_.gpu.has_value(); }
  AnyView memory() override { return on_host(); }
  AnyConstView entries() const override { return on_host(); }

  ResidentMatrix on_device_of(const Resources& worker) const override {
    if (worker.kind != DeviceKind::cuda || array_.gpu != worker.gpu) return {};
    return {lines_along(runs_along(0) ? 0 : 1), !runs_along(0)};
  }

 private:
  AnyView on_host() const { return array_.gpu ? AnyView{} : lines_along(0); }

  /// With the entries along this axis as its columns, if they have no gaps and are of a working type.
  AnyView lines_along(int axis) const {
    if (!runs_along(axis) || array_.element != Element::of(info_.type)) return {};
    const Index length = array_.shape.at(axis);
    return {array_.data, length, array_.shape.at(1 - axis), std::max(length, array_.strides.at(1 - axis)), info_.type};
  }

  bool runs_along(int axis) const {
    return (array_.strides.at(axis) == 1 || array_.shape.at(axis) <= 1) &&
           (array_.strides.at(1 - axis) >= array_.shape.at(axis) || array_.shape.at(1 - axis) <= 1);
  }

  void copy(Patch from, Patch to, Index rows, Index cols) const {
    constexpr std::array by_size{copy_entries<1>, copy_entries<2>, copy_entries<4>, copy_entries<8>, copy_entries<16>};
    by_size.at(std::ilogb(size_))(from, to, rows, cols);
  }

  /// A GPU's memory passes through a copy in its own order.
  void move(Index row, Index col, Index rows, Index cols, Patch block, bool reading) const {
    const Index row_step = array_.strides[0] * size_;
    const Index col_step = array_.strides[1] * size_;
    const Patch stored{array_.data + row * row_step + col * col_step, row_step, col_step};
    if (!array_.gpu) return reading ? copy(stored, block, rows, cols) : copy(block, stored, rows, cols);

    const bool down = runs_along(0);
    const Index run = (down ? rows : cols) * size_;
    const Index count = down ? cols : rows;
    const Index pitch = std::max(run, down ? col_step : row_step);
    std::vector<std::byte> bytes(run * count);
    const Patch staged{bytes.data(), down ? size_ : run, down ? run : size_};
    if (reading) {
      copy_runs(*array_.gpu, stored.data, pitch, staged.data, run, run, count);
      copy(staged, block, rows, cols);
    } else {
      copy(block, staged, rows, cols);
      copy_runs(*array_.gpu, staged.data, run, stored.data, pitch, run, count);
    }
  }

  Strided array_;
  Index size_;
  MatrixInfo info_;
};

/// Each index along one axis is a column; without such an axis, the whole array is. The last of the other axes runs
/// down a band of rows, and the rest count the bands.
class StridedSnapshots final : public Source {
 public:
  StridedSnapshots(const Strided& array, const std::string& name, std::optional<Index> given_axis)
      : band_(array), info_{name, "memory", array.entries(), 1, array.element.scalar()} {
    info_.dimensions.assign(array.shape.begin(), array.shape.begin() + array.dimensions);
    const Index axis = given_axis ? checked_axis(name, info_.dimensions, *given_axis) : -1;
    if (given_axis) info_ = describe_snapshots(info_, axis);
    band_.shape = {1, info_.cols, 1};
    band_.strides = {1, given_axis ? array.strides.at(axis) : 0, 0};
    for (Index other = 0; other < array.dimensions; ++other) {
      if (other == axis) continue;
      outer_.emplace_back(band_.shape[0], band_.strides[0]);
      band_.shape[0] = array.shape.at(other);
      band_.strides[0] = array.strides.at(other);
    }
    std::ranges::reverse(outer_);
  }

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    if (block.empty()) return;
    const Range rows{row, row + block.rows};
    const Index height = band_.shape[0];
    for (Index number = row / height; number * height < rows.end; ++number) {
      Strided band = band_;
      for (Index rest = number; const auto& [length, stride] : outer_) {
        band.data += rest % length * stride * band.element.size;
        rest /= length;
      }
      const Range part = intersect(rows, Range{0, height} + number * height);
      StridedMatrix(band, info_.name).read(part.begin % height, col, block.row_range(part - row));
    }
  }

 private:
  Strided band_;
  std::vector<std::pair<Index, Index>> outer_;  ///< lengths and strides, the fastest first
  MatrixInfo info_;
};

eigenstream_array view_of(int type, const void* data, int dimensions, std::array<Index, 3> shape,
                          std::array<Index, 3> strides) {
  eigenstream_array array{.data = const_cast<void*>(data), .type = type, .dimensions = dimensions};
  std::ranges::copy(shape, array.shape);
  std::ranges::copy(strides, array.strides);
  return array;
}

}  // namespace

int type_code(Element element) { return (element.kind * kind_unit) + narrow(element.size); }

void store_as(const std::vector<double>& values, void* to, ScalarType type) {
  const Index count = std::ssize(values);
  if (count == 0) return;
  convert(View<const double>{values.data(), count, 1, count}, {static_cast<std::byte*>(to), count, 1, count, type});
}

Part triangle_of(const eigenstream_array& array) {
  if (array.triangle < EIGENSTREAM_BOTH || array.triangle > EIGENSTREAM_UPPER) {
    throw usage_error(fmt::format("{} is not a triangle", array.triangle), "give one such as EIGENSTREAM_LOWER");
  }
  if (array.triangle == EIGENSTREAM_BOTH) return Part::whole;
  return array.triangle == EIGENSTREAM_LOWER ? Part::lower : Part::upper;
}

Strided::Strided(const eigenstream_array& array, const std::string& name)
    : data(static_cast<std::byte*>(array.data)), element(element_of(array.type, name)), dimensions(array.dimensions) {
  if (dimensions < 1 || dimensions > 3 || (array.memory != EIGENSTREAM_HOST && array.memory != EIGENSTREAM_CUDA) ||
      std::ranges::count(array.reserved, 0) != std::ssize(array.reserved)) {
    throw usage_error(name + " is not the description of an array",
                      "make it with eigenstream_matrix or its like, with a leading dimension of at least its rows");
  }
  std::copy_n(array.shape, dimensions, shape.begin());
  std::copy_n(array.strides, dimensions, strides.begin());
  if (std::ranges::min(shape) < 0) throw usage_error(name + " has a negative length");
  if (entries() == 0) return;
  if (data == nullptr) throw usage_error(name + " has a null pointer for its data");
  if (array.memory == EIGENSTREAM_CUDA) gpu = settled_gpu_of(data);
}

bool Strided::dense() const {
  std::array axes{0, 1, 2};
  std::ranges::sort(axes, {}, [&](int axis) { return strides.at(axis); });
  Index step = 1;
  for (const int axis : axes) {
    if (shape.at(axis) > 1 && strides.at(axis) != step) return false;
    step *= shape.at(axis);
  }
  return true;
}

std::unique_ptr<Source> open_matrix(const eigenstream_array* array, const std::string& name,
                                    const ReadOptions& reading) {
  if (required(array, name).path != nullptr) {
    refresh_path(array->path);
    return open_source(array->path, reading);
  }
  const Strided matrix(*array, name);
  const Hints& hints = reading.hints;
  if (!hints.variable.empty()) throw usage_error(name + " is in memory, so it has no variable to choose");
  if (hints.snapshot_axis || hints.flatten)
    return std::make_unique<StridedSnapshots>(matrix, name, hints.snapshot_axis);
  if (matrix.dimensions > 2) {
    throw usage_error(name + " is a stack, not a matrix", "use a batch function, or give svd its snapshot-axis");
  }
  return std::make_unique<StridedMatrix>(matrix, name);
}

std::unique_ptr<Sink> matrix_sink(const Strided& array) { return std::make_unique<StridedMatrix>(array, "a result"); }

std::span<const Index> index_span(const eigenstream_array* array, const std::string& name) {
  const Strided vector(required(array, name), name);
  if (array->type != EIGENSTREAM_INT64 || vector.dimensions != 1 || vector.gpu || !vector.dense()) {
    throw usage_error(name + " is not a contiguous vector of 64-bit integers in host memory");
  }
  return {reinterpret_cast<const Index*>(vector.data), static_cast<std::size_t>(vector.entries())};
}

extern "C" {

eigenstream_array eigenstream_vector(int type, const void* data, int64_t length) {
  return view_of(type, data, 1, {length}, {1});
}

/// A leading dimension that is too small would be a valid stride, so it is turned into a description that is refused.
eigenstream_array eigenstream_matrix(int type, const void* data, int64_t rows, int64_t cols, int64_t ld) {
  return view_of(type, data, ld < rows ? -1 : 2, {rows, cols}, {1, ld});
}

eigenstream_array eigenstream_stack(int type, const void* data, int64_t count, int64_t rows, int64_t cols) {
  return view_of(type, data, 3, {count, rows, cols}, {rows * cols, cols, 1});
}

eigenstream_array eigenstream_file(const char* path) { return {.path = path}; }

}  // extern "C"
}  // namespace eigenstream::library
