#include "ooc/io/dialect.hpp"

#include <fmt/core.h>

#include <map>
#include <set>
#include <span>

#include "ooc/io/cells.hpp"
#include "ooc/io/lines.hpp"
#include "ooc/io/number.hpp"
#include "ooc/io/words.hpp"

namespace eigenstream {
namespace {

constexpr Index most_sample_lines = 100;
constexpr Index least_long_lines = 3;
constexpr Index long_sample_bytes = 256 * kibibyte;

/// A family and an individual id. More must be asked for.
constexpr Index most_label_columns = 2;

/// Where a line parses with several, the earlier one wins: labels hold spaces and commas more often than semicolons.
constexpr std::string_view delimiters = ";\t,| ";

bool is_number(std::string_view text) {
  return parse_number(text) || (!text.ends_with(',') && parse_number(text, ','));
}

bool is_word(Cell cell) { return !cell.text.empty() && !is_number(cell.text) && !is_missing(cell.text); }

/// As when a line is split at the wrong delimiter.
bool is_list_of_numbers(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace_if(spaced, [](char c) { return delimiters.find(c) != std::string_view::npos; }, ' ');
  for (std::string_view rest = trim(spaced); !rest.empty();) {
    if (!parse_number(take_word(rest))) return false;
  }
  return true;
}

bool starts_comment(std::string_view line) { return trim(line).starts_with('#') || trim(line).starts_with('%'); }

/// What a line is made of.
struct Profile {
  Index width = 0;
  Index words = 0;
  Index numbers = 0;
  Index missing = 0;
  Index labels = 0;  ///< cells up to the last word
  Index corner = 0;  ///< empty cells at the start
  bool row_like = false;

  Profile(std::string_view line, char delimiter, Index most_labels) {
    bool misparsed = false;
    Index seen = 0;
    for (CellReader reader(line, delimiter); !reader.done();) {
      const Cell cell = reader.take();
      ++seen;
      if (cell.text.empty()) {
        if (width == 0) ++corner;
        continue;
      }
      width = seen;
      if (!is_word(cell)) {
        ++(is_missing(cell.text) ? missing : numbers);
        continue;
      }
      ++words;
      labels = seen;
      misparsed = misparsed || (!cell.quoted && seen <= most_labels && is_list_of_numbers(cell.text));
    }
    row_like = labels <= most_labels && labels < width && !misparsed;
  }
};

struct Sample {
  std::string text;
  Index number;
};

class Sniffer {
 public:
  Sniffer(const std::filesystem::path& path, const Hints& hints) : name_(path), hints_(hints) {
    LineReader reader(path);
    Index bytes = 0;
    while (std::ssize(lines_) < (bytes < long_sample_bytes ? most_sample_lines : least_long_lines)) {
      const auto line = reader.take_line();
      if (!line) break;
      if (line->number <= hints.header_lines.value_or(0) || starts_comment(line->text)) continue;
      if (line->text.find_first_not_of(delimiters) == std::string_view::npos) continue;
      lines_.push_back({std::string(line->text), line->number});
      bytes += std::ssize(line->text);
    }
  }

  Dialect find() {
    dialect_.delimiter = hints_.delimiter ? *hints_.delimiter : find_delimiter();
    std::erase_if(lines_, [&](const Sample& line) { return profile(line, dialect_.delimiter).width == 0; });
    for (const Sample& line : lines_) profiles_.push_back(profile(line, dialect_.delimiter));
    dialect_.width = usual_width();
    dialect_.header_settled = hints_.header_lines || hints_.packed != Part::whole;
    dialect_.labels_settled = hints_.label_columns || hints_.packed != Part::whole;
    dialect_.header_lines = hints_.header_lines.value_or(0);
    Index first = 0;
    while (!hints_.header_lines && first + 1 < std::ssize(lines_) && is_heading(first)) {
      dialect_.header_lines = lines_[first++].number;
    }
    refuse_broken_label(first);
    dialect_.label_columns = hints_.label_columns ? *hints_.label_columns : count_labels(first);
    return dialect_;
  }

 private:
  Profile profile(const Sample& line, char delimiter) const {
    return {line.text, delimiter, std::max(most_label_columns, hints_.label_columns.value_or(0))};
  }

  char find_delimiter() const {
    char best = ' ';
    Index most_rows = 0;
    for (const char delimiter : delimiters) {
      if (delimiter == ',' && hints_.decimal_point == ',') continue;
      const Index rows = std::ranges::count_if(lines_, [&](const Sample& line) {
        if (line.text.find_first_of(delimiter == ' ' ? " \t" : std::string(1, delimiter)) == std::string::npos) {
          return parse_number(line.text).has_value();
        }
        const Profile found = profile(line, delimiter);
        return found.row_like && (found.width > 1 || delimiter != ' ' || parse_number(trim(line.text)));
      });
      if (rows > most_rows) std::tie(best, most_rows) = std::pair(delimiter, rows);
    }
    // A single column has no delimiter, and no semicolon to say that its commas are decimal.
    const auto uses_best = [&](const Sample& line) { return line.text.find(best) != std::string::npos; };
    return std::ranges::any_of(lines_, uses_best) ? best : ' ';
  }

