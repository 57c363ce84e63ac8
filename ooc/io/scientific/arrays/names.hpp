// Chooses among the variables of a file.
#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "ooc/io/stored_array.hpp"

namespace eigenstream {

/// A dense array, or a matrix that is not read as one, such as a sparse one.
using Variable = std::variant<StoredArray, std::unique_ptr<Source>>;

/// The names of a file's numeric variables, each of which begins with a slash.
class VariableNames {
 public:
  explicit VariableNames(std::filesystem::path path) : path_(std::move(path)) {}

  /// One that is `auxiliary`, such as a grid's coordinates, ranks with the vectors and scalars.
  void add(std::string name, const std::vector<Index>& dimensions, bool auxiliary = false);

  /// `wanted` if it is there. Without one, the only matrix or, if there are none, the only vector or scalar.
  std::string choose(const std::string& wanted) const;

  /// The names, as the fix of an error.
  std::string offer() const;

 private:
  const std::vector<std::string>& likeliest() const { return matrices_.empty() ? others_ : matrices_; }

  std::filesystem::path path_;
  std::vector<std::string> matrices_;
  std::vector<std::string> others_;
};

}  // namespace eigenstream
