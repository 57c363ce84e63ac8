#include "ooc/io/input/weights.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/io/input/snapshots.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {
namespace {

/// Equal counts are not enough: weights of the shape (lon, lat) would land on the wrong cells of a (lat, lon) grid.
bool fits_entry_by_entry(const std::vector<Index>& given, const std::vector<Index>& snapshot) {
  const auto a = long_axes(given);
  const auto b = long_axes(snapshot);
  return a == b || (std::min(a.size(), b.size()) <= 1 && count_entries("", a) == count_entries("", b));
}

/// A vector is not broadcast: on a square grid nothing says which axis it means.
bool broadcasts(const std::vector<Index>& given, const std::vector<Index>& snapshot) {
  const auto fits = [](Index length, Index wanted) { return length == wanted || length == 1; };
  return given.size() >= 2 && given.size() <= snapshot.size() &&
         std::equal(given.rbegin(), given.rend(), snapshot.rbegin(), fits);
}

}  // namespace

std::vector<double> row_weights(const Source& column, const MatrixInfo& matrix) {
  const MatrixInfo& info = column.info();
  const std::vector<Index> shape = info.dimensions.empty() ? std::vector{info.rows} : info.dimensions;
  const std::vector<Index> snapshot = snapshot_shape(matrix);
  if (is_complex_type(info.type))
    throw usage_error(fmt::format("the weights {} are complex", info.name), "give real ones");
  const bool one_each = fits_entry_by_entry(shape, snapshot);
  if (!one_each && !broadcasts(shape, snapshot)) {
    throw usage_error(fmt::format("the weights {} have the shape {}, and a snapshot of {} has the shape {}", info.name,
                                  format_shape(shape), matrix.name, format_shape(snapshot)),
                      fmt::format("give them that shape, or {} in a row", matrix.rows));
  }
  std::vector<double> given(info.rows);
  column.read(0, 0, View<double>{given.data(), info.rows, 1, info.rows});
  if (one_each) return given;

  std::vector<double> weights(matrix.rows);
  for (Index row = 0; row < matrix.rows; ++row) {
    Index place = 0;
    Index stride = 1;
    Index rest = row;
    for (auto own = shape.rbegin(), full = snapshot.rbegin(); own != shape.rend(); stride *= *own++, rest /= *full++) {
      place += rest % *own * stride;
    }
    weights[row] = given[place];
  }
  return weights;
}

std::vector<double> read_weights(const std::string& input, const MatrixInfo& matrix, ReadOptions options) {
  options.hints = {.flatten = true};
  return row_weights(*open_source(input, options), matrix);
}

}  // namespace eigenstream
