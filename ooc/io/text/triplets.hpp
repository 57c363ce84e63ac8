// Sparse matrices as lines of row, column and value, counted from 1, plain or gzipped.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// Opening passes over the file once, for its size. `promised` is the number of entries, where a header gives it.
std::unique_ptr<Source> open_triplets(const std::filesystem::path& path, const ReadOptions& options,
                                      std::optional<Index> promised = {});

/// Throws if a text file that begins with `head` is a sparse matrix in a form that is not read.
void refuse_other_sparse_text(const std::string& name, std::string_view head);

}  // namespace eigenstream
