// The problems behind the batch commands, and what they share.
#pragma once

#include <memory>

#include "batch/dense/batch.hpp"
#include "batch/legs.hpp"
#include "jobs/batch/audit.hpp"
#include "jobs/command/arguments.hpp"

namespace eigenstream {

constexpr Option count_axis_option{Group::reading, "count-axis", Option::Kind::choice, count_last_choices.names(),
                                   "The axis that counts the items of the inputs (default: first; last in a MAT file)"};

constexpr Option array_format_option{
    Group::problem,
    "output-format",
    Option::Kind::choice,
    "npy|hdf5|mtx|text",
    "Write the results in this format too, beside the .npy files; mtx and text hold no arrays of three axes",
    "npy"};

class ItemsProblem : public AuditedProblem {
 public:
  std::string describe_checkpoint(const CheckpointNumbers& numbers) const final {
    return batch::describe_checkpoint(numbers);
  }
};

std::unique_ptr<Problem> open_batch(const Arguments& arguments, const ReadOptions& reading);
std::vector<std::string> batch_results(const Arguments& arguments);

constexpr const char* product_file = "product.npy";

std::unique_ptr<Problem> open_multiply(const Arguments& arguments, const ReadOptions& reading);

/// As run_job, but for `-o -`, which has no directory and no report.
void run_multiply(const Arguments& arguments, Communicator& processes);

/// Collective. A job's legs, with a file for each array of `count` items. A stream starts with none.
batch::Legs open_legs(Communicator& workers, const std::filesystem::path& directory,
                      std::span<const ResultArray> arrays, Index count, Checkpoints& checkpoints);

/// The items' counts, the check, and the failure if an item failed.
Outcome batch_outcome(const batch::Summary& summary);

/// The plan's time: the slowest of the arithmetic, the link and the disk, which work side by side.
void time_batch(Plan& plan, const Machine& machine, double flops, double arithmetic_seconds);

/// Says which of the stacks are taken as pages for no other reason than that they are MATLAB's.
std::vector<std::string> warn_of_pages(const Hints& hints, std::initializer_list<const batch::StackFile*> stacks);

}  // namespace eigenstream
