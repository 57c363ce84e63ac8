#include "ooc/io/scientific/hdf5/library.hpp"

#include <fmt/core.h>

#include "ooc/core/words.hpp"

namespace eigenstream {

std::unique_lock<std::recursive_mutex> lock_hdf5() {
  static std::recursive_mutex mutex;
  std::unique_lock held(mutex);
  // This silences the library's own messages, thread by thread.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return held;
}

void skip_hdf5_cleanup() { H5dont_atexit(); }

void require_hdf5() {}

namespace hdf5 {
namespace {

std::string member_names(const Checker& check, hid_t type) {
  if (check(H5Tget_nmembers(type)) != 2) return {};
  std::string names;
  for (const unsigned member : {0U, 1U}) {
    const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, member), H5free_memory);
    if (!name) check.fail();
    names += (member == 0 ? "" : " ") + to_lower(name.get());
  }
  return names;
}

std::optional<Element> number_of(const Checker& check, hid_t type, char kind) {
  const std::size_t size = H5Tget_size(type);
  if (H5Tget_precision(type) != 8 * size) return std::nullopt;
  if (kind == 'f') {
    std::size_t fraction_bits = 0;
    check(H5Tget_fields(type, nullptr, nullptr, nullptr, nullptr, &fraction_bits));
    if (fraction_bits != (size == 2 ? 10U : size == 4 ? 23U : 52U)) return std::nullopt;
  }
  return parse_element(fmt::format("{}{}{}", H5Tget_order(type) == H5T_ORDER_BE ? '>' : '<', kind, size));
}

std::optional<Element> complex_of(const Checker& check, hid_t type) {
  const std::string names = member_names(check, type);
  if (names != "r i" && names != "real imag" && names != "re im") return std::nullopt;
  const Handle first = check.own(H5Tget_member_type(type, 0));
  if (H5Tget_class(first) != H5T_FLOAT || check(H5Tequal(first, check.own(H5Tget_member_type(type, 1)))) == 0) {
    return std::nullopt;
  }
  const auto part = number_of(check, first, 'f');
  const std::size_t size = H5Tget_size(first);
  if (!part || size < 4 || H5Tget_size(type) != 2 * size || H5Tget_member_offset(type, 1) != size) return std::nullopt;
  return Element{'c', 2 * part->size, part->big_endian};
}

}  // namespace

Handle::Handle(hid_t id)
    : id_(new hid_t(id), [](const hid_t* owned) {
        const auto held = lock_hdf5();
        H5Idec_ref(*owned);
        delete owned;
      }) {}

void Checker::fail() const {
  std::string reason = "the HDF5 library gives no reason";
  const auto keep = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
    if (error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &reason);
  throw Error(code, fmt::format("cannot {}: {}", action, reason),
              code == ExitCode::usage ? "copy or save the file again" : "");
}

Handle file_access(const Checker& check) {
  Handle access = check.own(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_file_locking(access, false, true));
  return access;
}

Handle string_type(const Checker& check) {
  Handle type = check.own(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

std::optional<Element> element_of(const Checker& check, hid_t type) {
  switch (H5Tget_class(type)) {
    case H5T_FLOAT:
      return number_of(check, type, 'f');
    case H5T_INTEGER:
      return number_of(check, type, H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i');
    case H5T_ENUM:
      return member_names(check, type) == "false true" ? number_of(check, type, 'b') : std::nullopt;
    case H5T_COMPOUND:
      return complex_of(check, type);
    default:
      return std::nullopt;
  }
}

std::vector<Index> dimensions_of(const Checker& check, hid_t dataset) {
  const Handle space = check.own(H5Dget_space(dataset));
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> lengths(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, lengths.data(), nullptr));
  std::vector<Index> dimensions(lengths.size());
  std::ranges::transform(lengths, dimensions.begin(), narrow<Index, hsize_t>);
  return dimensions;
}

std::optional<Attribute> read_attribute(const Checker& check, hid_t object, const char* name) {
  if (check(H5Aexists(object, name)) == 0) return std::nullopt;
  const Handle attribute = check.own(H5Aopen(object, name, H5P_DEFAULT));
  const Handle type = check.own(H5Aget_type(attribute));
  const auto count = check(H5Sget_simple_extent_npoints(check.own(H5Aget_space(attribute))));
  const H5T_class_t kind = H5Tget_class(type);
  Attribute found{.floating = kind == H5T_FLOAT};
  if (count > 0 && (kind == H5T_FLOAT || kind == H5T_INTEGER)) {
    found.numbers.resize(count);
    check(H5Aread(attribute, H5T_NATIVE_DOUBLE, found.numbers.data()));
  } else if (count == 1 && kind == H5T_STRING && check(H5Tis_variable_str(type)) > 0) {
    char* text = nullptr;
    check(H5Aread(attribute, type, static_cast<void*>(&text)));
    if (text != nullptr) found.text = text;
    check(H5free_memory(text));
  } else if (count == 1 && kind == H5T_STRING) {
    found.text.resize(H5Tget_size(type));
    check(H5Aread(attribute, type, found.text.data()));
    std::erase(found.text, '\0');
  }
  return found;
}

Selection::Selection(const Checker& check, hid_t dataset, const std::vector<Range>& box)
    : in_file(check.own(H5Dget_space(dataset))) {
  std::vector<hsize_t> start;
  std::vector<hsize_t> count;
  for (const Range range : box) {
    start.push_back(range.begin);
    count.push_back(range.size());
  }
  check(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
  in_memory = check.own(H5Screate_simple(narrow(count.size()), count.data(), nullptr));
}

}  // namespace hdf5
}  // namespace eigenstream
