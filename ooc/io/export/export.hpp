// Copies of a result's .npy files, in the formats that a user's next tool reads.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ooc/comm/communicator.hpp"
#include "ooc/core/choices.hpp"
#include "ooc/io/export/write.hpp"
#include "ooc/io/read_options.hpp"

namespace eigenstream {

/// `hdf5` is one file for all arrays, and `hdf5_each` one for each. `gcta` and `gemma` are for eigenvalues and
/// eigenvectors.
enum class ResultFormat : std::uint8_t { npy, hdf5, hdf5_each, mtx, text, gcta, gemma };

inline constexpr Choices<ResultFormat> result_format_choices{
    {"npy", ResultFormat::npy},   {"hdf5", ResultFormat::hdf5}, {"mtx", ResultFormat::mtx},
    {"text", ResultFormat::text}, {"gcta", ResultFormat::gcta}, {"gemma", ResultFormat::gemma}};

/// Throws a usage error if the format's readers would take some of the eigenpairs for all of them.
void require_format_for_subset(ResultFormat format);

struct ResultArray {
  std::string file;  ///< as in "x.npy"
  std::vector<Index> shape;
  Element element;
  bool labelled = true;  ///< the input's labels, if it has any, are those of the first axis
};

/// These .npy files, after their copies.
std::vector<std::string> with_copies(ResultFormat format, const std::vector<std::string>& files);

class Export {
 public:
  Export() = default;
  /// `input` must outlive it. Throws a usage error if the format cannot hold the arrays, so make it before the work.
  Export(ResultFormat format, const MatrixInfo& input, const ReadOptions& reading, std::vector<ResultArray> arrays);

  /// Upper estimates: of the copies, and of them with the arrays.
  Index copy_bytes() const;
  Index bytes() const;

  /// Collective, once this worker has flushed its part of the .npy files. Leaves the copies under partial names.
  void write(Communicator& workers, const std::filesystem::path& directory) const;

 private:
  void write_copy(const ResultArray& array, const Source& source, const std::filesystem::path& path) const;

  ResultFormat format_ = ResultFormat::npy;
  const MatrixInfo* input_ = nullptr;
  std::vector<ResultArray> arrays_;
  WriteOptions options_;
};

}  // namespace eigenstream
