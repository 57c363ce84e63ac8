// A call of the eigensolver or the SVD, which runs where its matrix is best served: on the GPU that holds it, on the
// calling thread if it is small, and otherwise on the context's workers.
#pragma once

#include "bindings/c/call.hpp"

namespace eigenstream::library {

/// One core of the CPU and a little memory. It looks at nothing of the machine, and starts no thread and no GPU.
class SmallVenue final : public Venue {
 public:
  explicit SmallVenue(Index bytes) : bytes_(bytes) {}
  Placement place(Communicator& processes, const ResourceRequest& request) override;

 private:
  Index bytes_;
};

/// Made before the Call that runs in it.
struct VenueChoice {
  std::unique_ptr<SmallVenue> small;
};

class DenseCall final : private VenueChoice, public Call {
 public:
  /// Collective. Finds the workers for the matrix `a`. A job that `keeps_factor` needs the context's own.
  DenseCall(Session& session, const eigenstream_array& a, bool keeps_factor = false);

  /// Has the plan leave room for results of this size, if any of them is to be allocated on the GPU.
  void leave_room_for(std::initializer_list<std::pair<const char*, Index>> result_bytes);

  /// The place for the factor of the overlap matrix of this name. Null for an empty name, which drops a kept one.
  std::shared_ptr<OverlapFactor>* kept_factor(int local_index, const std::string& name);

 private:
  void claim() override { room_.reset(); }

  std::shared_ptr<void> room_;
};

}  // namespace eigenstream::library
