// The corner of a table, and whether its first row or columns look like names or indices although they are numbers.
#pragma once

#include <string>
#include <vector>

#include "ooc/io/text/cells.hpp"
#include "ooc/io/text/dialect.hpp"

namespace eigenstream {

/// It never takes numbers for names: it refuses the table, with the options that say what they are.
class Margins {
 public:
  /// The cells of the next row, after its labels.
  void add(CellReader cells, Index line);

  /// Whether the corner is a rectangle of numbers. Only then can it be checked.
  bool sound() const { return sound_; }
  Index rows() const { return std::ssize(rows_); }

  void check(const std::string& name, const Dialect& dialect, bool header_given, bool square,
             const std::vector<std::string>& labels) const;

 private:
  /// Numbers along a row or down a column.
  struct Series {
    std::vector<double> values;
    bool whole = true;  ///< written with digits alone

    Index size() const { return std::ssize(values); }
    bool distinct() const;
    bool steady() const;  ///< rising throughout, or falling
    bool evenly_spaced() const;
    bool has_fraction() const;
  };

  bool are_indices(const Series& series, const Series& next) const;
  bool first_row_names(bool labelled) const;
  bool lists_entries(Index width) const;

  std::vector<Series> rows_;
  std::vector<Series> cols_;
  Index first_line_ = 0;
  bool sound_ = true;
};

}  // namespace eigenstream
