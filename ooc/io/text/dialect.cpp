#include "ooc/io/text/dialect.hpp"

#include <fmt/core.h>

#include <map>
#include <set>
#include <span>

#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/text/cells.hpp"
#include "ooc/io/text/lines.hpp"
#include "ooc/io/text/notations.hpp"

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

/// The columns at the start of a header that PLINK wrote.
struct PlinkColumns {
  Index ids = 0;
  Index pedigree = 0;

  explicit PlinkColumns(std::string_view header) {
    std::string names = to_lower(header.substr(0, 128));
    std::ranges::replace_if(names, [](char c) { return c == '"' || delimiters.find(c) != std::string::npos; }, ' ');
    std::string_view rest = names;
    if (rest.starts_with("#fid") || rest.starts_with("#iid")) rest.remove_prefix(1);
    const auto take = [&](std::string_view name) -> Index {
      std::string_view after = rest;
      if (take_word(after) != name) return 0;
      rest = after;
      return 1;
    };
    const Index families = take("fid");
    if (take("iid") == 0) return;
    ids = families + 1;
    for (const char* name : {"sid", "pat", "mat"}) pedigree += take(name);
    if (pedigree < 2) return;
    for (const char* name : {"sex", "phenotype"}) pedigree += take(name);
  }
};

/// What a line is made of. A number in a notation that is not read counts as a number, so that it is not dropped.
struct Profile {
  Index width = 0;
  Index words = 0;
  Index numbers = 0;
  Index missing = 0;
  Index labels = 0;  ///< cells up to the last word
  Index corner = 0;  ///< empty cells at the start
  bool row_like = false;

  /// Where the entries are bare, `quotes_mark_words`: "3105" is then an id, unless a delimiter in it explains them.
  Profile(std::string_view line, char delimiter, Index most_labels, bool quotes_mark_words = false) {
    bool misparsed = false;
    Index seen = 0;
    for (CellReader reader(line, delimiter); !reader.done();) {
      const auto [text, quoted] = reader.take();
      ++seen;
      if (text.empty()) {
        if (width == 0) ++corner;
        continue;
      }
      width = seen;
      const bool marked = quotes_mark_words && quoted && text.find(delimiter) == std::string_view::npos;
      if (is_number(text) ? !marked : unread_notation(text).has_value()) {
        ++numbers;
      } else if (!marked && is_missing(text)) {
        ++missing;
      } else {
        ++words;
        labels = seen;
        misparsed = misparsed || (!quoted && seen <= most_labels && is_list_of_numbers(text));
      }
    }
    row_like = labels <= most_labels && labels < width && !misparsed;
  }

  bool only_words() const { return numbers == 0 && missing < words; }
};

struct Sample {
  std::string text;
  Index number = 0;
};

class Sniffer {
 public:
  Sniffer(const std::filesystem::path& path, Hints hints) : name_(path), hints_(std::move(hints)) {
    LineReader reader(path);
    Index bytes = 0;
    while (std::ssize(lines_) < (bytes < long_sample_bytes ? most_sample_lines : least_long_lines)) {
      const auto line = reader.take_line();
      if (!line) break;
      if (line->text.find_first_not_of(delimiters) == std::string_view::npos) continue;
      if (starts_comment(line->text) && PlinkColumns(line->text).ids == 0) continue;
      if (line->number <= hints_.header_lines.value_or(0)) {
        given_header_ = line->text;
        continue;
      }
      lines_.push_back({std::string(line->text), line->number});
      bytes += std::ssize(line->text);
    }
  }

  Dialect find() {
    obey_plink_header();
    profile_lines();
    Index first = hints_.header_lines ? 0 : first_row();
    const bool numbered = !hints_.header_lines && !packed() && is_numbered_header(first);
    if (numbered) ++first;
    dialect_.header_lines = hints_.header_lines.value_or(first == 0 ? 0 : lines_[first - 1].number);
    dialect_.label_columns = hints_.label_columns.value_or(count_labels(first));
    dialect_.labels_given = hints_.label_columns.has_value();
    dialect_.word_labels = profiles_.back().labels > 0;
    refuse_broken_label(first);
    check_headings(numbered ? first - 1 : first);
    if (first > 0) obey_header(first, numbered);
    if (hints_.header_lines && dialect_.label_columns == 0) {
      const Profile header = profile(given_header_);
      dialect_.first_column_unnamed = is_one_short(header) || (header.width == dialect_.width && header.corner > 0);
    }
    return dialect_;
  }

