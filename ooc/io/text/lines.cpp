#include "ooc/io/text/lines.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <deque>
#include <future>

#include "ooc/io/file.hpp"

namespace eigenstream {
namespace {

using Stream = std::unique_ptr<gzFile_s, int (*)(gzFile_s*)>;

Stream open_stream(const std::filesystem::path& path) {
  const File readable(path, File::Mode::read);
  Stream stream(gzopen(path.c_str(), "rbe"), gzclose);
  if (!stream) throw machine_error("cannot open " + path.string());
  return stream;
}

/// Appends `count` bytes to `text`, or what is left.
void read_stream(const std::string& name, gzFile_s* stream, Index count, std::string& text) {
  const auto before = text.size();
  text.resize(before + count);
  const int got = gzread(stream, &text[before], narrow<unsigned>(count));
  int status = Z_OK;
  const char* message = gzerror(stream, &status);
  if (status == Z_ERRNO) throw machine_error(fmt::format("cannot read {}", message));
  if (status != Z_OK) throw usage_error(name + " is a truncated or damaged gzip file", "copy or compress it again");
  text.resize(before + got);
}

/// Turns each CR from `start` on that no LF follows into an LF. One at the very end waits for the next read.
void end_lines_with_lf(std::string& text, std::size_t start) {
  for (auto at = text.find('\r', start); at < text.size() - 1; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
}

/// In strips whose counts fit a byte, so that the compiler can compare a whole vector at a time.
Index count_lines(std::string_view text) {
  constexpr std::size_t strip = 240;
  Index lines = 0;
  for (; text.size() >= strip; text.remove_prefix(strip)) {
    std::uint8_t found = 0;
    for (std::size_t i = 0; i < strip; ++i) found = static_cast<std::uint8_t>(found + (text[i] == '\n' ? 1 : 0));
    lines += found;
  }
  return lines + std::ranges::count(text, '\n');
}

}  // namespace

std::optional<Line> Chunk::take_line() {
  if (empty()) return std::nullopt;
  const auto end = std::min(text_.find('\n', taken_), text_.size());
  std::string_view line = std::string_view(text_).substr(taken_, end - taken_);
  if (line.ends_with('\r')) line.remove_suffix(1);
  taken_ = end + 1;
  return Line{line, number_++};
}

LineReader::LineReader(const std::filesystem::path& path, Index chunk_bytes)
    : name_(path.string()), chunk_bytes_(chunk_bytes), stream_(open_stream(path)) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  read_stream(name_, stream_.get(), byte_order_mark.size(), unfinished_);
  if (unfinished_ == byte_order_mark) unfinished_.clear();
  if (is_utf16(unfinished_)) {
    throw usage_error(name_ + " is UTF-16 text", "save it as UTF-8, as with iconv -f utf-16 -t utf-8");
  }
  end_lines_with_lf(unfinished_, 0);
}

std::optional<Line> LineReader::take_line() {
  if (current_.empty()) current_ = take_chunk();
  return current_.take_line();
}

Index LineReader::size_bound() const {
  constexpr Index best_compression = 1032;  // the limit of the deflate format
  return File(name_, File::Mode::read).size() * (gzdirect(stream_.get()) == 1 ? 1 : best_compression);
}

bool LineReader::read_more(std::string& text) {
  const auto before = text.size();
  read_stream(name_, stream_.get(), chunk_bytes_, text);
  end_lines_with_lf(text, before == 0 ? 0 : before - 1);
  return text.size() > before;
}

Chunk LineReader::take_chunk() {
  if (!current_.empty()) return std::exchange(current_, {});
  std::string text = std::exchange(unfinished_, {});
  for (std::size_t searched = 0; read_more(text); searched = text.size() - 1) {
    if (text.find('\n', searched) != std::string::npos) {
      const auto end = text.rfind('\n') + 1;
      unfinished_ = text.substr(end);
      text.resize(end);
      break;
    }
    if (std::ssize(text) > longest_line) {
      throw line_error(name_, next_line_, "the line is longer than " + format_bytes(longest_line),
                       "if the file is binary, describe it with --shape and --dtype");
    }
  }
  const Index first_line = next_line_;
  next_line_ += count_lines(text);
  return {std::move(text), first_line};
}

std::string peek(const std::filesystem::path& path, Index count) {
  std::string text;
  read_stream(path.string(), open_stream(path).get(), count, text);
  return text;
}

Error line_error(const std::string& name, Index line, const std::string& cause, const std::string& fix) {
  return usage_error(fmt::format("{}, line {}: {}", name, line, cause), fix);
}

Index chunk_bytes_for(const ReadOptions& options) {
  constexpr Index expansion = 16;  // "1 1\n" becomes a 24-byte entry, in a vector that grows by doubling
  return std::clamp(options.host_bytes / (4 * expansion * options.threads), 4 * kibibyte, 256 * kibibyte);
}

void parse_chunks(LineReader& reader, int threads, const ChunkParser& parse) {
  const auto policy = threads > 1 ? std::launch::async : std::launch::deferred;
  std::deque<std::future<std::function<void()>>> pending;
  const auto store_oldest = [&] {
    pending.front().get()();
    pending.pop_front();
  };
  for (Chunk chunk = reader.take_chunk(); !chunk.empty(); chunk = reader.take_chunk()) {
    pending.push_back(std::async(policy, [&parse, lines = std::move(chunk)]() mutable { return parse(lines); }));
    if (std::ssize(pending) >= threads) store_oldest();
  }
  while (!pending.empty()) store_oldest();
}

}  // namespace eigenstream
