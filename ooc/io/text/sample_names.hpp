// Finds the rows of an input that a user names.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <unordered_map>

#include "ooc/io/source.hpp"

namespace eigenstream {

/// A row's name is its label, or its family id and individual id, or the individual id alone. Rows without labels are
/// numbered from 1.
class SampleNames {
 public:
  /// `input` must outlive it.
  explicit SampleNames(const MatrixInfo& input);

  /// Words after the two ids are ignored, as by PLINK. Throws a usage error for a name that several rows have.
  std::optional<Index> find(std::string_view name) const;
  /// The only row with this label or individual id, or with these two ids.
  std::optional<Index> find_unique(std::span<const std::string_view> words) const;

 private:
  const MatrixInfo* input_;
  std::unordered_map<std::string_view, Index> by_label_;
  std::unordered_map<std::string_view, Index> by_individual_;
};

/// Without their quotes. Blanks, commas and semicolons all divide them.
std::vector<std::string_view> first_words(std::string_view line, std::size_t most);

/// 2 for a header that begins FID IID, 1 for one that begins IID, and otherwise 0.
Index plink_id_columns(std::string_view line);

/// A label for a message.
std::string quote_name(std::string_view name);

/// The rows that a file names, one to a line, in ascending order. Throws a usage error that names an unknown or
/// repeated one.
std::vector<Index> read_sample_list(const std::filesystem::path& path, const MatrixInfo& input);

}  // namespace eigenstream