 private:
  bool packed() const { return hints_.packed != Part::whole; }
  Index most_labels() const { return std::max(most_label_columns, hints_.label_columns.value_or(0)); }
  Profile profile(std::string_view line) const { return {line, dialect_.delimiter, most_labels(), bare_entries_}; }
  std::vector<Cell> cells(Index line) const { return split_cells(lines_[line].text, dialect_.delimiter); }

  void obey_plink_header() {
    const PlinkColumns plink(hints_.header_lines || lines_.empty() ? given_header_ : lines_.front().text);
    if (plink.ids == 0) return;
    hints_.label_columns = hints_.label_columns.value_or(plink.ids + plink.pedigree);
    dialect_.pedigree_columns = std::clamp<Index>(*hints_.label_columns - plink.ids, 0, plink.pedigree);
  }

  void profile_lines() {
    dialect_.delimiter = hints_.delimiter ? *hints_.delimiter : find_delimiter();
    std::erase_if(lines_, [&](const Sample& line) { return profile(line.text).width == 0; });
    if (lines_.empty()) throw usage_error(name_ + " holds no rows of numbers");
    const Cell last = cells(std::ssize(lines_) - 1).back();
    bare_entries_ = !last.quoted && is_number(last.text);
    std::map<Index, Index> counts;
    for (const Sample& line : lines_) {
      const Profile& found = profiles_.emplace_back(profile(line.text));
      if (found.row_like && ++counts[found.width] >= counts[dialect_.width]) dialect_.width = found.width;
    }
    if (dialect_.width == 0) throw no_rows();
  }

  /// The one that makes the most rows or, where none makes any, the most numbers.
  char find_delimiter() const {
    char best = ' ';
    std::pair<Index, Index> best_score;
    for (const char delimiter : delimiters) {
      if (delimiter == ',' && hints_.decimal_point == ',') continue;
      Index rows = 0;
      Index numbers = 0;
      for (const Sample& line : lines_) {
        const Profile found(line.text, delimiter, most_labels());
        const bool split =
            line.text.find_first_of(delimiter == ' ' ? " \t" : std::string(1, delimiter)) != std::string::npos;
        const bool lone = !split || (delimiter == ' ' && found.width == 1);
        if (lone ? parse_number(trim(line.text)).has_value() : found.row_like) ++rows;
        if (!lone) numbers += found.numbers;
      }
      if (const std::pair score(rows, rows == 0 ? numbers : 0); score > best_score) {
        std::tie(best, best_score) = std::pair(delimiter, score);
      }
    }
    // A single column has no delimiter, and no semicolon to say that its commas are decimal.
    const auto uses_best = [&](const Sample& line) { return line.text.find(best) != std::string::npos; };
    return std::ranges::any_of(lines_, uses_best) ? best : ' ';
  }

  /// Names the cell that keeps the last line from being a row.
  Error no_rows() const {
    const Sample& line = lines_.back();
    const Profile& found = profiles_.back();
    const auto row = cells(std::ssize(lines_) - 1);
    for (Index k = 0; k < std::ssize(row); ++k) {
      if (is_number(row[k].text)) continue;
      if (const auto notation = unread_notation(row[k].text))
        return notation->error(name_, line.number, k, row[k].text);
    }
    const bool last = found.labels == found.width;
    if (found.numbers == 0 || (!last && found.labels <= most_labels())) {
      return line_error(name_, line.number,
                        fmt::format("{} is not a row of real numbers, nor is any line before it", quote(line.text)),
                        "a row is its labels, if any, then plain numbers such as -1234.5; see --delimiter, "
                        "--header-lines and --label-columns");
    }
    return line_error(name_, line.number,
                      fmt::format("cell {}, {}, is not a number, so {} holds words", found.labels,
                                  quote(row[found.labels - 1].text), last ? "the last column" : "that column"),
                      last ? "remove that column, or move it to the front, where it labels the rows"
                           : fmt::format("remove that column, or give --label-columns {} if all the cells up to it "
                                         "are labels",
                                         found.labels));
  }

