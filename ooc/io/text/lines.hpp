// Text files, plain or gzipped, as numbered lines, and their parsing by several threads.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ooc/core/error.hpp"
#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

struct gzFile_s;

namespace eigenstream {

constexpr Index longest_line = 16 * mebibyte;

/// Characters, for a first guess at how many numbers a chunk holds.
constexpr Index usual_number_length = 8;

struct Line {
  std::string_view text;  ///< without its ending
  Index number = 0;       ///< from 1
};

/// Whole lines of a file.
class Chunk {
 public:
  Chunk() = default;
  Chunk(std::string text, Index first_line) : text_(std::move(text)), number_(first_line) {}

  Index size() const { return std::ssize(text_); }
  bool empty() const { return taken_ >= text_.size(); }

  /// Valid while the chunk is neither moved nor destroyed.
  std::optional<Line> take_line();

 private:
  std::string text_;
  std::size_t taken_ = 0;
  Index number_ = 1;
};

/// Drops a UTF-8 byte-order mark. Lines end in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(const std::filesystem::path& path, Index chunk_bytes = 64 * kibibyte);

  /// Valid until the next call.
  std::optional<Line> take_line();

  /// The next lines, about `chunk_bytes` of them. Empty at the end.
  Chunk take_chunk();

  /// The text is no longer than this.
  Index size_bound() const;

 private:
  bool read_more(std::string& text);

  std::string name_;
  Index chunk_bytes_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
  Chunk current_;
  std::string unfinished_;  ///< the start of the line that follows `current_`
  Index next_line_ = 1;
};

inline bool is_utf16(std::string_view head) { return head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff"); }

/// The first bytes of a file, after decompression if it is gzipped.
std::string peek(const std::filesystem::path& path, Index count);

/// "NAME, line 7: CAUSE; FIX".
Error line_error(const std::string& name, Index line, const std::string& cause, const std::string& fix = {});

/// The chunk size with which `parse_chunks` stays inside a quarter of the memory budget.
Index chunk_bytes_for(const ReadOptions& options);

/// What the parsers leave of the memory budget for the numbers.
inline Index spool_bytes_for(const ReadOptions& options) { return options.host_bytes / 4 * 3; }

/// Parses a chunk, on any thread, and returns the step that stores the result.
using ChunkParser = std::function<std::function<void()>(Chunk&)>;

/// Parses the rest of the file. The storing steps run on this thread in the file's order, so that neither the result
/// nor the first error depends on the number of threads.
void parse_chunks(LineReader& reader, int threads, const ChunkParser& parse);

}  // namespace eigenstream
