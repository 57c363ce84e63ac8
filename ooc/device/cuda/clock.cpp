#include "ooc/device/cuda/clock.hpp"

#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::cuda {
namespace {

/// CUDA gives the time between two events as a float, which resolves a microsecond only over about this long.
constexpr std::chrono::seconds anchor_life{10};

std::shared_ptr<CUevent_st> record_timed(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "create an event");
  std::shared_ptr<CUevent_st> owned(event, cudaEventDestroy);
  check(cudaEventRecord(event, stream), "record an event");
  return owned;
}

}  // namespace

Stamp EventClock::stamp(cudaStream_t stream) {
  if (!anchor_ || Moment::clock::now() - anchored_at_ > anchor_life) {
    // No queue uses the thread's own stream, so the event is reached at once.
    anchor_ = record_timed(cudaStreamPerThread);
    check(cudaEventSynchronize(anchor_.get()), "run the queued work");
    anchored_at_ = Moment::clock::now();
  }
  return [anchor = anchor_, start = anchored_at_, event = record_timed(stream)]() -> std::optional<Moment> {
    float milliseconds = 0;
    // A failure of the device is sticky, and the next wait reports it.
    if (cudaEventQuery(event.get()) != cudaSuccess ||
        cudaEventElapsedTime(&milliseconds, anchor.get(), event.get()) != cudaSuccess) {
      return std::nullopt;
    }
    return start + std::chrono::round<Moment::duration>(std::chrono::duration<double, std::milli>(milliseconds));
  };
}

}  // namespace eigenstream::cuda
