#include "batch/legs.hpp"

#include <fmt/core.h>

#include "ooc/comm/team.hpp"

namespace eigenstream::batch {
namespace {

using Seconds = std::chrono::duration<double>;

/// A signal waits for the end of a leg, where the copies of about two chunks are not overlapped.
constexpr Seconds longest_leg{2};
constexpr double legs_before_deadline = 10;
/// The first legs are too short to be timed well.
constexpr double fastest_growth = 4;

/// The piece "tally". An error that was not measured is negative.
struct SavedTally {
  Index failed = 0;
  Index redone = 0;
  double residual = -1;
  double orthogonality = -1;
  std::uint64_t checksum = 0;  ///< of the finished items in the result files
};

SavedTally read_tally(const CheckpointStore& store) {
  SavedTally tally;
  store.read("tally", std::as_writable_bytes(std::span(&tally, 1)));
  return tally;
}

/// `total` is what all of the run's legs have.
void run_leg(const Communicator& workers, Range leg, Index total, const LegWork& work) {
  const Range own = share_of(leg.size(), workers.rank(), workers.size()) + leg.begin;
  if (own.empty()) return;
  work(own, static_cast<double>(leg.size()) / static_cast<double>(total) / static_cast<double>(own.size()));
}

Index finished_items(const CheckpointNumbers& numbers) { return numbers.contains("items") ? numbers.at("items") : 0; }

}  // namespace

std::string describe_checkpoint(const CheckpointNumbers& numbers) {
  return fmt::format("item {}", finished_items(numbers));
}

Legs::Legs(Communicator& workers, CheckpointStore& store, const StopOptions& stop, const Pauser::Log& log,
           const Open& open)
    : workers_(workers), stop_(stop), pauser_(workers, store, stop, log), start_(finished_items(store.numbers())) {
  if (start_ > 0) {
    start_checksum_ = read_tally(store).checksum;
    files_ = open(NpySink::Start::attach);
    const Range own = share_of(start_, workers.rank(), workers.size());
    const auto stored = [&](const StackWriter& file) { return file.stored_checksum(own); };
    if (!files_.empty() && sum_over_files(stored) == start_checksum_) return;
    if (workers.rank() == 0) log("the finished items are missing or damaged, and are made again");
  }
  start_ = 0;
  start_checksum_ = 0;
  files_.clear();
  files_ = open(NpySink::Start::fresh);
}

std::uint64_t Legs::sum_over_files(const std::function<std::uint64_t(const StackWriter&)>& checksum) const {
  std::uint64_t own = 0;
  for (std::size_t k = 0; k < files_.size(); ++k) own += (2 * k + 1) * checksum(files_[k]);
  std::uint64_t all = 0;
  for (const auto& theirs : all_gather(workers_, std::vector{own})) all += theirs.front();
  return all;
}

double Legs::leg_seconds() const {
  const Seconds longest = std::min(longest_leg, stop_.checkpoint_every);
  if (!stop_.deadline) return longest.count();
  return std::clamp<Seconds>((*stop_.deadline - stop_.now()) / legs_before_deadline, {}, longest).count();
}

void Legs::run(Ledger& ledger, Index chunk, const LegWork& work) {
  const Index count = ledger.count();
  if (start_ > 0 && workers_.rank() == 0) restore(ledger);
  const double shortest = workers_.max(static_cast<double>(chunk)) * workers_.size();
  pauser_.begin_steps();
  double chunks = 1;
  for (Index done = start_;;) {
    const Range leg{done, std::min(count, done + static_cast<Index>(chunks * shortest))};
    const auto began = stop_.now();
    run_leg(workers_, leg, count - start_, work);
    done = leg.end;
    if (done == count) return;
    const double growth = std::min(fastest_growth, leg_seconds() / Seconds(stop_.now() - began).count());
    const CheckpointNumbers numbers{{"items", done}};
    pauser_.pause({describe_checkpoint(numbers), numbers, checkpoint_bytes, [&] { save(ledger); }});
    chunks = std::max(1.0, std::floor(chunks * -workers_.max(-growth)));
  }
}

void Legs::save(const Ledger& ledger) {
  for (StackWriter& file : files_) file.flush();
  const Summary total = ledger.total(workers_);
  const SavedTally tally{total.failed, total.redone, total.residual.value_or(-1), total.orthogonality.value_or(-1),
                         start_checksum_ + sum_over_files(&StackWriter::checksum)};
  if (workers_.rank() != 0) return;
  std::vector<std::array<Index, 2>> failures;
  for (const auto& [item, status] : total.first_failures) failures.push_back({item, static_cast<Index>(status)});
  pauser_.store().put("tally", std::as_bytes(std::span(&tally, 1)), CheckpointStore::Lifetime::passing);
  pauser_.store().put("failures", std::as_bytes(std::span(failures)), CheckpointStore::Lifetime::passing);
}

void Legs::restore(Ledger& ledger) const {
  const SavedTally tally = read_tally(pauser_.store());
  if (start_ >= ledger.count()) pauser_.store().refuse("it has finished more items than the job has");
  Summary earlier{.failed = tally.failed, .redone = tally.redone};
  if (tally.residual >= 0) earlier.residual = tally.residual;
  if (tally.orthogonality >= 0) earlier.orthogonality = tally.orthogonality;
  for (const auto& [item, status] : pauser_.store().read_vector<std::array<Index, 2>>("failures")) {
    earlier.first_failures.push_back({item, static_cast<Status>(status)});
  }
  ledger.resume(earlier);
}

void run_items(Communicator& workers, Legs* legs, Ledger& ledger, Index chunk, const LegWork& work) {
  if (legs != nullptr) return legs->run(ledger, chunk, work);
  run_leg(workers, {0, ledger.count()}, ledger.count(), work);
}

}  // namespace eigenstream::batch
