#include "ooc/io/text/text.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/text/cells.hpp"
#include "ooc/io/text/dialect.hpp"
#include "ooc/io/text/genetics.hpp"
#include "ooc/io/text/lines.hpp"
#include "ooc/io/text/margins.hpp"
#include "ooc/io/text/notations.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

constexpr double missing_value = std::numeric_limits<double>::quiet_NaN();

/// Finds the decimal mark from the first number that shows it: "1,5" does, and "1,500" may be fifteen hundred. If
/// all are like that, the mark that is usual with the delimiter is taken, unless whole numbers like "748" stand beside.
class DecimalMark {
 public:
  DecimalMark(std::optional<char> given, char delimiter) : found_(given), delimiter_(delimiter) {}

  void examine(CellReader cells, Index line) {
    if (found_ || !has_marks(cells.rest())) return;
    while (!found_ && !cells.done()) {
      const std::string_view text = cells.take().text;
      const auto at = text.find_first_of(".,");
      hundreds_ = hundreds_ || (text.size() == 3 && parse_count(text));
      if (at == std::string_view::npos || !parse_number(text, text[at])) continue;
      if (!may_group_thousands(text, at) || (delimiter_ == ',' && text[at] == '.')) found_ = text[at];
      usual_seen_ = usual_seen_ || text[at] == usual();
      if (!found_ && doubt_.empty()) std::tie(doubt_, doubt_line_) = std::pair(text, line);
    }
  }

  char mark(const std::string& name) const {
    if (found_ || doubt_.empty()) return found_.value_or('.');
    if (usual_seen_ && !hundreds_) return usual();
    throw line_error(name, doubt_line_, quote(doubt_) + " may have a decimal mark or a thousands separator",
                     fmt::format("give --decimal {}, or save the file without thousands separators",
                                 doubt_.find(',') == std::string::npos ? "point" : "comma"));
  }

 private:
  char usual() const { return delimiter_ == ';' ? ',' : '.'; }

  bool has_marks(std::string_view text) const {
    const auto has = [&](char c) { return text.find(c) != std::string_view::npos; };
    return has('.') || has(delimiter_ == ',' ? '"' : ',');
  }

  static bool may_group_thousands(std::string_view text, std::size_t at) {
    const auto start = text.find_first_not_of("+-");
    return at > start && at - start <= 3 && text[start] != '0' && text.size() == at + 4 &&
           parse_count(text.substr(at + 1));
  }

  std::optional<char> found_;
  char delimiter_;
  bool usual_seen_ = false;
  bool hundreds_ = false;
  std::string doubt_;
  Index doubt_line_ = 0;
};

/// Finds from some of the rows whether the numbers are single precision, written with however many digits.
class SingleRounding {
 public:
  void examine(CellReader cells, Index row) {
    constexpr Index first_rows = 16;
    constexpr Index stride = 64;
    if (!single_ || (row >= first_rows && row % stride != 0)) return;
    double largest = 0;
    while (single_ && !cells.done()) {
      const std::string_view text = cells.take().text;
      const double size = std::abs(parse_number(text).value_or(parse_number(text, ',').value_or(0)));
      const double printing = 5 * std::pow(10.0, -std::min(significant_digits(text), 15.0)) * size;
      single_ = size <= std::numeric_limits<float>::max() &&
                (size < std::numeric_limits<float>::min() || std::abs(size - static_cast<float>(size)) <= printing);
      fractions_ = fractions_ || size != std::floor(size);
      largest = std::max(largest, size);
    }
    if (largest > 0) scale_ = std::min(scale_, largest);
  }

  /// At the scale of the smallest row, so that a few large entries excuse nothing in the others.
  double rounding() const { return single_ && fractions_ ? std::numeric_limits<float>::epsilon() * scale_ : 0; }

 private:
  static double significant_digits(std::string_view text) {
    text = text.substr(0, text.find_first_of("eEdD"));
    text.remove_prefix(std::min(text.find_first_of("123456789"), text.size()));
    return static_cast<double>(std::ranges::count_if(text, [](char c) { return c >= '0' && c <= '9'; }));
  }

