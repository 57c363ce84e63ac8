// The cells of one line of delimited text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace eigenstream {

struct Cell {
  std::string_view text;  ///< without the quotes and blanks around it; a quote inside is still doubled
  bool quoted = false;
};

class CellReader {
 public:
  /// A space as `delimiter` stands for any run of spaces and tabs. Empty cells at the end of the line are dropped.
  CellReader(std::string_view line, char delimiter);

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  Cell take();

  /// Takes cells for as long as they are bare numbers: the usual case, in one pass over their characters.
  void take_bare_numbers(std::vector<double>& numbers, char decimal_point);

 private:
  bool is_padding(char c) const { return (c == ' ' || c == '\t') && (c != delimiter_ || c == ' '); }
  std::string_view skip_padding(std::string_view text) const;
  /// If a cell may end where `after` begins, moves on to the next one.
  bool end_cell(std::string_view after);

  std::string_view rest_;
  char delimiter_;
};

std::vector<Cell> split_cells(std::string_view line, char delimiter);

/// Whether the text is how a spreadsheet or a statistics package writes a missing value, such as "NA".
bool is_missing(std::string_view text);

/// A label as a cell that a spreadsheet keeps as text and does not evaluate, and back.
std::string label_to_cell(std::string_view label);
std::string cell_to_label(Cell cell);

}  // namespace eigenstream
