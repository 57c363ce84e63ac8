// From options to what a job runs on: this machine's share, or a cluster that flags describe.
#pragma once

#include <filesystem>

#include "jobs/command/arguments.hpp"
#include "jobs/solve/record.hpp"
#include "mpi/placement.hpp"
#include "solver/eig.hpp"

namespace eigenstream {

ResourceRequest resource_request(const Arguments& arguments, const std::filesystem::path& scratch);

bool describes_cluster(const Arguments& arguments);

/// Each rank has one device, and the budgets that it would take there. Never looks at this machine.
Placement place_on_cluster(const Arguments& arguments, const ResourceRequest& request);

/// Its rates, as far as they are given.
Machine machine_to_plan_for(const Arguments& arguments);

/// Lengthens the stages that read the inputs and write the result, where the file system is slower than their work.
void count_file_time(Plan& plan, const Machine& machine, Index input_bytes, bool resumed);

}  // namespace eigenstream
