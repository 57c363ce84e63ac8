#include "jobs/report/trace.hpp"

#include <fmt/core.h>

#include "jobs/report/console.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/io/file.hpp"

namespace eigenstream {
namespace {

/// In the order of Track.
constexpr std::array track_names{"stages", "host", "compute", "upload", "download", "disk", "network"};

/// Viewers show a worker as a process, and each of its tracks as a thread. Thread ids are unique in the whole file.
std::string worker_events(Index worker, int rank, const std::vector<TracedSpan>& spans) {
  const auto place = [&](std::size_t track) {
    return fmt::format(R"("pid":{},"tid":{})", 10 * (worker + 1), 10 * (worker + 1) + track + 1);
  };
  std::string text = fmt::format(R"({{"ph":"M",{},"name":"process_name","args":{{"name":"worker {} (rank {}){}"}}}})",
                                 place(0), worker, rank, std::ssize(spans) >= most_spans ? " (queues cut short)" : "");
  for (std::size_t track = 0; track < track_names.size(); ++track) {
    text += fmt::format(
        ",\n"
        R"({{"ph":"M",{},"name":"thread_name","args":{{"name":"{}"}}}})",
        place(track), track_names.at(track));
  }
  const auto microseconds = [](Index nanoseconds) { return static_cast<double>(nanoseconds) / 1000; };
  for (const TracedSpan& span : spans) {
    text += fmt::format(
        ",\n"
        R"({{"ph":"X",{},"name":"{}","ts":{:.3f},"dur":{:.3f}{}}})",
        place(static_cast<std::size_t>(span.track)), span.name.data(), microseconds(span.begin),
        microseconds(span.end - span.begin),
        span.bytes > 0 ? fmt::format(R"(,"args":{{"bytes":{}}})", span.bytes) : "");
  }
  return text;
}

}  // namespace

void write_trace(Communicator& processes, std::vector<std::vector<TracedSpan>> workers,
                 const std::filesystem::path& file) {
  std::optional<File> partial;
  bool writing = processes.rank() == 0;
  Index written = 0;
  const auto append = [&](const std::string& text, bool last = false) {
    try {
      if (!partial) partial.emplace(partial_path(file), File::Mode::create);
      partial->write(std::exchange(written, written + std::ssize(text)), std::as_bytes(std::span(text)));
      if (last) rename_durably(partial_path(file), file);
    } catch (const Error& error) {
      log_line(fmt::format("warning: there is no trace: {}", error.what()));
      std::error_code missing;
      std::filesystem::remove(partial_path(file), missing);
      writing = false;
    }
  };

  // One worker's spans travel at a time, so that no rank holds them all.
  const auto counts = all_gather(processes, std::vector{workers.size()});
  Index worker = 0;
  for (int rank = 0; rank < processes.size(); ++rank) {
    for (std::size_t local = 0; local < counts[rank].front(); ++local, ++worker) {
      std::vector<TracedSpan> spans;
      if (rank == processes.rank()) spans = std::move(workers[local]);
      processes.broadcast(spans, rank);
      if (writing) append((worker == 0 ? "{\"traceEvents\":[\n" : ",\n") + worker_events(worker, rank, spans));
    }
  }
  if (writing) append("\n],\n\"otherData\":{\"format_version\":1}}\n", true);
}

}  // namespace eigenstream
