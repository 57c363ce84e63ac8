#include "ooc/io/input/snapshots.hpp"

#include <fmt/core.h>

#include <utility>

#include "ooc/core/error.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/input/flatten.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {
namespace {

/// Snapshots along a middle axis. Each index of the slower axes gives a band of rows, which is stored by columns.
class BandedSnapshots final : public Source {
 public:
  BandedSnapshots(MatrixInfo info, Element element, Index band_rows, std::unique_ptr<Bytes> bytes)
      : info_(std::move(info)),
        bands_{band_rows, info_.rows / band_rows * info_.cols, element},
        bytes_(std::move(bytes)) {}

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    const auto held = bytes_->hold();
    const Range rows{row, row + block.rows};
    for (Index band = row / bands_.rows; band * bands_.rows < rows.end; ++band) {
      const Range part = intersect(rows, Range{0, bands_.rows} + band * bands_.rows);
      read_dense(bands_, *bytes_, part.begin % bands_.rows, band * info_.cols + col, block.row_range(part - row));
    }
  }

  bool close_between_reads() override { return bytes_->close_between_reads(); }

 private:
  MatrixInfo info_;
  FileLayout bands_;
  std::unique_ptr<Bytes> bytes_;
};

/// With each column flattened in the array's own order.
std::unique_ptr<Source> stored_snapshots(MatrixInfo info, StoredArray array, Index axis) {
  const auto& dimensions = array.info.dimensions;
  const Index before = count_entries(info.name, {dimensions.begin(), dimensions.begin() + axis});
  const Index faster = array.order == Order::column_major ? before : info.rows / before;
  if (faster != 1 && faster != info.rows) {
    return std::make_unique<BandedSnapshots>(std::move(info), array.element, faster, std::move(array.bytes));
  }
  const FileLayout layout{info.rows, info.cols, array.element, faster == 1 ? Order::row_major : Order::column_major};
  return dense_source(std::move(info), layout, std::move(array.bytes));
}

}  // namespace

Index checked_axis(const std::string& name, const std::vector<Index>& dimensions, Index axis) {
  const Index rank = std::ssize(dimensions);
  if (axis >= -rank && axis < rank) return (axis + rank) % rank;
  throw usage_error(fmt::format("{} has the shape {}, and so no axis {}", name, format_shape(dimensions), axis),
                    "give --snapshot-axis an axis counted from 0");
}

MatrixInfo describe_snapshots(MatrixInfo array, Index axis) {
  auto& dimensions = array.dimensions;
  array.storage += fmt::format("{}{} along axis {}", array.storage.empty() ? "" : ", ", format_shape(dimensions), axis);
  array.cols = dimensions.at(axis);
  dimensions.erase(dimensions.begin() + axis);
  array.rows = count_entries(array.name, dimensions);
  dimensions.push_back(array.cols);
  check_shape(array.name, {array.rows, array.cols});
  if (axis == 0 || std::ssize(array.row_labels) != array.rows) array.row_labels.clear();
  return array;
}

std::unique_ptr<Source> snapshots(StoredArray array, Index axis, const ReadOptions& options) {
  axis = checked_axis(array.info.name, array.info.dimensions, axis);
  MatrixInfo info = describe_snapshots(array.info, axis);
  const bool in_c_order = array.order == Order::row_major || long_axes(snapshot_shape(info)).size() <= 1;
  auto stored = stored_snapshots(info, std::move(array), axis);
  if (in_c_order) return stored;
  return spooled_in_c_order(info, std::move(stored), Order::column_major, snapshot_shape(info), options);
}

std::vector<Index> snapshot_shape(const MatrixInfo& matrix) {
  std::vector<Index> shape = matrix.dimensions;
  if (!shape.empty() && shape.back() == matrix.cols) shape.pop_back();
  return count_entries(matrix.name, shape) == matrix.rows && !shape.empty() ? shape : std::vector{matrix.rows};
}

}  // namespace eigenstream
