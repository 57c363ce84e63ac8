#include "ooc/device/timeline.hpp"

namespace eigenstream {

void Timeline::note(Track track, std::string_view name, Moment begin, Index bytes) {
  if (enabled_) observer_.traced({track, std::string(name), begin, Moment::clock::now(), bytes});
}

void Timeline::add(Queue& queue, std::string_view name, Index bytes, Stamp begin) {
  constexpr std::array<Track, all_lanes.size()> tracks{Track::compute, Track::upload, Track::download, Track::disk,
                                                       Track::network};
  const auto lane = std::ranges::find(all_lanes, &queue, [&](Lane each) { return &device_.queue(each); });
  pending_.push_back({{.track = tracks.at(lane - all_lanes.begin()), .name = std::string(name), .bytes = bytes},
                      std::move(begin),
                      queue.stamp()});
  report();
}

void Timeline::report() {
  for (; !pending_.empty(); pending_.pop_front()) {
    Pending& oldest = pending_.front();
    const auto end = oldest.end();
    if (!end) return;
    oldest.span.begin = oldest.begin().value_or(*end);
    oldest.span.end = *end;
    observer_.traced(oldest.span);
  }
}

}  // namespace eigenstream
