#include "ooc/io/input_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>
#include <utility>

namespace eigenstream {
namespace {

class InputRecording {
 public:
  InputRecording() : outer_(std::exchange(current, this)) {}
  ~InputRecording() { current = outer_; }
  InputRecording(const InputRecording&) = delete;
  InputRecording& operator=(const InputRecording&) = delete;

  /// A server opens the inputs of two jobs at once.
  static inline thread_local InputRecording* current = nullptr;

  std::vector<InputFile> files;
  std::set<std::filesystem::path> seen;

 private:
  InputRecording* outer_;
};

}  // namespace

std::optional<FileStamp> stamp_of(const std::filesystem::path& path) {
  // Opening a named pipe would wake its writer.
  if (std::error_code missing; !std::filesystem::is_regular_file(path, missing)) return std::nullopt;
  // NFS answers a stat from its cache, but asks the server when a file is opened.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  struct stat status{};
  const bool known = ::fstat(descriptor, &status) == 0;
  ::close(descriptor);
  if (!known) return std::nullopt;
  const auto nanoseconds = [](timespec time) {
    constexpr std::uint64_t per_second = 1'000'000'000;
    return static_cast<std::int64_t>((static_cast<std::uint64_t>(time.tv_sec) * per_second) + time.tv_nsec);
  };
  return FileStamp{status.st_ino, status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
}

std::vector<InputFile> record_input_files(const std::function<void()>& open) {
  InputRecording recording;
  open();
  return std::move(recording.files);
}

void note_input_file(const std::filesystem::path& path) {
  InputRecording* recording = InputRecording::current;
  if (recording == nullptr || path.empty()) return;
  const std::filesystem::path whole = std::filesystem::absolute(path);
  if (!recording->seen.insert(whole).second) return;
  if (const auto stamp = stamp_of(whole)) recording->files.push_back({whole, *stamp});
}

}  // namespace eigenstream
