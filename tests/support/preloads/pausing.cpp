// Preloaded into the program, this holds it at a chosen point, so that a test does not race against it. Once the log
// has had PAUSE_AT, and PAUSE_WRITES more writes or syncs of files, the process puts its id in PAUSE_FILE and stops.
// With PAUSE_THREAD, only the thread that got there waits, until that file is removed.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

std::atomic<bool> seen = false;
std::atomic<long> writes_left = -1;

/// Only the first process to get here stops, so a run that is started again goes through.
void pause_once() {
  std::FILE* file = std::fopen(std::getenv("PAUSE_FILE"), "wx");
  if (file == nullptr) return;
  std::fprintf(file, "%d\n", getpid());
  std::fclose(file);
  if (std::getenv("PAUSE_THREAD") == nullptr) {
    std::raise(SIGSTOP);
    return;
  }
  while (access(std::getenv("PAUSE_FILE"), F_OK) == 0) usleep(5000);
}

void count_write() {
  if (--writes_left == 0) pause_once();
}

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones
extern "C" std::size_t fwrite(const void* text, std::size_t size, std::size_t count, std::FILE* stream) {
  static const auto write = original<decltype(fwrite)>("fwrite");
  const std::size_t written = write(text, size, count, stream);
  const char* wanted = std::getenv("PAUSE_AT");
  if (stream == stderr && std::strcmp(program_invocation_short_name, "eigenstream") == 0 &&
      memmem(text, size * count, wanted, std::strlen(wanted)) != nullptr && !seen.exchange(true)) {
    writes_left = std::atol(std::getenv("PAUSE_WRITES")) + 1;
    count_write();
  }
  return written;
}

extern "C" ssize_t pwrite(int descriptor, const void* bytes, std::size_t count, off_t offset) {
  static const auto write = original<decltype(pwrite)>("pwrite");
  count_write();
  return write(descriptor, bytes, count, offset);
}

extern "C" int fsync(int descriptor) {
  static const auto sync = original<decltype(fsync)>("fsync");
  count_write();
  return sync(descriptor);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