  /// Words for all the columns of numbers. R leaves out the one above the labels.
  bool names_columns(const Profile& line) const {
    return line.only_words() &&
           line.words + line.missing + std::max<Index>(dialect_.label_columns, 1) >= dialect_.width &&
           (line.width > 1 || dialect_.width == 1);
  }

  bool is_one_short(const Profile& header) const {
    return header.width > 1 && header.width + 1 == dialect_.width && (header.words == 0 || header.numbers == 0);
  }

  Index first_row() const {
    const bool labelled = profiles_.back().labels > 0;
    for (Index k = 0; k + 1 < std::ssize(lines_); ++k) {
      const Profile& line = profiles_[k];
      if (packed()) {
        if (labelled && line.row_like && line.labels == 0) throw header_or_row(k);
        if (line.row_like || (labelled && line.width == 1)) return k;
      } else if (line.row_like && line.width == dialect_.width) {
        const bool title = line.labels > 0 && !labelled && profiles_[k + 1].words == dialect_.width;
        if (!title) return k;
      }
    }
    return std::ssize(lines_) - 1;
  }

  /// A line that begins unlike the next, and goes on 0, 1, 2, ... or 1, 2, 3, ..., or with the labels of the rows
  /// below. The first row of a symmetric matrix is its first column too, so labels must also be distinct, and unlike
  /// the entries.
  bool is_numbered_header(Index line) const {
    if (line + 1 == std::ssize(lines_)) return false;
    const Profile& first = profiles_[line];
    const Profile& next = profiles_[line + 1];
    const bool empty_corner = first.corner == 1 && next.corner == 0;
    if (!empty_corner && !(first.labels == 1 && next.labels == 0)) return false;
    if (line > 0 && profiles_[line - 1].words >= dialect_.width) {
      if (hints_.label_columns) return false;
      throw header_or_row(line);
    }
    const auto names = cells(line);
    const Index origin = parse_count(names[1].text) == 0 ? 0 : 1;
    bool counting = true;
    bool repeated = std::ranges::any_of(cells(line + 1),
                                        [](Cell cell) { return cell.text.find_first_of(".,") != std::string::npos; });
    std::set<std::string_view> seen;
    for (Index k = 1; k < std::ssize(names); ++k) {
      const auto number = parse_count(names[k].text);
      if (!number || !seen.insert(names[k].text).second) throw header_or_row(line);
      counting = counting && number == origin + k - 1;
      if (line + k >= std::ssize(lines_)) continue;
      repeated = repeated && CellReader(lines_[line + k].text, dialect_.delimiter).take().text == names[k].text;
    }
    if (!counting && !repeated) throw header_or_row(line);
    return true;
  }

  Index count_labels(Index first) const {
    Index labels = dialect_.width - 1;
    for (const Profile& row : std::span(profiles_).subspan(first)) {
      if (row.row_like) labels = std::min(labels, std::max(row.labels, packed() ? 0 : row.corner));
    }
    if (labels < 2 || hints_.label_columns) return labels;
    // A number before a word is a label if it is whole and the word is the row's own, as a family's id is.
    std::set<std::string_view> seconds;
    for (Index k = first; k < std::ssize(lines_); ++k) {
      CellReader row(lines_[k].text, dialect_.delimiter);
      const std::string_view start = row.take().text;
      if (profiles_[k].words != 1 || !is_number(start)) continue;
      const std::string_view second = row.take().text;
      if (parse_count(start) && seconds.insert(second).second) continue;
      throw line_error(name_, lines_[k].number, fmt::format("cell 2, {}, is a word between numbers", quote(second)),
                       "remove that column, or give --label-columns 2 if the first two cells are labels");
    }
    return labels;
  }

  /// Titles come first, then the columns' names, then perhaps their units. A row with a mistake must pass for none.
  void check_headings(Index count) const {
    Index names = count - 1;
    while (names >= 0 && !names_columns(profiles_[names])) --names;
    const bool labelled = dialect_.label_columns > 0;
    for (Index k = 0; k < count; ++k) {
      const Profile& line = profiles_[k];
      const bool wordy = line.words >= line.numbers + line.missing;
      bool heading = line.only_words() && (!labelled || line.corner > 0);
      if (k < names) heading = wordy;
      if (k == names) heading = heading || k == 0 || !names_columns(profiles_[k - 1]) || !has_row_length(k - 1);
      if (names < 0 && !has_row_length(k)) heading = labelled ? line.only_words() : wordy;
      if (!heading) throw header_or_row(k);
    }
  }

