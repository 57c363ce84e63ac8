// Matrices of relationships and distances from GCTA and PLINK, each with its samples in a .id file beside it.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "ooc/io/bytes.hpp"
#include "ooc/io/hints.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// "cohort.grm.id" for "cohort.grm.bin".
std::filesystem::path id_path(std::filesystem::path matrix);

/// Whether the name is that of a binary matrix of PLINK's, such as "cohort.rel.bin" or "cohort.king.bin".
bool is_plink_binary(const std::filesystem::path& path);

/// What the name of a matrix that PLINK wrote as text, and the list beside it, say of it.
struct PlinkText {
  std::filesystem::path list;
  std::vector<std::string> ids;
  bool triangle = false;
  std::optional<double> known_diagonal;

  /// Throws unless `found` suits the samples. Returns the diagonal's value if the lines leave it out.
  std::optional<double> absent_diagonal(const std::string& name, const FileLayout& found) const;
};

std::optional<PlinkText> find_plink_text(const std::filesystem::path& path, const Hints& hints);

/// PLINK's square0 stores zeros above the diagonal of a symmetric matrix.
FileLayout without_zero_half(const Bytes& bytes, FileLayout layout);

/// A row's label is its family id, a tab and its individual id.
std::unique_ptr<Source> open_relationships(const std::filesystem::path& path, Format format);

/// A row's two ids, with `separator` between them. Any other label serves as both, with underscores for its blanks,
/// and a row without a label is numbered from 1.
std::string sample_ids(const MatrixInfo& info, Index row, char separator);

}  // namespace eigenstream
