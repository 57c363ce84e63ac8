// Times the work of a device's queues and of its worker's thread, for an observer that traces. Otherwise it does
// nothing.
#pragma once

#include <deque>

#include "ooc/core/observer.hpp"
#include "ooc/device/device.hpp"

namespace eigenstream {

class Timeline {
 public:
  Timeline(Device& device, Observer& observer) : device_(device), observer_(observer), enabled_(observer.traces()) {}

  /// Times what `enqueue` adds to `queue`. Waits that are queued before this call do not count.
  template <class Enqueue>
  void on_queue(Queue& queue, std::string_view name, Index bytes, const Enqueue& enqueue) {
    Stamp begin = enabled_ ? queue.stamp() : nullptr;
    enqueue();
    if (enabled_) add(queue, name, bytes, std::move(begin));
  }

  /// Times `work` itself.
  template <class Work>
  void on_host(std::string_view name, Index bytes, const Work& work) {
    const Moment begin = Moment::clock::now();
    work();
    note(Track::host, name, begin, bytes);
  }

  /// A span of the worker's thread that ends now.
  void note(Track track, std::string_view name, Moment begin, Index bytes = 0);

  /// Gives the observer the spans that the queues have passed.
  void report();

 private:
  struct Pending {
    Span span;
    Stamp begin;
    Stamp end;
  };

  void add(Queue& queue, std::string_view name, Index bytes, Stamp begin);

  Device& device_;
  Observer& observer_;
  bool enabled_;
  std::deque<Pending> pending_;
};

}  // namespace eigenstream
