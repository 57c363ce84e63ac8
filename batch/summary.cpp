#include "batch/summary.hpp"

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "batch/stack_file.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream::batch {
namespace {

constexpr Index failures_named = 10;

}  // namespace

Range share_of(Index count, int rank, int workers) {
  const auto start = [&](Index k) { return count / workers * k + std::min(k, count % workers); };
  return {start(rank), start(rank + 1)};
}

std::string describe_failures(const Summary& summary) {
  if (summary.failed == 0) return {};
  std::string text = fmt::format("{} of {} items failed", summary.failed, summary.count);
  const char* separator = ": ";
  for (const Failure& failure : summary.first_failures) {
    text += fmt::format("{}item {} {}", std::exchange(separator, "; "), failure.item, describe(failure.status));
  }
  const Index unnamed = summary.failed - std::ssize(summary.first_failures);
  return unnamed == 0 ? text : fmt::format("{}; and {} more", text, unnamed);
}

Ledger::Ledger(Index count, double bound, StatusOutput output) : output_(output), own_{.count = count, .bound = bound} {
  if (!output.memory.empty() && std::ssize(output.memory) != count) {
    throw usage_error(fmt::format("the output of statuses must have {} entries", count));
  }
}

void Ledger::resume(const Summary& earlier) {
  own_.failed = earlier.failed;
  own_.first_failures = earlier.first_failures;
  add_redone(earlier.redone);
  add_errors(earlier.residual, earlier.orthogonality);
}

void Ledger::enter(Range items, std::span<const Status> statuses) {
  // A GPU solves a tiny item in less time than a loop takes to look at its status.
  constexpr std::array<Status, 256> all_good{};
  for (const Range run : split({0, std::ssize(statuses)}, std::ssize(all_good))) {
    if (std::memcmp(&statuses[run.begin], all_good.data(), run.size()) == 0) continue;
    for (Index k = run.begin; k < run.end; ++k) {
      if (statuses[k] != Status::good && ++own_.failed <= failures_named) {
        own_.first_failures.push_back({items.begin + k, statuses[k]});
      }
    }
  }
  if (output_.memory.empty() && output_.file == nullptr) return;
  const std::vector<Status> good(statuses.empty() ? items.size() : 0);
  if (statuses.empty()) statuses = good;
  if (!output_.memory.empty()) std::ranges::copy(statuses, output_.memory.begin() + items.begin);
  if (output_.file != nullptr) output_.file->write_items(items.begin, std::as_bytes(statuses));
}

void Ledger::add_errors(std::optional<double> residual, std::optional<double> orthogonality) {
  own_.residual = std::max(own_.residual, residual);
  own_.orthogonality = std::max(own_.orthogonality, orthogonality);
}

Summary Ledger::total(Communicator& workers) const {
  const auto sum = [&](Index own) { return static_cast<Index>(workers.sum(static_cast<double>(own))); };
  Summary all{.count = own_.count, .failed = sum(own_.failed), .redone = sum(own_.redone), .bound = own_.bound};
  for (const auto& theirs : all_gather(workers, own_.first_failures)) {
    all.first_failures.insert(all.first_failures.end(), theirs.begin(), theirs.end());
  }
  std::ranges::sort(all.first_failures, {}, &Failure::item);
  all.first_failures.resize(std::min(all.failed, failures_named));
  if (all.failed == all.count) return all;
  if (const double worst = workers.max(own_.residual.value_or(-1)); worst >= 0) all.residual = worst;
  if (const double worst = workers.max(own_.orthogonality.value_or(-1)); worst >= 0) all.orthogonality = worst;
  return all;
}

}  // namespace eigenstream::batch
