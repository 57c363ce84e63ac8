// The arrays that a batch command or cg writes, and their copies in the format of --output-format.
#pragma once

#include "batch/legs.hpp"
#include "jobs/command/arguments.hpp"
#include "ooc/comm/communicator.hpp"
#include "ooc/io/export/export.hpp"
#include "solver/state/checkpoints.hpp"

namespace eigenstream {

constexpr const char* status_file = "status.npy";
constexpr Element status_element{'i', 1};

constexpr Option array_format_option{
    Group::problem,
    "output-format",
    Option::Kind::choice,
    "npy|hdf5|mtx|text",
    "Write the results in this format too, beside the .npy files; mtx and text hold no arrays of three axes",
    "npy"};

struct ResultArray {
  std::string file;  ///< as in "x.npy"
  std::vector<Index> shape;
  Element element;
  bool labelled = true;  ///< the input's labels, if it has any, are those of the first axis
};

/// These .npy files, after their copies.
std::vector<std::string> with_copies(const Arguments& arguments, const std::vector<std::string>& files);

/// Collective. A job's legs, with a file for each array of `count` items. A stream starts with none.
batch::Legs open_legs(Communicator& workers, const std::filesystem::path& directory,
                      std::span<const ResultArray> arrays, Index count, Checkpoints& checkpoints);

class ResultCopies {
 public:
  ResultCopies() = default;
  /// Throws a usage error if the format cannot hold the arrays, so make it before the work.
  ResultCopies(const Arguments& arguments, const ReadOptions& reading, std::vector<ResultArray> arrays);

  /// An upper estimate.
  Index bytes() const;

  /// Collective, once this worker has flushed its part of the .npy files. Leaves the copies under partial names.
  void write(Communicator& workers, const std::filesystem::path& directory,
             const std::vector<std::string>& labels) const;

 private:
  ResultFormat format_ = ResultFormat::npy;
  std::vector<ResultArray> arrays_;
  WriteOptions options_;
};

}  // namespace eigenstream
