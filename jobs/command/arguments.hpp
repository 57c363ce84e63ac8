// A command with its operands and checked option values, wherever they were written.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jobs/command/options.hpp"
#include "jobs/solve/options.hpp"

namespace eigenstream {

struct Command;

class Arguments : public GivenOptions {
 public:
  explicit Arguments(const Command& command) : GivenOptions("--"), command_(&command) {}

  const Command& command() const { return *command_; }
  const std::vector<std::string>& operands() const { return operands_; }

  /// The operands, and after them the names in the --input-list file, which it reads.
  std::vector<std::string> listed_operands() const;

  /// All that the job reads: those, and the options that name an input.
  std::vector<std::string> inputs() const;

  /// The words after "--", for a command that wraps a job.
  const std::vector<std::string>& wrapped() const { return wrapped_; }

  void wrap(std::vector<std::string> words) { wrapped_ = std::move(words); }
  void erase(std::string_view name) { values_.erase(std::string(name)); }
  void add_operand(std::string operand) { operands_.push_back(std::move(operand)); }

  /// A flag's value is empty. Throws a usage error for an unknown name, a repeated one or a bad value.
  void set(std::string_view name, const std::string& value = {});

  /// Throws a usage error if an operand or a required option is missing, or what is given does not go together.
  void check_complete() const;

  /// Takes relative inputs and paths as relative to `base`.
  void anchor(const std::filesystem::path& base);

  /// Takes over the options of `outer` that this command knows and was not given.
  void inherit(const Arguments& outer);

  /// The given value, else the table's default, else empty.
  std::string text(std::string_view name) const;

  /// For an option that may be repeated.
  std::vector<std::string> texts(std::string_view name) const;

  /// A command line that gives these arguments.
  std::vector<std::string> words() const;

  /// For counts and sizes.
  std::optional<Index> integer(std::string_view name) const;

  /// The command's option of that name. Throws a usage error that suggests the nearest.
  const Option& option(std::string_view name) const;

 private:
  const Command* command_;
  std::vector<std::string> operands_;
  std::vector<std::string> wrapped_;
};

/// `words` begins with the command's name.
Arguments parse_command_line(std::span<const std::string> words);

/// The job after "--", with absolute paths, so that it can run anywhere.
Arguments wrapped_job(const Arguments& outer);

}  // namespace eigenstream
