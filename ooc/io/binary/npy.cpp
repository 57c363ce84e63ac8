#include "ooc/io/binary/npy.hpp"

#include <fmt/core.h>

#include <cstring>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/binary/npy_member.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

constexpr Index longest_header = mebibyte;

/// The header's Python dictionary, such as {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }.
class Dictionary {
 public:
  Dictionary(std::string name, std::string text) : name_(std::move(name)), text_(std::move(text)) {
    std::erase_if(text_, [](char c) { return is_blank(c) || c == '\n'; });
    std::ranges::replace(text_, '"', '\'');
  }

  std::string_view type_code() const {
    return value("descr").starts_with('[') ? "structured" : enclosed("descr", '\'', '\'');
  }

  Element element() const {
    const std::string_view code = type_code();
    if (const auto element = parse_element(code)) return *element;
    if (code.ends_with('O')) {
      throw usage_error(
          name_ + " holds pickled Python objects, which are not read",
          "if you trust it, convert it with numpy.save(NEW, numpy.load(OLD, allow_pickle=True).astype(float))");
    }
    throw usage_error(fmt::format("{} holds elements of type {}, which is not read", name_, quote(code)),
                      "save a plain array of floats, complex numbers or integers, as with .astype(float)");
  }

  Order order() const {
    if (value("fortran_order").starts_with("True")) return Order::column_major;
    if (value("fortran_order").starts_with("False")) return Order::row_major;
    throw damaged("fortran_order");
  }

  std::vector<Index> shape() const {
    auto words = split_at(enclosed("shape", '(', ')'), ',');
    if (words.back().empty()) words.pop_back();
    std::vector<Index> shape;
    for (std::string_view word : words) {
      if (word.ends_with('L')) word.remove_suffix(1);  // Python 2's long integers
      const auto length = parse_count(word);
      if (!length) throw damaged("shape");
      shape.push_back(*length);
    }
    return shape;
  }

 private:
  Error damaged(std::string_view key) const {
    return usage_error(fmt::format("the .npy header of {} has no valid '{}'", name_, key), "save the file again");
  }

  /// All that follows the key.
  std::string_view value(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const auto at = text_.find(label);
    if (at == std::string::npos || at != text_.rfind(label)) throw damaged(key);
    return std::string_view(text_).substr(at + label.size());
  }

  std::string_view enclosed(std::string_view key, char open, char close) const {
    const std::string_view rest = value(key);
    const auto end = rest.find(close, 1);
    if (!rest.starts_with(open) || end == std::string_view::npos) throw damaged(key);
    return rest.substr(1, end - 1);
  }

  std::string name_;
  std::string text_;
};

/// With the place where the numbers start.
std::pair<Dictionary, Index> read_dictionary(const std::string& name, Index size, const ReadText& text) {
  const std::string preamble = text(0, 12);
  if (preamble.size() < 12 || !preamble.starts_with(npy_magic) || preamble[6] < 1 || preamble[6] > 3) {
    throw usage_error(name + " does not begin like a .npy file of version 1, 2 or 3", "save it with numpy.save");
  }
  const Index length_size = preamble[6] == 1 ? 2 : 4;
  Index length = 0;
  std::memcpy(&length, &preamble[8], length_size);
  const Index data_start = 8 + length_size + length;
  if (length > longest_header || data_start > size) {
    throw usage_error(fmt::format("{} is truncated or damaged: its header claims to be {} bytes long", name, length),
                      "copy or save the file again");
  }
  return {Dictionary(name, text(8 + length_size, length)), data_start};
}

}  // namespace

std::string make_npy_header(Element element, Order order, const std::vector<Index>& shape) {
  const std::string dictionary =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': {}, 'shape': {}, }}", element.kind, element.size,
                  order == Order::column_major ? "True" : "False", format_shape(shape));
  constexpr Index preamble = 10;
  const Index length = round_up(preamble + std::ssize(dictionary) + 1, 64) - preamble;
  return fmt::format("{}\x01{}{}{}{:<{}}\n", npy_magic, '\0', static_cast<char>(length), '\0', dictionary, length - 1);
}

