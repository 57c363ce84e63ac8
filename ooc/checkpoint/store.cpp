// Each worker appends to new data files; worker 0 then renames the manifest into place and removes what it left out.
#include "ooc/checkpoint/store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <set>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

constexpr const char* manifest_name = "manifest.json";
constexpr const char* data_extension = ".pieces";
constexpr Index rate_sample_bytes = 16 * mebibyte;

std::vector<fs::path> data_files(const fs::path& directory) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(directory, missing)) {
    if (entry.path().extension() == data_extension) files.push_back(entry.path());
  }
  return files;
}

void remove_file(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  if (error) throw machine_error(fmt::format("cannot remove {}: {}", path.string(), error.message()));
}

/// Named at random: the ranks of a killed run may still be writing when the next has started.
File create_data_file(const fs::path& directory) {
  std::error_code ignored;  // opening the file reports the same cause
  fs::create_directories(directory, ignored);
  std::random_device random;
  return {directory / fmt::format("{:08x}{:08x}{}", random(), random(), data_extension), File::Mode::create};
}

void check_files(const fs::path& directory, const Manifest& manifest) {
  std::map<std::string, Index> ends;
  for (const auto& [name, piece] : manifest.pieces)
    ends[piece.file] = std::max(ends[piece.file], piece.offset + piece.bytes);
  for (const auto& [file, end] : ends) {
    std::error_code error;
    const auto bytes = fs::file_size(directory / file, error);
    if (error) refuse_damaged_checkpoint(directory, fmt::format("{}: {}", file, error.message()));
    if (narrow<Index>(bytes) < end)
      refuse_damaged_checkpoint(directory, fmt::format("{} has {} bytes of {}", file, bytes, end));
  }
}

void read_piece(const fs::path& directory, const std::string& name, const Piece& piece, std::span<std::byte> bytes) {
  File(directory / piece.file, File::Mode::read).read(piece.offset, bytes);
  if (checksum_of(bytes) == piece.checksum) return;
  refuse_damaged_checkpoint(directory,
                            fmt::format("the piece \"{}\" in {} does not match its checksum", name, piece.file));
}

}  // namespace

CheckpointStore::CheckpointStore(Communicator& workers, fs::path directory, JobIdentity job,
                                 std::function<JobIdentity()> confirm)
    : workers_(workers), directory_(std::move(directory)), job_(std::move(job)), confirm_(std::move(confirm)) {
  together(workers_, [&] {
    if (workers_.rank() == 0) {
      last_ = inspect_checkpoint(directory_, job_).value_or(Manifest{});
      remove_unused_files();
    }
    last_ = broadcast_manifest(workers_, last_, 0);
  });
}

CheckpointStore::~CheckpointStore() {
  for (const Output* output : {&passing_, &lasting_}) {
    std::error_code left_for_the_next_run;
    if (output->file) fs::remove(output->file->path(), left_for_the_next_run);
  }
}

Manifest broadcast_manifest(Communicator& ranks, const Manifest& mine, int root) {
  const std::string text = ranks.rank() == root ? format_manifest(mine) : "";
  std::vector<char> characters(text.begin(), text.end());
  ranks.broadcast(characters, root);
  return parse_manifest({characters.begin(), characters.end()}, "transit");
}

void CheckpointStore::remove_unused_files() const {
  std::set<std::string> used;
  for (const auto& [name, stored] : last_.pieces) used.insert(stored.file);
  for (const auto& path : data_files(directory_)) {
    if (!used.contains(path.filename())) remove_file(path);
  }
}

std::vector<std::string> CheckpointStore::names(const std::string& prefix) const {
  std::vector<std::string> found;
  for (auto entry = last_.pieces.lower_bound(prefix); entry != last_.pieces.end() && entry->first.starts_with(prefix);
       ++entry) {
    found.push_back(entry->first);
  }
  return found;
}

const Piece& CheckpointStore::piece(const std::string& name) const {
  if (!contains(name)) refuse(fmt::format("it lacks the piece \"{}\"", name));
  return last_.pieces.at(name);
}

void CheckpointStore::read(const std::string& name, std::span<std::byte> bytes) const {
  const Piece& stored = piece(name);
  if (stored.bytes != std::ssize(bytes)) {
    refuse(fmt::format("the piece \"{}\" has {} bytes, not {}", name, stored.bytes, bytes.size()));
  }
  read_piece(directory_, name, stored, bytes);
}

