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

struct ArrayForm {
  Element element;
  Order order = Order::row_major;
  std::vector<Index> shape;
};

struct NpyHeader : ArrayForm {
  Index data_start = 0;
};

NpyHeader read_npy_header(const File& file);

/// All that comes before the numbers.
std::string make_npy_header(const ArrayForm& form);

/// A 1-D array is one column. With `flatten`, the shape is `flat_shape`.
std::unique_ptr<Source> open_npy(const std::filesystem::path& path, bool flatten = false);

/// Writes an array under partial_path(path), as the matrix whose columns follow one another in the file: the array
/// itself in Fortran order, and in C order the one whose column k is a[k]. Several processes may write disjoint blocks:
/// one starts `fresh`, and once it has, the others `attach`. Each then calls share().
class NpySink : public Sink {
 public:
  enum class Start : std::uint8_t {
    fresh,
    attach,  ///< keeps what the partial file holds; throws unless it is there, with this form
  };

  NpySink(const std::filesystem::path& path, const ArrayForm& form, Start start = Start::fresh);

  /// Whether an earlier writer of this array has left a file to attach to.
  static bool was_started(const std::filesystem::path& path, const ArrayForm& form);

  void write(Index row, Index col, AnyConstView block) override;
  void flush() override { file_.sync(); }
  void share() { file_.share(); }

  /// For a stream in C order, whose length is known only at its end.
  void set_shape(const std::vector<Index>& shape) const;

 protected:
  /// `offset` counts from the first number.
  virtual void write_bytes(Index offset, std::span<const std::byte> bytes) { file_.write(data_start_ + offset, bytes); }

  File file_;
  Element element_;
  Index rows_;
  Index data_start_ = 0;
};

}  // namespace eigenstream
