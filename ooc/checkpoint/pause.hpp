// The pauses between the steps of a job, in which it writes a checkpoint if one is due, and stops if it must.
#pragma once

#include "ooc/checkpoint/stop.hpp"
#include "ooc/checkpoint/store.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// Where a job stands between two steps.
struct Pause {
  std::string place;          ///< by the name of its phase, such as "dense_to_band, column 512"
  CheckpointNumbers numbers;  ///< from which a later run knows that place
  Index unsaved_bytes = 0;    ///< that a checkpoint would take from this worker
  /// Collective: puts and keeps the pieces. Empty if the last checkpoint already holds this state.
  std::function<void()> save;
};

/// The input itself, of one that Pauser::read_input hands to its work. Any other is returned as it is.
const Source& uninterrupted(const Source& input);

/// One for each worker. It stops a job by throwing an error with the code `interrupted`, on all workers together.
class Pauser {
 public:
  using Log = std::function<void(const std::string&)>;

  /// Collective. Only worker 0 logs.
  Pauser(Communicator& workers, CheckpointStore& store, const StopOptions& stop, Log log);

  CheckpointStore& store() const { return store_; }

  /// The time since the last step was none of a step's. The steps that follow are expected to take `seconds`.
  void begin_steps(double seconds = 0) { policy_.begin_steps(seconds); }

  /// Collective, between two steps.
  void pause(const Pause& state);

  /// Collective. Runs `work` on an input whose reads give way to a signal, which then leaves a checkpoint of `state`.
  void read_input(const Source& input, const Pause& state, const std::function<void(const Source&)>& work);

 private:
  void commit(const Pause& state);

  Communicator& workers_;
  CheckpointStore& store_;
  const std::atomic<int>* signal_;
  Log log_;
  StopPolicy policy_;
};

}  // namespace eigenstream
