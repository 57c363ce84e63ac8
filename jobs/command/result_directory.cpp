#include "jobs/command/result_directory.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <deque>
#include <set>

#include "jobs/command/commands.hpp"
#include "jobs/command/disk.hpp"
#include "jobs/report/report_page.hpp"
#include "ooc/io/export/publish.hpp"
#include "ooc/io/export/write.hpp"
#include "ooc/io/file.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

constexpr const char* report_name = "report.json";
constexpr const char* page_name = "report.html";
constexpr const char* labels_name = "labels.txt";
constexpr const char* scratch_name = "scratch";

/// The report that stands while the files get their names.
constexpr const char* unfinished_name = "report.unfinished.json";

bool is_rejected(const fs::path& name) { return name.stem().extension() == ".rejected"; }

/// A batch has a result though some items failed, and so has a stream that was cut short.
bool has_result(const StoredReport& report) {
  return report.ok || std::ranges::any_of(report.files, [](const auto& file) { return !is_rejected(file.first); });
}

/// The files that may belong with `name` where no report lists them, as in a result of the library's.
std::vector<std::string> usual_companions(const std::string& name) {
  if (name == "values.npy") return {"vectors.npy", "status.npy"};
  if (name == "s.npy") return {"u.npy", "vh.npy", "status.npy"};
  if (name == "x.npy") return {"status.npy"};
  return {};
}

/// Less than the size where parts of the file are still to be written, and 0 for a missing file.
Index allocated_bytes(const fs::path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 ? Index{status.st_blocks} * S_BLKSIZE : 0;
}

NpySink start_array_file(const fs::path& path, const ArrayForm& form, const ResumePoint& resume) {
  try {
    if (resume.phase == Phase::vectors || resume.written > 0) return {path, form, NpySink::Start::attach};
  } catch (const Error&) {
    fs::remove(partial_path(path));
  }
  return {path, form};
}

}  // namespace

ResultDirectory::ResultDirectory(const Arguments& arguments, const JobKey& job)
    : path_(arguments.has("output") ? arguments.text("output") : "."),
      scratch_(arguments.has("scratch") ? fs::path(arguments.text("scratch")) : path_ / scratch_name),
      job_(job),
      force_(arguments.has("force")),
      names_(arguments.command().result_names(arguments)) {}

std::optional<StoredReport> ResultDirectory::stored_report(const fs::path& name) const {
  std::error_code missing;
  if (!fs::is_regular_file(path_ / name, missing)) return std::nullopt;
  return parse_report(read_file(path_ / name));
}

bool ResultDirectory::asks_for_contents() const {
  const auto stored = force_ ? std::nullopt : stored_report(report_name);
  return (stored && hangs_on_contents(stored->job, job_)) || hangs_on_contents(job_of_checkpoint(checkpoints()), job_);
}

bool ResultDirectory::finished() const {
  const auto stored = stored_report(report_name);
  return !force_ && stored && stored->ok && job_differences(stored->job, job_).empty() &&
         std::ranges::all_of(stored->files, [&](const auto& file) {
           std::error_code missing;
           return std::cmp_equal(fs::file_size(path_ / file.first, missing), file.second);
         });
}

void ResultDirectory::lock() {
  std::error_code missing;
  if (!lock_ && fs::is_directory(path_, missing) && access(path_.c_str(), W_OK | X_OK) == 0) lock_.emplace(path_);
}

CheckpointNumbers ResultDirectory::find_checkpoint() {
  try {
    // With --force, damage must show before the run has built on the checkpoint.
    const auto manifest = inspect_checkpoint(checkpoints(), job_, force_);
    resuming_ = manifest.has_value();
    return manifest ? manifest->numbers : CheckpointNumbers{};
  } catch (const Error& error) {
    if (!force_ || error.code() != ExitCode::usage) throw;
    return {};
  }
}

void ResultDirectory::tidy() const {
  if (!lock_) return;
  try {
    inspect_checkpoint(checkpoints(), job_);
  } catch (const Error&) {
    return;  // it is that of a job which is to replace this result
  }
  remove_checkpoint(checkpoints());
}

void ResultDirectory::claim(const std::vector<InputFile>& inputs, const std::vector<std::string>& row_labels) {
  if (!row_labels.empty()) names_.insert(names_.begin(), labels_name);
  make_writable_directory(path_);
  if (!lock_) {
    lock();
    // Another run may have been here since the plan was made.
    find_checkpoint();
  }
  const auto stored = stored_report(report_name);
  const auto rejected = stored_report(rejected_path(report_name));

  std::set<fs::path> touched{path_ / report_name, path_ / page_name};
  for (const auto& name : names_) touched.insert(path_ / name);
  for (const auto& file : std::set(touched)) touched.insert(rejected_path(file));
  for (const auto& report : {stored, rejected}) {
    // Whatever a report says, only this directory's files are ever removed.
    for (const auto& [name, bytes] : report ? report->files : FileList{})
      touched.insert(path_ / fs::path(name).filename());
  }
  for (const auto& name : names_) {
    if (stored || !fs::exists(path_ / name)) continue;
    for (const auto& companion : usual_companions(name)) touched.insert(path_ / companion);
  }
  protect_inputs(inputs, {touched.begin(), touched.end()});

  std::vector<fs::path> leftovers;  // of runs that failed
  for (const auto& file : touched) {
    if (!fs::exists(fs::symlink_status(file))) continue;
    if (fs::is_directory(fs::symlink_status(file))) {
      throw usage_error(fmt::format("{} is a directory", file.string()), "move it, or choose another -o");
    }
    const bool is_report = file.filename() == report_name || file.filename() == page_name;
    const bool is_leftover = is_report ? stored && !has_result(*stored) : is_rejected(file) && (stored || rejected);
    (is_leftover ? leftovers : earlier_).push_back(file);
  }

  const auto differences = stored ? job_differences(stored->job, job_) : std::vector<JobDifference>{};
  if (!earlier_.empty() && !force_ && (!stored || !differences.empty())) {
    throw usage_error(stored ? fmt::format("{} holds the result of another job, which differs in: {}", path_.string(),
                                           differences.front().entry)
                             : fmt::format("{} exists, and is not this job's", earlier_.front().string()),
                      "choose another -o, or give --force to replace it");
  }
  // The report stays until it is overwritten: it names the files that a crash here would leave behind.
  for (const auto& file : leftovers) {
    if (file.filename() != report_name) fs::remove(file);
  }
  if (!resuming_) {
    remove_checkpoint(checkpoints());
    remove_partial_files();
  }
  if (!row_labels.empty()) write_atomically(partial_path(path_ / labels_name), label_list(row_labels));
}

