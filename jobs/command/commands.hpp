// What a command is, and how one is found by its name.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "jobs/command/arguments.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {

class Communicator;
class Problem;
struct ReadOptions;

struct Command {
  std::string_view name;                   ///< one word, or two as in "batch svd"
  std::vector<std::string_view> operands;  ///< a last one that ends in "..." stands for one or more
  bool wraps_job = false;                  ///< a solving command follows "--"
  std::vector<Group> groups;
  std::span<const Option> options;  ///< its own, each in one of its groups; they replace shared rows of the same name
  std::string_view summary;         ///< one line, with no full stop
  std::string_view details;         ///< whole lines
  std::string_view examples;        ///< whole lines, indented

  /// Called by every process; throws an Error for every exit code but 0. For a solving command, this is run_job.
  void (*run)(const Arguments& arguments, Communicator& processes) = nullptr;
  /// If there is one, it throws a usage error for options that contradict one another. It opens no file.
  void (*check)(const Arguments& arguments) = nullptr;

  // Only a solving command has these.

  /// Opens the inputs, which is cheap.
  std::unique_ptr<Problem> (*open)(const Arguments& arguments, const ReadOptions& reading) = nullptr;
  /// The files that it leaves in the output directory.
  std::vector<std::string> (*result_names)(const Arguments& arguments) = nullptr;
};

Command eig_command();
Command svd_command();
std::vector<Command> batch_commands();
Command inspect_command();
Command verify_command();
Command convert_command();
Command generate_command();
Command devices_command();
Command run_command();
Command sbatch_command();
Command serve_command();
Command submit_command();
Command status_command();
Command cancel_command();
namespace sparse {
Command sparse_solve_command();
Command cg_command();
}  // namespace sparse

/// main.cpp lists them, so that this folder depends on none.
std::span<const Command> commands();

/// Throws a usage error that suggests the nearest name.
const Command& find_command(std::string_view name);

/// The command that a command line begins with.
const Command& find_command(std::span<const std::string> words);

/// As find_command, for one that can be a job.
const Command& find_solving_command(std::string_view name);
const Command& find_solving_command(std::span<const std::string> words);

std::vector<const Option*> options_of(const Command& command);

/// Null if the command does not take it.
const Option* find_option(const Command& command, std::string_view name);

/// "eigenstream eig INPUT -o DIR [options]".
std::string usage_of(const Command& command);

std::string help_of(const Command& command);
std::string general_help();

/// Of the command that the words begin with. For the first word of a family alone, it is the list of commands.
std::string help_for(std::span<const std::string> words);

}  // namespace eigenstream
