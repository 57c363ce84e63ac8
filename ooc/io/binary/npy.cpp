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

Index number_bytes(const File& file, const ArrayForm& form) {
  return count_entries(file.path(), form.shape) * form.element.size;
}

bool holds_array(const File& file, const ArrayForm& form) {
  const std::string header = make_npy_header(form);
  return file.size() == std::ssize(header) + number_bytes(file, form) &&
         file.read_text(0, std::ssize(header)) == header;
}

}  // namespace

std::string make_npy_header(const ArrayForm& form) {
  const auto& [element, order, shape] = form;
  const std::string dictionary =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': {}, 'shape': {}, }}", element.kind, element.size,
                  order == Order::column_major ? "True" : "False", format_shape(shape));
  constexpr Index preamble = 10;
  const Index length = round_up(preamble + std::ssize(dictionary) + 1, 64) - preamble;
  return fmt::format("{}\x01{}{}{}{:<{}}\n", npy_magic, '\0', static_cast<char>(length), '\0', dictionary, length - 1);
}

NpyHeader read_npy_header(const std::string& name, Index size, const ReadText& text) {
  const auto [header, data_start] = read_dictionary(name, size, text);
  return {{header.element(), header.order(), header.shape()}, data_start};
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
  const NpyHeader header = read_npy_header(file);
  const auto& [element, order, dimensions] = static_cast<const ArrayForm&>(header);
  const Shape shape = flatten ? flat_shape(name, dimensions, order) : matrix_shape(name, dimensions);
  const FileLayout layout{.rows = shape.rows, .cols = shape.cols, .element = element, .order = order};
  MatrixInfo info = describe(name, "npy", layout);
  info.dimensions = dimensions;
  if (const Index held = file.size() - header.data_start; held < layout.bytes()) {
    throw usage_error(fmt::format("{} is truncated: {} takes {} bytes, and it holds {}", name, summarize(layout),
                                  layout.bytes(), held),
                      "copy or save the file again");
  }
  return dense_source(std::move(info), layout, std::make_unique<FileBytes>(std::move(file), header.data_start));
}

NpySink::NpySink(const fs::path& path, const ArrayForm& form, Start start)
    : file_(partial_path(path), start == Start::fresh ? File::Mode::create : File::Mode::update),
      element_(form.element),
      rows_(form.order == Order::column_major ? form.shape.front()
                                              : count_entries(path, {form.shape.begin() + 1, form.shape.end()})) {
  const std::string header = make_npy_header(form);
  data_start_ = std::ssize(header);
  if (start == Start::fresh) {
    file_.write(0, std::as_bytes(std::span(header)));
    file_.resize(data_start_ + number_bytes(file_, form));
    file_.sync();  // other nodes see a network file only once it is flushed
  } else if (!holds_array(file_, form)) {
    throw usage_error(fmt::format("{} is not the unfinished {} array of shape {} that was expected",
                                  file_.path().string(), element_.name(), format_shape(form.shape)),
                      "start again with --force");
  }
}

bool NpySink::was_started(const fs::path& path, const ArrayForm& form) {
  return fs::exists(partial_path(path)) && holds_array(File(partial_path(path), File::Mode::update), form);
}

void NpySink::write(Index row, Index col, AnyConstView block) {
  if (block.empty()) return;
  if (Element::of(block.type) != element_) throw std::logic_error("a block does not have its file's type");
  const Index size = element_.size;
  const Index together = block.rows == rows_ && block.ld == rows_ ? block.cols : 1;
  for (Index j = 0; j < block.cols; j += together) {
    write_bytes((row + (col + j) * rows_) * size,
                std::span(block.data + j * block.ld * size, block.rows * together * size));
  }
}

void NpySink::set_shape(const std::vector<Index>& shape) const {
  const std::string header = make_npy_header({element_, Order::row_major, shape});
  // Headers are padded, and every shape of two or three axes comes to the same length.
  if (std::ssize(header) != data_start_) throw std::logic_error("a new shape would move a file's numbers");
  file_.write(0, std::as_bytes(std::span(header)));
}

}  // namespace eigenstream
