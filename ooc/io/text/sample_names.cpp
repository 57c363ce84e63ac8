#include "ooc/io/text/sample_names.hpp"

#include <fmt/ranges.h>

#include <map>

#include "ooc/core/words.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

constexpr Index several_rows = -1;

std::string joined_ids(std::span<const std::string_view> words) { return fmt::format("{}", fmt::join(words, "\t")); }

}  // namespace

std::vector<std::string_view> first_words(std::string_view line, std::size_t most) {
  constexpr std::string_view dividers = " \t\r,;";
  std::vector<std::string_view> words;
  while (words.size() < most) {
    line.remove_prefix(std::min(line.find_first_not_of(dividers), line.size()));
    if (line.empty()) break;
    const bool quoted = line.starts_with('"');
    if (quoted) line.remove_prefix(1);
    words.push_back(line.substr(0, line.find_first_of(quoted ? "\"" : dividers)));
    line.remove_prefix(std::min(words.back().size() + 1, line.size()));
  }
  return words;
}

Index plink_id_columns(std::string_view line) {
  if (line.starts_with('#')) line.remove_prefix(1);
  const auto words = first_words(line, 2);
  if (!words.empty() && to_lower(words[0]) == "iid") return 1;
  return words.size() == 2 && to_lower(words[0]) == "fid" && to_lower(words[1]) == "iid" ? 2 : 0;
}

std::string quote_name(std::string_view name) {
  std::string spaced(name);
  std::ranges::replace(spaced, '\t', ' ');
  return quote(spaced);
}

SampleNames::SampleNames(const MatrixInfo& input) : input_(&input) {
  for (Index row = 0; row < std::ssize(input.row_labels); ++row) {
    const auto add = [row](auto& rows, std::string_view name) {
      if (const auto [place, fresh] = rows.emplace(name, row); !fresh) place->second = several_rows;
    };
    const std::string_view label = input.row_labels[row];
    add(by_label_, label);
    if (const auto ids = split_at(label, '\t'); ids.size() == 2) add(by_individual_, ids[1]);
  }
}

std::optional<Index> SampleNames::find(std::string_view name) const {
  const auto words = first_words(name, 2);
  if (words.empty()) return std::nullopt;
  if (by_label_.empty()) {
    const Index number = words.size() == 1 ? parse_count(words[0]).value_or(0) : 0;
    return number >= 1 && number <= input_->rows ? std::optional(number - 1) : std::nullopt;
  }
  const auto look_up = [&](const auto& rows, std::string_view key) -> std::optional<Index> {
    const auto found = rows.find(key);
    if (found == rows.end()) return std::nullopt;
    if (found->second != several_rows) return found->second;
    throw usage_error(fmt::format("several rows of {} have the id {}", input_->name, quote_name(key)),
                      &rows == &by_individual_ ? "put the family id before it" : "give them different ids");
  };
  if (const auto row = look_up(by_label_, name)) return row;
  if (const auto row = look_up(by_label_, joined_ids(words))) return row;
  return words.size() == 1 ? look_up(by_individual_, words[0]) : std::nullopt;
}

std::optional<Index> SampleNames::find_unique(std::span<const std::string_view> words) const {
  const std::string name = joined_ids(words);
  for (const auto* rows : {&by_label_, &by_individual_}) {
    if (const auto found = rows->find(name); found != rows->end() && found->second != several_rows)
      return found->second;
  }
  return std::nullopt;
}

std::vector<Index> read_sample_list(const std::filesystem::path& path, const MatrixInfo& input) {
  const SampleNames names(input);
  std::map<Index, Index> line_of;
  Index id_columns = 0;
  LineReader reader(path);
  while (const auto line = reader.take_line()) {
    const auto words = first_words(line->text, 1);
    if (words.empty()) continue;
    const std::string_view name = id_columns == 1 ? words[0] : trim(line->text);
    const auto row = names.find(name);
    if (!row && line_of.empty() && id_columns == 0) {
      id_columns = plink_id_columns(name);
      if (id_columns > 0) continue;
    }
    // Only with a blank after it, since an id may begin with the mark.
    if (!row && words[0] == "#") continue;
    if (!row) {
      throw line_error(path, line->number, fmt::format("{} has no sample {}", input.name, quote_name(name)),
                       input.row_labels.empty()
                           ? fmt::format("it has no labels, so list the numbers of its rows, from 1 to {}", input.rows)
                           : "write each as in " + quote_name(input.row_labels.front()) + ", or take it off the list");
    }
    if (const auto [earlier, fresh] = line_of.emplace(*row, line->number); !fresh) {
      throw line_error(path, line->number,
                       fmt::format("the sample {} is already listed in line {}", quote_name(name), earlier->second),
                       "list each once");
    }
  }
  if (line_of.empty()) throw usage_error(path.string() + " lists no sample", "list those to keep, one to a line");
  std::vector<Index> rows;
  rows.reserve(line_of.size());
  for (const auto& [row, line] : line_of) rows.push_back(row);
  return rows;
}

}  // namespace eigenstream
