// A CUDA stream with its library handles, and the checks of CUDA's statuses.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolver_common.h>

#include "ooc/device/cuda/clock.hpp"
#include "ooc/device/device.hpp"

struct cusolverDnContext;

namespace eigenstream::cuda {

void check(cudaError_t status, const char* action);
void check(cublasStatus_t status, const char* action);
void check(cusolverStatus_t status, const char* action);

cudaDataType data_type(ScalarType type);

/// What kernels need to know of the card.
struct Card {
  int multiprocessors = 0;
  int compute_capability = 0;
  int code_architecture = 0;  ///< what the loaded kernels were compiled for, and so which instructions they have
  Index shared_bytes = 0;     ///< the most that one block can be given
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(const Resources& resources, const Card& card, FirstFailure& failure, EventClock& clock,
            std::span<std::byte> blas_workspace);
  ~CudaQueue() override;
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  static CudaQueue& of(Queue& queue) { return static_cast<CudaQueue&>(queue); }
  cudaStream_t stream() const { return stream_; }
  const Card& card() const { return card_; }

  /// Made on first use: each takes time and memory, and most queues only copy. For the compute queue alone.
  cublasHandle_t blas();
  cusolverDnContext* solver();

  DeviceKind kind() const override { return DeviceKind::cuda; }
  Event record() override;
  void synchronize() override;
  Stamp stamp() override { return clock_.stamp(stream_); }
  void wait(const Event& event) override;
  void run_on_host(std::function<void()> work) override;
  void copy(AnyConstView from, AnyView to) override;
  void multiply(const Product& product) override;
  Index dense_workspace_bytes(const DenseEigenproblem& problem) override;
  void solve_dense(const DenseEigenproblem& problem, std::span<std::byte> workspace) override;

 private:
  void gemm(const Product& p, cublasComputeType_t compute);

  Card card_;
  FirstFailure& failure_;
  EventClock& clock_;
  std::span<std::byte> blas_workspace_;
  Index emulation_bytes_;  ///< of that workspace
  cudaStream_t stream_ = nullptr;
  cublasHandle_t blas_ = nullptr;
  cusolverDnContext* solver_ = nullptr;
};

}  // namespace eigenstream::cuda
