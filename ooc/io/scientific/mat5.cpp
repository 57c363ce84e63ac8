// MAT files of versions 5 to 7, through matio. It reads parts of a variable only if that is dense and not compressed.
#include <fmt/core.h>
#include <matio.h>

#include <array>
#include <cstring>
#include <map>
#include <mutex>

#include "ooc/core/words.hpp"
#include "ooc/io/scientific/arrays/boxes.hpp"
#include "ooc/io/scientific/arrays/sparse_arrays.hpp"
#include "ooc/io/scientific/variables.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {
namespace mat5 {
namespace {

/// The library tells of some faults only in its log.
std::string& complaint() {
  thread_local std::string text;
  return text;
}

std::optional<Element> element_of_class(matio_classes kind) {
  if (kind < MAT_C_DOUBLE || kind > MAT_C_UINT64) return std::nullopt;
  constexpr std::array codes{"f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"};
  return parse_element(codes.at(kind - MAT_C_DOUBLE));
}

Element element_of_type(matio_types type) {
  const bool is_signed = type == MAT_T_INT8 || type == MAT_T_INT16 || type == MAT_T_INT32 || type == MAT_T_INT64;
  const char integer = is_signed ? 'i' : 'u';
  return {type == MAT_T_DOUBLE || type == MAT_T_SINGLE ? 'f' : integer, narrow<Index>(Mat_SizeOf(type))};
}

Element complex_element(Element part) { return Element::of(make_scalar_type(true, is_single(part.scalar()))); }

/// The library takes a variable that is cut short for a whole one. Each has its length after its type.
void require_whole(const File& file) {
  constexpr Index header_bytes = 128;
  const bool big_endian = file.read_text(header_bytes - 2, 2) == "MI";
  for (Index at = header_bytes; at + 8 <= file.size();) {
    std::uint32_t length = 0;
    file.read(at + 4, std::as_writable_bytes(std::span(&length, 1)));
    if (length == 0) return;
    at += 8 + Index{big_endian ? __builtin_bswap32(length) : length};
    if (at > file.size()) throw usage_error(file.path().string() + " is truncated", "copy or save the file again");
  }
}

struct Listed {
  matvar_t* header;
  bool compressed;

  std::vector<Index> dimensions() const { return {header->dims, header->dims + header->rank}; }
};

class Workspace {
 public:
  explicit Workspace(const std::filesystem::path& path) : path_(path.string()) {
    require_whole(File(path, File::Mode::read));
    static std::once_flag once;
    std::call_once(once, [] {
      Mat_LogInitFunc("eigenstream", [](int level, char* message) {  // NOLINT(readability-non-const-parameter)
        if (level <= (MATIO_LOG_LEVEL_CRITICAL)) complaint() = message;
      });
    });
    call([&](mat_t* /*none*/) {
      file_.reset(Mat_Open(path_.c_str(), MAT_ACC_RDONLY));
      return file_ ? 0 : 1;
    });
    call([&](mat_t* file) {
      while (matvar_t* header = Mat_VarReadNextInfo(file)) {
        headers_.emplace_back(header, Mat_VarFree);
        list(header, "/", header->compression != MAT_COMPRESSION_NONE);
      }
      return 0;
    });
  }

  const std::map<std::string, Listed>& variables() const { return variables_; }

  /// One thread at a time, as the file has a position.
  void call(const std::function<int(mat_t*)>& work) const {
    const std::scoped_lock lock(mutex_);
    complaint().clear();
    if (work(file_.get()) == 0 && complaint().empty()) return;
    throw usage_error(
        fmt::format("cannot read {}: {}", path_, complaint().empty() ? "it is damaged" : quote(complaint())),
        "copy or save the file again");
  }

 private:
  /// With the fields of single structures, as in the SuiteSparse collection's Problem.A.
  void list(matvar_t* header, const std::string& prefix, bool compressed) {
    if (header == nullptr || header->name == nullptr || *header->name == '\0' || header->dims == nullptr) return;
    const Listed listed{header, compressed};
    const std::string name = prefix + header->name;
    if (header->class_type == MAT_C_SPARSE || element_of_class(header->class_type)) variables_.emplace(name, listed);
    if (header->class_type != MAT_C_STRUCT || count_entries(path_, listed.dimensions()) != 1) return;
    for (unsigned field = 0; field < Mat_VarGetNumberOfFields(header); ++field) {
      list(Mat_VarGetStructFieldByIndex(header, field, 0), name + '/', compressed);
    }
  }

