// NumPy's .npz archives, through libzip: .npy files by name, or those of one matrix from scipy.sparse.save_npz.
#include <fmt/core.h>
#include <zip.h>

#include <map>
#include <mutex>

#include "ooc/core/words.hpp"
#include "ooc/io/binary/npy_member.hpp"
#include "ooc/io/scientific/arrays/boxes.hpp"
#include "ooc/io/scientific/arrays/sparse_arrays.hpp"
#include "ooc/io/scientific/variables.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {
namespace npz {
namespace {

struct Member {
  zip_uint64_t index;
  Index size;
  bool compressed;
};

struct Archive {
  std::string path;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip{nullptr, zip_discard};
  std::map<std::string, Member> members;  ///< the .npy files, by their variables' names
  std::mutex mutex;                       ///< the library is not thread-safe

  explicit Archive(const std::filesystem::path& name) : path(name.string()) {
    const File readable(name, File::Mode::read);
    zip.reset(zip_open(path.c_str(), ZIP_RDONLY, nullptr));
    if (!zip) fail("it is truncated, or no zip archive");
    const zip_int64_t count = zip_get_num_entries(zip.get(), 0);
    for (zip_int64_t index = 0; index < count; ++index) {
      zip_stat_t found;
      if (zip_stat_index(zip.get(), index, 0, &found) != 0) fail(zip_strerror(zip.get()));
      const std::string_view file = found.name;
      if (!file.ends_with(".npy")) continue;
      members.emplace(fmt::format("/{}", file.substr(0, file.rfind('.'))),
                      Member{found.index, narrow<Index>(found.size), found.comp_method != ZIP_CM_STORE});
    }
    if (members.empty()) {
      throw usage_error(path + " is a zip archive with no .npy file in it", "unzip it, or save a workbook as CSV");
    }
  }

  [[noreturn]] void fail(const char* reason) const {
    throw usage_error(fmt::format("cannot read {}: {}", path, reason), "copy or save the file again");
  }
};

/// A compressed member is read quickly only from first to last.
class MemberBytes final : public Bytes {
 public:
  MemberBytes(std::shared_ptr<Archive> archive, const std::string& name) : archive_(std::move(archive)) {
    const auto found = archive_->members.find(name);
    if (found == archive_->members.end()) archive_->fail("a part of its sparse matrix is missing");
    member_ = found->second;
  }

  const Member& member() const { return member_; }

  /// Offsets count from the first number afterwards.
  NpyHeader read_header(const std::string& name) {
    NpyHeader header = read_npy_header(name, member_.size, std::bind_front(&MemberBytes::text, this));
    if ((member_.size - header.data_start) / header.element.size < count_entries(name, header.shape)) {
      throw usage_error(name + " is shorter than its shape", "save the file again");
    }
    start_ = header.data_start;
    return header;
  }

  std::string text(Index offset, Index count) const {
    std::string bytes(std::clamp<Index>(member_.size - offset, 0, count), '\0');
    read(offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
  }

  void read(Index offset, std::span<std::byte> bytes) const override {
    const std::scoped_lock lock(archive_->mutex);
    seek(start_ + offset);
    take(bytes);
    // Only a read beyond the end compares the checksum.
    char beyond = 0;
    if (position_ == member_.size && zip_fread(file_.get(), &beyond, 1) < 0) fail();
  }

 private:
  [[noreturn]] void fail() const { archive_->fail(zip_file_strerror(file_.get())); }

  void take(std::span<std::byte> bytes) const {
    const zip_int64_t count = zip_fread(file_.get(), bytes.data(), bytes.size());
    if (count < 0) fail();
    if (count < std::ssize(bytes)) archive_->fail("a member is shorter than it claims");
    position_ += count;
  }

  void seek(Index position) const {
    if (!file_ || (member_.compressed && position < position_)) {
      file_.reset(zip_fopen_index(archive_->zip.get(), member_.index, 0));
      if (!file_) archive_->fail(zip_strerror(archive_->zip.get()));
      position_ = 0;
    }
    if (!member_.compressed && position != position_) {
      if (zip_fseek(file_.get(), position, SEEK_SET) != 0) fail();
      position_ = position;
    }
    for (std::vector<std::byte> skipped; position_ < position; take(skipped)) {
      skipped.resize(std::min(position - position_, 64 * kibibyte));
    }
  }

  std::shared_ptr<Archive> archive_;
  Member member_{};
  Index start_ = 0;
  mutable std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_{nullptr, zip_fclose};
  mutable Index position_ = 0;
};

StoredArray open_dense(const std::shared_ptr<Archive>& archive, const std::string& variable,
                       const ReadOptions& options) {
  const std::string name = archive->path + ':' + variable;
  auto bytes = std::make_unique<MemberBytes>(archive, variable);
  const NpyHeader header = bytes->read_header(name);
  StoredArray array{describe_array(name, "npz", header.shape, header.element, header.order), header.element,
                    header.order};
  if (!bytes->member().compressed) {
    array.bytes = std::move(bytes);
    return array;
  }
  const Index size = header.element.size;
  const auto fetch = [size, stream = std::shared_ptr(std::move(bytes))](const std::vector<Range>& box, std::byte* to) {
    stream->read(box.front().begin * size, std::span(to, box.front().size() * size));
  };
  array.info.storage += ", compressed";
  array.bytes = decoded_bytes({{count_entries(name, header.shape)}, size, fetch}, {}, options, array.info);
  return array;
}

/// The names and layouts are those of SciPy's classes.
class SparseMatrix {
 public:
  explicit SparseMatrix(std::shared_ptr<Archive> archive) : archive_(std::move(archive)) {
    // A string of three letters follows its header's line.
    constexpr Index longest = 4 * kibibyte;
    kind_ = MemberBytes(archive_, "/format").text(0, longest);
    kind_.erase(0, kind_.rfind('\n') + 1);
    std::erase(kind_, '\0');
    if (kind_ != "csr" && kind_ != "csc" && kind_ != "bsr" && kind_ != "coo" && kind_ != "dia") {
      throw usage_error(fmt::format("{} is sparse in the format {}, which is not read", archive_->path, quote(kind_)),
                        "save it after .tocsr()");
    }
    Sequence lengths = sequence("/shape");
    if (lengths.size() != 2) throw usage_error(archive_->path + " is a sparse array, but not of two dimensions");
    const Range any{0, std::numeric_limits<Index>::max()};
    shape_ = {lengths.take_index(any), lengths.take_index(any)};
    stored_ = MemberBytes(archive_, "/data").read_header(archive_->path);
  }

