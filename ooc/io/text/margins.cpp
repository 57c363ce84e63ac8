#include "ooc/io/text/margins.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

constexpr Index corner_side = 64;

/// So many measurements are in order by chance once in 20,000 times.
constexpr Index long_series = 8;

/// To the digits that text usually keeps.
bool agree(double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(a); }

bool names_an_index(std::string_view name) {
  return name.ends_with("id") || name.starts_with("id_") ||
         std::ranges::count(split_at("year|date|index|row|sample|subject|patient|gene|code", '|'), name) > 0;
}

/// Two labels and a value, as in "a b 0.5", where each label comes back with other partners.
bool lists_pairs(const std::vector<std::string>& labels, Index cols) {
  std::set<std::string_view> firsts;
  std::set<std::string_view> seconds;
  const auto count = std::min<std::size_t>(labels.size(), 1 << 16);
  for (const std::string_view label : std::span(labels).first(count)) {
    firsts.insert(label.substr(0, label.find('\t')));
    seconds.insert(label.substr(label.find('\t') + 1));
  }
  if (firsts.size() == count || seconds.size() == count) return false;
  return cols == 1 || std::ranges::any_of(seconds, [&](auto label) { return firsts.contains(label); });
}

}  // namespace

bool Margins::Series::distinct() const { return std::set(values.begin(), values.end()).size() == values.size(); }

bool Margins::Series::steady() const {
  return distinct() && (std::ranges::is_sorted(values) || std::ranges::is_sorted(values, std::greater()));
}

bool Margins::Series::evenly_spaced() const {
  const auto uneven = [&](double a, double b) { return !agree(b - a, values[1] - values[0]); };
  return size() > 2 && std::ranges::adjacent_find(values, uneven) == values.end();
}

bool Margins::Series::has_fraction() const {
  return std::ranges::any_of(values, [](double value) { return value != std::floor(value); });
}

void Margins::add(CellReader cells, Index line) {
  if (std::ssize(rows_) == corner_side) return;
  if (rows_.empty()) first_line_ = line;
  Series& row = rows_.emplace_back();
  while (!cells.done() && row.size() < corner_side) {
    const std::string_view text = cells.take().text;
    if (text.empty()) break;
    auto value = parse_number(text);
    if (!value) value = parse_number(text, ',');
    sound_ = sound_ && value;
    if (row.size() == std::ssize(cols_)) cols_.emplace_back();
    for (Series* series : {&cols_[row.size()], &row}) {
      series->values.push_back(value && !std::isnan(*value) ? *value : 0);
      series->whole = series->whole && parse_count(text);
    }
  }
  sound_ = sound_ && row.size() > 0 && row.size() == rows_.front().size();
}

/// Years, ids or a numbering: whole numbers that are all different, and unlike the rest of the table.
bool Margins::are_indices(const Series& series, const Series& next) const {
  if (!series.whole || series.size() < 2 || !series.distinct()) return false;
  return std::ranges::any_of(rows_, &Series::has_fraction) || series.values == std::vector{0.0, 1.0} ||
         (series.evenly_spaced() && !next.evenly_spaced()) ||
         (series.size() >= long_series && series.steady() && !next.steady());
}

/// A word before them makes a header far likelier, since labelled tables seldom lack one.
bool Margins::first_row_names(bool labelled) const {
  const Series& first = rows_.front();
  double largest_below = 0;
  for (const Series& row : std::span(rows_).subspan(1)) {
    for (const double value : row.values) largest_below = std::max(largest_below, std::abs(value));
  }
  const bool apart = std::ranges::min(first.values) > 2 * largest_below;
  if (labelled) {
    const bool ids = first.whole && first.distinct() && (first.size() > 1 || !cols_.front().whole);
    const bool classes = first.whole && first.size() > 2 && std::ranges::max(first.values) > 0 &&
                         std::ranges::all_of(std::span(rows_).subspan(1), &Series::has_fraction);
    return ids || classes || (first.steady() && (first.size() > 2 || apart));
  }
  if (are_indices(first, rows_[1])) return true;
  return first.steady() && ((first.size() > 2 && apart) || (first.size() >= long_series && !rows_[1].steady()));
}