  bool single_ = true;
  bool fractions_ = false;
  double scale_ = std::numeric_limits<float>::max();
};

class Table {
 public:
  Table(const fs::path& path, Hints hints, TableOf content)
      : name_(path), content_(content), plink_(find_plink_text(path, hints)) {
    if (plink_) {
      hints.header_lines = hints.header_lines.value_or(0);
      hints.label_columns = hints.label_columns.value_or(0);
      if (plink_->triangle) hints.packed = Part::lower;
    }
    hints_ = hints;
    dialect_ = find_dialect(path, hints);
    dialect_.may_be_list = content == TableOf::matrix;
    layout_ = {.cols = dialect_.width - dialect_.label_columns, .order = Order::row_major, .part = hints.packed};
  }

  /// The first pass: the rows, their labels and the decimal mark.
  MatrixInfo survey() {
    std::vector<std::string> labels;
    DecimalMark decimal(hints_.decimal_point, dialect_.delimiter);
    Margins margins;
    SingleRounding single;
    LineReader reader(name_);
    Index last_line = 0;
    Index empty_columns = longest_line;
    while (const auto line = reader.take_line()) {
      const LineKind kind = kind_of(*line);
      if (kind == LineKind::comment_or_row) throw comment_or_row(*line);
      if (kind == LineKind::commented_row && commented_rows_++ == 0) first_commented_row_ = line->number;
      if (kind != LineKind::row) continue;
      CellReader cells(line->text, dialect_.delimiter);
      if (dialect_.label_columns > 0) labels.push_back(take_label(cells));
      decimal.examine(cells, line->number);
      margins.add(cells, line->number);
      if (layout_.rows < layout_.cols) single.examine(cells, layout_.rows);
      empty_columns = std::min(empty_columns, count_empty_ends(line->text));
      if (layout_.rows++ == 0) first_line_ = line->number;
      last_line = line->number;
    }
    if (plink_) diagonal_ = plink_->absent_diagonal(name_, layout_);
    if (diagonal_) ++layout_.rows;
    const bool whole = layout_.part == Part::whole;
    if (!whole) layout_.cols = layout_.rows;
    decimal_point_ = decimal.mark(name_);
    const bool header_given = hints_.header_lines.has_value();
    if (whole && !margins.sound()) check_first_rows(margins.rows());
    if (whole) margins.check(name_, dialect_, header_given, layout_.rows == layout_.cols, labels);
    if (whole && !hints_.delimiter && !header_given && !dialect_.has_names) refuse_empty_columns(empty_columns);
    if (!hints_.label_columns && !labels.empty()) refuse_summary_row(labels.back(), last_line);

    MatrixInfo info = describe(name_, "text", layout_);
    info.storage =
        fmt::format("delimiter {}, decimal {}, {} header line(s), {} label column(s)",
                    dialect_.delimiter == '\t' ? "tab" : quote({&dialect_.delimiter, 1}),
                    decimal_point_ == ',' ? "comma" : "point", dialect_.header_lines, dialect_.label_columns);
    info.rounding = single.rounding();
    const auto is_named = [](const std::string& label) { return !trim(label).empty(); };
    if (std::ranges::any_of(labels, is_named)) info.row_labels = std::move(labels);
    if (plink_) info.row_labels = plink_->ids;
    return info;
  }

  /// What was taken as what, for the log.
  std::string account() const {
    const auto first = [](std::string_view unit, Index count, std::string_view as) {
      if (count == 0) return fmt::format("no {} as {}", unit, as);
      return count == 1 ? fmt::format("{} 1 as {}", unit, as) : fmt::format("{}s 1 to {} as {}", unit, count, as);
    };
    std::string text =
        fmt::format("{}: {} x {} numbers, with {} and {}", name_, layout_.rows, layout_.cols,
                    first("line", dialect_.header_lines, "header"), first("column", dialect_.label_columns, "labels"));
    if (dialect_.pedigree_columns > 0) text += " (PLINK's ids and pedigree)";
    if (plink_) text += fmt::format("; the samples are those in {}", plink_->list.string());
    if (diagonal_) text += fmt::format("; the triangle has no diagonal, which is {} in such a file", *diagonal_);
    if (commented_rows_ > 0) {
      text += fmt::format("; {} row(s) left out as comments, from line {}", commented_rows_, first_commented_row_);
    }
    return text;
  }

