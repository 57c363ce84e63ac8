// The eigenpairs of every symmetric matrix among the public test files in EIGENSTREAM_TEST_DATA, and the SVD of every
// other, resident and streamed.
// EIGENSTREAM_TEST_LARGEST is the largest order that is run; the default keeps the suite quick on two cores.
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>

#include "ooc/io/input/open.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

Index largest_order() {
  const char* setting = std::getenv("EIGENSTREAM_TEST_LARGEST");
  return setting == nullptr ? 1300 : std::stoll(setting);
}

bool is_hermitian(const Dense& a) {
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = j; i < a.rows(); ++i) {
      if (magnitude(a.get(i, j) - conj(a.get(j, i))) > 1e-13 * (1 + magnitude(a.get(i, j)))) return false;
    }
  }
  return true;
}

/// Nothing if the matrix has no such file.
std::vector<double> published_values(std::filesystem::path path, Index n) {
  std::ifstream file(path.replace_extension(".eig"));
  std::vector<double> values{std::istream_iterator<double>(file), {}};
  EXPECT_TRUE(!file.is_open() || std::ssize(values) == n) << path;
  return values;
}

void expect_accurate(const Dense& matrix, const std::vector<double>& expected, const std::string& name) {
  const Index n = matrix.rows();
  const Trial resident{.resources = test_resources(2 * gibibyte, std::nullopt)};
  EXPECT_EQ(faults(matrix, resident, solve(matrix, resident), expected), "") << name << ", resident";

  // 4 MiB at order 2,000 in double precision, an eighth of a larger matrix, and at most two thirds down to order 400.
  const Index column = n * size_of(matrix.type());
  const Trial small{.resources =
                        test_resources(std::max(column * std::max<Index>(262, n / 8), 256 * kibibyte), std::nullopt)};
  const Outcome outcome = solve(matrix, small);
  EXPECT_EQ(faults(matrix, small, outcome, expected), "") << name << ", streamed";
  EXPECT_TRUE(outcome.plan.streamed || n < 500) << name;
}

/// A test for each file lets GoogleTest's sharding run them side by side. One empty path stands for no data.
std::vector<std::string> public_files(std::initializer_list<const char*> folders) {
  const char* data = std::getenv("EIGENSTREAM_TEST_DATA");
  if (data == nullptr) return {""};
  std::vector<std::string> files;
  for (const char* folder : folders) {
    for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(data) / folder)) {
      const auto extension = entry.path().extension();
      if (extension == ".mtx" || extension == ".npy" || extension == ".bin") files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

class PublicMatrix : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Files, PublicMatrix,
                         ::testing::ValuesIn(public_files({"tridiagonal", "matrices", "applications"})));

TEST_P(PublicMatrix, MeetsTheAccuracyBoundOrIsRefusedAsNotHermitian) {
  const std::filesystem::path path = GetParam();
  if (path.empty()) GTEST_SKIP() << "EIGENSTREAM_TEST_DATA is not set";
  const auto source = open_source(path, {});
  const MatrixInfo& info = source->info();
  if (info.rows > largest_order()) GTEST_SKIP() << "larger than EIGENSTREAM_TEST_LARGEST";
  const Dense matrix(*source, info.type);
  if (info.rows != info.cols || !is_hermitian(matrix)) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "the matrix is not", refusal([&] { solve(matrix); }));
    return;
  }

  std::vector<double> expected = published_values(path, info.rows);
  if (expected.empty()) expected = reference_values(matrix);
  expect_accurate(matrix, expected, "as it is");
  if (path.parent_path().filename() == "tridiagonal") expect_accurate(rotated(matrix, 1), expected, "rotated");
  // A GPU has other kernels for each type.
  if (test_resources().kind != DeviceKind::cuda) return;
  const double norm = std::max({-expected.front(), expected.back(), 1e-300});
  for (const ScalarType type : all_types) {
    if (type == info.type || (is_complex_type(info.type) && !is_complex_type(type))) continue;
    const Dense unit = matrix.as(make_scalar_type(is_complex_type(type), false)).times(1 / norm);
    const Dense other = (is_complex_type(type) ? rotated(unit, 1) : unit).as(type);
    expect_accurate(other, reference_values(other), std::string(name_of(type)));
  }
}

class PublicSvd : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Files, PublicSvd, ::testing::ValuesIn(public_files({"bidiagonal", "matrices"})));

TEST_P(PublicSvd, MeetsTheAccuracyBound) {
  const std::filesystem::path path = GetParam();
  if (path.empty()) GTEST_SKIP() << "EIGENSTREAM_TEST_DATA is not set";
  const auto source = open_source(path, {});
  const MatrixInfo& info = source->info();
  if (std::min(info.rows, info.cols) > largest_order()) GTEST_SKIP() << "larger than EIGENSTREAM_TEST_LARGEST";
  const Dense matrix(*source, info.type);
  if (info.rows == info.cols && is_hermitian(matrix)) GTEST_SKIP() << "Hermitian";
  const auto expected = reference_singular_values(matrix);
  const Index small = std::max(std::max(info.rows, info.cols) * size_of(info.type) * 350, 256 * kibibyte);
  const auto expect_decomposed = [&](const Dense& a, Index budget, int workers) {
    const Trial run{.resources = test_resources(budget, std::nullopt), .workers = workers};
    EXPECT_EQ(svd_faults(a, run, decompose(a, run), expected), "") << budget << " bytes on " << workers;
  };
  const bool bidiagonal = path.parent_path().filename() == "bidiagonal";
  expect_decomposed(matrix, bidiagonal ? 256 * mebibyte : small, 1);
  if (bidiagonal) expect_decomposed(mixed(matrix, 1), small, 2);
}

}  // namespace
}  // namespace eigenstream::testing
