// Tells a file's format from its first bytes, its name and the user's hints.
#include "ooc/io/input/open.hpp"

#include <fmt/core.h>

#include <array>

#include "ooc/core/words.hpp"
#include "ooc/io/binary/fortran.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/io/binary/raw.hpp"
#include "ooc/io/input/flatten.hpp"
#include "ooc/io/input/gallery.hpp"
#include "ooc/io/input/genotypes.hpp"
#include "ooc/io/input/snapshots.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"
#include "ooc/io/scientific/variables.hpp"
#include "ooc/io/shape.hpp"
#include "ooc/io/text/genetics.hpp"
#include "ooc/io/text/lines.hpp"
#include "ooc/io/text/matrix_market.hpp"
#include "ooc/io/text/octave.hpp"
#include "ooc/io/text/text.hpp"
#include "ooc/io/text/triplets.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

struct Foreign {
  std::string_view magic;
  std::string_view what;
  std::string_view fix;
};

constexpr std::string_view unpickle = "if you trust it, load it in Python and write the array with numpy.save";
constexpr std::string_view petsc_as_text = "write it with MatView as Matrix Market, in PETSC_VIEWER_ASCII_MATRIXMARKET";
constexpr std::array<Foreign, 15> foreign_formats{{
    {"\x80\x02", "a Python pickle", unpickle},
    {"\x80\x03", "a Python pickle", unpickle},
    {"\x80\x04\x95", "a Python pickle", unpickle},
    {"\x80\x05\x95", "a Python pickle", unpickle},
    {"\x28\xb5\x2f\xfd", "compressed with Zstandard", "unpack it with unzstd"},
    {"\xfd\x37zXZ", "compressed with xz", "unpack it with unxz"},
    {"BZh9", "compressed with bzip2", "unpack it with bunzip2"},
    {"X\n\0\0\0"sv, "an R object", "write the matrix with write.csv, or with writeBin for --shape and --dtype"},
    {"RDX3\n", "an R workspace", "write the matrix with write.csv, or with writeBin for --shape and --dtype"},
    {"\x6c\x1b\x01", "a gzipped PLINK genotype file", "unpack it with gunzip"},
    {"\x6c\x1b\x10", "a PLINK 2 genotype file", "write it as a .bed with plink2 --make-bed"},
    {"\0\x12\x7b\x50"sv, "a PETSc binary matrix", petsc_as_text},
    {"\0\0\0\0\0\x12\x7b\x50"sv, "a PETSc binary matrix", petsc_as_text},
    {"\xa3\x9b\x02\0\0\0\0\0"sv, "a matrix in ELSI's CSC format",
     "load it with the Python reader that comes with ELSI, and write it with scipy.io.mmwrite"},
    {"version https://git-lfs", "a Git LFS pointer", "fetch the file itself with git lfs pull"},
}};

bool is_binary(std::string_view head) {
  return std::ranges::any_of(head, [](unsigned char c) { return c < '\t' || (c > '\r' && c < '\x1a'); });
}

