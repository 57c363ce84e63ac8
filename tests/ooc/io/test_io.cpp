// What the command line cannot show: arbitrary blocks, budgets, huge offsets, the gallery's statistics and the sink.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <numbers>
#include <random>

#include "ooc/core/error.hpp"
#include "ooc/core/transpose.hpp"
#include "ooc/io/binary/fortran.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/export/write.hpp"
#include "ooc/io/input/columns.hpp"
#include "ooc/io/input/open.hpp"
#include "ooc/io/random.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

class Io : public testing::Test {
 protected:
  Io() { fs::create_directories(folder); }
  ~Io() override { fs::remove_all(folder); }

  Index between(Index least, Index most) { return std::uniform_int_distribution<Index>(least, most)(random); }

  Range some_of(Index length) {
    const Index begin = between(0, length - 1);
    return {begin, between(begin + 1, length)};
  }

  /// The whole and some random blocks, each read into the middle of a larger buffer that must stay as it is.
  template <Scalar T>
  void expect_blocks(const Source& source, const Matrix<T>& expected, bool adjoint = false) {
    ASSERT_EQ(source.info().rows, adjoint ? expected.cols() : expected.rows());
    ASSERT_EQ(source.info().cols, adjoint ? expected.rows() : expected.cols());
    for (int trial = 0; trial < 4; ++trial) {
      const Range rows = trial == 0 ? Range{0, expected.rows()} : some_of(expected.rows());
      const Range cols = trial == 0 ? Range{0, expected.cols()} : some_of(expected.cols());
      Matrix<T> buffer(rows.size() + 2, cols.size() + 2);
      std::fill_n(buffer.data(), buffer.rows() * buffer.cols(), T{-7});
      const auto read = adjoint ? &Source::read_adjoint : &Source::read;
      (source.*read)(rows.begin, cols.begin, buffer.view()({1, rows.size() + 1}, {1, cols.size() + 1}));
      Index wrong = 0;
      for (Index j = cols.begin - 1; j <= cols.end; ++j) {
        for (Index i = rows.begin - 1; i <= rows.end; ++i) {
          const T wanted = rows.contains(i) && cols.contains(j) ? expected(i, j) : T{-7};
          if (buffer(i - rows.begin + 1, j - cols.begin + 1) != wanted) ++wrong;
        }
      }
      ASSERT_EQ(wrong, 0) << "in the block at " << rows.begin << ", " << cols.begin;
    }
  }

  fs::path folder = fs::temp_directory_path() / ("eigenstream-io-" + std::to_string(getpid()));
  std::mt19937_64 random{1};
};

template <Scalar T>
Matrix<T> whole_of(const Source& source) {
  Matrix<T> matrix(source.info().rows, source.info().cols);
  source.read(0, 0, matrix.view());
  return matrix;
}

/// Numbers the stored entries in the order of a file, with no use of FileLayout's arithmetic.
Matrix<Complex128> fill_in_file_order(const FileLayout& layout, std::vector<Complex64>& stored) {
  Matrix<Complex128> matrix(layout.rows, layout.cols);
  for (Index line = 0; line < layout.line_count(); ++line) {
    for (Index position = 0; position < layout.line_length(); ++position) {
      const auto [i, j] = layout.order == Order::row_major ? std::pair(line, position) : std::pair(position, line);
      const bool beyond = layout.part == Part::lower ? i < j : i > j;
      const bool given = layout.part == Part::whole || !(beyond || (i == j && layout.symmetry == Symmetry::skew));
      const Complex64 value{static_cast<float>(stored.size() + 1), 0.5F};
      if (given || !layout.packed) stored.push_back(value);
      if (!given) continue;
      if (layout.part != Part::whole) {
        matrix(j, i) = {layout.symmetry == Symmetry::skew ? -value.re : value.re,
                        layout.symmetry == Symmetry::symmetric ? value.im : -value.im};
      }
      matrix(i, j) = scalar_cast<Complex128>(value);
    }
  }
  return matrix;
}

