#include "ooc/io/export/print.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <charconv>

#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/slabs.hpp"
#include "ooc/io/text/cells.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

constexpr Index numbers_per_task = 16384;

class TextFile {
 public:
  TextFile(fs::path path, bool compressed)
      : path_(std::move(path)), stream_(gzopen(path_.c_str(), compressed ? "wb1e" : "wbTe"), gzclose) {
    if (!stream_) fail();
  }

  void append(const std::string& text) {
    if (gzfwrite(text.data(), 1, text.size(), stream_.get()) != text.size()) fail();
  }

  void close() {
    if (gzclose(stream_.release()) != Z_OK) fail();
  }

 private:
  [[noreturn]] void fail() const {
    throw machine_error(fmt::format("cannot write {}: {}", path_.string(), std::generic_category().message(errno)));
  }

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> stream_;
};

/// A whole number gets ".0", so that no row or column passes for a numbering when it is read back.
template <std::floating_point R>
void append_number(std::string& text, R number) {
  std::array<char, 32> digits;
  const std::string_view printed(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  text += printed;
  if (std::ranges::all_of(printed, [](char c) { return c == '-' || (c >= '0' && c <= '9'); })) text += ".0";
}

/// Appends the entries of one column with `separator` between them, and ends the line.
void append_numbers(std::string& text, AnyView column, char separator) {
  dispatch(column.type, [&]<Scalar T>() {
    for (Index i = 0; i < column.rows; ++i) {
      const T entry = column.as<T>()(i, 0);
      append_number(text, real(entry));
      if constexpr (is_complex<T>) append_number(text += ' ', imag(entry));
      text += i + 1 < column.rows ? separator : '\n';
    }
  });
}

/// `print_line` runs on several threads; its texts are written in order.
void print_lines(const Source& source, Order order, TextFile file, const std::string& header,
                 const WriteOptions& options,
                 const std::function<void(std::string& text, Index line, AnyView column)>& print_line) {
  file.append(header);
  std::vector<std::string> texts(options.threads);
  for_each_slab(source, order, options, [&](Index first, AnyView slab) {
    const Index lines_per_task = ceil_div(numbers_per_task, slab.rows);
    for (const Range round : split({0, slab.cols}, lines_per_task * options.threads)) {
      const auto tasks = split(round, lines_per_task);
      run_in_parallel(options.threads, std::ssize(tasks), [&](Index k) {
        texts[k].clear();
        for (Index j = tasks[k].begin; j < tasks[k].end; ++j)
          print_line(texts[k], first + j, slab({0, slab.rows}, {j, j + 1}));
      });
      for (std::size_t k = 0; k < tasks.size(); ++k) file.append(texts[k]);
    }
  });
  file.close();
}

}  // namespace

TableStyle labelled_style(const std::vector<std::string>& labels, Index cols, char delimiter) {
  TableStyle style{delimiter};
  if (labels.empty()) return style;
  const bool pairs =
      std::ranges::all_of(labels, [](const auto& label) { return std::ranges::count(label, '\t') == 1; });
  style.header = pairs ? std::string(1, delimiter) : "";
  for (Index j = 0; j < cols; ++j) style.header += fmt::format("{}V{}", delimiter, j + 1);
  style.header += '\n';
  style.prefix = [&labels, pairs, delimiter](Index row) {
    if (!pairs) return label_to_cell(labels[row]) + delimiter;
    const auto ids = split_at(labels[row], '\t');
    return label_to_cell(ids[0]) + delimiter + label_to_cell(ids[1]) + delimiter;
  };
  return style;
}

void print_table(const Source& source, const fs::path& path, const TableStyle& style, const WriteOptions& options) {
  print_lines(source, Order::row_major, {path, style.compressed}, style.header, options,
              [&](std::string& text, Index row, AnyView numbers) {
                if (style.prefix) text += style.prefix(row);
                append_numbers(text, numbers, style.delimiter);
              });
}

void print_matrix_market(const Source& source, const fs::path& path, bool compressed, const WriteOptions& options) {
  const MatrixInfo& info = source.info();
  const bool complex = is_complex_type(options.type);
  const std::string header = fmt::format("%%MatrixMarket matrix array {} {}\n{} {}\n", complex ? "complex" : "real",
                                         !info.hermitian ? "general"
                                         : complex       ? "hermitian"
                                                         : "symmetric",
                                         info.rows, info.cols);
  print_lines(source, Order::column_major, {path, compressed}, header, options,
              [&](std::string& text, Index col, AnyView numbers) {
                append_numbers(text, numbers({info.hermitian ? col : 0, info.rows}, {0, 1}), '\n');
              });
}

}  // namespace eigenstream
