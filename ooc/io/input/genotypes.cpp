#include "ooc/io/input/genotypes.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "ooc/core/words.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

constexpr Index bed_header_bytes = 3;
constexpr const char* bed_mismatch = "one of the three files is truncated, or they do not belong together";

std::filesystem::path companion_of(const std::filesystem::path& bed, const char* lower, const char* upper) {
  auto path = std::filesystem::path(bed).replace_extension(bed.extension() == ".BED" ? upper : lower);
  if (std::error_code missing; std::filesystem::is_regular_file(path, missing)) return path;
  throw usage_error(fmt::format("{} needs {} beside it", bed.string(), path.string()),
                    "keep PLINK's .bed, .bim and .fam files together, under one name");
}

/// Calls `take` with the first words of each line that is not blank.
void read_records(const std::filesystem::path& path, Index least_words,
                  const std::function<void(std::span<const std::string_view>)>& take) {
  LineReader reader(path);
  std::vector<std::string_view> words;
  while (const auto line = reader.take_line()) {
    words.clear();
    std::string_view rest = line->text;
    for (auto word = take_word(rest); !word.empty() && words.size() < 6; word = take_word(rest)) words.push_back(word);
    if (words.empty() || words.front().starts_with('#')) continue;
    if (std::ssize(words) < least_words) {
      throw line_error(path, line->number, fmt::format("it has {} field(s), and PLINK writes 6", words.size()),
                       "the file is truncated, or is not PLINK's");
    }
    take(words);
  }
}

/// PLINK numbers X, Y and MT as 23, 24 and 26, unless the species has so many autosomes.
std::vector<bool> find_autosomal(const std::filesystem::path& bim) {
  std::vector<bool> autosomal;
  std::vector<std::size_t> numbered;
  bool human = true;
  read_records(bim, 5, [&](std::span<const std::string_view> words) {
    std::string name = to_lower(words.front());
    if (name.starts_with("chr")) name.erase(0, 3);
    const Index number = parse_count(name).value_or(0);
    if (number == 23 || number == 24 || number == 26) numbered.push_back(autosomal.size());
    human = human && number <= 26;
    const bool placed = !words[words.size() - 3].starts_with('-');
    autosomal.push_back(placed && name != "x" && name != "y" && name != "m" && name != "mt");
  });
  for (const std::size_t marker : numbered) autosomal[marker] = autosomal[marker] && !human;
  return autosomal;
}

unsigned code_at(std::span<const std::byte> packed, Index sample) {
  return std::to_integer<unsigned>(packed[sample / 4]) >> 2 * (sample % 4) & 3U;
}

GenotypeCounts count_codes(std::span<const std::uint64_t> words) {
  constexpr std::uint64_t low_bits = 0x5555555555555555;
  GenotypeCounts counts;
  for (const std::uint64_t word : words) {
    const std::uint64_t low = word & low_bits;
    const std::uint64_t high = word >> 1 & low_bits;
    counts.two += std::popcount(~(low | high) & low_bits);
    counts.one += std::popcount(high & ~low);
    counts.none += std::popcount(high & low);
  }
  return counts;
}

}  // namespace

Genotypes::Genotypes(const std::filesystem::path& path)
    : file_(std::make_shared<File>(path, File::Mode::read)),
      info_{.name = path.string(), .format = "bed", .type = ScalarType::float32, .storage = "samples by markers"} {
  const std::string header = file_->read_text(0, bed_header_bytes);
  if (!header.starts_with(bed_magic) || std::ssize(header) < bed_header_bytes) {
    throw usage_error(info_.name + " does not begin as a PLINK .bed file does", "write it with plink2 --make-bed");
  }
  if (header.back() != 1) {
    throw usage_error(info_.name + " is not stored marker by marker, as a .bed file has been since PLINK 1.0",
                      "write it again with plink2 --make-bed");
  }
  const auto fam = companion_of(path, ".fam", ".FAM");
  const auto bim = companion_of(path, ".bim", ".BIM");
  read_records(fam, 5, [&](std::span<const std::string_view> words) {
    info_.row_labels.push_back(fmt::format("{}\t{}", words[0], words[1]));
  });
  autosomal_ = find_autosomal(bim);
  info_.rows = stored_samples_ = std::ssize(info_.row_labels);
  info_.cols = std::ssize(autosomal_);
  const Index bytes = bed_header_bytes + ceil_div(info_.rows, 4) * info_.cols;
  if (file_->size() != bytes || bytes == bed_header_bytes) {
    throw usage_error(fmt::format("{} has {} bytes, but the {} samples in {} and the {} markers in {} take {}",
                                  info_.name, file_->size(), info_.rows, fam.string(), info_.cols, bim.string(), bytes),
                      bed_mismatch);
  }
  require_last_sample();
}