TEST_F(Io, AnyBlockOfAnyLayoutIsRight) {
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    const Index longest = trial % 50 == 0 ? 1300 : trial % 2 == 0 ? 400 : 6;
    FileLayout layout{between(longest / 5, longest),
                      between(1, longest),
                      Element::of(ScalarType::complex64),
                      static_cast<Order>(between(0, 1)),
                      static_cast<Part>(between(0, 2)),
                      static_cast<Symmetry>(between(0, 2)),
                      between(0, 1) == 1};
    if (layout.part != Part::whole) layout.cols = layout.rows;
    std::vector<Complex64> stored;
    const auto expected = fill_in_file_order(layout, stored);
    ASSERT_EQ(layout.count(), std::ssize(stored));
    File file = File::temporary(folder);
    file.write(3, std::as_bytes(std::span(stored)));
    const auto source =
        dense_source(describe("test", "raw", layout), layout, std::make_unique<FileBytes>(std::move(file), 3));
    expect_blocks(*source, expected);
    expect_blocks(*source, whole_of<Complex64>(MemorySource(expected.view())));
    Matrix<Complex64> adjoint(layout.cols, layout.rows);
    MemorySource(expected.view()).read_adjoint(0, 0, adjoint.view());
    expect_blocks(*source, adjoint, true);
  }
}

TEST_F(Io, RealTriangleInAComplexBlockHasNoNegativeZeros) {
  const std::vector<double> stored{1, 2, 3};
  const FileLayout layout{2, 2, Element::of(ScalarType::float64), Order::row_major, Part::lower};
  Matrix<Complex128> block(2, 2);
  read_dense(layout, MemoryBytes(std::as_bytes(std::span(stored))), 0, 0, block.view());
  EXPECT_EQ(block(0, 1).re, 2);
  EXPECT_FALSE(std::signbit(block(0, 1).im));
}

TEST_F(Io, TranspositionMovesEveryEntryOfEveryType) {
  for (int trial = 0; trial < 40; ++trial) {
    dispatch(make_scalar_type(trial % 2 == 1, trial % 4 < 2), [&]<Scalar T>() {
      Matrix<T> from(between(1, 100), between(1, 100));
      fill_gaussian(from.view(), 0, 0, trial);
      Matrix<T> transpose(from.cols(), from.rows());
      Matrix<T> adjoint = transpose;
      copy_transposed(from.view(), transpose.view());
      copy_adjoint(from.view(), adjoint.view());
      for (Index j = 0; j < from.cols(); ++j) {
        for (Index i = 0; i < from.rows(); ++i) {
          ASSERT_TRUE(transpose(j, i) == from(i, j) && adjoint(j, i) == conj(from(i, j))) << "in trial " << trial;
        }
      }
    });
  }
}

TEST_F(Io, RunsOfAFileAreReadWhateverTheirGaps) {
  std::vector<std::byte> stored(mebibyte);
  for (std::byte& byte : stored) byte = static_cast<std::byte>(random());
  std::vector<std::byte> found(stored.size());
  std::vector<std::byte> expected = found;
  std::vector<ByteRun> runs;
  for (Index k = 0, offset = 0; k < 900; ++k) {
    runs.push_back({offset, std::span(found).subspan(offset, between(1, 50))});
    std::copy_n(&stored[offset], runs.back().bytes.size(), &expected[offset]);
    offset = runs.back().end() + (k < 800 ? between(0, 2) : call_bytes + between(-1, 1));
  }
  File(folder / "runs", File::Mode::create).write(0, stored);
  const FileBytes bytes(File(folder / "runs", File::Mode::read), 0);
  bytes.read_runs(runs);
  EXPECT_TRUE(found == expected);
  fs::resize_file(folder / "runs", runs[700].end() - 1);
  EXPECT_THROW(bytes.read_runs(std::span(runs).first(701)), Error);
}

