// What NetCDF's attribute conventions say of a variable's numbers: how they are scaled, and which ones are missing.
#pragma once

#include <functional>
#include <limits>

#include "ooc/io/stored_array.hpp"

namespace eigenstream {

struct Attribute {
  std::vector<double> numbers;
  bool floating = false;
  std::string text;  ///< in place of numbers
};

using FindAttribute = std::function<std::optional<Attribute>(const char* name)>;

/// A stored x stands for x·scale + offset, unless it is missing or outside [low, high].
class Packing {
 public:
  /// `unwritten` is what the library gives for parts that were never written, where no _FillValue says so.
  Packing(const std::string& name, Element stored, const FindAttribute& find, std::optional<double> unwritten = {});

  /// Whether the stored numbers stand for themselves.
  bool plain() const { return !reinterpreted_ && !scaled() && !masked(); }

  /// The array of the numbers meant, with NaN for the missing ones.
  StoredArray unpack(StoredArray array) const;

 private:
  class Unpacked;
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  bool scaled() const { return scale_ != 1 || offset_ != 0; }
  bool masked() const { return !missing_.empty() || low_ > -unbounded || high_ < unbounded; }
  double as_stored(double number) const;
  void narrow_range(double limit, bool lower, bool floating);

  Element stored_;
  bool reinterpreted_ = false;  ///< signed integers stand for unsigned ones, or the reverse
  double scale_ = 1;
  double offset_ = 0;
  std::vector<double> missing_;
  double low_ = -unbounded;
  double high_ = unbounded;
};

}  // namespace eigenstream
