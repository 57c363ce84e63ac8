// Creating the file exclusively takes the lock. flock, the pid and the heartbeat only tell whether its holder lives.
#include "ooc/checkpoint/lock.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <sstream>

#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;

constexpr milliseconds poll_interval{20};
constexpr int lock_format_version = 1;

/// How far the clocks of two nodes may differ. An older heartbeat needs no watching.
constexpr std::chrono::minutes clock_skew{5};

struct Holder {
  std::string host;  ///< empty while the file is not filled in
  pid_t pid = 0;
  bool flocked = false;
  Index beats = 0;
  std::time_t time = 0;
};

std::string host_name() {
  utsname system{};
  if (uname(&system) != 0) throw machine_error("cannot read the host's name");
  return system.nodename;
}

/// Opens the file anew, which is what makes NFS show another node's writes.
Holder read_holder(const fs::path& path) {
  std::istringstream in(read_file(path));
  Holder holder;
  std::string key;
  int version = 0;
  in >> key >> version >> key >> holder.host >> key >> holder.pid >> key >> holder.flocked >> key >> holder.beats >>
      key >> holder.time;
  return in ? holder : Holder{};
}

bool is_at(const File& file, const fs::path& path) {
  struct stat held{};
  struct stat named{};
  return ::fstat(file.descriptor(), &held) == 0 && ::stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

bool try_flock(const File& file) { return ::flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0; }

[[noreturn]] void refuse(const fs::path& path, const Holder& holder) {
  throw usage_error(fmt::format("{} is in use by another run, process {} on {}", path.parent_path().string(),
                                holder.pid, holder.host),
                    "wait for it or choose another output directory; if both are tasks of one srun, add --mpi=pmix");
}

}  // namespace

DirectoryLock::DirectoryLock(const fs::path& directory, const LockSettings& settings)
    : path_(directory / file_name), settings_(settings) {
  while (!try_create()) {
    try {
      await_death_of_holder();
    } catch (const Error&) {
      if (fs::exists(fs::symlink_status(path_))) throw;  // otherwise the holder has just finished
    }
  }
  heart_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    for (Index count = 1; !stopped.wait_for(lock, stop, settings_.heartbeat, [&] { return stop.stop_requested(); });) {
      try {
        beat(count++);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next may succeed, and confirm() finds a lost lock
      }
    }
  });
}

DirectoryLock::~DirectoryLock() {
  heart_ = {};
  if (is_at(*file_, path_)) ::unlink(path_.c_str());
}

bool DirectoryLock::try_create() {
  const int descriptor = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0 && errno == EEXIST) return false;
  if (descriptor < 0) {
    const int number = errno;
    throw Error(number == EACCES || number == EROFS ? ExitCode::usage : ExitCode::machine,
                fmt::format("cannot create {}: {}", path_.string(), std::generic_category().message(number)),
                "choose an output directory that you can write to");
  }
  ::close(descriptor);
  file_.emplace(path_, File::Mode::update);
  flocked_ = settings_.use_flock && try_flock(*file_);
  beat(0);
  return true;
}

/// Returns when the lock file has gone or been replaced.
void DirectoryLock::await_death_of_holder() const {
  const File file(path_, File::Mode::update);
  const auto start = std::chrono::steady_clock::now();
  for (Holder previous; is_at(file, path_); std::this_thread::sleep_for(poll_interval)) {
    const Holder holder = read_holder(path_);
    const auto waited = std::chrono::steady_clock::now() - start;
    const bool local = holder.host == host_name();
    const bool beating = !previous.host.empty() && !holder.host.empty() && holder.beats != previous.beats;
    bool dead = false;
    if (holder.host.empty()) {
      dead = waited > settings_.grace;
    } else if (local && holder.flocked) {
      dead = try_flock(file);
      if (!dead && waited > settings_.grace) refuse(path_, holder);
    } else {
      if (beating) refuse(path_, holder);
      // A pid that exists proves nothing, as it may have been given out again.
      const auto age = std::chrono::system_clock::now() - std::chrono::system_clock::from_time_t(holder.time);
      dead = (local && ::kill(holder.pid, 0) != 0 && errno == ESRCH) || waited > settings_.silence ||
             age > settings_.silence + clock_skew;
    }
    if (dead && is_at(file, path_) && ::unlink(path_.c_str()) != 0 && errno != ENOENT) {
      throw machine_error(fmt::format("cannot remove {}, the lock of a dead run", path_.string()), "remove it by hand");
    }
    if (!holder.host.empty()) previous = holder;
  }
}

void DirectoryLock::beat(Index count) const {
  const std::string record =
      fmt::format("format_version {}\nhost {}\npid {}\nflock {:d}\nheartbeat {}\ntime {}\n", lock_format_version,
                  host_name(), ::getpid(), flocked_, count, std::time(nullptr));
  file_->write(0, std::as_bytes(std::span(record)));
  // Only other nodes need it flushed, and they wait longer than one heartbeat.
  if (count > 0) file_->sync();
}

void DirectoryLock::confirm() const {
  if (is_at(*file_, path_)) return;
  throw machine_error(fmt::format("this run has lost its lock on {}", path_.parent_path().string()),
                      "make sure that no other run uses the directory, and run the same command again");
}

}  // namespace eigenstream
