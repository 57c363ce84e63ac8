// The table of contents of a checkpoint, and its text form. docs/checkpoints.md describes the format.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "ooc/checkpoint/job_identity.hpp"
#include "ooc/core/scalar.hpp"

namespace eigenstream {

constexpr int checkpoint_format_version = 2;

/// Block sizes, the stage reached and the like.
using CheckpointNumbers = std::map<std::string, Index>;

/// Where a named run of bytes is stored.
struct Piece {
  std::string file;  ///< in the checkpoint's directory
  Index offset = 0;
  Index bytes = 0;
  std::uint64_t checksum = 0;
  bool operator==(const Piece&) const = default;
};

struct Manifest {
  JobIdentity job;
  CheckpointNumbers numbers;
  std::map<std::string, Piece> pieces;
  bool operator==(const Manifest&) const = default;
};

/// XXH3, 64 bits.
std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t seed = 0);

std::string format_manifest(const Manifest& manifest);

/// Throws a usage error that names `directory` for text that is damaged or of a later format.
Manifest parse_manifest(const std::string& text, const std::string& directory);

/// Throws the usage error for a checkpoint that must not be used.
[[noreturn]] void refuse_damaged_checkpoint(const std::string& directory, const std::string& damage);

}  // namespace eigenstream
