#include "ooc/io/export/write.hpp"

#include <fmt/core.h>

#include <array>
#include <atomic>

#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/binary/fortran.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/io/export/print.hpp"
#include "ooc/io/export/publish.hpp"
#include "ooc/io/input/survey.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"
#include "ooc/io/slabs.hpp"
#include "ooc/io/text/genetics.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

bool is_genetic(Format format) { return format == Format::gcta || format == Format::plink; }
bool is_gzipped(const fs::path& path) { return to_lower(path.extension().string()) == ".gz"; }
std::string plain_name(const fs::path& path) { return to_lower((is_gzipped(path) ? path.stem() : path).string()); }

/// Each line's stored part in turn. As a Fortran file, each is a record.
void write_binary(const Source& source, const fs::path& path, Order order, Part part, bool records,
                  const WriteOptions& options) {
  const FileLayout layout{source.info().rows, source.info().cols, Element::of(options.type), order, part};
  if (records && layout.line_length() * layout.element.size > longest_fortran_piece) {
    throw usage_error("a column is too long for one Fortran record", "choose another format");
  }
  const File file(path, File::Mode::create);
  Index offset = 0;
  const auto append = [&](std::span<const std::byte> bytes) {
    file.write(offset, bytes);
    offset += std::ssize(bytes);
  };
  for_each_slab(source, order, options, [&](Index first, AnyView slab) {
    if (part == Part::whole && !records) return append({slab.data, slab({0, 0}, {slab.cols, slab.cols}).data});
    for (Index j = 0; j < slab.cols; ++j) {
      const AnyView line = slab(layout.stored(first + j), {j, j + 1});
      const std::span bytes(line.data, line.rows * layout.element.size);
      const std::array marker{records ? narrow<std::int32_t>(bytes.size()) : 0};
      if (records) append(std::as_bytes(std::span(marker)));
      append(bytes);
      if (records) append(std::as_bytes(std::span(marker)));
    }
  });
}

/// Only one triangle is kept, so the other must agree with it.
void require_symmetric(const Source& source, const WriteOptions& options) {
  const MatrixInfo& info = source.info();
  if (info.hermitian) return;
  const std::string fix = "GCTA and PLINK files hold symmetric matrices, so choose another format";
  if (info.rows != info.cols) throw usage_error(info.name + " is not square", fix);
  const Survey found = survey(source, options.threads, options.host_bytes);
  constexpr double rounding = 4 * epsilon_of(ScalarType::float32);
  if (found.asymmetry > rounding * found.largest || found.non_finite > 0) {
    const Place place = found.non_finite > 0 ? found.first_non_finite : found.most_asymmetric;
    throw usage_error(fmt::format("{} is not {} at row {}, column {}", info.name,
                                  found.non_finite > 0 ? "finite" : "symmetric", place.row + 1, place.col + 1),
                      fix);
  }
}

/// Reads in double precision what is wanted in single, to see the entries that rounding would destroy.
class RangeChecked final : public Source {
 public:
  explicit RangeChecked(const Source& source) : source_(source) {}
  const MatrixInfo& info() const override { return source_.info(); }

  void read(Index row, Index col, AnyView block) const override {
    const bool complex = is_complex_type(block.type);
    Matrix<double> parts(block.rows * (complex ? 2 : 1), block.cols);
    const AnyView wide(reinterpret_cast<std::byte*>(parts.data()), block.rows, block.cols, block.rows,
                       make_scalar_type(complex, false));
    source_.read(row, col, wide);
    double largest = 0;
    for (Index k = 0; k < parts.rows() * parts.cols(); ++k) {
      const double size = std::fabs(parts.data()[k]);
      if (!std::isfinite(size)) continue;
      largest = std::max(largest, size);
      if (size < rounds_to_infinity) continue;
      throw out_of_range(fmt::format("has {:.3g} at row {}, column {}, which is", parts.data()[k],
                                     row + k % parts.rows() / (complex ? 2 : 1) + 1, col + k / parts.rows() + 1));
    }
    if (largest > 0) nonzero_ = true;
    if (largest >= std::numeric_limits<float>::min()) normal_ = true;
    convert(wide, block);
  }

  /// An entry that underflows beside a normal one loses no more than that one does in rounding.
  void finish() const {
    if (nonzero_ && !normal_) throw out_of_range("has only entries so small that they are");
  }

 private:
  static constexpr double rounds_to_infinity = 0x1.ffffffp127;

  Error out_of_range(const std::string& what) const {
    return usage_error(fmt::format("{} {} outside single precision's range", info().name, what),
                       "keep double precision, in a format that holds it, or scale the matrix");
  }

  const Source& source_;
  mutable std::atomic<bool> nonzero_ = false;
  mutable std::atomic<bool> normal_ = false;
};

void check_writable(const Source& source, const fs::path& path, Format format, const WriteOptions& options) {
  if (is_complex_type(options.type) && (format == Format::text || is_genetic(format))) {
    throw usage_error(source.info().name + " is complex, and this format holds real numbers",
                      "write .npy, .mtx or .h5");
  }
  if (is_gzipped(path) && format != Format::text && format != Format::mtx) {
    throw usage_error("only text and Matrix Market files are written gzipped", "leave out the .gz");
  }
  if (format == Format::gcta && options.type != ScalarType::float32) {
    throw usage_error("a GCTA file holds single precision", "write a PLINK .rel.bin file to keep double");
  }
  if (is_genetic(format)) require_symmetric(source, options);
}