  std::string path_;
  std::unique_ptr<mat_t, int (*)(mat_t*)> file_{nullptr, Mat_Close};
  std::vector<std::unique_ptr<matvar_t, void (*)(matvar_t*)>> headers_;
  std::map<std::string, Listed> variables_;
  mutable std::mutex mutex_;
};

/// Copies numbers from the library's memory, where complex ones have their two parts apart.
void gather(void* data, bool complex, Element part, Range entries, std::byte* to) {
  const Index count = entries.size();
  const auto first = [&](void* plane) { return static_cast<std::byte*>(plane) + entries.begin * part.size; };
  if (!complex) {
    std::copy_n(first(data), count * part.size, to);
    return;
  }
  const auto* planes = static_cast<const mat_complex_split_t*>(data);
  const ScalarType real = part.scalar();
  const Index size = size_of(real);
  std::vector<std::byte> plane(count * size);
  for (const Index which : {0, 1}) {
    decode(part, first(which == 0 ? planes->Re : planes->Im), {plane.data(), count, 1, count, real});
    for (Index k = 0; k < count; ++k) std::memcpy(to + (2 * k + which) * size, &plane[k * size], size);
  }
}

void load_whole(const Workspace& workspace, matvar_t* header) {
  workspace.call([&](mat_t* file) {
    const int status = header->data == nullptr ? Mat_VarReadDataAll(file, header) : 0;
    return header->data == nullptr ? 1 : status;
  });
}

void require_room(const std::string& name, const char* kind, Index bytes, Index room, const char* conversion) {
  if (bytes <= room) return;
  throw usage_error(fmt::format("{} is {}, so it can only be loaded whole, and its {} are beyond the {} that the "
                                "budget leaves for that",
                                name, kind, format_bytes(bytes), format_bytes(room)),
                    fmt::format("raise --host-memory, save it with save(FILE, NAME, '-v7.3'), or convert it with "
                                "{}(NEW, scipy.io.loadmat(FILE)[NAME])",
                                conversion));
}

StoredArray open_dense(const std::shared_ptr<const Workspace>& workspace, const Listed& variable, Element part,
                       const std::string& name, const ReadOptions& options) {
  matvar_t* const header = variable.header;
  const bool complex = header->isComplex != 0;
  const Element element = complex ? complex_element(part) : part;
  StoredArray array{describe_array(name, "mat", variable.dimensions(), element, Order::column_major), element,
                    Order::column_major};
  Boxes boxes{{count_entries(name, array.info.dimensions)}, element.size};
  if (variable.compressed) {
    array.info.decoded.memory = boxes.dimensions.front() * element.size;
    require_room(name, "compressed", array.info.decoded.memory, options.host_bytes, "numpy.save");
    boxes.fetch = [=](const std::vector<Range>& box, std::byte* to) {
      load_whole(*workspace, header);
      gather(header->data, complex, part, box.front(), to);
    };
  } else {
    boxes.fetch = [=](const std::vector<Range>& box, std::byte* to) {
      const Index count = box.front().size();
      std::vector<std::byte> both(complex ? 2 * count * part.size : 0);
      mat_complex_split_t planes{both.data(), both.data() + both.size() / 2};
      void* const target = complex ? static_cast<void*>(&planes) : to;
      workspace->call([&](mat_t* file) {
        return Mat_VarReadDataLinear(file, header, target, narrow(box.front().begin), 1, narrow(count));
      });
      if (complex) gather(&planes, true, part, {0, count}, to);
    };
  }
  array.bytes = fetched_bytes(std::move(boxes));
  return array;
}

Sequence loaded_sequence(const std::string& name, void* data, bool complex, Element part, Index count) {
  const Element element = complex ? complex_element(part) : part;
  const auto fetch = [=](const std::vector<Range>& box, std::byte* to) {
    gather(data, complex, part, box.front(), to);
  };
  return {name, element, data != nullptr ? count : 0, fetched_bytes({{count}, element.size, fetch})};
}

std::unique_ptr<Source> open_sparse(const std::shared_ptr<const Workspace>& workspace, const Listed& variable,
                                    const std::string& name, const ReadOptions& options) {
  matvar_t* const header = variable.header;
  const bool complex = header->isComplex != 0;
  const Shape shape = matrix_shape(name, variable.dimensions());
  MatrixInfo info{name, "mat", shape.rows, shape.cols, make_scalar_type(complex, false)};
  info.storage = "compressed columns";
  // Until the variable is loaded, the library keeps there the number of entries that it has room for.
  const auto entries = narrow<Index>(header->nbytes);
  constexpr Element index{'u', sizeof(mat_uint32_t)};
  info.decoded.memory = entries * (index.size + size_of(info.type)) + (shape.cols + 1) * index.size;
  require_room(name, "sparse", info.decoded.memory, options.host_bytes / 2, "scipy.io.mmwrite");
  ReadOptions rest = options;
  rest.host_bytes -= info.decoded.memory;
  return sparse_source(std::move(info), entries, rest, [=](const VisitEntry& visit) {
    load_whole(*workspace, header);
    const auto& stored = *static_cast<const mat_sparse_t*>(header->data);
    Sequence values = loaded_sequence(name, stored.data, complex, element_of_type(header->data_type), stored.ndata);
    for_each_compressed(loaded_sequence(name, stored.jc, false, index, stored.njc),
                        loaded_sequence(name, stored.ir, false, index, stored.nir), shape.cols, shape.rows,
                        [&](Index col, Index row) { visit(row, col, values.take()); });
  });
}

}  // namespace
}  // namespace mat5

Variable open_mat5(const std::filesystem::path& path, const std::string& name, const ReadOptions& options) {
  const auto workspace = std::make_shared<const mat5::Workspace>(path);
  VariableNames names(path);
  for (const auto& [listed, variable] : workspace->variables()) names.add(listed, variable.dimensions());
  const std::string chosen = names.choose(name);
  const mat5::Listed& variable = workspace->variables().at(chosen);
  const std::string full_name = path.string() + ':' + chosen;
  if (const auto part = mat5::element_of_class(variable.header->class_type)) {
    return mat5::open_dense(workspace, variable, *part, full_name, options);
  }
  return mat5::open_sparse(workspace, variable, full_name, options);
}

}  // namespace eigenstream
