// Options, each defined by one row that serves the command line, job files and help.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "jobs/solve/choices.hpp"

namespace eigenstream {

/// A command takes whole groups of options, and its help lists them group by group.
enum class Group : std::uint8_t {
  results,
  file,
  reading,
  host,
  verification,
  problem,
  iteration,
  accuracy,
  resources,
  planning,
  cluster,
  job_file,
  slurm,
  server,
  submission,
  status
};

struct Option {
  enum class Kind : std::uint8_t {
    flag,
    text,
    texts,
    path,
    input,  ///< a file or gallery matrix that is read, like an operand
    choice,
    count,
    whole,
    integer,
    size,
    rate,
    duration,
    period,
    number,
    range,
    interval,
    ids
  };

  Group group;
  std::string_view name;
  Kind kind;
  std::string_view value;  ///< as help shows it; for a choice, the choices
  std::string_view help;
  std::string_view fallback;  ///< the default, where it is a fixed value
};

/// --verify, with a command's own words for it.
constexpr Option check_option(std::string_view help) {
  return {Group::accuracy, "verify", Option::Kind::choice, verify_choices<Verify>.names(), help, "probe"};
}

/// The rows that commands share. Those that state a problem stand with their command.
std::span<const Option> option_table();

std::string_view title_of(Group group);

/// Runs that agree on their inputs and on these groups are the same job, whatever machine they use.
bool defines_job(Group group);

/// Throws a usage error unless `value` is of the option's kind.
void check_value(const Option& option, std::string_view value);

}  // namespace eigenstream
