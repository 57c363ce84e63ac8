// The last step of every job that writes files: the new result takes the place of the earlier one, and of no input.
#pragma once

#include <filesystem>
#include <vector>

#include "ooc/io/input_files.hpp"

namespace eigenstream {

/// Throws a usage error if writing or removing one of `outputs`, or its partial file, would change an input, under
/// whatever name.
void protect_inputs(const std::vector<InputFile>& inputs, const std::vector<std::filesystem::path>& outputs);

/// For a result that failed its check, a name that no script expects: "values.rejected.npy".
std::filesystem::path rejected_path(const std::filesystem::path& path);

struct Renaming {
  std::filesystem::path from;
  std::filesystem::path to;
};

/// Once all of `files` are safely on the disk, removes `earlier` and then renames them in their order. So a full disk
/// costs nothing, and not even a crash leaves new files beside earlier ones.
void publish(const std::vector<Renaming>& files, const std::vector<std::filesystem::path>& earlier);

}  // namespace eigenstream
