#include "ooc/io/text/matrix_market.hpp"

#include <fmt/core.h>

#include <array>

#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/scattered.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;
using Entry = ScatteredSource::Entry;

/// Empty for a blank line or a comment.
std::string_view content(const Line& line) {
  const std::string_view text = trim(line.text);
  return text.starts_with('%') ? std::string_view() : text;
}

/// The banner and the size line.
struct Header {
  MatrixInfo info;
  FileLayout layout;
  bool coordinate = false;
  Index numbers = 1;  ///< in an entry's value: 0 for a pattern, 2 if it is complex
  Index entries = 0;
  Index size_line = 0;

  Header(const std::string& name, LineReader& reader) {
    info.name = name;
    std::optional<Line> line = reader.take_line();
    while (line && trim(line->text).empty()) line = reader.take_line();
    read_banner(line.value_or(Line{"", 1}));
    while (line && content(*line).empty()) line = reader.take_line();
    if (!line) throw usage_error(name + " is truncated: it ends before its size line", "copy or save the file again");
    read_sizes(*line);
  }

  Error error(Index line, const std::string& cause, const std::string& fix = {}) const {
    return line_error(info.name, line, cause, fix);
  }

  void check_count(Index found) const {
    if (found == entries) return;
    throw error(size_line, fmt::format("the sizes promise {} entries, and the file holds {}", entries, found),
                found < entries ? "it is truncated, or its banner or sizes are wrong" : "correct its banner or sizes");
  }

 private:
  void read_banner(const Line& line) {
    const std::string lower = to_lower(line.text);
    std::string_view rest = lower;
    const auto choose = [&](std::initializer_list<std::string_view> choices) {
      const std::string_view word = take_word(rest);
      if (std::ranges::find(choices, word) != choices.end()) return word;
      throw error(line.number,
                  fmt::format("the banner has {} where a word like {} belongs", quote(word), *choices.begin()),
                  "begin the file with a line like %%MatrixMarket matrix coordinate real symmetric, or give "
                  "--input-format triplets for bare lines of row, column and value");
    };
    if (std::string_view after = rest; take_word(after).find_first_not_of('%') == std::string_view::npos) rest = after;
    choose({"%%matrixmarket", "%matrixmarket", "matrixmarket"});
    choose({"matrix"});
    coordinate = choose({"coordinate", "array"}) == "coordinate";
    const auto field = choose({"real", "double", "integer", "unsigned-integer", "complex", "pattern"});
    const auto symmetry = choose({"general", "symmetric", "hermitian", "skew-symmetric"});
    if (field == "pattern" && !coordinate) throw error(line.number, "an array cannot be a pattern");
    if (field == "pattern") numbers = 0;
    if (field == "complex") numbers = 2;
    layout.element = Element::of(make_scalar_type(numbers == 2, false));
    layout.part = symmetry == "general" ? Part::whole : Part::lower;
    if (symmetry == "symmetric") layout.symmetry = Symmetry::symmetric;
    if (symmetry == "skew-symmetric") layout.symmetry = Symmetry::skew;
  }

  void read_sizes(const Line& line) {
    std::string_view rest = line.text;
    const auto rows = parse_count(take_word(rest));
    const auto cols = parse_count(take_word(rest));
    const auto count = coordinate ? parse_count(take_word(rest)) : 0;
    if (!rows || !cols || !count || !trim(rest).empty()) {
      throw error(line.number, fmt::format("{} is not the size line, ROWS COLUMNS{}", quote(line.text),
                                           coordinate ? " ENTRIES" : ""));
    }
    layout.rows = *rows;
    layout.cols = *cols;
    info = describe(info.name, "mtx", layout);
    entries = coordinate ? *count : layout.count();
    size_line = line.number;
    info.sparse = coordinate;
    if (coordinate) info.listed = entries * (info.hermitian ? 2 : 1);
    if (coordinate) info.storage = fmt::format("{} entries with their coordinates", entries);
  }
};

[[gnu::noinline]] Error bad_entry(const Header& header, const Line& line) {
  constexpr std::array<const char*, 3> values{"", "VALUE", "REAL IMAGINARY"};
  const std::string form = fmt::format("{}{}", header.coordinate ? "ROW COLUMN " : "", values.at(header.numbers));
  return header.error(line.number, fmt::format("{} is not of the form {}", quote(line.text), trim(form)),
                      "correct the line or the banner; numbers take a decimal point and are separated by spaces");
}

/// The rest of an entry's line, which holds its value and nothing else.
Complex128 parse_value(const Header& header, const Line& line, std::string_view rest) {
  std::array<double, 2> parts{1, 0};
  for (Index k = 0; k < header.numbers; ++k) {
    rest = trim(rest);
    if (!take_number(rest, parts[k]) || !(rest.empty() || is_blank(rest.front()))) throw bad_entry(header, line);
  }
  if (!rest.empty() && !trim(rest).starts_with('%')) throw bad_entry(header, line);
  return {parts[0], parts[1]};
}

