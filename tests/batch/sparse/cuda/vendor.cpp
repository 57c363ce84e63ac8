#include "tests/batch/sparse/vendor.hpp"

// The batched QR is deprecated, but the toolkit has no other solver for many sparse systems.
#define DISABLE_CUSOLVER_DEPRECATED
#include <cusolverSp.h>
#include <cusparse.h>

#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::bench {
namespace {

using cuda::check;

void check(cusparseStatus_t status, const char* action) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  throw machine_error(std::string("cuSPARSE could not ") + action + ": " + cusparseGetErrorString(status));
}

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(std::size_t count) {
    check(cudaMalloc(&memory_, std::max<std::size_t>(count, 1) * sizeof(T)), "allocate memory");
  }
  explicit DeviceArray(const std::vector<T>& entries) : DeviceArray(entries.size()) {
    check(cudaMemcpy(memory_, entries.data(), entries.size() * sizeof(T), cudaMemcpyHostToDevice), "upload");
    check(cudaDeviceSynchronize(), "finish an upload");
  }
  ~DeviceArray() { cudaFree(memory_); }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;

  operator T*() const { return static_cast<T*>(memory_); }

 private:
  void* memory_ = nullptr;
};

}  // namespace

double time_batched_qr(Queue& queue, const Csr& systems, const std::vector<double>& rhs, std::vector<double>& x) {
  const int n = systems.order();
  const int entries = systems.starts.back();
  const int count = narrow(rhs.size()) / n;
  const DeviceArray starts(systems.starts);
  const DeviceArray cols(systems.cols);
  const DeviceArray values(systems.values);
  const DeviceArray b(rhs);
  const DeviceArray<double> solution(rhs.size());
  cusolverSpHandle_t handle = nullptr;
  cusparseMatDescr_t general = nullptr;
  csrqrInfo_t info = nullptr;
  check(cusolverSpCreate(&handle), "start");
  check(cusolverSpSetStream(handle, cuda::CudaQueue::of(queue).stream()), "set the stream");
  check(cusparseCreateMatDescr(&general), "describe a matrix");
  check(cusolverSpCreateCsrqrInfo(&info), "make room for an analysis");
  check(cusolverSpXcsrqrAnalysisBatched(handle, n, n, entries, general, starts, cols, info), "analyse");
  std::size_t internal_bytes = 0;
  std::size_t buffer_bytes = 0;
  check(cusolverSpDcsrqrBufferInfoBatched(handle, n, n, entries, general, values, starts, cols, count, info,
                                          &internal_bytes, &buffer_bytes),
        "size the workspace");
  const DeviceArray<char> buffer(buffer_bytes);
  const double seconds = median_seconds(3, [&] {
    check(cusolverSpDcsrqrsvBatched(handle, n, n, entries, general, values, starts, cols, b, solution, count, info,
                                    buffer),
          "solve");
    check(cudaDeviceSynchronize(), "finish the solve");
  });
  check(cudaMemcpy(x.data(), solution, x.size() * sizeof(double), cudaMemcpyDeviceToHost), "download");
  check(cusolverSpDestroyCsrqrInfo(info), "free the analysis");
  check(cusparseDestroyMatDescr(general), "free a description");
  check(cusolverSpDestroy(handle), "stop");
  return seconds;
}

CgTiming time_library_cg(Queue& queue, const Csr& matrix, const std::vector<double>& b,
                         const std::vector<double>& inverse_diagonal, int iterations) {
  const int n = matrix.order();
  const DeviceArray starts(matrix.starts);
  const DeviceArray cols(matrix.cols);
  const DeviceArray values(matrix.values);
  const DeviceArray rhs(b);
  const DeviceArray scaling(inverse_diagonal);
  const std::vector<double> zeros(n);
  const DeviceArray x(zeros);
  const DeviceArray r(zeros);
  const DeviceArray p(zeros);
  const DeviceArray q(zeros);
  const DeviceArray scaled(zeros);
  const bool jacobi = !inverse_diagonal.empty();
  double* z = jacobi ? scaled : r;

  cublasHandle_t blas = cuda::CudaQueue::of(queue).blas();
  cusparseHandle_t handle = nullptr;
  cusparseSpMatDescr_t a = nullptr;
  cusparseDnVecDescr_t in = nullptr;
  cusparseDnVecDescr_t out = nullptr;
  check(cusparseCreate(&handle), "start");
  check(cusparseSetStream(handle, cuda::CudaQueue::of(queue).stream()), "set the stream");
  check(cusparseCreateCsr(&a, n, n, matrix.starts.back(), starts, cols, values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                          CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F),
        "describe the matrix");
  check(cusparseCreateDnVec(&in, n, p, CUDA_R_64F), "describe a vector");
  check(cusparseCreateDnVec(&out, n, q, CUDA_R_64F), "describe a vector");
  const double one = 1;
  const double zero = 0;
  const auto product = [&](auto function, auto last) {
    check(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, in, &zero, out, CUDA_R_64F,
                   CUSPARSE_SPMV_ALG_DEFAULT, last),
          "multiply");
  };
  std::size_t buffer_bytes = 0;
  product(cusparseSpMV_bufferSize, &buffer_bytes);
  const DeviceArray<char> buffer(buffer_bytes);
#if CUDART_VERSION >= 12040
  product(cusparseSpMV_preprocess, static_cast<char*>(buffer));
#endif
  const auto dot = [&](const double* left, const double* right) {
    double sum = 0;
    check(cublasDdot(blas, n, left, 1, right, 1, &sum), "take a dot product");
    return sum;
  };

  const double b_square = dot(rhs, rhs);
  double square = 0;
  const double seconds = median_seconds(3, [&] {
    check(cublasDcopy(blas, n, rhs, 1, r, 1), "copy");
    square = b_square;
    double rho = 0;
    for (int iteration = 0; iteration < iterations; ++iteration) {
      if (jacobi) check(cublasDdgmm(blas, CUBLAS_SIDE_LEFT, n, 1, r, n, scaling, 1, z, n), "scale");
      const double previous = rho;
      rho = jacobi ? dot(r, z) : square;
      const double beta = iteration == 0 ? 0 : rho / previous;
      check(cublasDscal(blas, n, &beta, p, 1), "scale");
      check(cublasDaxpy(blas, n, &one, z, 1, p, 1), "add");
      product(cusparseSpMV, static_cast<char*>(buffer));
      const double alpha = rho / dot(p, q);
      const double minus_alpha = -alpha;
      check(cublasDaxpy(blas, n, &alpha, p, 1, x, 1), "add");
      check(cublasDaxpy(blas, n, &minus_alpha, q, 1, r, 1), "add");
      square = dot(r, r);
    }
  });
  check(cusparseDestroyDnVec(in), "free a description");
  check(cusparseDestroyDnVec(out), "free a description");
  check(cusparseDestroySpMat(a), "free a description");
  check(cusparseDestroy(handle), "stop");
  return {seconds / iterations, std::sqrt(square / b_square)};
}

}  // namespace eigenstream::bench
