#include "ooc/io/scientific/arrays/packing.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream {
namespace {

/// No numbers if there is no such attribute. A `count` of 0 allows any number of them.
Attribute numeric_attribute(const std::string& variable, const FindAttribute& find, const char* name, Index count) {
  auto found = find(name);
  if (!found) return {};
  if (const auto written = parse_number(trim(found->text))) found->numbers = {*written};
  if (found->numbers.empty() || (count > 0 && std::ssize(found->numbers) != count)) {
    throw usage_error(
        fmt::format("the attribute {} of {} is not {}", name, variable, count == 2 ? "a pair of numbers" : "a number"),
        "correct or delete it, as ncatted does");
  }
  return *found;
}

}  // namespace

class Packing::Unpacked final : public Bytes {
 public:
  Unpacked(Packing packing, ScalarType type, std::unique_ptr<Bytes> stored)
      : packing_(std::move(packing)), type_(type), stored_(std::move(stored)) {}

  void read(Index offset, std::span<std::byte> bytes) const override {
    constexpr Index piece_entries = 16384;
    const Index size = size_of(type_);
    std::vector<std::byte> raw;
    std::vector<double> numbers;
    for (const Range piece : split({0, std::ssize(bytes) / size}, piece_entries)) {
      const Index count = piece.size();
      raw.resize(count * packing_.stored_.size);
      numbers.resize(count);
      const View<double> column{numbers.data(), count, 1, count};
      stored_->read((offset / size + piece.begin) * packing_.stored_.size, raw);
      decode(packing_.stored_, raw.data(), column);
      for (const double missing : packing_.missing_) std::ranges::replace(numbers, missing, std::nan(""));
      for (double& x : numbers) {
        x = x < packing_.low_ || x > packing_.high_ ? std::nan("") : x * packing_.scale_ + packing_.offset_;
      }
      convert(column, {&bytes[piece.begin * size], count, 1, count, type_});
    }
  }

  bool close_between_reads() override { return stored_->close_between_reads(); }
  std::shared_ptr<const File> hold() const override { return stored_->hold(); }

 private:
  Packing packing_;
  ScalarType type_;
  std::unique_ptr<Bytes> stored_;
};

Packing::Packing(const std::string& name, Element stored, const FindAttribute& find, std::optional<double> unwritten)
    : stored_(stored) {
  const auto attribute = [&](const char* key, Index count) { return numeric_attribute(name, find, key, count); };
  for (const double scale : attribute("scale_factor", 1).numbers) scale_ = scale;
  for (const double offset : attribute("add_offset", 1).numbers) offset_ = offset;
  if (stored.kind == 'c') {
    if (scaled()) throw usage_error(name + " is complex, and has a scale_factor or an add_offset", "save it unpacked");
    return;
  }
  if (const auto sign = find("_Unsigned"); sign && (stored.kind == 'i' || stored.kind == 'u')) {
    if (to_lower(sign->text) == "true") stored_.kind = 'u';
    if (to_lower(sign->text) == "false") stored_.kind = 'i';
    reinterpreted_ = stored_.kind != stored.kind;
  }

  std::vector<double> fill = attribute("_FillValue", 0).numbers;
  // With the other sign, the library's own mark lies in the middle of the data's range.
  if (fill.empty() && unwritten && !reinterpreted_) fill = {*unwritten};
  for (const auto& marks : {fill, attribute("missing_value", 0).numbers}) {
    for (const double mark : marks) {
      if (!std::isnan(mark)) missing_.push_back(as_stored(mark));
    }
  }

  const Attribute range = attribute("valid_range", 2);
  for (const bool lower : {true, false}) {
    const Attribute limits = range.numbers.empty() ? attribute(lower ? "valid_min" : "valid_max", 1) : range;
    if (!limits.numbers.empty())
      narrow_range(lower ? limits.numbers.front() : limits.numbers.back(), lower, limits.floating);
  }
}

/// An attribute should have its variable's type, and often has a wider one.
double Packing::as_stored(double number) const {
  if (stored_.kind == 'f' && stored_.size == 4) return static_cast<float>(number);
  if (!reinterpreted_) return number;
  const double period = std::ldexp(1.0, narrow(8 * stored_.size));
  if (stored_.kind == 'u') return number < 0 ? number + period : number;
  return number >= period / 2 ? number - period : number;
}

/// A floating-point limit on packed integers is in the unpacked units, as NOAA's reanalyses have it.
void Packing::narrow_range(double limit, bool lower, bool floating) {
  if (floating && stored_.kind != 'f' && scaled()) {
    (lower == (scale_ > 0) ? low_ : high_) = std::round((limit - offset_) / scale_);
  } else {
    (lower ? low_ : high_) = as_stored(limit);
  }
}

StoredArray Packing::unpack(StoredArray array) const {
  if (plain()) return array;
  MatrixInfo& info = array.info;
  info.type = scaled() ? ScalarType::float64 : stored_.scalar();
  if (reinterpreted_) info.storage += ", taken as " + stored_.name();
  if (scaled()) info.storage += fmt::format(", times {} plus {}", scale_, offset_);
  for (const double mark : missing_) info.storage += fmt::format(", missing if {:g}", mark);
  if (low_ > -unbounded || high_ < unbounded)
    info.storage += fmt::format(", missing outside [{:g}, {:g}]", low_, high_);
  array.element = Element::of(info.type);
  array.bytes = std::make_unique<Unpacked>(*this, info.type, std::move(array.bytes));
  return array;
}

}  // namespace eigenstream
