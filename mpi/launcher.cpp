#include "mpi/launcher.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "mpi/node.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream {
namespace {

std::string text_in_environment(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// A launcher inherits the variables of a Slurm step around it, so the step's tasks count only if it is the launcher.
std::optional<int> slurm_tasks_if(bool launched_by_slurm) {
  return launched_by_slurm ? count_in_environment("SLURM_STEP_NUM_TASKS") : std::nullopt;
}

/// Variables may be left from an outer launch, such as an interactive shell's, so any that shows other ranks decides.
std::optional<Launch> launch_by_variables() {
  if (const auto ranks = count_in_environment("OMPI_COMM_WORLD_SIZE")) return Launch{.ranks = *ranks};

  std::optional<Launch> launch;
  const auto note = [&](const char* rank_name, std::optional<int> ranks) {
    const auto rank = count_in_environment(rank_name);
    if (!rank) return;
    const Launch before = launch.value_or(Launch{});
    launch = {.ranks = std::max({before.ranks, ranks.value_or(1), *rank > 0 ? 2 : 1}),
              .exact = before.exact && ranks.has_value()};
  };
  // Hydra, Flux, and Slurm's pmi2 and cray_shasta. Hydra gives only PMI_ID where its ranks reach it through a port.
  note("PMI_RANK", count_in_environment("PMI_SIZE"));
  note("PMI_ID", count_in_environment("PMI_SIZE"));
  if (const auto ranks = count_in_environment("PMI_SIZE"); ranks && !launch) launch = Launch{.ranks = *ranks};

  // A program that starts Open MPI with no launcher leaves PMIx's variables to its children.
  if (text_in_environment("OMPI_MCA_ess") != "singleton")
    note("PMIX_RANK", slurm_tasks_if(text_in_environment("PMIX_NAMESPACE").starts_with("slurm.pmix.")));

  const std::string step = text_in_environment("SLURM_JOB_ID") + "." + text_in_environment("SLURM_STEP_ID");
  note("PALS_RANKID", slurm_tasks_if(text_in_environment("PALS_APID") == step));
  note("ALPS_APP_PE", std::nullopt);

  // By these, even rank 0 can tell that MPI has failed to find the others.
  for (const char* name : {"PALS_LOCAL_SIZE", "MPI_LOCALNRANKS"}) {
    if (launch && !launch->exact) launch->ranks = std::max(launch->ranks, count_in_environment(name).value_or(1));
  }
  return launch;
}

/// Slurm lists the counts of all nodes, as in "4(x2),3".
std::optional<int> slurm_tasks_here() {
  const std::string list = text_in_environment("SLURM_STEP_TASKS_PER_NODE");
  Index node = count_in_environment("SLURM_NODEID").value_or(0);
  for (const std::string_view entry : split_at(list, ',')) {
    const auto bracket = entry.find("(x");
    const bool repeated = bracket != std::string_view::npos && entry.ends_with(')');
    node -= repeated ? parse_count(entry.substr(bracket + 2, entry.size() - bracket - 3)).value_or(1) : 1;
    const auto count = parse_count(entry.substr(0, bracket));
    if (node < 0) return count && std::in_range<int>(*count) ? std::optional(narrow(*count)) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

NodePlace find_node_place() {
  // Slurm comes last, since the other launchers inherit the variables of a step around them.
  for (const auto& [rank_name, count] : {
           std::pair{"OMPI_COMM_WORLD_LOCAL_RANK", count_in_environment("OMPI_COMM_WORLD_LOCAL_SIZE")},
           {"MPI_LOCALRANKID", count_in_environment("MPI_LOCALNRANKS")},
           {"MV2_COMM_WORLD_LOCAL_RANK", count_in_environment("MV2_COMM_WORLD_LOCAL_SIZE")},
           {"PALS_LOCAL_RANKID", count_in_environment("PALS_LOCAL_SIZE")},
           {"SLURM_LOCALID", slurm_tasks_here()},
       }) {
    const auto rank = count_in_environment(rank_name);
    if (rank && count && 0 <= *rank && *rank < *count) return {*rank, *count};
  }
  return {};
}

std::optional<Launch> find_launch() {
  const std::string choice = text_in_environment("EIGENSTREAM_MPI");
  if (choice.empty()) return launch_by_variables();
  if (choice == "0") return std::nullopt;
  if (choice == "1") return Launch{.ranks = launch_by_variables().value_or(Launch{}).ranks, .exact = false};
  throw usage_error("EIGENSTREAM_MPI is neither 0 nor 1",
                    "set it to 0 to run alone, or to 1 to start MPI, or unset it");
}

}  // namespace eigenstream
