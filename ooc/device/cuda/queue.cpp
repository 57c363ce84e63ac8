#include "ooc/device/cuda/queue.hpp"

#include <cusolverDn.h>
#include <fmt/core.h>

#include "ooc/core/out_of_memory.hpp"
#include "ooc/device/emulation.hpp"

namespace eigenstream::cuda {
namespace {

#if CUBLAS_VERSION >= 130100
constexpr cublasComputeType_t emulated_64f = CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT;

void require_emulation(const Card& card) {
  if (card.compute_capability < 80) {
    throw usage_error("--fp64 emulated needs a GPU of compute capability 8.0 or later", "use --fp64 native");
  }
}

/// Only products that name the emulated compute type are affected, so the handle's math mode stays as it is.
void configure_emulation(cublasHandle_t blas) {
  const char* const action = "set up its emulation of double precision";
  check(cublasSetEmulationStrategy(blas, CUBLAS_EMULATION_STRATEGY_EAGER), action);
  check(cublasSetFixedPointEmulationMantissaControl(blas, CUDA_EMULATION_MANTISSA_CONTROL_DYNAMIC), action);
  check(cublasSetFixedPointEmulationMaxMantissaBitCount(blas, most_emulated_bits), action);
}
#else
constexpr cublasComputeType_t emulated_64f = CUBLAS_COMPUTE_64F;

void require_emulation(const Card& /*card*/) {
  throw usage_error("this build's cuBLAS cannot emulate double precision",
                    "use --fp64 native, or build with CUDA 13.0 Update 2 or later");
}

void configure_emulation(cublasHandle_t /*blas*/) {}
#endif

cublasOperation_t op(Op which) { return which == Op::plain ? CUBLAS_OP_N : CUBLAS_OP_C; }

/// On an H100 such a complex product is 4 to 18% faster from three real ones than from four. Its error has the same
/// bound in the entries' moduli.
bool gains_from_three_products(const Product& p) {
  return p.c.type == ScalarType::complex128 && p.count == 1 && std::min({p.c.rows, p.c.cols, p.inner()}) >= 64 &&
         p.c.rows * p.c.cols >= 512 * 512 && p.c.rows * p.c.cols * p.inner() >= Index{1} << 29;
}

void multiply_by_three(cublasHandle_t blas, const Product& p) {
  const cuDoubleComplex alpha{p.alpha, 0};
  const cuDoubleComplex beta{p.beta, 0};
  check(cublasZgemm3m(blas, op(p.op_a), op(p.op_b), narrow(p.c.rows), narrow(p.c.cols), narrow(p.inner()), &alpha,
                      reinterpret_cast<const cuDoubleComplex*>(p.a.data), narrow(p.a.ld),
                      reinterpret_cast<const cuDoubleComplex*>(p.b.data), narrow(p.b.ld), &beta,
                      reinterpret_cast<cuDoubleComplex*>(p.c.data), narrow(p.c.ld)),
        "multiply");
}

cusolverEigMode_t job_of(const DenseEigenproblem& problem) {
  return problem.vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

struct DenseWork {
  std::size_t device = 0;
  std::size_t host = 0;
};

DenseWork dense_work(cusolverDnHandle_t solver, const DenseEigenproblem& problem) {
  const AnyView& a = problem.matrix;
  DenseWork work;
  check(cusolverDnXsyevd_bufferSize(solver, nullptr, job_of(problem), CUBLAS_FILL_MODE_LOWER, a.rows, data_type(a.type),
                                    a.data, a.ld, data_type(problem.values.type), problem.values.data,
                                    data_type(a.type), &work.device, &work.host),
        "size Xsyevd's workspace");
  return work;
}

class CudaMarker final : public Marker {
 public:
  CudaMarker(cudaStream_t stream, FirstFailure& failure) : failure_(failure) {
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "create an event");
    check(cudaEventRecord(event_, stream), "record an event");
  }
  ~CudaMarker() override { cudaEventDestroy(event_); }
  CudaMarker(const CudaMarker&) = delete;
  CudaMarker& operator=(const CudaMarker&) = delete;

  cudaEvent_t event() const { return event_; }

  bool reached() override {
    const cudaError_t status = cudaEventQuery(event_);
    if (status != cudaErrorNotReady) check(status, "run the queued work");
    return status == cudaSuccess;
  }

  void wait() override {
    check(cudaEventSynchronize(event_), "run the queued work");
    failure_.rethrow();
  }

 private:
  FirstFailure& failure_;
  cudaEvent_t event_ = nullptr;
};

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());  // or the next launch would report it again
    throw OutOfMemory(fmt::format("CUDA has too little memory to {}", action),
                      "lower --device-memory and --host-memory, or wait for the card's other users");
  }
  if (status != cudaSuccess) {
    throw machine_error(fmt::format("CUDA failed to {}: {}", action, cudaGetErrorString(status)));
  }
}

void check(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw machine_error(fmt::format("cuBLAS failed to {}: {}", action, cublasGetStatusString(status)));
  }
}

void check(cusolverStatus_t status, const char* action) {
  if (status != CUSOLVER_STATUS_SUCCESS) {
    throw machine_error(fmt::format("cuSOLVER failed to {} (status {})", action, static_cast<int>(status)));
  }
}

cudaDataType data_type(ScalarType type) {
  if (is_complex_type(type)) return is_single(type) ? CUDA_C_32F : CUDA_C_64F;
  return is_single(type) ? CUDA_R_32F : CUDA_R_64F;
}

