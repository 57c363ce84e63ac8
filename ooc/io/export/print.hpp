// Matrices as text, with the fewest digits that read back to the same numbers.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "ooc/io/export/write.hpp"

namespace eigenstream {

// These write to `path` itself, gzipped if `compressed`.

struct TableStyle {
  char delimiter = '\t';
  std::string header;                            ///< whole lines
  std::function<std::string(Index row)> prefix;  ///< optional: what comes before a row's numbers
  bool compressed = false;
};

/// With labels, a header whose first cell is empty marks them as such, as in pandas and R.
TableStyle labelled_style(const std::vector<std::string>& labels, Index cols, char delimiter);

/// A line for each row of a real matrix.
void print_table(const Source& source, const std::filesystem::path& path, const TableStyle& style,
                 const WriteOptions& options);

/// In array form; one triangle of a source that is symmetric by construction.
void print_matrix_market(const Source& source, const std::filesystem::path& path, bool compressed,
                         const WriteOptions& options);

}  // namespace eigenstream