  Index usual_width() const {
    std::map<Index, Index> counts;
    Index usual = 0;
    for (const Profile& line : profiles_) {
      if (line.row_like && ++counts[line.width] >= counts[usual]) usual = line.width;
    }
    if (usual > 0) return usual;
    if (lines_.empty()) throw usage_error(name_ + " holds no rows of numbers");
    throw line_error(
        name_, lines_.back().number,
        fmt::format("{} is not a row of real numbers, nor is any line before it", quote(lines_.back().text)),
        "a row is its labels, if any, then plain numbers such as -1234.5; see --delimiter, --header-lines and "
        "--label-columns");
  }

  std::vector<Cell> cells(Index line) const { return split_cells(lines_[line].text, dialect_.delimiter); }

  /// Whole numbers that name columns: 0, 1, 2, ... or 1, 2, 3, ..., or the labels of the rows below. The first row of a
  /// symmetric matrix is its first column too, so labels must also be distinct, and unlike the entries.
  bool names_columns(Index line) const {
    const auto names = cells(line);
    const Index origin = parse_count(names[1].text) == 0 ? 0 : 1;
    bool counting = true;
    bool repeated = std::ranges::any_of(cells(line + 1),
                                        [](Cell cell) { return cell.text.find_first_of(".,") != std::string::npos; });
    std::set<std::string_view> seen;
    for (Index k = 1; k < std::ssize(names); ++k) {
      const auto number = parse_count(names[k].text);
      if (!number || !seen.insert(names[k].text).second) return false;
      counting = counting && number == origin + k - 1;
      if (line + k >= std::ssize(lines_)) continue;
      repeated = repeated && CellReader(lines_[line + k].text, dialect_.delimiter).take().text == names[k].text;
    }
    return counting || repeated;
  }

  /// A title, or the names of the columns. A row with a mistake in it must not pass for either.
  bool is_heading(Index index) {
    const Profile& line = profiles_[index];
    const Profile& next = profiles_[index + 1];
    if (line.words > 0 && line.numbers == 0 && (line.missing < line.words || line.width != dialect_.width)) return true;
    if (hints_.packed != Part::whole) return false;
    if (line.width != dialect_.width && line.words >= line.numbers + line.missing) return true;
    const bool unlabelled = profiles_.back().row_like && profiles_.back().labels == 0;
    if (line.labels == 1 && unlabelled && next.words == dialect_.width) return true;
    if (line.width == dialect_.width && line.row_like) {
      const bool has_corner = (line.corner == 1 && next.corner == 0) || (line.labels == 1 && next.labels == 0);
      if (!has_corner) return false;
      if (names_columns(index)) return numbered_header_ = true;
    }
    const Index number = lines_[index].number;
    throw line_error(
        name_, number,
        fmt::format("{} may be a header, or a row with a mistake: the rows have {} cells", quote(lines_[index].text),
                    dialect_.width),
        fmt::format("if it is a header, give --header-lines {}, and --label-columns 1 if the rows begin with "
                    "labels; if the file holds a triangle, give --packed",
                    number));
  }

  /// Where the first row's label has a line break, its beginning looks like a title.
  void refuse_broken_label(Index first) const {
    const auto quotes = [](const Sample& line) { return std::ranges::count(line.text, '"'); };
    Index above = 0;
    for (const Sample& line : std::span(lines_).first(first)) above += quotes(line);
    if (above % 2 == 0 || quotes(lines_[first]) % 2 == 0) return;
    throw line_error(name_, lines_[first].number, "this row closes a quoted cell that began on an earlier line",
                     fmt::format("take the line break out of the cell, or give --header-lines {} if it has none",
                                 dialect_.header_lines));
  }

  Index count_labels(Index first) {
    Index labels = dialect_.width - 1;
    for (const Profile& row : std::span(profiles_).subspan(first)) {
      if (row.row_like) labels = std::min(labels, std::max(row.labels, hints_.packed == Part::whole ? row.corner : 0));
    }
    if (first > 0) {
      const Profile& header = profiles_[first - 1];
      if (dialect_.delimiter != ' ' && header.width > dialect_.width) {
        throw line_error(
            name_, dialect_.header_lines,
            fmt::format("this names {} columns, but the rows have {}", header.width, dialect_.width),
            fmt::format("fill in the rest, or give --header-lines {} if it is only a title", dialect_.header_lines));
      }
      const Cell start = CellReader(lines_[first].text, dialect_.delimiter).take();
      // pandas leaves the cell above the labels empty; R leaves it out, and quotes the labels.
      const bool like_r = header.width + 1 == dialect_.width && start.quoted && !cells(first).back().quoted;
      if (header.width == dialect_.width) labels = std::max(labels, header.corner);
      if (like_r || numbered_header_) labels = std::max<Index>(labels, 1);
      dialect_.header_settled = dialect_.header_settled || like_r || header.width == dialect_.width;
    }
    dialect_.labels_settled = dialect_.labels_settled || labels > 0;
    return labels;
  }

  std::string name_;
  const Hints& hints_;
  std::vector<Sample> lines_;
  std::vector<Profile> profiles_;
  Dialect dialect_;
  bool numbered_header_ = false;
};

}  // namespace

bool Dialect::is_row(std::string_view line) const {
  CellReader reader(line, delimiter);
  if (reader.done()) return false;
  const std::string_view first = reader.take().text;
  if (first.empty()) return !split_cells(line, delimiter).empty();
  if (!starts_comment(line)) return true;
  // "#12" may be a label, and "#N/A" is a value.
  const Profile found(line, delimiter, label_columns);
  return is_missing(first) || (first.size() > 1 && found.row_like && found.width == width);
}

Dialect find_dialect(const std::filesystem::path& path, const Hints& hints) { return Sniffer(path, hints).find(); }

}  // namespace eigenstream