CudaQueue::CudaQueue(const Resources& resources, const Card& card, FirstFailure& failure, EventClock& clock,
                     std::span<std::byte> blas_workspace)
    : card_(card),
      failure_(failure),
      clock_(clock),
      blas_workspace_(blas_workspace),
      emulation_bytes_(emulation_workspace_bytes(resources)) {
  if (resources.emulated_fp64) require_emulation(card);
  int lowest = 0;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "describe the card");
  check(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, resources.urgent ? highest : lowest),
        "create a stream");
}

CudaQueue::~CudaQueue() {
  if (solver_ != nullptr) cusolverDnDestroy(solver_);
  if (blas_ != nullptr) cublasDestroy(blas_);
  cudaStreamDestroy(stream_);
}

cublasHandle_t CudaQueue::blas() {
  if (blas_ == nullptr) {
    check(cublasCreate(&blas_), "start");
    check(cublasSetStream(blas_, stream_), "take a stream");
    check(cublasSetWorkspace(blas_, blas_workspace_.data(), blas_workspace_.size()), "take a workspace");
    if (emulation_bytes_ > 0) configure_emulation(blas_);
  }
  return blas_;
}

cusolverDnContext* CudaQueue::solver() {
  if (solver_ == nullptr) {
    check(cusolverDnCreate(&solver_), "start");
    check(cusolverDnSetStream(solver_, stream_), "take a stream");
  }
  return solver_;
}

Event CudaQueue::record() { return std::make_shared<CudaMarker>(stream_, failure_); }

void CudaQueue::synchronize() {
  check(cudaStreamSynchronize(stream_), "run the queued work");
  failure_.rethrow();
}

void CudaQueue::wait(const Event& event) {
  if (event) check(cudaStreamWaitEvent(stream_, static_cast<CudaMarker&>(*event).event()), "wait for an event");
}

void CudaQueue::run_on_host(std::function<void()> work) {
  struct Call {
    FirstFailure& failure;
    std::function<void()> work;
  };
  const auto run = [](void* data) {
    const std::unique_ptr<Call> owned(static_cast<Call*>(data));
    owned->failure.guard(owned->work);
  };
  check(cudaLaunchHostFunc(stream_, run, new Call{failure_, std::move(work)}), "queue host work");
}

void CudaQueue::copy(AnyConstView from, AnyView to) {
  if (to.empty()) return;
  const Index size = size_of(to.type);
  if (to.cols == 1 || (from.ld == to.rows && to.ld == to.rows)) {
    check(cudaMemcpyAsync(to.data, from.data, to.rows * to.cols * size, cudaMemcpyDefault, stream_), "copy");
  } else {
    check(cudaMemcpy2DAsync(to.data, to.ld * size, from.data, from.ld * size, to.rows * size, to.cols,
                            cudaMemcpyDefault, stream_),
          "copy a block");
  }
}

void CudaQueue::multiply(const Product& product) {
  const auto pieces = emulated_pieces(product, emulation_bytes_);
  if (pieces.empty() && gains_from_three_products(product)) return multiply_by_three(blas(), product);
  if (pieces.empty()) gemm(product, is_single(product.c.type) ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F);
  for (const Product& piece : pieces) gemm(piece, emulated_64f);
}

void CudaQueue::gemm(const Product& p, cublasComputeType_t compute) {
  dispatch(p.c.type, [&]<Scalar T>() {
    const T alpha = make_scalar<T>(p.alpha);
    const T beta = make_scalar<T>(p.beta);
    const cudaDataType type = data_type(p.c.type);
    if (p.count == 1) {
      check(cublasGemmEx(blas(), op(p.op_a), op(p.op_b), narrow(p.c.rows), narrow(p.c.cols), narrow(p.inner()), &alpha,
                         p.a.data, type, narrow(p.a.ld), p.b.data, type, narrow(p.b.ld), &beta, p.c.data, type,
                         narrow(p.c.ld), compute, CUBLAS_GEMM_DEFAULT),
            "multiply");
    } else {
      check(cublasGemmStridedBatchedEx(blas(), op(p.op_a), op(p.op_b), narrow(p.c.rows), narrow(p.c.cols),
                                       narrow(p.inner()), &alpha, p.a.data, type, narrow(p.a.ld), p.stride_a, p.b.data,
                                       type, narrow(p.b.ld), p.stride_b, &beta, p.c.data, type, narrow(p.c.ld),
                                       p.stride_c, narrow(p.count), compute, CUBLAS_GEMM_DEFAULT),
            "multiply a batch");
    }
  });
}

Index CudaQueue::dense_workspace_bytes(const DenseEigenproblem& problem) {
  return arena_alignment + narrow<Index>(dense_work(solver(), problem).device);
}

void CudaQueue::solve_dense(const DenseEigenproblem& problem, std::span<std::byte> workspace) {
  const AnyView& a = problem.matrix;
  const DenseWork work = dense_work(solver(), problem);
  std::vector<std::byte> host_work(work.host);
  int* device_info = reinterpret_cast<int*>(workspace.data());
  check(cusolverDnXsyevd(solver(), nullptr, job_of(problem), CUBLAS_FILL_MODE_LOWER, a.rows, data_type(a.type), a.data,
                         a.ld, data_type(problem.values.type), problem.values.data, data_type(a.type),
                         workspace.data() + arena_alignment, work.device, host_work.data(), work.host, device_info),
        "run Xsyevd");
  int info = 0;
  check(cudaMemcpyAsync(&info, device_info, sizeof info, cudaMemcpyDeviceToHost, stream_), "copy a status");
  synchronize();
  if (info != 0) {
    throw Error(ExitCode::check, fmt::format("cuSOLVER's Xsyevd did not converge (info {})", info),
                "try --method direct");
  }
}

}  // namespace eigenstream::cuda