  Index entries() const { return count_entries(archive_->path, stored_.shape); }

  MatrixInfo info() const {
    MatrixInfo info{archive_->path, "npz", shape_.rows, shape_.cols, stored_.element.scalar()};
    info.storage = fmt::format("{} entries, as {}", entries(), kind_);
    return info;
  }

  void list(const VisitEntry& visit) const {
    if (entries() == 0) return;
    if (kind_ == "coo") return list_coordinates(visit);
    if (kind_ == "dia") return list_diagonals(visit);
    list_compressed(visit);
  }

 private:
  Sequence sequence(const std::string& member) const {
    const std::string name = archive_->path + ':' + member;
    auto bytes = std::make_unique<MemberBytes>(archive_, member);
    const NpyHeader header = bytes->read_header(name);
    if (header.order != Order::row_major) {
      throw usage_error(name + " is in Fortran order", "save the sparse matrix after .tocsr()");
    }
    return {name, header.element, count_entries(name, header.shape), std::move(bytes)};
  }

  /// Of `data`.
  Index length(std::size_t axis) const { return axis < stored_.shape.size() ? stored_.shape[axis] : 1; }

  void list_coordinates(const VisitEntry& visit) const {
    const bool joined = archive_->members.contains("/coords");
    Sequence values = sequence("/data");
    Sequence rows = sequence(joined ? "/coords" : "/row");
    Sequence cols = sequence(joined ? "/coords" : "/col");
    for (Index k = 0; joined && k < values.size(); ++k) cols.take();
    for (Index k = 0; k < values.size(); ++k) {
      visit(rows.take_index({0, shape_.rows}), cols.take_index({0, shape_.cols}), values.take());
    }
  }

  void list_diagonals(const VisitEntry& visit) const {
    constexpr Index farthest = Index{1} << 56;
    Sequence values = sequence("/data");
    Sequence offsets = sequence("/offsets");
    for (Index diagonal = 0; diagonal < length(0); ++diagonal) {
      const Index offset = offsets.take_index({-farthest, farthest});
      for (Index col = 0; col < length(1); ++col) {
        const Complex128 value = values.take();
        const bool inside = col < shape_.cols && Range{0, shape_.rows}.contains(col - offset);
        if (inside && value != Complex128{0}) visit(col - offset, col, value);
      }
    }
  }

  /// Rows or columns of entries, or rows of blocks.
  void list_compressed(const VisitEntry& visit) const {
    const bool by_columns = kind_ == "csc";
    const Shape block{length(1), length(2)};
    Shape blocks{shape_.rows / block.rows, shape_.cols / block.cols};
    if (by_columns) std::swap(blocks.rows, blocks.cols);
    Sequence values = sequence("/data");
    for_each_compressed(sequence("/indptr"), sequence("/indices"), blocks.rows, blocks.cols, [&](Index i, Index j) {
      if (by_columns) std::swap(i, j);
      for (Index k = 0; k < block.rows * block.cols; ++k) {
        visit(i * block.rows + k / block.cols, j * block.cols + k % block.cols, values.take());
      }
    });
  }

  std::shared_ptr<Archive> archive_;
  std::string kind_;
  Shape shape_;
  NpyHeader stored_;
};

}  // namespace
}  // namespace npz

Variable open_npz(const std::filesystem::path& path, const std::string& name, const ReadOptions& options) {
  const auto archive = std::make_shared<npz::Archive>(path);
  const auto& members = archive->members;
  if (name.empty() && members.contains("/format") && members.contains("/shape") && members.contains("/data")) {
    const npz::SparseMatrix matrix(archive);
    return sparse_source(matrix.info(), matrix.entries(), options, std::bind_front(&npz::SparseMatrix::list, matrix));
  }
  if (members.contains(name)) return npz::open_dense(archive, name, options);
  if (name.empty() && members.size() == 1) return npz::open_dense(archive, members.begin()->first, options);
  VariableNames names(path);
  for (const auto& [variable, member] : members) {
    npz::MemberBytes bytes(archive, variable);
    const auto text = std::bind_front(&npz::MemberBytes::text, &bytes);
    if (const auto shape = numeric_npy_shape(archive->path + ':' + variable, member.size, text))
      names.add(variable, *shape);
  }
  return npz::open_dense(archive, names.choose(name), options);
}

}  // namespace eigenstream