  Index bytes() const { return layout_.bytes(); }

  /// The second pass.
  std::unique_ptr<Source> load(const ReadOptions& options) const {
    auto spool = std::make_unique<SpooledBytes>(spool_bytes_for(options), options.scratch);
    LineReader reader(name_, chunk_bytes_for(options));
    Index row = diagonal_ ? 1 : 0;
    if (diagonal_) spool->append(std::as_bytes(std::span(&*diagonal_, 1)));
    parse_chunks(reader, options.threads, [&](Chunk& chunk) {
      std::vector<double> numbers;
      numbers.reserve(chunk.size() / usual_number_length);
      std::vector<std::pair<Index, Index>> lines_and_counts;
      while (const auto line = chunk.take_line()) {
        if (kind_of(*line) != LineKind::row) continue;
        lines_and_counts.emplace_back(line->number, parse_row(*line, numbers));
        if (diagonal_) numbers.push_back(*diagonal_);
      }
      return [&, numbers = std::move(numbers), rows = std::move(lines_and_counts)] {
        for (const auto& [line, count] : rows) check_length(line, count, row++);
        spool->append(std::as_bytes(std::span(numbers)));
      };
    });
    if (row != layout_.rows) throw usage_error(name_ + " changed while it was read");
    const FileLayout layout = plink_ ? without_zero_half(*spool, layout_) : layout_;
    return dense_source({}, layout, std::move(spool));
  }

 private:
  LineKind kind_of(const Line& line) const {
    return line.number > dialect_.header_lines ? dialect_.kind_of(line.text) : LineKind::blank_or_comment;
  }

  /// A cell at fault explains more than the wrong shape that may follow from it.
  void check_first_rows(Index count) const {
    LineReader reader(name_);
    std::vector<double> numbers;
    Index row = 0;
    for (auto line = reader.take_line(); line && row < count; line = reader.take_line()) {
      numbers.clear();
      if (kind_of(*line) == LineKind::row) check_length(line->number, parse_row(*line, numbers), row++);
    }
  }

  Error comment_or_row(const Line& line) const {
    return line_error(name_, line.number, quote(line.text) + " may be a comment, or a row whose label begins like one",
                      fmt::format("put a blank after the mark if it is a comment, or {} if it is a row",
                                  dialect_.word_labels ? fmt::format("give --label-columns {}", dialect_.label_columns)
                                                       : "quote the label"));
  }

  std::string take_label(CellReader& cells) const {
    std::string label = cell_to_label(cells.take());
    for (Index k = 1; k < dialect_.label_columns && !cells.done(); ++k) {
      const Cell cell = cells.take();
      if (k < dialect_.label_columns - dialect_.pedigree_columns) label += '\t' + cell_to_label(cell);
    }
    return label;
  }

  Index count_empty_ends(std::string_view line) const {
    if (dialect_.delimiter == ' ') return 0;
    Index count = 0;
    for (; !line.empty() && (line.back() == dialect_.delimiter || line.back() == '"' || is_blank(line.back()));
         line.remove_suffix(1)) {
      if (line.back() == dialect_.delimiter) ++count;
    }
    return count;
  }

  /// Many programs end each number with a delimiter, so empty columns are suspect only where they would square the
  /// table.
  void refuse_empty_columns(Index count) const {
    if (layout_.cols >= layout_.rows || layout_.cols + count < layout_.rows) return;
    const auto option =
        split_at("comma|semicolon|tab|pipe", '|').at(std::string_view(",;\t|").find(dialect_.delimiter));
    throw line_error(name_, first_line_,
                     fmt::format("column {} of this table of {} rows is empty, and may have lost its values",
                                 dialect_.width + 1, layout_.rows),
                     fmt::format("fill it in, or give --delimiter {} if the lines only end in one", option));
  }