void write_partial(const Source& source, const fs::path& path, Format format, const WriteOptions& options) {
  const MatrixInfo& info = source.info();
  const fs::path partial = partial_path(path);
  switch (format) {
    case Format::npy: {
      NpySink sink(path, {Element::of(options.type), Order::column_major, {info.rows, info.cols}});
      return for_each_slab(source, Order::column_major, options,
                           [&](Index first, AnyView slab) { sink.write(0, first, slab); });
    }
    case Format::mtx:
      return print_matrix_market(source, partial, is_gzipped(path), options);
    case Format::raw:
      return write_binary(source, partial, Order::row_major, Part::whole, false, options);
    case Format::fortran:
      return write_binary(source, partial, Order::column_major, Part::whole, true, options);
    case Format::gcta:
    case Format::plink:
      return write_binary(source, partial, Order::row_major, Part::lower, false, options);
    case Format::hdf5:
      return write_hdf5(partial, {{"matrix", &source, options.type}}, info.row_labels, options);
    case Format::mat:
      return write_mat(partial, {"matrix", &source, options.type}, options);
    case Format::text: {
      TableStyle style = labelled_style(info.row_labels, info.cols, plain_name(path).ends_with(".csv") ? ',' : '\t');
      style.compressed = is_gzipped(path);
      return print_table(source, partial, style, options);
    }
    default:
      throw usage_error(path.string() + " is to be in a format that is only read", "choose another");
  }
}

fs::path labels_path(const fs::path& matrix) { return matrix.string() + ".labels.txt"; }

std::string side_file_text(const MatrixInfo& info, Format format) {
  if (!is_genetic(format)) return label_list(info.row_labels);
  std::string text;
  for (Index row = 0; row < info.rows; ++row) text += sample_ids(info, row, '\t') + '\n';
  return text;
}

}  // namespace

std::optional<Format> format_for_name(const fs::path& path) {
  using enum Format;
  constexpr std::array<std::pair<std::string_view, Format>, 13> endings{{{".npy", npy},
                                                                         {".mtx", mtx},
                                                                         {".grm.bin", gcta},
                                                                         {".rel.bin", plink},
                                                                         {".bin", raw},
                                                                         {".raw", raw},
                                                                         {".unf", fortran},
                                                                         {".h5", hdf5},
                                                                         {".hdf5", hdf5},
                                                                         {".mat", mat},
                                                                         {".csv", text},
                                                                         {".tsv", text},
                                                                         {".txt", text}}};
  for (const auto& [ending, format] : endings) {
    if (plain_name(path).ends_with(ending)) return format;
  }
  return std::nullopt;
}

std::vector<fs::path> files_written(const fs::path& path, Format format, const MatrixInfo& info) {
  if (is_genetic(format)) return {path, id_path(path)};
  if (info.row_labels.empty() || format == Format::text || format == Format::hdf5) return {path};
  return {path, labels_path(path)};
}

std::vector<fs::path> files_replaced(const fs::path& path, Format format, const MatrixInfo& info) {
  auto files = files_written(path, format, info);
  if (files.size() == 1 && fs::exists(path)) files.push_back(labels_path(path));
  return files;
}

Index bytes_written(Format format, Index rows, Index cols, ScalarType type) {
  const Index printed = (is_single(type) ? 16 : 25) * (is_complex_type(type) ? 2 : 1);
  const Index entries = is_genetic(format) ? rows * (rows + 1) / 2 : rows * cols;
  return entries * (format == Format::text || format == Format::mtx ? printed : size_of(type));
}

void write_matrix(const Source& source, const fs::path& path, Format format, const WriteOptions& options,
                  const std::function<void()>& confirm) {
  check_writable(source, path, format, options);
  const auto files = files_written(path, format, source.info());
  if (files.size() > 1 && files.back() == path) {
    throw usage_error(path.string() + " is the name of the list of samples", "end the name in .bin");
  }
  try {
    const RangeChecked checked(source);
    write_partial(is_single(options.type) && !is_single(source.info().type) ? checked : source, path, format, options);
    checked.finish();
    std::vector<Renaming> renamings{{partial_path(path), path}};
    if (files.size() > 1) {
      const std::string text = side_file_text(source.info(), format);
      File(partial_path(files.back()), File::Mode::create).write(0, std::as_bytes(std::span(text)));
      renamings.insert(renamings.begin(), {partial_path(files.back()), files.back()});
    }
    if (confirm) confirm();
    publish(renamings, files_replaced(path, format, source.info()));
  } catch (...) {
    std::error_code ignored;  // the first error is the one to report
    for (const fs::path& file : files) fs::remove(partial_path(file), ignored);
    throw;
  }
}

std::string label_list(const std::vector<std::string>& labels) {
  std::string text;
  for (std::string label : labels) {
    std::ranges::replace_if(label, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    text += label + '\n';
  }
  return text;
}

}  // namespace eigenstream
