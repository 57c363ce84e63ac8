// What each fuzz target does with its input. A parser may read a file or refuse it as bad input, and nothing else.
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/file.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

struct Folder {
  fs::path path = fs::temp_directory_path() / ("eigenstream-fuzz-" + std::to_string(getpid()));
  Folder() { fs::create_directories(path); }
  ~Folder() { fs::remove_all(path); }
};

std::string store(const char* name, std::string_view contents) {
  static const Folder folder;
  File(folder.path / name, File::Mode::create).write(0, std::as_bytes(std::span(contents)));
  return folder.path / name;
}

/// Takes a byte from the end of the input, so that an ordinary file and a few more bytes make a seed.
int choose(std::string_view& input, int choices) {
  if (input.empty()) return 0;
  const int choice = static_cast<unsigned char>(input.back()) % choices;
  input.remove_suffix(1);
  return choice;
}

/// Reads the last corner in one block and again column by column, which must give the same bits.
void read_twice(const Source& source) {
  const MatrixInfo& info = source.info();
  if (!info.row_labels.empty() && std::ssize(info.row_labels) != info.rows) std::abort();
  Matrix<Complex128> whole(std::min<Index>(info.rows, 40), std::min<Index>(info.cols, 12));
  Matrix<Complex128> column(whole.rows(), 1);
  const Index row = info.rows - whole.rows();
  const Index col = info.cols - whole.cols();
  source.read(row, col, whole.view());
  for (Index j = 0; j < whole.cols(); ++j) {
    source.read(row, col + j, column.view());
    if (std::memcmp(column.data(), &whole(0, j), whole.rows() * sizeof(Complex128)) != 0) std::abort();
  }
}

void try_reading(const std::string& name, const Hints& hints) {
  try {
    read_twice(*open_source(name, {.host_bytes = 512 * kibibyte, .hints = hints}));
  } catch (const Error& error) {
    if (error.code() != ExitCode::usage) throw;
  }
}

}  // namespace

void fuzz_npy(std::string_view input) { try_reading(store("matrix", input), {.format = Format::npy}); }

void fuzz_matrix_market(std::string_view input) { try_reading(store("matrix", input), {.format = Format::mtx}); }

/// With no format given, so that this covers the detection of formats too.
void fuzz_text(std::string_view input) {
  Hints hints;
  const int mode = choose(input, 3);
  if (mode == 2) hints.format = Format::triplets;
  if (mode == 1) {
    hints.packed = static_cast<Part>(choose(input, 3));
    if (const int choice = choose(input, 6); choice < 5) hints.delimiter = ",;\t| "[choice];
    if (const int choice = choose(input, 3); choice < 2) hints.decimal_point = ".,"[choice];
    if (const int choice = choose(input, 5); choice < 4) hints.header_lines = choice;
    if (const int choice = choose(input, 5); choice < 4) hints.label_columns = choice;
  }
  try_reading(store("matrix", input), hints);
}

/// Raw files too, which differ only in having no records.
void fuzz_fortran(std::string_view input) {
  Hints hints{.shape = {choose(input, 8), choose(input, 8)}};
  hints.element = parse_element(split_at("f8 f4 >f8 c8 i2 u1 f2", ' ').at(choose(input, 7)));
  hints.order = static_cast<Order>(choose(input, 2));
  hints.packed = static_cast<Part>(choose(input, 3));
  if (const int offset = choose(input, 32); offset > 0) hints.offset = offset - 1;
  if (choose(input, 2) == 1) hints.format = Format::fortran;
  try_reading(store("matrix", input), hints);
}

void fuzz_genetics(std::string_view input) {
  const Format format = choose(input, 2) == 0 ? Format::gcta : Format::plink;
  const std::string numbers(2 * choose(input, 256), static_cast<char>(choose(input, 2)));
  store("matrix.id", input);
  try_reading(store("matrix.bin", numbers), {.format = format});
}

/// The sizes in a gallery name are parsed as those of --shape are.
void fuzz_gallery(std::string_view input) {
  parse_element(input);
  try_reading("gallery:" + std::string(input), {});
}

}  // namespace eigenstream
