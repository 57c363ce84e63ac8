// The HDF5 C library behind a lock, checked calls and owning handles. For the hdf5_*.cpp files alone.
#pragma once

#include <hdf5.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ooc/core/error.hpp"
#include "ooc/io/element.hpp"
#include "ooc/io/scientific/arrays/packing.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"

namespace eigenstream::hdf5 {

constexpr const char* labels_name = "row_labels";

/// Shares a file, dataset, type or any other identifier, and closes it after its last use.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id);
  operator hid_t() const { return *id_; }

 private:
  std::shared_ptr<const hid_t> id_;
};

/// Turns a negative status into an error with the library's reason.
struct Checker {
  std::string action;  ///< "read FILE"
  ExitCode code;

  template <class Status>
  Status operator()(Status status) const {
    if (status < 0) fail();
    return status;
  }
  Handle own(hid_t id) const { return Handle((*this)(id)); }
  [[noreturn]] void fail() const;
};

/// Without file locking, which Lustre and some NFS mounts refuse.
Handle file_access(const Checker& check);

Handle string_type(const Checker& check);

/// Empty unless the type is laid out like one of NumPy's.
std::optional<Element> element_of(const Checker& check, hid_t type);

std::vector<Index> dimensions_of(const Checker& check, hid_t dataset);

/// The numbers, or the one string, of an attribute. Empty if there is none of that name.
std::optional<Attribute> read_attribute(const Checker& check, hid_t object, const char* name);

/// The same box in a dataset and as an array of its own. `box` has a range for each dimension.
struct Selection {
  Handle in_file;
  Handle in_memory;

  Selection(const Checker& check, hid_t dataset, const std::vector<Range>& box);
};

}  // namespace eigenstream::hdf5