/// The signature follows a user block of 0, 512, 1024, ... bytes.
bool is_hdf5(const File& file) {
  for (Index at = 0; at < file.size(); at = std::max<Index>(512, 2 * at)) {
    if (file.read_text(at, 8) == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

Format detect_described(const File& file, const Hints& hints) {
  const Index offset = hints.offset.value_or(0);
  if (!has_fortran_record(file, offset)) return Format::raw;
  if (hints.shape.empty() || !hints.element) return Format::fortran;
  const Index bytes = hints.packed == Part::whole ? count_entries(file.path(), hints.shape) * hints.element->size
                                                  : described_layout(file.path(), hints, Order::row_major).bytes();
  return bytes == file.size() - offset ? Format::raw : Format::fortran;
}

Format detect(const fs::path& path, const Hints& hints) {
  const File file(path, File::Mode::read);
  const std::string name = path.string();
  if (file.size() == 0) throw usage_error(name + " is empty", "copy or save the file again");
  if (file.read_text(0, npy_magic.size()) == npy_magic) return Format::npy;
  if (is_hdf5(file)) return is_netcdf4(path) ? Format::netcdf : Format::hdf5;
  if (!hints.shape.empty() || hints.element) return detect_described(file, hints);
  if (const auto format = variables_format(file)) return *format;
  const std::string lower_name = to_lower(name);
  if (lower_name.ends_with(".grm.bin")) return Format::gcta;
  if (is_plink_binary(path)) return Format::plink;
  if (lower_name.ends_with(".bed") || file.read_text(0, 3) == std::string(bed_magic) + '\x01') return Format::bed;
  if (has_fortran_record(file, 0)) return Format::fortran;

  const std::string head = peek(path, 4 * kibibyte);
  for (const Foreign& foreign : foreign_formats) {
    if (!head.starts_with(foreign.magic)) continue;
    throw usage_error(fmt::format("{} is {}, which is not read", name, foreign.what), std::string(foreign.fix));
  }
  // Without their structure, these would pass for tables of three or four columns.
  if (lower_name.ends_with(".grm.gz") || lower_name.ends_with(".grm.sp")) {
    throw usage_error(name + " is one of GCTA's lists of pairs, which is not read", "write it with --make-grm-bin");
  }
  // With numbers for ids and alleles, this would pass for a table with the pedigree and two columns to a marker.
  if (lower_name.ends_with(".ped") || lower_name.ends_with(".ped.gz")) {
    throw usage_error(name + " is a PLINK file of pedigrees and alleles, which is not read",
                      "write it as a .bed with plink --make-bed, or as a table of allele counts with plink "
                      "--recode A; if it is a plain table, give --input-format text");
  }
  refuse_other_sparse_text(name, head);
  if (lower_name.ends_with(".mtx") || lower_name.ends_with(".mtx.gz")) return Format::mtx;
  for (const char* banner : {"%matrixmarket", "% matrixmarket matrix"}) {
    if (to_lower(head).find(banner) != std::string::npos) return Format::mtx;
  }
  if (!is_binary(head) || is_utf16(head)) return Format::text;
  if (file.read_text(0, std::ssize(head)) == head) return Format::raw;
  throw usage_error(name + " is a gzipped binary file, which cannot be read in place", "unpack it with gunzip");
}

/// A hint that the format would ignore means that the user expects another matrix than the one read.
void check_hints_apply(const std::string& name, Format format, const Hints& hints) {
  const bool described = format == Format::raw || format == Format::fortran;
  const bool text = format == Format::text;
  const char* stray = nullptr;
  if (format == Format::triplets) {
    if (hints.element || hints.order || hints.offset || hints.delimiter || hints.decimal_point || hints.label_columns) {
      stray = "only --shape, --packed and --header-lines describe triplets";
    }
  } else if (!described && (!hints.shape.empty() || hints.element || hints.order || hints.offset)) {
    stray = "--shape, --dtype, --order and --offset describe raw and Fortran files";
  } else if (!text && (hints.delimiter || hints.decimal_point || hints.header_lines || hints.label_columns)) {
    stray = "--delimiter, --decimal, --header-lines and --label-columns describe delimited text";
  } else if (!described && !text && hints.packed != Part::whole) {
    stray = "--packed describes raw, Fortran and text files";
  }
  if (stray == nullptr) return;
  throw usage_error(
      fmt::format("{}, so that does not apply to {}, which is in the format {}", stray, name, format_name(format)),
      "leave the option out, or give --input-format");
}

std::unique_ptr<Source> open_as_stored(const std::string& input, const ReadOptions& options) {
  if (input.starts_with(gallery_prefix)) return open_gallery(input);
  const fs::path path = split_input_name(input).file;
  const Hints& hints = options.hints;
  const Format format = format_of(input, hints);
  if (holds_variables(format)) return open_variable(split_input_name(input), format, options);
  switch (format) {
    case Format::npy:
      return open_npy(path, hints.flatten);
    case Format::mtx:
      return open_matrix_market(path, options);
    case Format::raw:
      return open_raw(path, hints);
    case Format::fortran:
      return open_fortran(path, hints);
    case Format::text:
      return is_octave_text(path) ? open_octave_text(path, options) : open_text(path, options);
    case Format::triplets:
      return open_triplets(path, options);
    case Format::bed:
      return std::make_unique<Genotypes>(path);
    default:
      return open_relationships(path, format);
  }
}

}  // namespace

InputName split_input_name(const std::string& input) {
  const auto is_file = [](const std::string& name) {
    std::error_code missing;
    return fs::is_regular_file(name, missing);
  };
  if (is_file(input)) return {input};
  for (auto colon = input.find(':'); colon != std::string::npos; colon = input.find(':', colon + 1)) {
    if (is_file(input.substr(0, colon))) return {input.substr(0, colon), input.substr(colon + 1)};
  }
  return {input};
}

std::string_view format_name(Format format) { return format_choices.name_of(format); }

Format format_of(const std::string& input, const Hints& hints) {
  const auto [path, dataset] = split_input_name(input);
  const Format format = hints.format ? *hints.format : detect(path, hints);
  check_hints_apply(input, format, hints);
  if (!holds_variables(format) && !(dataset.empty() && hints.variable.empty())) {
    throw usage_error(fmt::format("{} is not an HDF5, NetCDF, MAT or .npz file, so it has no dataset {}", path.string(),
                                  quote(dataset.empty() ? hints.variable : dataset)),
                      dataset.empty() ? "leave --variable out" : "");
  }
  return format;
}

std::unique_ptr<Source> open_source(const std::string& input, const ReadOptions& options) {
  const Hints& hints = options.hints;
  if (!hints.flatten && !hints.snapshot_axis) return open_as_stored(input, options);
  ReadOptions half = options;
  half.host_bytes /= 2;
  if (hints.snapshot_axis) return snapshots(open_array(input, half), *hints.snapshot_axis, half);
  return flattened(open_as_stored(input, half), half);
}

}  // namespace eigenstream
