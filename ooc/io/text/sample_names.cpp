#include "ooc/io/text/sample_names.hpp"

#include <fmt/core.h>

#include <map>

#include "ooc/core/words.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

constexpr Index several_rows = -1;

bool is_list_header(std::string_view line) {
  const std::string first = to_lower(take_word(line));
  return first == "#fid" || first == "#iid" || (first == "fid" && to_lower(take_word(line)) == "iid");
}

std::string quote_name(std::string_view name) {
  std::string spaced(name);
  std::ranges::replace(spaced, '\t', ' ');
  return quote(spaced);
}

}  // namespace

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
  if (by_label_.empty()) {
    const Index number = parse_count(name).value_or(0);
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
  const std::string_view first = take_word(name);
  const std::string_view second = take_word(name);
  return second.empty() ? look_up(by_individual_, first) : look_up(by_label_, fmt::format("{}\t{}", first, second));
}

std::vector<Index> read_sample_list(const std::filesystem::path& path, const MatrixInfo& input) {
  const SampleNames names(input);
  std::map<Index, Index> line_of;
  LineReader reader(path);
  while (const auto line = reader.take_line()) {
    const std::string_view name = trim(line->text);
    if (name.empty() || (line_of.empty() && is_list_header(name))) continue;
    const auto row = names.find(name);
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
