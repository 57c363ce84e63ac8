#include "jobs/command/reading.hpp"

#include "jobs/report/console.hpp"
#include "jobs/solve/job.hpp"

namespace eigenstream {

ReadOptions reading_for(const Arguments& arguments, const Resources& worker) {
  ReadOptions reading = reading_on(worker);
  reading.hints = hints_of(arguments);
  return reading;
}

std::vector<ReadOptions> share_reading(const std::vector<std::string>& inputs, const ReadOptions& reading) {
  const auto fits = [&](const std::string& input) {
    try {
      format_of(input, reading.hints);
    } catch (const Error&) {
      return false;  // it is reported when the input is opened
    }
    return true;
  };
  const auto described = std::ranges::find_if(inputs, fits);
  std::vector shares(inputs.size(), ReadOptions{reading.threads,
                                                reading.host_bytes / 8,
                                                reading.scratch,
                                                {.count_last = reading.hints.count_last},
                                                reading.log});
  shares.front().host_bytes = reading.host_bytes - (std::ssize(inputs) - 1) * (reading.host_bytes / 8);
  shares[described == inputs.end() ? 0 : described - inputs.begin()].hints = reading.hints;
  return shares;
}

ReadOptions reading_alone(const Arguments& arguments, const std::filesystem::path& usual_scratch) {
  ResourceRequest request{.device = DeviceKind::cpu};
  if (const auto threads = arguments.integer("threads")) request.threads = narrow(*threads);
  SelfCommunicator self;
  const Resources resources = place_workers(self, request).smallest;
  return {resources.threads, arguments.integer("host-memory").value_or(resources.host_bytes) / 2,
          arguments.has("scratch") ? std::filesystem::path(arguments.text("scratch")) : usual_scratch,
          hints_of(arguments), log_line};
}

}  // namespace eigenstream