  /// Empty cells included.
  bool has_row_length(Index line) const {
    if (dialect_.delimiter == ' ') return profiles_[line].width == dialect_.width;
    return std::ranges::count(lines_[line].text, dialect_.delimiter) + 1 >= dialect_.width;
  }

  Error header_or_row(Index line) const {
    const Index number = lines_[line].number;
    const auto row = cells(line);
    std::string mistake = fmt::format("it has {} cell(s), and the rows have {}", row.size(), dialect_.width);
    if (has_row_length(line)) {
      Index k = dialect_.label_columns;
      while (k < std::ssize(row) && is_number(row[k].text)) ++k;
      if (k < dialect_.width) {
        mistake = k >= std::ssize(row) || row[k].text.empty()
                      ? fmt::format("cell {} is empty", k + 1)
                      : fmt::format("cell {}, {}, is not a number", k + 1, quote(row[k].text));
      }
    }
    return line_error(
        name_, number,
        fmt::format("{} may be a header, or a row with a mistake: {}", quote(lines_[line].text), mistake),
        fmt::format("if it is a header, give --header-lines {}, and --label-columns 1 if the rows begin with "
                    "labels{}",
                    number, packed() ? "" : "; if the file holds a triangle, give --packed"));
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

  void obey_header(Index first, bool numbered) {
    const Profile& header = profiles_[first - 1];
    if (!packed() && dialect_.delimiter != ' ' && header.width > dialect_.width) {
      throw line_error(
          name_, dialect_.header_lines,
          fmt::format("this names {} columns, but the rows have {}", header.width, dialect_.width),
          fmt::format("fill in the rest, or give --header-lines {} if it is only a title", dialect_.header_lines));
    }
    // pandas leaves the cells above the labels empty. A line of units may begin so too, but then the names do not.
    std::optional<Index> corner;
    for (const Profile& line : std::span(profiles_).first(first)) {
      if (line.width == dialect_.width) corner = std::min(corner.value_or(line.corner), line.corner);
    }
    if (!hints_.label_columns && !packed()) {
      dialect_.label_columns = std::max({dialect_.label_columns, corner.value_or(0), numbered ? Index{1} : 0});
    }
    const Index names = dialect_.width - dialect_.label_columns;
    if (names > 0 && (header.width == dialect_.width || header.width == names)) {
      dialect_.first_name = to_lower(cells(first - 1).at(header.width - names).text);
    }
    dialect_.first_column_unnamed = !corner && dialect_.label_columns == 0 && is_one_short(header);
    dialect_.has_names = corner || dialect_.first_column_unnamed || (header.width == names && names > 1);
  }

  std::string name_;
  Hints hints_;
  std::string given_header_;  ///< the last line of those that --header-lines skips
  std::vector<Sample> lines_;
  std::vector<Profile> profiles_;
  bool bare_entries_ = false;
  Dialect dialect_;
};

}  // namespace

LineKind Dialect::kind_of(std::string_view line) const {
  CellReader reader(line, delimiter);
  if (reader.done()) return LineKind::blank_or_comment;
  const std::string_view first = reader.take().text;
  if (first.empty()) return split_cells(line, delimiter).empty() ? LineKind::blank_or_comment : LineKind::row;
  if (!starts_comment(line) || is_missing(first)) return LineKind::row;  // "#N/A" is a value
  const Profile found(line, delimiter, label_columns);
  if (label_columns == 0 || !found.row_like || found.width != width) return LineKind::blank_or_comment;
  if (first.size() == 1 || is_blank(first[1])) return LineKind::commented_row;
  // Among words, "#12" is a label.
  return word_labels && (labels_given || parse_count(first.substr(1))) ? LineKind::row : LineKind::comment_or_row;
}

Dialect find_dialect(const std::filesystem::path& path, const Hints& hints) { return Sniffer(path, hints).find(); }

}  // namespace eigenstream