std::unique_ptr<Source> load_array(const Header& header, LineReader& reader, const ReadOptions& options) {
  auto spool = std::make_unique<SpooledBytes>(spool_bytes_for(options), options.scratch);
  parse_chunks(reader, options.threads, [&](Chunk& chunk) {
    std::vector<double> numbers;
    numbers.reserve(chunk.size() / usual_number_length);
    while (const auto line = chunk.take_line()) {
      const std::string_view text = content(*line);
      if (text.empty()) continue;
      const Complex128 value = parse_value(header, *line, text);
      numbers.push_back(value.re);
      if (header.numbers == 2) numbers.push_back(value.im);
    }
    return [&spool, numbers = std::move(numbers)] { spool->append(std::as_bytes(std::span(numbers))); };
  });
  header.check_count(spool->size() / header.layout.element.size);
  return dense_source(header.info, header.layout, std::move(spool));
}

Entry parse_entry(const Header& header, const Line& line, std::string_view rest) {
  const auto take_index = [&] {
    constexpr std::size_t most_digits = 18;
    rest = trim(rest);
    Index index = 0;
    std::size_t digits = 0;
    for (; digits < std::min(rest.size(), most_digits) && rest[digits] >= '0' && rest[digits] <= '9'; ++digits) {
      index = 10 * index + (rest[digits] - '0');
    }
    rest.remove_prefix(digits);
    if (digits == 0 || !(rest.empty() || is_blank(rest.front()))) throw bad_entry(header, line);
    return index;
  };
  const Index row = take_index();
  const Index col = take_index();
  if (row < 1 || row > header.info.rows || col < 1 || col > header.info.cols) {
    throw header.error(
        line.number,
        fmt::format("({}, {}) is outside the {} x {} matrix", row, col, header.info.rows, header.info.cols),
        "Matrix Market counts from 1");
  }
  return {narrow(row - 1), narrow(col - 1), parse_value(header, line, rest)};
}

/// What a chunk of a coordinate file holds.
struct Entries {
  std::vector<Entry> list;
  Index first_below = 0;  ///< the line of the first entry below the diagonal, or 0
  Index first_above = 0;
};

[[gnu::flatten]] Entries parse_entries(const Header& header, Chunk& chunk) {
  Entries entries;
  entries.list.reserve(chunk.size() / (2 * usual_number_length));
  while (const auto line = chunk.take_line()) {
    const std::string_view text = content(*line);
    if (text.empty()) continue;
    const Entry entry = parse_entry(header, *line, text);
    if (entry.row > entry.col && entries.first_below == 0) entries.first_below = line->number;
    if (entry.row < entry.col && entries.first_above == 0) entries.first_above = line->number;
    entries.list.push_back(entry);
  }
  return entries;
}

std::unique_ptr<Source> load_coordinate(const Header& header, LineReader& reader, const ReadOptions& options) {
  const bool mirrored = header.layout.part != Part::whole;
  auto source = std::make_unique<ScatteredSource>(
      header.info, mirrored ? std::optional(header.layout.symmetry) : std::nullopt, options);
  Entries total;
  Index count = 0;
  parse_chunks(reader, options.threads, [&](Chunk& chunk) {
    return [&, entries = parse_entries(header, chunk)] {
      source->add(entries.list);
      count += std::ssize(entries.list);
      if (total.first_below == 0) total.first_below = entries.first_below;
      if (total.first_above == 0) total.first_above = entries.first_above;
    };
  });
  header.check_count(count);
  source->finish();
  if (mirrored && total.first_below != 0 && total.first_above != 0) {
    source->refuse_mirror_pairs(
        fmt::format("{}, line {}: the banner says that one triangle is stored, but here the other begins, and the file "
                    "gives",
                    header.info.name, std::max(total.first_below, total.first_above)),
        "if it holds the whole matrix, change the banner's last word to general");
  }
  return source;
}

}  // namespace

std::unique_ptr<Source> open_matrix_market(const fs::path& path, const ReadOptions& options) {
  const auto reader = std::make_shared<LineReader>(path, chunk_bytes_for(options));
  const Header header(path.string(), *reader);
  const Index shortest_entry = 2 * (header.numbers + (header.coordinate ? 2 : 0));
  if (header.entries > (reader->size_bound() + 1) / shortest_entry) {
    throw header.error(header.size_line,
                       fmt::format("the file is too short for the {} entries promised", header.entries),
                       "it is truncated, or its sizes are wrong");
  }
  MatrixInfo info = header.info;
  info.decoded = header.coordinate ? ScatteredSource::plan(header.entries, options)
                                   : SpooledBytes::plan(spool_bytes_for(options), header.layout.bytes());
  return std::make_unique<LazySource>(std::move(info), [=] {
    return header.coordinate ? load_coordinate(header, *reader, options) : load_array(header, *reader, options);
  });
}

Coordinates read_coordinates(const fs::path& path, const std::function<void(const Coordinates&, Index)>& admit) {
  LineReader reader(path);
  const Header header(path.string(), reader);
  if (!header.coordinate) {
    throw usage_error(path.string() + " is a dense array, which has no pattern", "save it as a sparse matrix");
  }
  Coordinates file{header.info};
  if (header.layout.part != Part::whole) file.mirror = header.layout.symmetry;
  // A file too short for its promise is reported as truncated, below.
  if (admit && header.entries <= reader.size_bound()) admit(file, header.entries);
  while (const auto line = reader.take_line()) {
    const std::string_view text = content(*line);
    if (!text.empty()) file.entries.push_back(parse_entry(header, *line, text));
  }
  header.check_count(std::ssize(file.entries));
  return file;
}

}  // namespace eigenstream