void ResultDirectory::reserve(Index result_bytes, Index scratch_bytes, Index checkpoint_bytes) {
  const std::string scratch_fix = "point --scratch at a larger disk, or raise --host-memory";
  const bool shared = on_same_disk(path_, scratch_);
  if (!shared) require_disk(scratch_, scratch_bytes, "the scratch files", scratch_fix);

  Index needed = result_bytes;
  for (const auto& name : names_) needed -= allocated_bytes(partial_path(path_ / name));
  const Index with_scratch = needed + (shared ? scratch_bytes : 0);
  const Index with_checkpoints =
      with_scratch + std::max<Index>(checkpoint_bytes - checkpoint_bytes_on_disk(checkpoints()), 0);

  const std::string or_remove =
      earlier_.empty() ? "" : "; or remove the earlier result, which stays until this one is ready";
  require_disk(path_, needed, "the result",
               "choose an -o on a larger disk, or ask for a subset or --values-only" + or_remove);
  require_disk(path_, with_scratch, "the result and the scratch files", scratch_fix + or_remove);
  require_disk(path_, with_checkpoints, "the result and the checkpoints",
               "choose an -o on a larger disk, or give --checkpoint-every never and enough time" + or_remove);
}

void ResultDirectory::commit(Report& report) {
  lock_.value().confirm();
  const bool passed = report.outcome.value().check.passed;
  report.beside_earlier = !passed && !earlier_.empty();
  const auto place = [&](const std::string& name, bool rejected) {
    return rejected ? rejected_path(path_ / name) : path_ / name;
  };
  std::vector<Renaming> files;
  const auto add_text = [&](const char* draft, const char* name, const std::string& text) {
    File(partial_path(path_ / draft), File::Mode::create).write(0, std::as_bytes(std::span(text)));
    files.push_back({partial_path(path_ / draft), place(name, report.beside_earlier)});
  };
  // After a crash among the renames, this report tells the same command that the files are its own to replace.
  Report unfinished = report;
  unfinished.code = ExitCode::interrupted;
  add_text(unfinished_name, report_name, report_json(unfinished));
  for (const auto& name : names_) {
    files.push_back({partial_path(path_ / name), place(name, !passed)});
    report.files[files.back().to.filename()] = narrow<Index>(fs::file_size(files.back().from));
  }
  add_text(page_name, page_name, report_page(report));
  add_text(report_name, report_name, report_json(report));

  std::vector<fs::path> replaced = passed ? earlier_ : std::vector<fs::path>{};
  std::erase(replaced, path_ / report_name);
  publish(files, replaced);
  remove_checkpoint(checkpoints());
  remove_empty_scratch();
}

void ResultDirectory::abandon(const Report& report) {
  lock_.value().confirm();
  if (!has_checkpoint(checkpoints())) {
    remove_checkpoint(checkpoints());
    remove_partial_files();
  }
  remove_empty_scratch();
  if (!earlier_.empty()) return;
  Report without_result = report;
  without_result.files.clear();
  write_atomically(path_ / report_name, report_json(without_result));
}

void ResultDirectory::remove_partial_files() const {
  for (const auto& name : names_) fs::remove(partial_path(path_ / name));
  for (const char* name : {unfinished_name, page_name, report_name}) fs::remove(partial_path(path_ / name));
}

void ResultDirectory::remove_empty_scratch() const {
  std::error_code in_use;
  if (fs::is_directory(fs::symlink_status(path_ / scratch_name))) fs::remove(path_ / scratch_name, in_use);
}

Results results_in(const fs::path& directory, Communicator& workers) {
  const auto file = [directory](const std::string& name) { return directory / (name + ".npy"); };
  const auto sinks = std::make_shared<std::deque<NpySink>>();
  const auto open = [=, &workers](const std::string& name, const ArrayForm& form, const ResumePoint& resume) {
    if (workers.rank() == 0) sinks->push_back(start_array_file(file(name), form, resume));
    workers.barrier();
    if (workers.rank() != 0) sinks->emplace_back(file(name), form, NpySink::Start::attach);
    if (workers.size() > 1) sinks->back().share();
    return &sinks->back();
  };
  return {open, [=](const std::string& name) { return open_npy(partial_path(file(name))); }};
}

}  // namespace eigenstream
