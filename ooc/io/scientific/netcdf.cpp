// A variable of a NetCDF file, classic or 4, as the numbers that its attributes say it holds.
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "ooc/core/words.hpp"
#include "ooc/io/scientific/arrays/boxes.hpp"
#include "ooc/io/scientific/arrays/packing.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"
#include "ooc/io/scientific/netcdf_library.hpp"
#include "ooc/io/scientific/variables.hpp"

namespace eigenstream {
namespace netcdf {
namespace {

using Name = std::array<char, NC_MAX_NAME + 1>;

struct NumberType {
  Element element;
  double fill;  ///< of parts that were never written
  std::array<std::byte, sizeof(double)> fill_bytes{};

  template <class T>
  NumberType(char kind, T usual_fill) : element{kind, sizeof(T)}, fill(static_cast<double>(usual_fill)) {
    std::memcpy(fill_bytes.data(), &usual_fill, sizeof(T));
  }
};

const std::map<nc_type, NumberType>& number_types() {
  static const std::map<nc_type, NumberType> types{{NC_BYTE, {'i', std::int8_t{NC_FILL_BYTE}}},
                                                   {NC_SHORT, {'i', std::int16_t{NC_FILL_SHORT}}},
                                                   {NC_INT, {'i', std::int32_t{NC_FILL_INT}}},
                                                   {NC_INT64, {'i', std::int64_t{NC_FILL_INT64}}},
                                                   {NC_UBYTE, {'u', std::uint8_t{NC_FILL_UBYTE}}},
                                                   {NC_USHORT, {'u', std::uint16_t{NC_FILL_USHORT}}},
                                                   {NC_UINT, {'u', std::uint32_t{NC_FILL_UINT}}},
                                                   {NC_UINT64, {'u', std::uint64_t{NC_FILL_UINT64}}},
                                                   {NC_FLOAT, {'f', NC_FILL_FLOAT}},
                                                   {NC_DOUBLE, {'f', NC_FILL_DOUBLE}}};
  return types;
}

struct FoundVariable {
  std::shared_ptr<const OpenFile> file;
  int group;
  int id;
  nc_type type = NC_NAT;
  std::vector<Index> dimensions;

  std::optional<Attribute> attribute(const char* name) const {
    nc_type kind = NC_NAT;
    std::size_t length = 0;
    const int status = nc().inq_att(group, id, name, &kind, &length);
    if (status == NC_ENOTATT) return std::nullopt;
    file->check(status);
    Attribute found{.floating = kind == NC_FLOAT || kind == NC_DOUBLE};
    if (number_types().contains(kind)) {
      found.numbers.resize(length);
      file->check(nc().get_att_double(group, id, name, found.numbers.data()));
    } else if (kind == NC_CHAR) {
      found.text.resize(length);
      file->check(nc().get_att(group, id, name, found.text.data()));
      std::erase(found.text, '\0');
    } else if (kind == NC_STRING && length == 1) {
      char* text = nullptr;
      file->check(nc().get_att(group, id, name, static_cast<void*>(&text)));
      if (text != nullptr) found.text = text;
      file->check(nc().free_string(1, &text));
    }
    return found;
  }

  Chunks chunks() const {
    int storage = NC_CONTIGUOUS;
    std::vector<std::size_t> sides(dimensions.size());
    file->check(nc().inq_var_chunking(group, id, &storage, sides.data()));
    if (storage != NC_CHUNKED) return {};
    std::size_t filters = 0;
    file->check(nc().inq_var_filter_ids(group, id, &filters, nullptr));
    return {{sides.begin(), sides.end()}, filters > 0};
  }

