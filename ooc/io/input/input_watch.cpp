#include "ooc/io/input/input_watch.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <map>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/core/view.hpp"
#include "ooc/io/file.hpp"

namespace eigenstream {
namespace {

/// Stored digests depend on it.
constexpr Index digest_piece_bytes = 256 * kibibyte;

/// What a thread takes at a time: long enough for the kernel to read ahead.
constexpr Index digest_run_bytes = 64 * digest_piece_bytes;

constexpr int most_digest_threads = 8;

void add_digest(Digest& sum, const Digest& term) { sum = {sum[0] + term[0], sum[1] + term[1]}; }

Error changed_input(const InputFile& file) {
  return usage_error(fmt::format("{} changed while the job was running", file.path.string()),
                     "run the job again once nothing writes to the file");
}

Error differing_input(const InputFile& file, std::size_t rank) {
  return usage_error(fmt::format("ranks 0 and {} see different contents in their input {}", rank, file.path.string()),
                     "all ranks solve one problem together: give them the same input, or launch each job on its own");
}

Digest digest_of_run(const InputFile& input, Range run, std::vector<std::byte>& buffer) {
  Digest sum{};
  try {
    const File file(input.path, File::Mode::read);
    for (const Range piece : split(run, digest_piece_bytes)) {
      buffer.resize(piece.size());
      file.read(piece.begin, buffer);
      add_digest(sum, digest_of(buffer, piece.begin));
    }
  } catch (const Error&) {
    if (stamp_of(input.path) == input.stamp) throw;
  }
  // The job may have read other bytes than these.
  if (stamp_of(input.path) != input.stamp) throw changed_input(input);
  return sum;
}

}  // namespace

Digest digest_of(std::span<const std::byte> bytes, std::uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {hash.high64, hash.low64};
}

InputWatch::InputWatch(Communicator& processes, std::vector<InputFile> files, int threads)
    : files_(std::move(files)), threads_(std::clamp(threads / 2, 1, most_digest_threads)) {
  for (const InputFile& file : files_) confirmed_.push_back(file.stamp);
  const auto stamps = all_gather(processes, confirmed_);
  shares_.resize(files_.size(), {.place = 0, .sharers = 0});
  bool copies = false;
  together(processes, [&] {
    for (std::size_t rank = 0; rank < stamps.size(); ++rank) {
      if (stamps[rank].size() != stamps[0].size()) {
        throw usage_error(fmt::format("rank 0 reads {} input files, and rank {} reads {}", stamps[0].size(), rank,
                                      stamps[rank].size()),
                          "all ranks solve one problem together: give them the same input");
      }
    }
    for (std::size_t rank = 0; rank < stamps.size(); ++rank) {
      for (std::size_t k = 0; k < files_.size(); ++k) {
        if (stamps[rank][k].bytes != stamps[0][k].bytes) throw differing_input(files_[k], rank);
        copies |= stamps[rank][k] != stamps[0][k];
        if (std::cmp_equal(rank, processes.rank())) shares_[k].place = shares_[k].sharers;
        if (stamps[rank][k] == files_[k].stamp) ++shares_[k].sharers;
      }
    }
  });
  // Small files are dealt round too.
  for (std::size_t k = 0; k < files_.size(); ++k)
    shares_[k].place = narrow((shares_[k].place + k) % shares_[k].sharers);
  if (copies) digests(processes);
}

bool InputWatch::quick() const {
  Index bytes = 0;
  for (const InputFile& file : files_) bytes += file.stamp.bytes + digest_piece_bytes / 4;  // opening costs as much
  return bytes <= digest_run_bytes;
}

void InputWatch::start() {
  if (hashed_.valid()) return;
  hashed_ = std::async(quick() ? std::launch::deferred : std::launch::async, [this] { return hash(files_, shares_); });
  if (quick()) hashed_.wait();
}

std::vector<Digest> InputWatch::hash(const std::vector<InputFile>& files, const std::vector<Share>& shares) const {
  std::vector<std::pair<std::size_t, Range>> runs;
  for (std::size_t k = 0; k < files.size(); ++k) {
    for (const Range run : split({0, files[k].stamp.bytes}, digest_run_bytes)) {
      if (run.begin / digest_run_bytes % shares[k].sharers == shares[k].place) runs.emplace_back(k, run);
    }
  }
  std::vector<Digest> terms(runs.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    std::vector<std::byte> buffer;
    for (auto i = next++; i < runs.size() && !cancelled_; i = next++) {
      terms[i] = digest_of_run(files[runs[i].first], runs[i].second, buffer);
    }
  };
  std::vector<std::future<void>> helpers;
  for (int thread = 1; thread < threads_ && !quick(); ++thread) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (auto& helper : helpers) helper.get();

  std::vector<Digest> sums(files.size());
  for (std::size_t i = 0; i < runs.size(); ++i) add_digest(sums[runs[i].first], terms[i]);
  return sums;
}

std::vector<Digest> InputWatch::checked_shares() {
  start();
  const std::vector<Digest>& first = hashed_.get();
  const bool always = quick();  // some file systems keep times in whole seconds
  for (std::size_t k = 0; k < files_.size(); ++k) {
    const auto now = stamp_of(files_[k].path);
    if (!now || (*now == confirmed_[k] && !always)) continue;
    if (now->bytes != confirmed_[k].bytes) throw changed_input(files_[k]);
    if (hash({{files_[k].path, *now}}, {shares_[k]}).front() != first[k]) throw changed_input(files_[k]);
    confirmed_[k] = *now;
  }
  return first;
}

std::vector<Digest> InputWatch::digests(Communicator& ranks, bool speaks) {
  if (files_.empty()) return {};
  struct Term {
    FileStamp stamp;
    Digest digest;
  };
  std::vector<Term> mine;
  together(ranks, [&] {
    if (!speaks) return;
    for (const Digest& share : checked_shares()) mine.push_back({files_[mine.size()].stamp, share});
  });
  auto terms = all_gather(ranks, mine);
  std::erase_if(terms, [](const auto& of_rank) { return of_rank.empty(); });

  std::vector<Digest> whole;
  together(ranks, [&] {
    for (std::size_t k = 0; k < files_.size(); ++k) {
      std::map<FileStamp, Digest> copies;
      for (const auto& of_rank : terms) add_digest(copies[of_rank[k].stamp], of_rank[k].digest);
      whole.push_back(copies[terms[0][k].stamp]);
      for (std::size_t rank = 1; rank < terms.size(); ++rank) {
        if (copies[terms[rank][k].stamp] != whole.back()) throw differing_input(files_[k], rank);
      }
    }
  });
  return whole;
}

void InputWatch::require_unchanged(Communicator& processes) {
  if (files_.empty()) return;
  const auto disturbed = std::ranges::find_if(
      files_, [](const InputFile& file) { return stamp_of(file.path).value_or(file.stamp) != file.stamp; });
  if (processes.max(disturbed != files_.end() ? 1 : 0) == 0) return;
  together(processes, [&] {
    if (!hashed_.valid() && disturbed != files_.end()) throw changed_input(*disturbed);
  });
  digests(processes);
}

}  // namespace eigenstream
