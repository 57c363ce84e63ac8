#include "ooc/io/text/octave.hpp"

#include <fmt/core.h>

#include <map>

#include "ooc/core/words.hpp"
#include "ooc/io/text/lines.hpp"
#include "ooc/io/text/text.hpp"
#include "ooc/io/text/triplets.hpp"

namespace eigenstream {
namespace {

using OctaveKeys = std::map<std::string, std::string, std::less<>>;

/// "rows" and "6", of "# rows: 6".
std::pair<std::string_view, std::string_view> octave_key(std::string_view line) {
  if (!line.starts_with('#')) return {};
  const auto colon = line.find(':');
  if (colon == std::string_view::npos) return {};
  return {trim(line.substr(1, colon - 1)), trim(line.substr(colon + 1))};
}

/// Those of the file's one variable.
OctaveKeys read_octave_keys(const std::filesystem::path& path) {
  OctaveKeys keys;
  LineReader reader(path);
  while (const auto line = reader.take_line()) {
    const auto [key, value] = octave_key(line->text);
    if (key == "name" && keys.contains(key)) {
      throw line_error(
          path, line->number,
          fmt::format("this Octave file holds several variables: {} follows {}", quote(value), quote(keys.at("name"))),
          "save the matrix alone, with save FILE NAME");
    }
    for (const char* known : {"name", "type", "rows", "columns", "nnz"}) {
      if (key == known) keys.emplace(key, value);
    }
  }
  return keys;
}

}  // namespace

bool is_octave_text(const std::filesystem::path& path) {
  LineReader reader(path, 4 * kibibyte);
  bool named = false;
  for (auto line = reader.take_line(); line && (line->text.empty() || line->text.starts_with('#'));
       line = reader.take_line()) {
    const auto [key, value] = octave_key(line->text);
    // Other programs' comments have names and types too.
    if (named && key == "type") {
      return std::ranges::any_of(split_at("matrix|scalar|struct|cell|string|range|bool|handle", '|'),
                                 [&](std::string_view kind) { return value.ends_with(kind); });
    }
    named = key == "name";
  }
  return false;
}

std::unique_ptr<Source> open_octave_text(const std::filesystem::path& path, ReadOptions options) {
  OctaveKeys keys = read_octave_keys(path);
  std::string_view type = keys["type"];
  if (type.starts_with("global ")) take_word(type);
  type = trim(type);
  const bool scalar = type == "scalar" || type == "float scalar";
  const bool sparse = type == "sparse matrix" || type == "sparse bool matrix";
  const auto rows = scalar ? 1 : parse_count(keys["rows"]);
  const auto cols = scalar ? 1 : parse_count(keys["columns"]);
  const auto entries = parse_count(keys["nnz"]);
  if (!rows || !cols || !(sparse ? entries.has_value() : scalar || type == "matrix" || type == "float matrix")) {
    throw usage_error(fmt::format("{} holds the Octave variable {} of the type {}, but only real matrices with two "
                                  "axes are read from Octave's text",
                                  path.string(), quote(keys["name"]), quote(type)),
                      "save it with save -v7, after full() if it is diagonal or a permutation");
  }
  if (sparse) {
    options.hints.shape = {*rows, *cols};
    options.hints.header_lines = 0;
    return open_triplets(path, options, entries);
  }
  options.hints.header_lines = options.hints.header_lines.value_or(0);
  const Index labels = *(options.hints.label_columns = options.hints.label_columns.value_or(0));
  auto source = open_text(path, options);
  const MatrixInfo& info = source->info();
  if (info.cols + labels != *cols || (info.rows != *rows && options.hints.header_lines == 0)) {
    throw usage_error(fmt::format("Octave's header in {} promises {} x {}, and the file holds {} x {}", info.name,
                                  *rows, *cols, info.rows, info.cols + labels),
                      "copy or save the file again");
  }
  return source;
}

}  // namespace eigenstream