  void refuse_summary_row(const std::string& label, Index line) const {
    if (std::ranges::count(split_at("total|totals|grand total|sum|mean|average", '|'), to_lower(label)) == 0) return;
    throw line_error(name_, line, quote(label) + " may sum up the rows rather than be one",
                     fmt::format("remove the line, or give --label-columns {} to keep it", dialect_.label_columns));
  }

  /// Returns how many numbers it appended.
  Index parse_row(const Line& line, std::vector<double>& numbers) const {
    CellReader cells(line.text, dialect_.delimiter);
    for (Index k = 0; k < dialect_.label_columns && !cells.done(); ++k) cells.take();
    const Index before = std::ssize(numbers);
    for (cells.take_bare_numbers(numbers, decimal_point_); !cells.done();
         cells.take_bare_numbers(numbers, decimal_point_)) {
      const Cell cell = cells.take();
      if (cell.text.empty() && split_cells(cells.rest(), dialect_.delimiter).empty()) break;
      const bool gap = content_ == TableOf::samples && (cell.text.empty() || is_missing(cell.text));
      const auto quoted = gap ? missing_value : parse_number(cell.text, decimal_point_);
      if (!quoted) throw bad_cell(line.number, dialect_.label_columns + std::ssize(numbers) - before, cell.text);
      numbers.push_back(*quoted);
    }
    const bool ends_empty = content_ == TableOf::samples && dialect_.delimiter != ' ' &&
                            std::ranges::count(line.text, dialect_.delimiter) + 1 == dialect_.width;
    while (ends_empty && std::ssize(numbers) - before < layout_.cols) numbers.push_back(missing_value);
    return std::ssize(numbers) - before;
  }

  Error bad_cell(Index line, Index column, std::string_view text) const {
    if (text.empty() || is_missing(text)) {
      return line_error(name_, line, fmt::format("cell {} has no value: {}", column + 1, quote(text)),
                        text.empty() && dialect_.delimiter == '\t'
                            ? "fill it in, or give --delimiter space if tabs only align the columns"
                            : "fill it in");
    }
    const bool other_mark = parse_number(text, decimal_point_ == ',' ? '.' : ',').has_value();
    if (const auto notation = unread_notation(text); notation && !other_mark) {
      return notation->error(name_, line, column, text);
    }
    return line_error(
        name_, line,
        fmt::format("cell {}, {}, is not a number with a decimal {}{}", column + 1, quote(text),
                    decimal_point_ == ',' ? "comma" : "point", other_mark ? " and no thousands separators" : ""),
        column == 0 ? "correct it, skip it with --header-lines, or give --label-columns 1 for labels"
                    : "correct it, or see --decimal, --delimiter and --header-lines");
  }

  void check_length(Index line, Index count, Index row) const {
    const Index expected = layout_.stored(row).size() - (diagonal_ ? 1 : 0);
    if (count == expected) return;
    if (layout_.part != Part::whole && row == 0 && count + 1 == expected) {
      throw line_error(name_, line, "the first row is one number short, so this triangle has no diagonal",
                       "write the whole matrix, or the triangle with its diagonal; skip a title with --header-lines");
    }
    throw line_error(name_, line, fmt::format("the row has {} numbers where {} belong", count, expected),
                     "the file is truncated or a cell is missing; see also --header-lines, --delimiter and --packed");
  }

  std::string name_;
  TableOf content_;
  std::optional<PlinkText> plink_;
  Hints hints_;
  Dialect dialect_;
  FileLayout layout_;
  char decimal_point_ = '.';
  std::optional<double> diagonal_;  ///< of a triangle whose lines leave it out

  Index first_line_ = 0;
  Index commented_rows_ = 0;
  Index first_commented_row_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_text(const fs::path& path, const ReadOptions& options, TableOf content) {
  Table table(path, options.hints, content);
  MatrixInfo info = table.survey();
  if (options.log) options.log(table.account());
  info.decoded = SpooledBytes::plan(spool_bytes_for(options), table.bytes());
  return std::make_unique<LazySource>(std::move(info), [table, options] { return table.load(options); });
}

}  // namespace eigenstream
