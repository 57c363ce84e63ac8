// The library's dense solvers with their matrices and vectors in a GPU's memory, against a closed form.
#include <cuda_runtime_api.h>
#include <eigenstream.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <numbers>
#include <string_view>
#include <vector>

namespace {

constexpr std::int64_t order = 300;
constexpr std::size_t matrix_bytes = order * order * sizeof(double);

/// Of tridiag(−1, 2, −1) of order n, with k and i from 0.
double exact_value(std::int64_t n, std::int64_t k) {
  return 2 - 2 * std::cos(std::numbers::pi * static_cast<double>(k + 1) / static_cast<double>(n + 1));
}

double exact_entry(std::int64_t n, std::int64_t k, std::int64_t i) {
  const auto length = static_cast<double>(n + 1);
  return std::sqrt(2 / length) * std::sin(std::numbers::pi * static_cast<double>((k + 1) * (i + 1)) / length);
}

/// With rows and columns of zeros from n on.
std::vector<double> tridiagonal(std::int64_t n, double diagonal, double beside) {
  std::vector<double> matrix(order * order);
  for (std::int64_t i = 0; i < n; ++i) {
    matrix[i + i * order] = diagonal;
    if (i > 0) matrix[i + (i - 1) * order] = matrix[i - 1 + i * order] = beside;
  }
  return matrix;
}

class GpuMemory : public testing::Test {
 protected:
  void SetUp() override {
    const char* device = std::getenv("EIGENSTREAM_TEST_DEVICE");  // NOLINT(concurrency-mt-unsafe)
    if (device == nullptr || std::string_view(device) != "cuda") GTEST_SKIP() << "needs EIGENSTREAM_TEST_DEVICE=cuda";
    ASSERT_EQ(eigenstream_set(nullptr, "device", "cuda"), EIGENSTREAM_OK);
  }

  eigenstream_array on_gpu(const std::vector<double>& matrix = std::vector<double>(order * order)) {
    void* memory = nullptr;
    EXPECT_EQ(cudaMalloc(&memory, matrix_bytes), cudaSuccess);
    allocations_.emplace_back(memory, cudaFree);
    EXPECT_EQ(cudaMemcpy(memory, matrix.data(), matrix_bytes, cudaMemcpyHostToDevice), cudaSuccess);
    eigenstream_array array = eigenstream_matrix(EIGENSTREAM_FLOAT64, memory, order, order, order);
    array.memory = EIGENSTREAM_CUDA;
    return array;
  }

  /// The vectors' signs are left open, since their largest entries come in pairs.
  void expect_modes(const eigenstream_array& vectors, std::int64_t n, bool descending = false) const {
    ASSERT_EQ(vectors.shape[1], n);
    std::vector<double> z(order * order);
    ASSERT_EQ(cudaMemcpy(z.data(), vectors.data, matrix_bytes, cudaMemcpyDeviceToHost), cudaSuccess);
    for (std::int64_t j = 0; j < n; ++j) {
      const std::int64_t k = descending ? n - 1 - j : j;
      const double sign = std::copysign(1.0, z[j * order]);
      ASSERT_NEAR(found_[j], exact_value(n, k), 1e-12) << j;
      for (std::int64_t i = 0; i < n; ++i) ASSERT_NEAR(sign * z[i + j * order], exact_entry(n, k, i), 1e-9) << j;
    }
  }

  eigenstream_array values() { return eigenstream_vector(EIGENSTREAM_FLOAT64, found_.data(), order); }

 private:
  std::vector<double> found_ = std::vector<double>(order);
  std::vector<std::shared_ptr<void>> allocations_;
};

TEST_F(GpuMemory, HoldsTheMatrixAndTheEigenvectors) {
  const auto a = on_gpu(tridiagonal(order, 2, -1));
  for (const char* options : {"method=direct", "method=vendor", "method=direct verify=full"}) {
    SCOPED_TRACE(options);
    auto w = values();
    auto z = on_gpu();
    ASSERT_EQ(eigenstream_eig(nullptr, &a, nullptr, nullptr, options, &w, &z), EIGENSTREAM_OK) << eigenstream_message();
    expect_modes(z, order);
  }
}

TEST_F(GpuMemory, HoldsTheVectorsAboveAnOverlapThreshold) {
  const std::int64_t kept = order - 1;
  const auto a = on_gpu(tridiagonal(kept, 2, -1));
  const auto b = on_gpu(tridiagonal(kept, 1, 0));
  auto w = values();
  auto z = on_gpu();
  ASSERT_EQ(eigenstream_eig(nullptr, &a, &b, nullptr, "overlap-threshold=1e-7", &w, &z), EIGENSTREAM_OK)
      << eigenstream_message();
  expect_modes(z, kept);
}

TEST_F(GpuMemory, HoldsTheSingularVectors) {
  const auto a = on_gpu(tridiagonal(order, 2, -1));
  auto s = values();
  auto u = on_gpu();
  ASSERT_EQ(eigenstream_svd(nullptr, &a, "method=direct", &u, &s, nullptr), EIGENSTREAM_OK) << eigenstream_message();
  expect_modes(u, order, true);
}

}  // namespace
