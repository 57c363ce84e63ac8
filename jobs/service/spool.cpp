#include "jobs/service/spool.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "jobs/command/disk.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/checkpoint/lock.hpp"
#include "ooc/core/choices.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// Making a directory is atomic, so first submits that race agree on the version with no lock.
constexpr std::string_view format_prefix = "format-";
constexpr const char* format_folder = "format-1";
constexpr int status_format_version = 1;

constexpr Choices<SpoolJob::State> state_choices{{"queued", SpoolJob::State::queued},
                                                 {"running", SpoolJob::State::running},
                                                 {"ok", SpoolJob::State::ok},
                                                 {"failed", SpoolJob::State::failed},
                                                 {"cancelled", SpoolJob::State::cancelled}};

bool is_mine(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && status.st_uid == geteuid();
}

void check_spool(const fs::path& path, Spool::Open how) {
  const std::string name = path.string();
  if (!fs::is_directory(path)) throw usage_error("there is no spool at " + name);
  if (!is_mine(path)) throw usage_error(name + " belongs to another user", "use a spool of your own");
  const bool was_empty = fs::is_empty(path);
  if (was_empty && how == Spool::Open::or_create) fs::permissions(path, fs::perms::owner_all);
  if (!fs::exists(path / format_folder) && !(was_empty && how == Spool::Open::or_create)) {
    const bool later = std::ranges::any_of(fs::directory_iterator(path), [](const fs::directory_entry& entry) {
      return entry.path().filename().string().starts_with(format_prefix);
    });
    throw later ? usage_error(name + " is a spool of a later format", "use the release that made it")
                : usage_error(name + " is not a spool", "name one, or a new or empty directory to make one in");
  }
  if ((fs::status(path).permissions() & (fs::perms::group_write | fs::perms::others_write)) != fs::perms::none) {
    throw usage_error("other users can add jobs to " + name, "check what it holds, then chmod 700 it");
  }
}

/// Empty if the file is not there. Files come and go at any moment, so only the failed call itself can say so. Over
/// NFS, one that has been replaced is stale.
std::optional<std::string> read_if_there(const fs::path& path) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  std::array<char, 4096> part{};
  ssize_t count = -1;
  while (file >= 0 && (count = read(file, part.data(), part.size())) > 0) text.append(part.data(), count);
  const int cause = errno;
  if (file >= 0) close(file);
  if (count == 0) return text;
  if (cause == ENOENT || cause == ESTALE) return std::nullopt;
  throw machine_error(fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(cause)));
}

std::string dump_leniently(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

Json describe_progress(Index id, const ProgressState& progress) {
  return {
      {"id", id}, {"stage", progress.stage}, {"progress", progress.fraction}, {"seconds_left", progress.seconds_left}};
}

Json describe(const SpoolJob& job) {
  Json json{{"id", job.id}, {"state", name_of(job.state)}, {"priority", job.priority}, {"arguments", job.words}};
  if (job.state == SpoolJob::State::running) json.update(describe_progress(job.id, job.progress));
  if (job.has_ended()) json.update({{"exit_code", static_cast<int>(job.code)}, {"seconds", job.seconds}});
  if (!job.error.empty()) json["error"] = job.error;
  return json;
}

/// A file that cannot be read gives a job that says why, so that it stops no other.
std::optional<SpoolJob> read_job(const fs::path& path, Index id, bool ended) {
  try {
    refresh_directory(path.parent_path());
    const bool mine = is_mine(path);
    const auto text = read_if_there(path);
    if (!text || (!mine && is_mine(path))) return std::nullopt;  // or it was not there a moment ago
    if (!mine) throw usage_error("it is another user's");
    const Json json = Json::parse(*text);
    SpoolJob job{id, json.at("priority").get<Index>(), json.at("arguments").get<std::vector<std::string>>()};
    if (!ended) return job.words.empty() ? throw usage_error("it has no arguments") : job;
    job.state = state_choices.parse(json.at("state").get<std::string>());
    job.code = static_cast<ExitCode>(json.at("exit_code").get<int>());
    job.seconds = json.at("seconds").get<double>();
    job.error = json.value("error", "");
    return job;
  } catch (const std::exception& error) {
    return SpoolJob{.id = id,
                    .state = ended ? SpoolJob::State::failed : SpoolJob::State::queued,
                    .code = ExitCode::usage,
                    .error = fmt::format("{} is malformed: {}", path.string(), error.what())};
  }
}

}  // namespace

std::string_view name_of(SpoolJob::State state) { return state_choices.name_of(state); }

