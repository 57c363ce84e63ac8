#include "ooc/io/text/cells.hpp"

#include <algorithm>
#include <array>

#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream {
namespace {

/// Apostrophes before it count too, so that adding one and taking one away are inverses.
bool looks_like_formula(std::string_view text) {
  const auto start = text.find_first_not_of('\'');
  return start != std::string_view::npos && text.find_first_of("=+-@", start) == start;
}

}  // namespace

CellReader::CellReader(std::string_view line, char delimiter) : rest_(line), delimiter_(delimiter) {
  while (!rest_.empty() && (rest_.back() == delimiter || is_blank(rest_.back()))) rest_.remove_suffix(1);
  rest_ = skip_padding(rest_);
}

std::string_view CellReader::skip_padding(std::string_view text) const {
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  return text;
}

bool CellReader::end_cell(std::string_view after) {
  std::string_view next = skip_padding(after);
  if (!next.empty()) {
    if (delimiter_ == ' ' ? next.size() == after.size() : next.front() != delimiter_) return false;
    if (delimiter_ != ' ') next = skip_padding(next.substr(1));
  }
  rest_ = next;
  return true;
}

Cell CellReader::take() {
  const std::string_view start = rest_;
  if (start.starts_with('"')) {
    auto close = start.find('"', 1);
    while (close < start.size() - 1 && start[close + 1] == '"') close = start.find('"', close + 2);
    if (close != std::string_view::npos && end_cell(start.substr(close + 1))) {
      return {trim(start.substr(1, close - 1)), true};
    }
  }
  const auto* end =
      std::ranges::find_if(start, [&](char c) { return c == delimiter_ || (delimiter_ == ' ' && c == '\t'); });
  end_cell({end, start.end()});
  return {trim({start.begin(), end})};
}

[[gnu::flatten]] void CellReader::take_bare_numbers(std::vector<double>& numbers, char decimal_point) {
  if (decimal_point == delimiter_) return;
  // The quick way lasts up to the first cell with padding.
  take_numbers(rest_, delimiter_, decimal_point, numbers);
  rest_ = skip_padding(rest_);
  double value = 0;
  for (auto after = rest_; take_number(after, value, decimal_point) && end_cell(after); after = rest_) {
    numbers.push_back(value);
  }
}

std::vector<Cell> split_cells(std::string_view line, char delimiter) {
  std::vector<Cell> cells;
  for (CellReader reader(line, delimiter); !reader.done();) cells.push_back(reader.take());
  while (!cells.empty() && cells.back().text.empty()) cells.pop_back();
  return cells;
}

bool is_missing(std::string_view text) {
  constexpr std::array<std::string_view, 12> words{"na", "n/a", "#n/a",    "null",  "none",    "-",
                                                   ".",  "?",   "#div/0!", "#num!", "#value!", "#ref!"};
  return std::ranges::find(words, to_lower(text.substr(0, 8))) != words.end();
}

std::string label_to_cell(std::string_view label) {
  std::string cell = looks_like_formula(label) ? "\"'" : "\"";
  for (const char c : label) cell.append(c == '"' ? 2 : 1, c == '\n' || c == '\r' ? ' ' : c);
  return cell + '"';
}

std::string cell_to_label(Cell cell) {
  if (!cell.quoted) return std::string(cell.text);
  if (cell.text.starts_with('\'') && looks_like_formula(cell.text)) cell.text.remove_prefix(1);
  std::string label;
  for (std::size_t i = 0; i < cell.text.size(); i += cell.text[i] == '"' ? 2 : 1) label += cell.text[i];
  return label;
}

}  // namespace eigenstream
