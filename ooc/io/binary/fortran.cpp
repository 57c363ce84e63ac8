#include "ooc/io/binary/fortran.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>

#include "ooc/core/error.hpp"
#include "ooc/io/binary/raw.hpp"
#include "ooc/io/dense.hpp"

namespace eigenstream {
namespace {

constexpr Index marker_size = 4;
constexpr Index most_pieces = Index{1} << 20;

struct Piece {
  Index offset;  ///< of its data in the file
  Index size;
  bool continues;  ///< in the next piece
  bool continuation;

  Index end() const { return offset + size + marker_size; }
};

/// Finds pieces by the lengths around them. The length after one piece and that before the next take one read.
class PieceFinder {
 public:
  PieceFinder(const File& file, bool big_endian) : file_(file), size_(file.size()), big_endian_(big_endian) {}

  std::optional<Piece> at(Index offset) {
    if (offset > size_ - 2 * marker_size) return std::nullopt;
    const Index before = marker(offset);
    Piece piece{offset + marker_size, std::abs(before), before < 0, false};
    if (piece.end() > size_) return std::nullopt;
    const Index after = marker(piece.end() - marker_size);
    piece.continuation = after < 0;
    return std::abs(after) == piece.size ? std::optional(piece) : std::nullopt;
  }

  /// Records usually have one size, so a disk can fetch the lengths of many at once. Advice costs only time if it is
  /// wrong or not taken, so its status is of no use.
  void expect_more_like(const Piece& piece) {
    constexpr Index pieces_ahead = 64;
    const Index stride = piece.size + 2 * marker_size;
    if (stride < call_bytes) return;  // the kernel's own read-ahead finds these
    for (expected_ = std::max(expected_, piece.end() + stride);
         expected_ < std::min(size_, piece.end() + pieces_ahead * stride); expected_ += stride) {
      posix_fadvise(file_.descriptor(), expected_ - marker_size, 2 * marker_size, POSIX_FADV_WILLNEED);
    }
  }

 private:
  Index marker(Index offset) {
    if (offset != held_at_ + marker_size) {
      file_.read(offset, std::as_writable_bytes(std::span(held_).first(offset + 2 * marker_size > size_ ? 1 : 2)));
      held_at_ = offset;
    }
    const std::uint32_t bits = held_.at(offset == held_at_ ? 0 : 1);
    return static_cast<std::int32_t>(big_endian_ ? __builtin_bswap32(bits) : bits);
  }

  const File& file_;
  Index size_;
  bool big_endian_;
  std::array<std::uint32_t, 2> held_{};
  Index held_at_ = -2 * marker_size;
  Index expected_ = 0;
};

bool begins_record(const File& file, Index offset, bool big_endian) {
  const auto piece = PieceFinder(file, big_endian).at(offset);
  return piece && piece->size > 0 && !piece->continuation;
}

struct Record {
  Range pieces;
  Index size = 0;
};

struct Contents {
  std::vector<Piece> pieces;
  std::vector<Record> records;
  Index size = 0;