bool has_hdf5() try {
  require_hdf5();
  return true;
} catch (const Error&) {
  return false;
}

TEST_F(Io, EveryFormatRoundTripsUnderAnyBudget) {
  for (const char* name : {"a.npy", "a.mtx", "a.mtx.gz", "a.raw", "a.unf", "a.grm.bin", "a.rel.bin", "a.h5", "a.mat",
                           "a.csv", "a.tsv.gz"}) {
    const Format format = format_for_name(name).value_or(Format::npy);
    if ((format == Format::hdf5 || format == Format::mat) && !has_hdf5()) continue;
    const bool genetic = format == Format::gcta || format == Format::plink;
    for (int trial = 0; trial < 9; ++trial) {
      SCOPED_TRACE(name + std::to_string(trial));
      const Index rows = between(1, trial == 0 ? 600 : 12);
      const Index cols = genetic ? rows : between(1, trial == 0 ? 200 : 12);
      const bool complex = !genetic && format != Format::text && trial % 2 == 1;
      const bool single = format == Format::gcta || trial % 3 == 1;
      Matrix<Complex128> matrix(rows, cols);
      for (Index j = 0; j < cols; ++j) {
        for (Index i = 0; i < rows; ++i) {
          const auto draw = [&] {
            const auto fraction = static_cast<double>(between(-(Index{1} << 52), Index{1} << 52));
            return std::ldexp(fraction, narrow(single ? between(-150, 50) : between(-1120, 950)));
          };
          matrix(i, j) = genetic && i < j ? matrix(j, i) : Complex128{draw(), complex ? draw() : 0};
        }
      }
      const ScalarType type = make_scalar_type(complex, single);
      // Single precision is rounded first, as its shortest digits are not those of the double that it came from.
      const auto rounded = whole_of<Complex64>(MemorySource(matrix.view()));
      const Index budget = between(0, 1) * gibibyte + between(1, 100'000);
      write_matrix(single ? MemorySource(rounded.view()) : MemorySource(matrix.view()), folder / name, format,
                   {type, narrow(between(1, 3)), budget});
      ReadOptions options{narrow(between(1, 3)), budget, folder};
      if (format == Format::raw || format == Format::fortran) {
        options.hints = {.shape = {rows, cols}, .element = Element::of(type)};
      }
      const auto source = open_source(folder / name, options);
      single ? expect_blocks(*source, rounded) : expect_blocks(*source, matrix);
    }
  }
}

TEST_F(Io, ScatteredEntriesAddUpAlikeUnderAnyBudget) {
  constexpr Index n = 700;
  constexpr Index count = 30'000;
  Matrix<double> expected(n, n);
  std::ofstream file(folder / "a.mtx");
  file << "%%MatrixMarket matrix coordinate real symmetric\n" << n << ' ' << n << ' ' << count << '\n';
  for (Index k = 0; k < count; ++k) {
    const Index i = between(0, n - 1);
    const Index j = between(0, i);
    const Index tenths = between(-99, 99);
    file << i + 1 << ' ' << j + 1 << ' ' << tenths << "e-1\n";
    expected(j, i) = expected(i, j) += static_cast<double>(tenths) / 10;
  }
  file.close();
  for (const Index budget : {Index{1}, mebibyte, gibibyte}) {
    expect_blocks(*open_source(folder / "a.mtx", {3, budget, folder}), expected);
  }
}

TEST_F(Io, MoreInputsThanDescriptorsStandSideBySide) {
  constexpr Index rows = 30;
  const auto matrix = whole_of<double>(*open_source("gallery:gaussian:30x240", {}));
  std::vector<std::string> inputs;
  for (const Range cols : split({0, matrix.cols()}, 2)) {
    const Index k = std::ssize(inputs);
    inputs.push_back(folder / (std::to_string(k) + (k % 7 == 3 ? ".csv" : k % 7 == 5 ? ".mtx" : ".npy")));
    write_matrix(MemorySource(matrix.view().col_range(cols)), inputs.back(), format_for_name(inputs.back()).value(),
                 {k % 7 == 0 ? ScalarType::float32 : ScalarType::float64});
  }
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit few{40, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  for (const Index budget : {Index{1}, gibibyte}) {
    const auto source = open_columns(inputs, {2, budget, folder});
    EXPECT_EQ(source->info().type, ScalarType::float64);
    const DecodedSize decoded = source->info().decoded;
    EXPECT_EQ(budget == 1 ? decoded.scratch : decoded.memory, (34 + 1) * 2 * rows * 8);
    expect_blocks(*source, matrix);
  }
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_THROW(open_columns({inputs[0], "gallery:gaussian:31x2"}, {}), Error);
}

TEST_F(Io, NamesOutOfNumericOrderAreNoticed) {
  EXPECT_TRUE(numeric_disorder({"run2/s1.npy", "run2/s10.npy", "run2/s2.npy"}));
  EXPECT_TRUE(numeric_disorder({"t10.5.h5", "t9.h5"}));
  EXPECT_FALSE(numeric_disorder({"t0.25.h5", "t0.5.h5", "t1.h5", "u0.h5"}));
  EXPECT_FALSE(numeric_disorder({"run1/s9", "run1/s10", "run2/s1"}));
}

TEST_F(Io, FlattenedArrayIsInCOrderHoweverItIsStored) {
  const std::vector<Index> shape{1, 3, 4, 1, 5};
  Matrix<double> counting(60, 1);
  for (const Order order : {Order::row_major, Order::column_major}) {
    std::array<double, 60> stored{};
    for (Index k = 0; k < 60; ++k) {
      const Index place = order == Order::row_major ? k : k / 20 + 3 * (k / 5 % 4) + 12 * (k % 5);
      stored.at(place) = counting(k, 0) = static_cast<double>(k);
    }
    const std::string numbers(reinterpret_cast<const char*>(stored.data()), sizeof stored);
    write_atomically(folder / "a.npy", make_npy_header({{}, order, shape}) + numbers);
    write_atomically(folder / "a.raw", numbers);
    expect_blocks(*open_source(folder / "a.npy", {1, 1, folder, {.flatten = true}}), counting);
    const Hints hints{.format = Format::raw, .flatten = true, .shape = shape, .element = Element{}, .order = order};
    expect_blocks(*open_source(folder / "a.raw", {.hints = hints}), counting);
  }
  write_matrix(MemorySource(View<double>{counting.data(), 6, 10, 6}), folder / "b.npy", Format::npy, {});
  write_matrix(*open_source(folder / "b.npy", {}), folder / "b.csv", Format::text, {});
  expect_blocks(*open_source(folder / "b.csv", {.hints = {.flatten = true}}),
                whole_of<double>(*open_source(folder / "b.npy", {.hints = {.flatten = true}})));
}

// The files of the next two tests are mostly holes, and take no room.

TEST_F(Io, PackedTriangleBeyond32BitsIsAddressedRightly) {
  constexpr Index n = 100'000;
  const File file(folder / "a.bin", File::Mode::create);
  const std::array last_two{2.5F, 4.0F};
  file.write((n * (n + 1) / 2 - 2) * 4, std::as_bytes(std::span(last_two)));
  const Hints hints{.shape = {n, n}, .element = Element{'f', 4}, .order = Order::row_major, .packed = Part::lower};
  Matrix<double> corner(2, 2);
  open_source(file.path(), {.hints = hints})->read(n - 2, n - 2, corner.view());
  EXPECT_EQ(std::vector(corner.data(), corner.data() + 4), (std::vector{0.0, 2.5, 2.5, 4.0}));
}

TEST_F(Io, FortranRecordIsSplitInTheMiddleOfANumber) {
  constexpr Index n = 16'384;
  constexpr Index first = longest_fortran_piece;
  constexpr Index second = 8 * n * n - first;
  const File file(folder / "a.dat", File::Mode::create);
  const auto mark = [&](Index offset, Index length) {
    const std::array marker{narrow<std::int32_t>(length)};
    file.write(offset, std::as_bytes(std::span(marker)));
  };
  mark(0, -first);
  mark(4 + first, first);
  mark(8 + first, second);
  mark(12 + first + second, -second);
  const std::array last_two{std::numbers::pi, -std::numbers::e};
  const auto bytes = std::as_bytes(std::span(last_two));
  file.write(4 + first - (16 - second), bytes.first(16 - second));
  file.write(12 + first, bytes.last(second));
  std::array<double, 2> found{};
  open_source(file.path(), {.hints = {.shape = {n, n}, .element = Element{}}})
      ->read(n - 2, n - 1, View<double>{found.data(), 2, 1, 2});
  EXPECT_EQ(found, last_two);
}

TEST_F(Io, GalleryIsTheSameInAnyBlockAndPrecision) {
  for (const char* name : {"goe:300:5", "gue:300", "gaussian:290x70", "minij:200", "wilkinson:150"}) {
    SCOPED_TRACE(name);
    const auto source = open_source(std::string("gallery:") + name, {});
    const auto matrix = whole_of<Complex128>(*source);
    expect_blocks(*source, matrix);
    expect_blocks(*source, whole_of<Complex64>(MemorySource(matrix.view())));
    if (!is_complex_type(source->info().type)) expect_blocks(*source, whole_of<float>(MemorySource(matrix.view())));
  }
}

TEST_F(Io, ASeedGivesTheSameMatrixInEveryRelease) {
  const auto matrix = whole_of<float>(*open_source("gallery:gaussian:2x2:123456789012", {}));
  EXPECT_EQ(std::vector(matrix.data(), matrix.data() + 4),
            (std::vector{-1.275022F, 0.8271168F, 0.10559823F, -0.12196365F}));
}

TEST_F(Io, GaussianNumbersFollowTheNormalLaw) {
  constexpr Index count = Index{1} << 18;
  Matrix<double> sample(count / 8, 8);
  fill_gaussian(sample.view(), Index{1} << 40, 3, 7);
  std::sort(sample.data(), sample.data() + count);
  double distance = 0;
  for (Index k = 0; k < count; ++k) {
    const double expected = std::erfc(-sample.data()[k] / std::numbers::sqrt2) / 2;
    distance = std::max(distance, std::abs(expected - static_cast<double>(k) / count));
  }
  EXPECT_LT(distance * std::sqrt(count), 1.95);  // Kolmogorov's statistic at the level 0.001

  Matrix<Complex128> pairs(count, 1);
  fill_gaussian(pairs.view(), 5, 0, 7);
  double squares = 0;
  for (Index k = 0; k < count; ++k) squares += abs2(pairs(k, 0));
  EXPECT_NEAR(squares / count, 1, 4 / std::sqrt(count));
}

TEST_F(Io, WritersShareAPartialFile) {
  const fs::path path = folder / "vectors.npy";
  const auto matrix = whole_of<double>(*open_source("gallery:gaussian:9x6", {}));
  const auto form = [](Index cols) {
    return ArrayForm{Element::of(ScalarType::float64), Order::column_major, {9, cols}};
  };
  const auto attach = [&](Index cols) { return NpySink(path, form(cols), NpySink::Start::attach); };
  EXPECT_THROW(attach(6), Error);
  NpySink(path, form(6)).write(0, 4, matrix.view().col_range({4, 6}));
  EXPECT_THROW(attach(5), Error);
  NpySink other = attach(6);
  attach(6).write(0, 0, matrix.view()({0, 2}, {0, 4}));
  other.write(2, 0, matrix.view()({2, 9}, {0, 4}));
  EXPECT_FALSE(fs::exists(path));
  expect_blocks(*open_source(partial_path(path), {}), matrix);
}

}  // namespace
}  // namespace eigenstream
