// Finds from the first lines of a text file how its table is written: delimiter, header and labels.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "ooc/io/hints.hpp"

namespace eigenstream {

enum class LineKind : std::uint8_t {
  row,
  blank_or_comment,
  commented_row,   ///< "# Bob,1,2"
  comment_or_row,  ///< "#Bob,1,2"
};

struct Dialect {
  char delimiter = ' ';
  Index header_lines = 0;  ///< all that comes before the first row: titles, blank lines and column names
  Index label_columns = 0;
  Index pedigree_columns = 0;  ///< the last of those, in which PLINK describes a sample and does not name it
  Index width = 0;             ///< cells in a row, labels included

  bool has_names = false;             ///< the header names the columns
  bool first_column_unnamed = false;  ///< by that header, although it holds numbers
  std::string first_name;             ///< that of the first column of numbers, in lower case, if it has one
  bool word_labels = false;
  bool labels_given = false;  ///< by an option, or by the names that PLINK gives them
  bool may_be_list = true;    ///< of a matrix's entries

  /// Of a line after the header.
  LineKind kind_of(std::string_view line) const;
};

/// Throws, naming the line and the option that settles it, where a line may be a header as well as a row.
Dialect find_dialect(const std::filesystem::path& path, const Hints& hints);

}  // namespace eigenstream