  /// With filling turned off, the library leaves the places of unwritten parts as it finds them.
  void fetch(const std::vector<Range>& box, std::span<const std::byte> prefill, std::byte* to) const {
    std::vector<std::size_t> start;
    std::vector<std::size_t> count;
    std::size_t bytes = prefill.size();
    for (const Range range : box) {
      start.push_back(range.begin);
      count.push_back(range.size());
      bytes *= range.size();
    }
    for (std::size_t at = 0; at < bytes; at += prefill.size()) std::ranges::copy(prefill, to + at);
    const auto held = lock_hdf5();
    file->check(nc().get_vara(group, id, start.data(), count.data(), to));
  }
};

void list_group(const std::shared_ptr<const OpenFile>& file, int group, const std::string& prefix,
                std::map<std::string, FoundVariable>& variables) {
  Name name{};
  int count = 0;
  file->check(nc().inq(group, nullptr, &count, nullptr, nullptr));
  for (int id = 0; id < count; ++id) {
    FoundVariable variable{file, group, id};
    int rank = 0;
    std::array<int, NC_MAX_VAR_DIMS> axes{};
    file->check(nc().inq_var(group, id, name.data(), &variable.type, &rank, axes.data(), nullptr));
    for (const int axis : std::span(axes).first(rank)) {
      std::size_t length = 0;
      file->check(nc().inq_dim(group, axis, nullptr, &length));
      variable.dimensions.push_back(narrow<Index>(length));
    }
    if (variable.type != NC_CHAR && variable.type != NC_STRING) variables.emplace(prefix + name.data(), variable);
  }
  file->check(nc().inq_grps(group, &count, nullptr));
  std::vector<int> children(count);
  if (count > 0) file->check(nc().inq_grps(group, nullptr, children.data()));
  for (const int child : children) {
    file->check(nc().inq_grpname(child, name.data()));
    list_group(file, child, prefix + name.data() + '/', variables);
  }
}

/// A grid's coordinates and cell bounds may have several dimensions, and are named by the variables that they describe.
std::string choose_variable(const std::filesystem::path& path, const std::map<std::string, FoundVariable>& variables,
                            const std::string& wanted) {
  std::set<std::string> auxiliary;
  for (const auto& [name, variable] : variables) {
    for (const char* key : {"bounds", "climatology", "coordinates"}) {
      const std::string listed = variable.attribute(key).value_or(Attribute{}).text;
      for (const auto word : split_at(listed, ' ')) auxiliary.insert(name.substr(0, name.rfind('/') + 1).append(word));
    }
  }
  VariableNames names(path);
  for (const auto& [name, variable] : variables) names.add(name, variable.dimensions, auxiliary.contains(name));
  return names.choose(wanted);
}

StoredArray read_variable(const FoundVariable& variable, const std::string& name, const ReadOptions& options) {
  const OpenFile& file = *variable.file;
  if (!number_types().contains(variable.type)) {
    throw usage_error(name + " has a type of its own, and not one of NetCDF's numbers",
                      "if it holds complex numbers, give --input-format hdf5");
  }
  NumberType type = number_types().at(variable.type);
  int unfilled = 0;
  file.check(nc().inq_var_fill(variable.group, variable.id, &unfilled, nullptr));
  // As in netCDF4 for Python: bytes have no value to spare, unless the file was filled with one.
  const auto unwritten = type.element.size == 1 && unfilled != 0 ? std::nullopt : std::optional(type.fill);
  const Packing packing(name, type.element, std::bind_front(&FoundVariable::attribute, variable), unwritten);

  nc_type fill_type = NC_NAT;
  std::size_t fill_count = 0;
  if (nc().inq_att(variable.group, variable.id, "_FillValue", &fill_type, &fill_count) == NC_NOERR &&
      fill_type == variable.type && fill_count == 1) {
    file.check(nc().get_att(variable.group, variable.id, "_FillValue", type.fill_bytes.data()));
  }
  Boxes boxes{variable.dimensions, type.element.size, [=](const std::vector<Range>& box, std::byte* to) {
                variable.fetch(box, std::span(type.fill_bytes).first(unfilled != 0 ? type.element.size : 0), to);
              }};

  StoredArray array{describe_array(name, "netcdf", variable.dimensions, type.element, Order::row_major), type.element};
  if (const Chunks chunks = variable.chunks(); chunks.sides.empty()) {
    array.bytes = fetched_bytes(std::move(boxes));
  } else {
    file.check(nc().set_var_chunk_cache(variable.group, variable.id, 0, 1, 1));
    array.bytes = decoded_bytes(std::move(boxes), chunks, options, array.info);
  }
  return packing.unpack(std::move(array));
}

}  // namespace
}  // namespace netcdf

StoredArray open_netcdf(const std::filesystem::path& path, const std::string& name, const ReadOptions& options) {
  const auto held = lock_hdf5();
  const auto file = std::make_shared<const netcdf::OpenFile>(path);
  file->require_whole();
  std::map<std::string, netcdf::FoundVariable> variables;
  netcdf::list_group(file, file->id(), "/", variables);
  const std::string chosen = netcdf::choose_variable(path, variables, name);
  return netcdf::read_variable(variables.at(chosen), path.string() + ':' + chosen, options);
}

}  // namespace eigenstream