/// Row, column and value: two columns of whole numbers before fractions, or in the order of a matrix's entries.
bool Margins::lists_entries(Index width) const {
  if (width != 3 && width != 4) return false;
  if (width == 3 && cols_[0].whole && cols_[1].whole && !cols_[2].whole) return true;
  std::vector<std::pair<double, double>> by_rows;
  std::vector<std::pair<double, double>> by_cols;
  bool diagonal = false;
  for (const Series& row : rows_) {
    const double i = row.values[0];
    const double j = row.values[1];
    if (i < 0 || j < 0 || i != std::floor(i) || j != std::floor(j)) return false;
    diagonal = diagonal || i == j;
    by_rows.emplace_back(i, j);
    by_cols.emplace_back(j, i);
  }
  // The first line may give the sizes.
  const auto ascend = [](const auto& places) {
    return std::adjacent_find(places.begin() + 1, places.end(), std::greater_equal()) == places.end();
  };
  return rows_.size() > 3 && diagonal && (ascend(by_rows) || ascend(by_cols));
}

void Margins::check(const std::string& name, const Dialect& dialect, bool header_given, bool square,
                    const std::vector<std::string>& labels) const {
  if (!sound_ || rows_.size() < 2) return;
  const auto refuse = [&](const std::string& cause, const std::string& fix) {
    throw line_error(name, first_line_, cause, fix);
  };
  const Index cols = std::ssize(cols_);
  const bool labelled = dialect.label_columns > 0;
  const bool labels_open = !dialect.labels_given && !labelled && cols > 1;
  const char* give_labels = "give --label-columns 1 if it does, or --label-columns 0 if it is data";
  if (labels_open && dialect.first_column_unnamed && cols_[0].distinct() && (!square || cols_[0].whole)) {
    refuse("the header has no name for the first column, so that may label the rows, as R's do", give_labels);
  }
  const bool bare = !labelled && !dialect.has_names && !header_given;
  if (square && (bare || std::ranges::equal(rows_[0].values, cols_[0].values, agree))) return;

  if (dialect.may_be_list && labels_open && lists_entries(dialect.width)) {
    refuse("from here the first two columns look like indices, so the file may list entries by row and column",
           "give --input-format triplets if each line is row, column and value, or --label-columns 0 if it is a table");
  }
  if (dialect.may_be_list && !dialect.labels_given && dialect.label_columns == 2 && lists_pairs(labels, cols)) {
    refuse("from here the same labels come back in pairs, so the file may be a list of pairs and not a table",
           "turn it into a matrix, as with pandas' pivot, or give --label-columns 2 if each line is a row");
  }
  if (!header_given && !dialect.has_names && first_row_names(labelled && dialect.word_labels)) {
    refuse("these numbers may name the columns, as years, wavelengths or ids do",
           fmt::format("give --header-lines {} if they do, or --header-lines {} if they are data", first_line_,
                       first_line_ - 1));
  }
  if (!dialect.labels_given && cols > 1 && cols_[0].whole && names_an_index(dialect.first_name)) {
    refuse(fmt::format("from here the column {} may label the rows", quote(dialect.first_name)),
           fmt::format("give --label-columns {} if it does, or --label-columns {} if it is data",
                       dialect.label_columns + 1, dialect.label_columns));
  }
  if (!labels_open) return;
  const Series& first = cols_[0];
  const bool axis = dialect.has_names && first.steady() &&
                    ((first.size() >= long_series && !cols_[1].steady()) ||
                     (first.size() > 3 && first.evenly_spaced() && !cols_[1].evenly_spaced()));
  if (axis || are_indices(cols_[0], cols_[1])) {
    refuse("from here the first column may label the rows, as years, times or ids do", give_labels);
  }
  if (!dialect.has_names && cols > 2 && first.whole && cols_[2].has_fraction() && are_indices(cols_[1], cols_[2])) {
    refuse("from here the first two columns may label the rows, as a family's and a sample's ids do",
           "give --label-columns 2 if they do, or --label-columns 0 if they are data");
  }
}

}  // namespace eigenstream
