// NumPy's .npy files: read in place, and written block by block.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "ooc/io/file.hpp"
#include "ooc/io/layout.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyHeader {
  Element element;
  Order order = Order::row_major;
  std::vector<Index> shape;
  Index data_start = 0;
};

NpyHeader read_npy_header(const File& file);

/// All that comes before the numbers.
std::string make_npy_header(Element element, Order order, const std::vector<Index>& shape);

/// A 1-D array is one column. With `flatten`, the shape is `flat_shape`.
std::unique_ptr<Source> open_npy(const std::filesystem::path& path, bool flatten = false);

/// Writes a matrix in Fortran order, so that a slab of whole columns is one write, under partial_path(path).
/// Several processes may write disjoint blocks: one starts `fresh`, and once it has, the others `attach`. Each then
/// calls share().
class NpySink final : public Sink {
 public:
  enum class Start : std::uint8_t {
    fresh,
    attach,  ///< keeps what the partial file holds; throws unless it is there, with this shape and type
  };

  /// With `transposed` the bytes are the same, and the header makes them a cols × rows matrix in C order.
  NpySink(std::filesystem::path path, Index rows, Index cols, ScalarType type, Start start = Start::fresh,
          bool transposed = false);

  void write(Index row, Index col, AnyConstView block) override;
  void flush() override { file_.sync(); }
  void share() { file_.share(); }

  /// Gives the file its final name. One writer calls it, after all have flushed.
  void commit() const { rename_durably(file_.path(), path_); }

 private:
  std::filesystem::path path_;
  File file_;
  Index rows_;
  ScalarType type_;
  Index data_start_;
};

/// Writes a 1-D array atomically, rounded to `type`.
void write_npy(const std::filesystem::path& path, AnyConstView column, ScalarType type);
void write_npy(const std::filesystem::path& path, std::span<const double> values,
               ScalarType type = ScalarType::float64);

}  // namespace eigenstream
