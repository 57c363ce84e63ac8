// Sources and sinks whose matrix lies in a device's own memory, where that device reads or writes it without the host.
#pragma once

#include "ooc/core/resources.hpp"
#include "ooc/core/view.hpp"

namespace eigenstream {

struct ResidentMatrix {
  AnyView stored;           ///< without data if there is none
  bool transposed = false;  ///< `stored` is the transpose, since the matrix lies row by row

  explicit operator bool() const { return stored.data != nullptr; }
};

/// A second base of a Source or a Sink, which must still serve the host.
class MaybeResident {
 public:
  virtual ~MaybeResident() = default;
  virtual ResidentMatrix on_device_of(const Resources& worker) const = 0;
};

/// Of any Source or Sink. One that wraps another changes its entries, and so is not resident.
template <class SourceOrSink>
ResidentMatrix resident_on(const Resources& worker, const SourceOrSink& matrix) {
  const auto* resident = dynamic_cast<const MaybeResident*>(&matrix);
  return resident != nullptr ? resident->on_device_of(worker) : ResidentMatrix{};
}

}  // namespace eigenstream
