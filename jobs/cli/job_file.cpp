// Split by hand: Boost's INI parser cuts values at '#', rejects a byte-order mark and knows no line numbers.
#include "jobs/cli/job_file.hpp"

#include <fmt/core.h>

#include <set>

#include "jobs/command/commands.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

struct Entry {
  Index line = 0;
  std::string key;
  std::optional<std::string> value;  ///< empty for a key that stands alone
};

struct Section {
  Index line = 0;
  std::string name;
  std::vector<Entry> entries;
};

/// Calls `work`, and puts the place before the message of any error.
template <class Work>
auto at_line(const std::string& file, Index line, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw line_error(file, line, error.what());
  }
}

std::string_view unquoted(std::string_view value) {
  const bool quoted = value.size() >= 2 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

void add_section(std::vector<Section>& sections, std::string_view text, Index line) {
  const std::string name(text.ends_with(']') ? trim(text.substr(1, text.size() - 2)) : "");
  if (name.empty()) throw usage_error(quote(text) + " is not a heading", "write [name] alone on its line");
  const auto first = std::ranges::find(sections, name, &Section::name);
  if (first != sections.end()) {
    throw usage_error(fmt::format("the section [{}] is repeated from line {}", name, first->line), "rename one");
  }
  sections.push_back({line, name});
}

void add_entry(std::vector<Section>& sections, std::string_view text, Index line) {
  const auto equals = text.find('=');
  Entry entry{line, to_lower(trim(text.substr(0, equals)))};
  if (entry.key.empty() || entry.key.find_first_of(" \t:") != std::string::npos || text.find('\0') != text.npos) {
    throw usage_error(quote(text) + " is not of the form key = value", "a comment is a line that starts with # or ;");
  }
  if (equals != std::string_view::npos) entry.value = unquoted(trim(text.substr(equals + 1)));
  if (!sections.empty()) return sections.back().entries.push_back(entry);
  if (entry.key != "format-version") throw usage_error(quote(text) + " is in no section", "start each job with [name]");
  if (entry.value != "1") {
    throw usage_error(quote(text) + " is not format-version 1, which this release reads",
                      "leave only the number after the =, or run a later format with the release that it is for");
  }
}

std::vector<Section> read_sections(const std::string& file) {
  std::vector<Section> sections;
  LineReader reader(file);
  while (const auto line = reader.take_line()) {
    const std::string_view text = trim(line->text);
    if (text.empty() || text[0] == '#' || text[0] == ';') continue;
    at_line(file, line->number, [&] { (text[0] == '[' ? add_section : add_entry)(sections, text, line->number); });
  }
  if (sections.empty()) throw usage_error(file + " holds no job", "start each job with [name]");
  return sections;
}

std::vector<std::string_view> keys_of(const Command& command) {
  std::vector<std::string_view> keys{"command", "input"};
  for (const Option* option : options_of(command)) keys.push_back(option->name);
  return keys;
}

void apply(const Entry& entry, Arguments& arguments) {
  const auto keys = keys_of(arguments.command());
  if (std::ranges::count(keys, entry.key) == 0) {
    throw usage_error(fmt::format("{} has no key {}", arguments.command().name, quote(entry.key)),
                      fmt::format("the nearest is '{}'", nearest_name(entry.key, keys)));
  }
  const Option* option = find_option(arguments.command(), entry.key);
  if (option != nullptr && option->kind == Option::Kind::flag) {
    static constexpr Choices<bool> answers{{"true", true}, {"false", false}, {"yes", true}, {"no", false},
                                           {"on", true},   {"off", false},   {"1", true},   {"0", false}};
    const bool on = answers.parse(to_lower(entry.value.value_or("true")));
    if (on) arguments.set(entry.key);
    return;
  }
  const std::string value = entry.value.value_or("");
  if (value.empty()) throw usage_error(entry.key + " has no value");
  if (value.starts_with("~/")) throw usage_error("~ stands for the home directory only in a shell", "write it out");
  if (option != nullptr) arguments.set(entry.key, value);
  if (entry.key == "input") arguments.add_operand(value);
}

const Command& command_of(const std::string& file, const Section& section) {
  for (const Entry& entry : section.entries) {
    if (entry.key != "command") continue;
    return *at_line(file, entry.line, [&] { return &find_solving_command(entry.value.value_or("")); });
  }
  for (const Entry& entry : section.entries) {
    if (nearest_name(entry.key, keys_of(eig_command())) != "command") continue;
    throw line_error(file, entry.line, "there is no key " + quote(entry.key), "the nearest is 'command'");
  }
  throw line_error(file, section.line, fmt::format("[{}] has no command", section.name), "add command = eig");
}

}  // namespace

std::vector<NamedJob> read_job_file(const std::filesystem::path& path) {
  const std::string file = path.string();
  std::vector<NamedJob> jobs;
  for (const Section& section : read_sections(file)) {
    Arguments arguments(command_of(file, section));
    std::set<std::string> seen;
    for (const Entry& entry : section.entries) {
      if (entry.key != "input" && !seen.insert(entry.key).second) {
        throw line_error(file, entry.line, fmt::format("{} is given twice in [{}]", entry.key, section.name));
      }
      at_line(file, entry.line, [&] { apply(entry, arguments); });
    }
    auto inputs = at_line(file, section.line, [&] {
      arguments.check_complete();
      require_unattended(arguments);
      arguments.anchor(path.parent_path());
      return arguments.inputs();
    });
    jobs.push_back({section.name, section.line, std::move(arguments), std::move(inputs)});
  }
  return jobs;
}

}  // namespace eigenstream
