#include "ooc/io/text/genetics.hpp"

#include <fmt/core.h>

#include <array>

#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

struct PlinkKind {
  std::string_view ending;
  std::optional<double> diagonal;  ///< where it is the same for all samples, so that PLINK's triangles leave it out
};

/// `suffix` follows the kind's own ending.
std::optional<PlinkKind> plink_kind(const fs::path& path, std::string_view suffix) {
  constexpr std::array<PlinkKind, 5> kinds{{{".rel", {}}, {".dist", 0}, {".mdist", 0}, {".mibs", 1}, {".king", 0.5}}};
  const std::string name = to_lower(path.string());
  for (const PlinkKind& kind : kinds) {
    if (name.ends_with(fmt::format("{}{}", kind.ending, suffix))) return kind;
  }
  return std::nullopt;
}

/// PLINK 2 may begin with "#FID IID", or with "#IID" where there are no families; a missing family id is 0.
std::vector<std::string> read_ids(const fs::path& path) {
  std::vector<std::string> ids;
  bool families = true;
  LineReader reader(path);
  while (const auto line = reader.take_line()) {
    std::string_view rest = line->text;
    const std::string_view first = take_word(rest);
    const std::string_view second = take_word(rest);
    if (first.empty()) continue;
    if (ids.empty()) {
      const std::string name = to_lower(first);
      if (name == "#iid") families = false;
      if (name == "#iid" || name == "#fid" || (name == "fid" && to_lower(second) == "iid")) continue;
    }
    ids.push_back(families && !second.empty() ? fmt::format("{}\t{}", first, second) : fmt::format("0\t{}", first));
  }
  return ids;
}

/// GCTA has one encoding and PLINK four, whose sizes all differ from n = 2 on.
FileLayout layout_from_size(const fs::path& path, Index n, Format format) {
  const Index size = File(path, File::Mode::read).size();
  const auto kind = plink_kind(path, ".bin");
  if (kind && kind->diagonal && n > 1 && (size == 2 * n * (n - 1) || size == 4 * n * (n - 1))) {
    throw usage_error(fmt::format("{} is a triangle without its diagonal, which is read only as text", path.string()),
                      "run PLINK again with square in the place of triangle, or without bin");
  }
  std::string sizes;
  for (const Part part : {Part::lower, Part::whole}) {
    for (const ScalarType type : {ScalarType::float32, ScalarType::float64}) {
      if (format == Format::gcta && !sizes.empty()) break;
      const FileLayout layout{n, n, Element::of(type), Order::row_major, part};
      check_layout(path, layout);
      if (layout.bytes() == size) return layout;
      sizes += fmt::format("{}{}", sizes.empty() ? "" : " or ", layout.bytes());
    }
  }
  throw usage_error(fmt::format("{} has {} bytes, but the {} samples in {} take {}", path.string(), size, n,
                                id_path(path).string(), sizes),
                    "one of the two files is truncated, or they do not belong together");
}

}  // namespace

fs::path id_path(fs::path matrix) { return matrix.replace_extension(matrix.extension() == ".BIN" ? ".ID" : ".id"); }

bool is_plink_binary(const fs::path& path) { return plink_kind(path, ".bin").has_value(); }

std::optional<double> PlinkText::absent_diagonal(const std::string& name, const FileLayout& found) const {
  const Index n = std::ssize(ids);
  const bool whole = found.part == Part::whole;
  if (found.rows == n && (!whole || found.cols == n)) return std::nullopt;
  const bool one_short = found.part == Part::lower && found.rows + 1 == n;
  if (one_short && known_diagonal) return known_diagonal;
  throw usage_error(fmt::format("{} has {} rows{}, but {} lists {} samples", name, found.rows,
                                whole ? fmt::format(" of {} numbers", found.cols) : "", list.string(), n),
                    one_short
                        ? "the triangle has no diagonal, or has lost its last row: write the matrix again as a square"
                        : "one of the two files is truncated, or they do not belong together");
}

std::optional<PlinkText> find_plink_text(const fs::path& path, const Hints& hints) {
  const bool gzipped = to_lower(path.string()).ends_with(".gz");
  const auto kind = plink_kind(path, gzipped ? ".gz" : "");
  if (!kind) return std::nullopt;
  LineReader reader(path);
  auto line = reader.take_line();
  while (line && (trim(line->text).empty() || line->number <= hints.header_lines.value_or(0)))
    line = reader.take_line();
  const auto lone_number = line ? parse_number(trim(line->text)) : std::nullopt;
  const fs::path list = gzipped ? id_path(path) : fs::path(path.string() + ".id");
  if (std::error_code missing; fs::is_regular_file(list, missing)) {
    return PlinkText{list, read_ids(list), lone_number.has_value(), kind->diagonal};
  }
  if (hints.packed == Part::lower && lone_number && kind->diagonal && lone_number != kind->diagonal) {
    throw line_error(path, line->number,
                     fmt::format("a {} file has {} on its diagonal, so this triangle leaves the diagonal out",
                                 kind->ending, *kind->diagonal),
                     "put PLINK's .id file beside it, or write the whole matrix");
  }
  return std::nullopt;
}

// Ends at once on a file that is symmetric.
FileLayout without_zero_half(const Bytes& bytes, FileLayout layout) {
  if (layout.part != Part::whole) return layout;
  std::vector<std::byte> rest;
  for (Index row = 0; row < layout.rows; ++row) {
    rest.assign((layout.cols - row - 1) * layout.element.size, std::byte{0});
    bytes.read(layout.index(row, row + 1) * layout.element.size, rest);
    if (std::ranges::any_of(rest, [](std::byte byte) { return byte != std::byte{0}; })) return layout;
  }
  layout.part = Part::lower;
  layout.packed = false;
  return layout;
}

std::unique_ptr<Source> open_relationships(const fs::path& path, Format format) {
  if (!fs::exists(id_path(path))) {
    throw usage_error(fmt::format("{} needs its list of samples, {}", path.string(), id_path(path).string()),
                      "put it there, or describe the matrix with --shape, --dtype, --packed and --order");
  }
  std::vector<std::string> ids = read_ids(id_path(path));
  const FileLayout layout = layout_from_size(path, std::ssize(ids), format);
  MatrixInfo info = describe(path, format == Format::gcta ? "gcta" : "plink", layout);
  info.row_labels = std::move(ids);
  if (layout.part == Part::lower) {
    return dense_source(std::move(info), layout, std::make_unique<FileBytes>(File(path, File::Mode::read), 0));
  }
  return std::make_unique<LazySource>(std::move(info), [path, layout] {
    auto bytes = std::make_unique<FileBytes>(File(path, File::Mode::read), 0);
    const FileLayout stored = without_zero_half(*bytes, layout);
    return dense_source({}, stored, std::move(bytes));
  });
}

std::string sample_ids(const MatrixInfo& info, Index row, char separator) {
  const std::string label = info.row_labels.empty() ? "" : info.row_labels[row];
  const auto as_id = [&](std::string_view text) {
    std::string id = text.empty() ? std::to_string(row + 1) : std::string(text);
    std::ranges::replace_if(id, [](char c) { return is_blank(c) || c == '\n'; }, '_');
    return id;
  };
  const auto parts = split_at(label, '\t');
  if (parts.size() == 2) return as_id(parts[0]) + separator + as_id(parts[1]);
  return as_id(label) + separator + as_id(label);
}

}  // namespace eigenstream
