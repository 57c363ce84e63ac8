// The program: hands the command line to its command, and turns an error into a message and an exit code.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "jobs/command/commands.hpp"
#include "jobs/command/job_key.hpp"
#include "jobs/command/stopping.hpp"
#include "jobs/report/console.hpp"
#include "jobs/report/report.hpp"
#include "mpi/world.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/resources.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"

namespace eigenstream {
namespace {

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h"; }

/// The text that answers the command line, if it asks for no work.
std::optional<std::string> information(const std::vector<std::string>& words) {
  if (asks_for_help(words.front()) || words.front() == "help") {
    return words.size() > 1 ? help_for(std::span(words).subspan(1)) : general_help();
  }
  if (words.front() == "--version") {
    const std::string cuda = cuda_versions();
    return fmt::format("eigenstream {} ({}; {})\n", version(), cuda.empty() ? "built without CUDA" : cuda,
                       EIGENSTREAM_LIBRARIES);
  }
  if (std::any_of(words.begin(), std::ranges::find(words, "--"), asks_for_help)) {
    return help_for(words);
  }
  return std::nullopt;
}

void execute(const std::vector<std::string>& words, Communicator& processes) {
  if (words.empty()) {
    if (processes.rank() == 0) log_text(general_help());
    throw usage_error("the command is missing");
  }
  if (const auto text = information(words)) {
    if (processes.rank() == 0) print(*text);
  } else {
    const Arguments arguments = parse_command_line(words);
    require_same_arguments(processes, arguments);
    arguments.command().run(arguments, processes);
  }
  if (std::ferror(stdout) != 0) throw machine_error("cannot write to standard output");
}

int exit_code_of_failure(bool speaks) {
  const Error error = current_error();
  if (speaks) log_line(fmt::format("eigenstream: {}", error.what()));
  return static_cast<int>(error.code());
}

}  // namespace

std::span<const Command> commands() {
  static const std::vector<Command> table = [] {
    std::vector<Command> all = batch_commands();
    all.insert(all.begin(), {eig_command(), svd_command()});
    all.insert(all.end(), {sparse::sparse_solve_command(), sparse::cg_command(), run_command(), sbatch_command(),
                           serve_command(), submit_command(), status_command(), cancel_command(), inspect_command(),
                           verify_command(), convert_command(), generate_command(), devices_command()});
    return all;
  }();
  return table;
}

}  // namespace eigenstream

int main(int argc, char** argv) {
  using namespace eigenstream;
  // A file size limit or a closed log then fails the write that meets it, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  skip_hdf5_cleanup();
  try {
    catch_warning_signal();
    World world;
    Communicator& processes = world.processes();
    try {
      together(processes, [&] { execute({argv + 1, argv + argc}, processes); });
    } catch (...) {
      return exit_code_of_failure(processes.rank() == 0);
    }
  } catch (...) {
    return exit_code_of_failure(true);
  }
}
