// Eigenvalues and eigenvectors as the files that a user's next tool reads.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "ooc/core/choices.hpp"
#include "ooc/io/export/write.hpp"

namespace eigenstream {

enum class ResultFormat : std::uint8_t { npy, hdf5, mtx, text, gcta, gemma };

inline constexpr Choices<ResultFormat> result_format_choices{
    {"npy", ResultFormat::npy},   {"hdf5", ResultFormat::hdf5}, {"mtx", ResultFormat::mtx},
    {"text", ResultFormat::text}, {"gcta", ResultFormat::gcta}, {"gemma", ResultFormat::gemma}};

/// Throws a usage error if the format's readers would take some of the eigenpairs for all of them.
void require_format_for_subset(ResultFormat format);

/// The files that go beside values.npy and vectors.npy.
std::vector<std::string> exported_names(ResultFormat format, bool vectors);

/// Writes those files.
class Export {
 public:
  /// `input` must outlive it. Throws a usage error if the format cannot hold the result, so make it before the solve.
  Export(ResultFormat format, const MatrixInfo& input, bool vectors, const WriteOptions& options);

  /// An upper estimate.
  Index bytes(Index vector_count) const;

  /// Leaves each file under its partial name. `values` ascend, and the .npy file `vectors` has a column for each.
  void write(const std::filesystem::path& directory, std::span<const double> values,
             const std::filesystem::path& vectors) const;

 private:
  ResultFormat format_;
  const MatrixInfo* input_;
  bool vectors_;
  WriteOptions options_;
};

}  // namespace eigenstream
