// Runs one solving command from its arguments to its report, on any number of ranks.
#pragma once

#include "jobs/command/commands.hpp"
#include "jobs/report/report.hpp"
#include "jobs/solve/job.hpp"

namespace eigenstream {

/// The user at the console, to whom rank 0 shows the progress and why a job waits. `listener` hears of both too.
Caller console_caller(const Communicator& processes, const ProgressListener& listener = {});

/// `none` for a dry run, and for a job whose result is there already.
enum class Work : std::uint8_t { none, done };

/// Collective. Throws an Error on all ranks for every exit code but 0. Rank 0 logs, writes the small files and calls
/// the listener.
Work execute_job(const Arguments& arguments, Communicator& processes, const ProgressListener& listener = {},
                 Venue* venue = nullptr);

inline void run_job(const Arguments& arguments, Communicator& processes) { execute_job(arguments, processes); }

/// `command` with the options that all solving commands take, and with run_job unless it has a way of its own.
Command solving(Command command, bool iterates);

/// Collective. The part of the report that is known before the run. Prints and writes nothing.
Report plan_job(const Arguments& arguments, Communicator& processes, Venue* venue = nullptr);

/// Throws a usage error for a job that reads standard input or writes standard output, which a queued job does not
/// have.
void require_unattended(const Arguments& job);

/// One spelling, with a slash at its end, for a file or directory that need not exist yet.
std::filesystem::path place_of(const std::filesystem::path& path);

}  // namespace eigenstream
