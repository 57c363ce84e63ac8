#include "jobs/command/commands.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jobs/solve/values.hpp"

namespace eigenstream {
namespace {

/// Two words, where the first begins a two-word name.
std::string name_in(std::span<const std::string> words) {
  std::string family;
  for (const Command& command : commands()) {
    if (command.name.starts_with(words.front() + ' ')) family += fmt::format(", '{}'", command.name);
  }
  if (family.empty()) return words.front();
  if (words.size() > 1 && !words[1].starts_with('-')) return words[0] + ' ' + words[1];
  throw usage_error(fmt::format("{} needs a second word", words.front()), "the commands are" + family.substr(1));
}

constexpr std::string_view closing_help = R"(
'eigenstream COMMAND --help' lists a command's options; 'eigenstream --version' names the build.

Examples:
  eigenstream eig matrix.npy -o result
  eigenstream eig gallery:goe:4000 -o result --device-memory 32MiB
  mpirun -n 4 eigenstream eig matrix.npy -o result --smallest 100

Exit codes:
  0   done, and the check passed
  1   the machine failed: device, disk, MPI
  2   bad usage or input, or a budget too small
  3   the result failed its check, an iteration did not converge, or some batch items failed
  75  stopped by a signal or the time limit; the same command goes on
)";

}  // namespace

const Command& find_command(std::span<const std::string> words) { return find_command(name_in(words)); }

const Command& find_solving_command(std::span<const std::string> words) { return find_solving_command(name_in(words)); }

const Command& find_command(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Command& command : commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  throw usage_error(fmt::format("there is no command '{}'", name),
                    fmt::format("the nearest is '{}', and 'eigenstream --help' lists all", nearest_name(name, names)));
}

const Command& find_solving_command(std::string_view name) {
  const Command& command = find_command(name);
  if (command.open == nullptr) throw usage_error(fmt::format("{} is not a solving command, such as eig", name));
  return command;
}

std::vector<const Option*> options_of(const Command& command) {
  std::vector<const Option*> options;
  for (const Option& option : command.options) options.push_back(&option);
  for (const Option& option : option_table()) {
    const bool replaced = std::ranges::count(command.options, option.name, &Option::name) > 0;
    if (!replaced && std::ranges::count(command.groups, option.group) > 0) options.push_back(&option);
  }
  return options;
}

const Option* find_option(const Command& command, std::string_view name) {
  const auto options = options_of(command);
  const auto found = std::ranges::find(options, name, &Option::name);
  return found == options.end() ? nullptr : *found;
}

std::string usage_of(const Command& command) {
  std::string usage = fmt::format("eigenstream {}", command.name);
  for (const auto operand : command.operands) usage += fmt::format(" {}", operand);
  if (const Option* output = find_option(command, "output")) usage += fmt::format(" -o {}", output->value);
  if (!command.groups.empty()) usage += " [options]";
  if (command.wraps_job) usage += " -- eig ...";
  return usage;
}

std::string general_help() {
  std::string help =
      "Usage: eigenstream COMMAND [arguments]\n\n"
      "Eigenproblems and SVDs of matrices larger than GPU memory or RAM.\n\nCommands:\n";
  for (const Command& command : commands()) help += fmt::format("  {:<20}{}\n", command.name, command.summary);
  return help.append(closing_help);
}

std::string help_for(std::span<const std::string> words) {
  const bool family = std::ranges::any_of(
      commands(), [&](const Command& command) { return command.name.starts_with(words.front() + ' '); });
  return family && (words.size() == 1 || words[1].starts_with('-')) ? general_help() : help_of(find_command(words));
}

}  // namespace eigenstream
