// Reads a command line and lays out help, with Boost.Program_options. Boost sees every value as text: it would wrap
// a negative count around, and its messages do not show a good value.
#include <fmt/core.h>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>

#include "jobs/command/commands.hpp"

namespace eigenstream {
namespace {

namespace po = boost::program_options;

constexpr unsigned help_width = 100;

po::options_description describe(const Command& command) {
  po::options_description all(help_width);
  for (const Group group : command.groups) {
    po::options_description section(std::string(title_of(group)), help_width);
    for (const Option* row : options_of(command)) {
      const Option& option = *row;
      if (option.group != group) continue;
      const std::string name = option.name == "output" ? "output,o" : std::string(option.name);
      std::string help(option.help);
      if (!option.fallback.empty()) help += fmt::format(" (default: {})", option.fallback);
      if (option.kind == Option::Kind::flag) {
        section.add_options()(name.c_str(), help.c_str());
      } else {
        section.add_options()(name.c_str(), po::value<std::string>()->value_name(std::string(option.value)),
                              help.c_str());
      }
    }
    all.add(section);
  }
  return all;
}

std::vector<po::option> tokenize(const Command& command, std::span<const std::string> words) {
  // An abbreviation would stop working when a later release adds an option.
  constexpr int style = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
  const auto description = describe(command);
  try {
    po::command_line_parser parser(std::vector(words.begin(), words.end()));
    return parser.options(description).style(style).allow_unregistered().run().options;
  } catch (const po::error& error) {
    throw usage_error(error.what(), fmt::format("see 'eigenstream {} --help'", command.name));
  }
}

}  // namespace

Arguments parse_command_line(std::span<const std::string> words) {
  Arguments arguments(find_command(words));
  words = words.subspan(words.front() == arguments.command().name ? 1 : 2);
  if (const auto dashes = std::ranges::find(words, "--"); arguments.command().wraps_job && dashes != words.end()) {
    arguments.wrap({dashes + 1, words.end()});
    words = {words.begin(), dashes};
  }
  for (const auto& token : tokenize(arguments.command(), words)) {
    const std::string value = token.value.empty() ? "" : token.value.front();
    if (token.position_key >= 0) {
      arguments.add_operand(value);
    } else if (value.starts_with("--") && token.original_tokens.size() > 1 &&
               arguments.option(token.string_key).kind != Option::Kind::texts) {
      throw usage_error(fmt::format("--{} needs a value, and is followed by {}", token.string_key, value),
                        fmt::format("if that is the value, write --{}={}", token.string_key, value));
    } else {
      arguments.set(token.string_key, value);
    }
  }
  arguments.check_complete();
  return arguments;
}

std::string help_of(const Command& command) {
  std::ostringstream options;
  options << describe(command);
  return fmt::format("Usage: {}\n\n{}.\n{}{}\nExamples:\n{}", usage_of(command), command.summary, command.details,
                     options.str(), command.examples);
}

}  // namespace eigenstream