  Index offset_of(const Record& record) const { return pieces[record.pieces.begin].offset - marker_size; }
};

Contents list_records(const File& file, Index offset, bool big_endian) {
  Contents contents;
  const Index file_size = file.size();
  PieceFinder finder(file, big_endian);
  for (bool unfinished = false; offset < file_size || unfinished || contents.pieces.empty();) {
    const auto piece = finder.at(offset);
    if (!piece || piece->continuation != unfinished) {
      throw usage_error(fmt::format("{} has no whole Fortran record at byte {}", file.path().string(), offset),
                        "it is truncated, or is not a sequential file with 4-byte record lengths");
    }
    const Index count = std::ssize(contents.pieces);
    if (count == most_pieces) {
      throw usage_error(fmt::format("{} has more than {} records", file.path().string(), most_pieces),
                        "write a column or more to each record");
    }
    if (!unfinished) contents.records.push_back({{count, count}});
    ++contents.records.back().pieces.end;
    contents.records.back().size += piece->size;
    contents.size += piece->size;
    contents.pieces.push_back(*piece);
    if (count > 0 && contents.pieces[count - 1].size == piece->size) finder.expect_more_like(*piece);
    unfinished = piece->continues;
    offset = piece->end();
  }
  return contents;
}

/// The pieces that hold the matrix.
Range find_matrix(const std::string& name, const Contents& contents, Index bytes, const std::string& summary,
                  bool offset_given) {
  if (contents.size == bytes) return {0, std::ssize(contents.pieces)};
  std::vector<Record> fitting;
  std::ranges::copy_if(contents.records, std::back_inserter(fitting),
                       [&](const Record& record) { return record.size == bytes; });
  if (fitting.size() == 1 || (offset_given && contents.records.front().size == bytes)) {
    return fitting.front().pieces;
  }
  if (!fitting.empty()) {
    throw usage_error(fmt::format("{} has {} records of the size of {}", name, fitting.size(), summary),
                      fmt::format("choose one: --offset {} is the first and --offset {} the second",
                                  contents.offset_of(fitting[0]), contents.offset_of(fitting[1])));
  }
  std::string fix = "check --shape, --dtype and --packed";
  Index rest = contents.size;
  for (const Record& record : contents.records) {
    if (rest == bytes) {
      fix = fmt::format("if the records before byte {0} are a header, give --offset {0}", contents.offset_of(record));
    }
    rest -= record.size;
  }
  throw usage_error(fmt::format("{} holds {} bytes in {} Fortran record(s), but {} takes {}", name, contents.size,
                                contents.records.size(), summary, bytes),
                    fix);
}

/// Consecutive pieces without the lengths between them. A number may straddle two.
class RecordBytes final : public Bytes {
 public:
  RecordBytes(File file, std::span<const Piece> pieces) : file_(std::move(file), pieces.front().offset) {
    for (const Piece& piece : pieces) ends_.push_back((ends_.empty() ? 0 : ends_.back()) + piece.size);
  }

  void read(Index offset, std::span<std::byte> bytes) const override { read_runs({{ByteRun{offset, bytes}}}); }

  void read_runs(std::span<const ByteRun> runs) const override {
    std::vector<ByteRun> stored;
    for (auto [offset, bytes] : runs) {
      for (Index piece = piece_of(offset); !bytes.empty(); ++piece) {
        const Index count = std::min(std::ssize(bytes), ends_[piece] - offset);
        stored.push_back({in_file(offset, piece), bytes.first(count)});
        bytes = bytes.subspan(count);
        offset += count;
      }
    }
    file_.read_runs(stored);
  }

  void expect(Index offset, Index count) const override { file_.expect(in_file(offset, piece_of(offset)), count); }
  bool close_between_reads() override { return file_.close_between_reads(); }
  std::shared_ptr<const File> hold() const override { return file_.hold(); }

 private:
  Index piece_of(Index offset) const { return std::ranges::upper_bound(ends_, offset) - ends_.begin(); }
  Index in_file(Index offset, Index piece) const { return offset + 2 * marker_size * piece; }

  FileBytes file_;
  std::vector<Index> ends_;
};

}  // namespace

bool has_fortran_record(const File& file, Index offset) {
  return begins_record(file, offset, false) || begins_record(file, offset, true);
}

std::unique_ptr<Bytes> open_records(File file, const Hints& hints, Index bytes, const std::string& summary,
                                    Element& element) {
  const Index offset = hints.offset.value_or(0);
  // A compiler's option for byte order applies to the lengths and the numbers alike.
  element.big_endian |= !begins_record(file, offset, false) && begins_record(file, offset, true);
  const Contents contents = list_records(file, offset, element.big_endian);
  const Range chosen = find_matrix(file.path(), contents, bytes, summary, hints.offset.has_value());
  return std::make_unique<RecordBytes>(std::move(file),
                                       std::span(contents.pieces).subspan(chosen.begin, chosen.size()));
}

std::unique_ptr<Source> open_fortran(const std::filesystem::path& path, const Hints& hints) {
  File file(path, File::Mode::read);
  FileLayout layout = described_layout(path, hints, Order::column_major);
  auto bytes = open_records(std::move(file), hints, layout.bytes(), summarize(layout), layout.element);
  return dense_source(describe(path, "fortran", layout), layout, std::move(bytes));
}

}  // namespace eigenstream
