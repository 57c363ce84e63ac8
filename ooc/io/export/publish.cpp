#include "ooc/io/export/publish.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/io/file.hpp"

namespace eigenstream {

void protect_inputs(const std::vector<InputFile>& inputs, const std::vector<std::filesystem::path>& outputs) {
  for (const auto& output : outputs) {
    for (const auto& written : {output, partial_path(output)}) {
      std::error_code missing;
      if (!std::filesystem::exists(written, missing)) continue;
      for (const InputFile& input : inputs) {
        if (!std::filesystem::equivalent(input.path, written, missing)) continue;
        throw usage_error(
            fmt::format("the output {} would overwrite the input {}", written.string(), input.path.string()),
            "choose another output");
      }
    }
  }
}

std::filesystem::path rejected_path(const std::filesystem::path& path) {
  return std::filesystem::path(path).replace_extension(".rejected" + path.extension().string());
}

void publish(const std::vector<Renaming>& files, const std::vector<std::filesystem::path>& earlier) {
  for (const Renaming& file : files) File(file.from, File::Mode::update).sync();
  for (const auto& path : earlier) std::filesystem::remove(path);
  for (const Renaming& file : files) rename_durably(file.from, file.to);
}

}  // namespace eigenstream