/// A .fam with up to three lines too few or too many gives the same size. Then the bits that fill a marker's last byte
/// vary as genotypes do, or the last sample is made of that filling.
void Genotypes::require_last_sample() const {
  constexpr Index looked_at = 1024;
  constexpr Index enough_to_tell = 200;
  const Index last = (stored_samples_ - 1) % 4;
  std::optional<std::byte> filling;
  bool is_filling = last > 0 && stored_samples_ > 4 && info_.cols >= enough_to_tell;
  for (Index marker = 0; marker < info_.cols && (marker < looked_at || is_filling); ++marker) {
    std::byte byte{};
    file_->read(bed_header_bytes + (marker + 1) * ceil_div(stored_samples_, 4) - 1, {&byte, 1});
    const std::byte beyond = byte >> (2 * (last + 1));
    is_filling = is_filling && (byte >> (2 * last)) == std::byte{0};
    if (filling.value_or(beyond) != beyond) {
      throw usage_error(
          fmt::format("{} has genotypes for more than the {} samples in its .fam", info_.name, stored_samples_),
          bed_mismatch);
    }
    filling = beyond;
  }
  if (!is_filling) return;
  throw usage_error(fmt::format("{} seems to have fewer than the {} samples in its .fam: the last has only zero bits, "
                                "with which PLINK fills a byte",
                                info_.name, stored_samples_),
                    "see that the files belong together, or give a sample with two copies of every first allele "
                    "another place");
}

Genotypes::Genotypes(const Genotypes& all, std::vector<Index> samples)
    : file_(all.file_),
      info_(all.info_),
      stored_samples_(all.stored_samples_),
      samples_(std::move(samples)),
      autosomal_(all.autosomal_) {
  info_.rows = std::ssize(samples_);
  info_.row_labels.clear();
  for (const Index sample : samples_) info_.row_labels.push_back(all.info_.row_labels[sample]);
}

void Genotypes::read_packed(Index first, Index marker, std::span<std::byte> packed) const {
  constexpr std::byte four_missing{0x55};
  const Range present = intersect({first, first + 4 * std::ssize(packed)}, {0, info_.rows});
  const Index start = bed_header_bytes + marker * ceil_div(stored_samples_, 4);
  const auto used = packed.first(ceil_div(present.size(), 4));
  std::ranges::fill(packed.subspan(used.size()), four_missing);
  if (present.empty()) return;
  if (samples_.empty()) {
    file_->read(start + first / 4, used);
  } else {
    const Range span{samples_[present.begin] / 4, samples_[present.end - 1] / 4 + 1};
    std::vector<std::byte> stored(span.size());
    file_->read(start + span.begin, stored);
    for (Index k = 0; k < std::ssize(used); ++k) {
      unsigned four = 0;
      for (Index i = 0; i < 4; ++i)
        four |= code_at(stored, samples_[std::min(first + 4 * k + i, present.end - 1)] - 4 * span.begin) << 2 * i;
      used[k] = static_cast<std::byte>(four);
    }
  }
  const std::byte beyond = std::byte{0xFF} << 2 * (present.size() - 4 * (std::ssize(used) - 1));
  used.back() = (used.back() & ~beyond) | (four_missing & beyond);
}

GenotypeCounts Genotypes::count(Index marker) const {
  std::vector<std::uint64_t> words(ceil_div(info_.rows, 32));
  read_packed(0, marker, std::as_writable_bytes(std::span(words)));
  return count_codes(words);
}

void Genotypes::read(Index row, Index col, AnyView block) const {
  std::vector<std::byte> packed(ceil_div(row % 4 + block.rows, 4));
  Matrix<double> column(block.rows, 1);
  for (Index j = 0; j < block.cols; ++j) {
    read_packed(row - row % 4, col + j, packed);
    std::array<double, 4> levels{2, -1, 1, 0};
    for (Index i = 0; i < block.rows; ++i) {
      const unsigned code = code_at(packed, row % 4 + i);
      if (levels[code] < 0) levels[code] = count(col + j).mean();
      column(i, 0) = levels[code];
    }
    convert(column.view(), block.col_range({j, j + 1}));
  }
}

}  // namespace eigenstream
