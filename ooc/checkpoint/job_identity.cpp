#include "ooc/checkpoint/job_identity.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace eigenstream {
namespace {

void forget_places(JobIdentity& job) {
  constexpr std::string_view time = " time of change";
  for (const auto& [entry, value] : JobIdentity(job)) {
    if (!entry.ends_with(time)) continue;
    const std::string input = entry.substr(0, entry.size() - time.size());
    for (const std::string& place : {input, input + " size", entry}) job.erase(place);
  }
}

/// JSON replaces bytes that are not UTF-8.
JobIdentity as_stored(const JobIdentity& job) {
  using nlohmann::json;
  return json::parse(json(job).dump(-1, ' ', false, json::error_handler_t::replace)).get<JobIdentity>();
}

}  // namespace

std::vector<JobDifference> job_differences(JobIdentity stored, JobIdentity current) {
  using namespace identity_entry;
  current = as_stored(current);
  const auto in_both = [&](const char* entry) { return stored.contains(entry) && current.contains(entry); };
  const bool by_place = !in_both(stamp);
  const char* unused = in_both(contents) ? stamp : contents;
  for (JobIdentity* job : {&stored, &current}) {
    job->erase(unused);
    if (by_place) {
      std::erase_if(*job, [](const auto& entry) {
        return entry.first == stamp || entry.first == bytes || entry.first.ends_with(" dataset");
      });
    } else {
      forget_places(*job);
    }
  }

  JobIdentity entries = current;
  entries.insert(stored.begin(), stored.end());
  std::vector<JobDifference> differences;
  for (const auto& entry : entries) {
    const auto value = [&](const JobIdentity& job) {
      return job.contains(entry.first) ? job.at(entry.first) : "unset";
    };
    if (value(stored) != value(current)) differences.push_back({entry.first, value(stored), value(current)});
  }
  return differences;
}

bool hangs_on_contents(const JobIdentity& stored, const JobIdentity& current) {
  const auto differences = job_differences(stored, current);
  return stored.contains(identity_entry::contents) && differences.size() == 1 &&
         differences.front().entry == identity_entry::stamp;
}

std::string describe(const std::vector<JobDifference>& differences) {
  std::string text;
  for (const auto& [entry, before, now] : differences) {
    if (entry == identity_entry::stamp && differences.size() > 1) continue;
    text += fmt::format("{}{} was {} and is now {}", text.empty() ? "" : ", ", entry, before, now);
  }
  return text;
}

}  // namespace eigenstream
