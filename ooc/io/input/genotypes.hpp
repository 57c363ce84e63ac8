// PLINK's genotypes: a .bed file with its markers in a .bim and its samples in a .fam beside it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "ooc/io/file.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

constexpr std::string_view bed_magic = "\x6c\x1b";

/// How many samples have each of a marker's genotypes.
struct GenotypeCounts {
  Index two = 0;  ///< copies of the first allele
  Index one = 0;
  Index none = 0;

  double mean() const {
    return static_cast<double>(2 * two + one) / static_cast<double>(std::max<Index>(two + one + none, 1));
  }
  bool varies() const { return std::max({two, one, none}) < two + one + none; }
};

/// A row for each sample and a column for each marker. An entry is the count of the marker's first allele, or the
/// column's mean where it is missing.
class Genotypes final : public Source {
 public:
  /// Throws a usage error if the file is truncated, or disagrees with its companions.
  explicit Genotypes(const std::filesystem::path& path);
  /// Some of its samples, which ascend.
  Genotypes(const Genotypes& all, std::vector<Index> samples);

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override;
  Grain grain(Range /*rows*/, Range /*cols*/) const override { return Grain::columns; }

  /// Two bits for each sample, from the lowest up: 0 for two copies, 1 for missing, 2 for one and 3 for none. `first`
  /// is a multiple of 4, and samples past the last are missing.
  void read_packed(Index first, Index marker, std::span<std::byte> packed) const;
  GenotypeCounts count(Index marker) const;

  /// Whether PLINK 2 takes it into a relationship matrix: it is not on X, Y or MT, and has no negative position.
  bool is_autosomal(Index marker) const { return autosomal_[marker]; }

 private:
  void require_last_sample() const;

  std::shared_ptr<const File> file_;
  MatrixInfo info_;
  Index stored_samples_ = 0;
  std::vector<Index> samples_;  ///< empty for all
  std::vector<bool> autosomal_;
};

}  // namespace eigenstream