void CheckpointStore::put(const std::string& name, std::span<const std::byte> bytes, Lifetime lifetime) {
  auto& [file, offset] = lifetime == Lifetime::lasting ? lasting_ : passing_;
  if (!file) file = create_data_file(directory_);
  file->write(offset, bytes);
  next_.pieces[name] = {file->path().filename(), offset, std::ssize(bytes), checksum_of(bytes)};
  offset += std::ssize(bytes);
}

bool CheckpointStore::keep(const std::string& name) {
  if (!contains(name)) return false;
  next_.pieces[name] = piece(name);
  return true;
}

Index CheckpointStore::commit(const CheckpointNumbers& numbers) {
  const Index written = passing_.bytes + lasting_.bytes;
  Manifest whole{job_};
  together(workers_, [&] {
    for (Output* output : {&passing_, &lasting_}) {
      if (output->file) output->file->sync();
    }
    next_.numbers = numbers;
    const Manifest mine = std::exchange(next_, {});
    for (int root = 0; root < workers_.size(); ++root) {
      Manifest part = broadcast_manifest(workers_, mine, root);
      whole.pieces.merge(part.pieces);
      if (root == 0) whole.numbers = std::move(part.numbers);
    }
    if (confirm_ && !whole.pieces.empty()) whole.job = confirm_();
    // From here on a manifest may name the files, so they must stay.
    passing_ = {};
    lasting_ = {};
    if (workers_.rank() != 0) return;
    fs::create_directories(directory_);
    write_atomically(directory_ / manifest_name, format_manifest(whole));
  });
  last_ = std::move(whole);
  together(workers_, [&] {
    if (workers_.rank() == 0) remove_unused_files();
  });
  return static_cast<Index>(workers_.max(static_cast<double>(written)));
}

double CheckpointStore::measure_write_rate() {
  // Random bytes, which a file system cannot compress.
  std::vector<std::uint64_t> block(mebibyte / sizeof(std::uint64_t));
  std::ranges::generate(block, std::mt19937_64(workers_.rank()));
  const File file = File::temporary(directory_);
  workers_.barrier();
  const auto start = std::chrono::steady_clock::now();
  for (Index offset = 0; offset < rate_sample_bytes; offset += mebibyte) {
    file.write(offset, std::as_bytes(std::span(block)));
  }
  file.sync();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return static_cast<double>(rate_sample_bytes) / workers_.max(elapsed.count());
}

std::optional<Manifest> inspect_checkpoint(const fs::path& directory, const JobIdentity& job, bool thorough) {
  if (!has_checkpoint(directory)) return std::nullopt;
  Manifest manifest = parse_manifest(read_file(directory / manifest_name), directory);
  if (const auto differences = job_differences(manifest.job, job); !differences.empty()) {
    if (manifest.pieces.empty()) return std::nullopt;
    throw usage_error(
        fmt::format("the checkpoint in {} is of another job: {}", directory.string(), describe(differences)),
        "repeat that job's command, choose another output directory, or add --force to discard it");
  }
  check_files(directory, manifest);
  if (!thorough) return manifest;
  std::vector<std::byte> buffer;
  for (const auto& [name, piece] : manifest.pieces) {
    buffer.resize(piece.bytes);
    read_piece(directory, name, piece, buffer);
  }
  return manifest;
}

JobIdentity job_of_checkpoint(const fs::path& directory) {
  try {
    return parse_manifest(read_file(directory / manifest_name), directory).job;
  } catch (const Error&) {
    return {};  // inspect_checkpoint says what is wrong with it
  }
}

bool has_checkpoint(const fs::path& directory) {
  std::error_code unreachable;
  return fs::exists(directory / manifest_name, unreachable);
}

Index checkpoint_bytes_on_disk(const fs::path& directory) {
  Index bytes = 0;
  for (const auto& path : data_files(directory)) bytes += narrow<Index>(fs::file_size(path));
  return bytes;
}

void remove_checkpoint(const fs::path& directory) {
  if (std::error_code unreachable; !fs::is_directory(directory, unreachable)) return;
  remove_file(directory / manifest_name);
  remove_file(partial_path(directory / manifest_name));
  for (const auto& path : data_files(directory)) remove_file(path);
  std::error_code not_empty;
  fs::remove(directory, not_empty);
}

}  // namespace eigenstream