Spool::Spool(fs::path path, Open how) : path_(std::move(path)), root_(path_ / format_folder) {
  refresh_path(root_);
  if (how == Open::or_create) make_writable_directory(path_);
  check_spool(path_, how);
  for (const char* folder : {"ids", "queue", "cancel", "ended"}) fs::create_directories(root_ / folder);
}

fs::path Spool::file(const char* folder, Index id) const { return root_ / folder / std::to_string(id); }

fs::path Spool::file(Seat seat) const { return root_ / (seat == Seat::main ? "running.json" : "beside.json"); }

std::vector<Index> Spool::ids_in(const char* folder) const {
  std::vector<Index> ids;
  for (const auto& entry : fs::directory_iterator(root_ / folder)) {
    const std::string name = entry.path().filename().string();
    if (const auto id = parse_count(name); id && name == std::to_string(*id)) ids.push_back(*id);
  }
  std::ranges::sort(ids);
  return ids;
}

Index Spool::submit(const std::vector<std::string>& words, Index priority) const {
  std::string text;
  try {
    text = Json{{"priority", priority}, {"arguments", words}}.dump(2) + '\n';
  } catch (const Json::type_error&) {
    throw usage_error("a spool holds only paths in UTF-8", "rename the job's files, or link to them");
  }
  const auto taken = ids_in("ids");
  Index id = taken.empty() ? 1 : taken.back() + 1;
  while (!fs::create_directory(file("ids", id)) || find(id)) ++id;
  write_atomically(file("queue", id), text);
  return id;
}

void Spool::request_cancel(Index id) const { File(file("cancel", id), File::Mode::attach).sync(); }

bool Spool::cancel_requested(Index id) const {
  refresh_directory(root_ / "cancel");
  return fs::exists(file("cancel", id));
}

bool Spool::served() const {
  const fs::path lock = path_ / DirectoryLock::file_name;
  refresh_directory(path_);
  // Over NFS, it takes opening the file to see its present time of change.
  if (!read_if_there(lock)) return false;
  std::error_code missing;
  const auto heartbeat = fs::last_write_time(lock, missing);
  return !missing && fs::file_time_type::clock::now() - heartbeat < LockSettings{}.silence;
}

std::optional<SpoolJob> Spool::find(Index id) const {
  // The server marks a job as running before it looks for a cancellation, and records its end before it takes away
  // either. Reading in this order therefore never shows a job that will run as cancelled, nor loses one.
  auto job = read_job(file("queue", id), id, false);
  const bool cancelled = cancel_requested(id);
  std::optional<ProgressState> running;
  refresh_directory(root_);
  for (const Seat seat : {Seat::main, Seat::beside}) {
    const Json json = Json::parse(read_if_there(file(seat)).value_or(""), nullptr, false);
    if (!json.contains("id") || json["id"] != id || !served()) continue;
    running = {json.value("stage", ""), json.value("progress", 0.0), json.value("seconds_left", 0.0)};
  }
  if (auto ended = read_job(file("ended", id), id, true)) return ended;
  if (!job) return std::nullopt;
  if (running) {
    job->state = SpoolJob::State::running;
    job->progress = *running;
  } else if (cancelled) {
    job->state = SpoolJob::State::cancelled;
    job->code = ExitCode::interrupted;
  }
  return job;
}

std::vector<SpoolJob> Spool::jobs() const {
  auto ids = queued_ids();
  std::ranges::copy(ids_in("ended"), std::back_inserter(ids));
  std::ranges::sort(ids);
  std::vector<SpoolJob> jobs;
  for (const Index id : ids) {
    auto job = jobs.empty() || jobs.back().id != id ? find(id) : std::nullopt;
    if (job) jobs.push_back(std::move(*job));
  }
  return jobs;
}

void Spool::mark_running(Index id, const ProgressState& progress, Seat seat) const {
  write_atomically(file(seat), dump_leniently(describe_progress(id, progress)));
}

void Spool::mark_idle(Seat seat) const { fs::remove(file(seat)); }

void Spool::end(const SpoolJob& job, Seat seat) const {
  write_atomically(file("ended", job.id), dump_leniently(describe(job)));
  fs::remove_all(file("queue", job.id));
  fs::remove(file("cancel", job.id));
  mark_idle(seat);
}

std::string status_json(bool served, const std::vector<SpoolJob>& jobs) {
  Json json{{"format_version", status_format_version}, {"served", served}, {"jobs", Json::array()}};
  for (const SpoolJob& job : jobs) json["jobs"].push_back(describe(job));
  return dump_leniently(json);
}

}  // namespace eigenstream