NpyHeader read_npy_header(const std::string& name, Index size, const ReadText& text) {
  const auto [header, data_start] = read_dictionary(name, size, text);
  return {header.element(), header.order(), header.shape(), data_start};
}

NpyHeader read_npy_header(const File& file) {
  return read_npy_header(file.path().string(), file.size(), std::bind_front(&File::read_text, &file));
}

std::optional<std::vector<Index>> numeric_npy_shape(const std::string& name, Index size, const ReadText& text) {
  const Dictionary header = read_dictionary(name, size, text).first;
  return parse_element(header.type_code()) ? std::optional(header.shape()) : std::nullopt;
}

std::unique_ptr<Source> open_npy(const fs::path& path, bool flatten) {
  File file(path, File::Mode::read);
  const std::string name = path.string();
  const auto [element, order, dimensions, data_start] = read_npy_header(file);
  const Shape shape = flatten ? flat_shape(name, dimensions, order) : matrix_shape(name, dimensions);
  const FileLayout layout{.rows = shape.rows, .cols = shape.cols, .element = element, .order = order};
  MatrixInfo info = describe(name, "npy", layout);
  info.dimensions = dimensions;
  if (const Index held = file.size() - data_start; held < layout.bytes()) {
    throw usage_error(fmt::format("{} is truncated: {} takes {} bytes, and it holds {}", name, summarize(layout),
                                  layout.bytes(), held),
                      "copy or save the file again");
  }
  return dense_source(std::move(info), layout, std::make_unique<FileBytes>(std::move(file), data_start));
}

NpySink::NpySink(fs::path path, Index rows, Index cols, ScalarType type, Start start, bool transposed)
    : path_(std::move(path)),
      file_(partial_path(path_), start == Start::fresh ? File::Mode::create : File::Mode::update),
      rows_(rows),
      type_(type) {
  const std::string header = transposed ? make_npy_header(Element::of(type), Order::row_major, {cols, rows})
                                        : make_npy_header(Element::of(type), Order::column_major, {rows, cols});
  data_start_ = std::ssize(header);
  const Index size = data_start_ + rows * cols * size_of(type);
  if (start == Start::fresh) {
    file_.write(0, std::as_bytes(std::span(header)));
    file_.resize(size);
    file_.sync();  // other nodes see a network file only once it is flushed
  } else if (file_.size() != size || file_.read_text(0, data_start_) != header) {
    throw usage_error(fmt::format("{} is not the unfinished {} x {} {} matrix that was expected", file_.path().string(),
                                  rows, cols, name_of(type)),
                      "start again with --force");
  }
}

void NpySink::write(Index row, Index col, AnyConstView block) {
  if (block.empty()) return;
  const Index size = size_of(type_);
  const auto offset = [&](Index j) { return data_start_ + (row + (col + j) * rows_) * size; };
  if (block.type == type_ && block.rows == rows_ && block.ld == rows_) {
    file_.write(offset(0), std::span(block.data, block.rows * block.cols * size));
    return;
  }
  std::vector<std::byte> column(block.rows * size);
  for (Index j = 0; j < block.cols; ++j) {
    convert(block({0, block.rows}, {j, j + 1}), {column.data(), block.rows, 1, block.rows, type_});
    file_.write(offset(j), column);
  }
}

void write_npy(const fs::path& path, AnyConstView column, ScalarType type) {
  const Index count = column.rows;
  std::string contents = make_npy_header(Element::of(type), Order::column_major, {count});
  const auto data_start = contents.size();
  contents.resize(data_start + count * size_of(type));
  if (count > 0) convert(column, {reinterpret_cast<std::byte*>(&contents[data_start]), count, 1, count, type});
  write_atomically(path, contents);
}

void write_npy(const fs::path& path, std::span<const double> values, ScalarType type) {
  write_npy(path, View<const double>{values.data(), std::ssize(values), 1, std::ssize(values)}, type);
}

}  // namespace eigenstream
