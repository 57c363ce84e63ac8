#include "tests/batch/bench/rivals.hpp"

#include <cusolverDn.h>

#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::batch::bench {
namespace {

using cuda::check;

class GpuRivals {
 public:
  GpuRivals(Context& context, StackShape shape, const double* a, const double* b,
            std::function<void(const Rival&)> time)
      : context_(context),
        queue_(cuda::CudaQueue::of(context.compute())),
        m_(narrow(shape.rows)),
        n_(narrow(shape.cols)),
        count_(narrow(shape.count)),
        entries_(shape.item_entries()),
        given_a_(a),
        given_b_(b),
        time_(std::move(time)) {}

  void svd() {
    cusolverDnHandle_t solver = queue_.solver();
    const auto u = on_gpu<double>(Index{m_} * m_ * count_);
    gesvdjInfo_t raw = nullptr;
    check(cusolverDnCreateGesvdjInfo(&raw), "start gesvdj");
    const std::shared_ptr<gesvdjInfo> settings(raw, cusolverDnDestroyGesvdjInfo);
    int size = 0;
    if (m_ <= 32) {
      const auto call = [&](auto routine, auto... rest) {
        check(routine(solver, vectors, m_, n_, a_.get(), m_, values_.get(), u.get(), m_, square_.get(), n_, rest...,
                      raw, count_),
              "run gesvdjBatched");
      };
      call(cusolverDnDgesvdjBatched_bufferSize, &size);
      const auto work = on_gpu<double>(size);
      return offer("gesvdjBatched", [&] { call(cusolverDnDgesvdjBatched, work.get(), size, info_.get()); });
    }
    // It works on AᴴA and does not meet the accuracy bound, but it is 20 times as fast as a loop over gesvdj.
    const auto call = [&](auto routine, auto... rest) {
      check(routine(solver, vectors, n_, m_, n_, a_.get(), m_, entries_, values_.get(), n_, u.get(), m_, entries_,
                    square_.get(), n_, Index{n_} * n_, rest..., count_),
            "run gesvdaStridedBatched");
    };
    call(cusolverDnDgesvdaStridedBatched_bufferSize, &size);
    const auto work = on_gpu<double>(size);
    offer("gesvdaStridedBatched",
          [&] { call(cusolverDnDgesvdaStridedBatched, work.get(), size, info_.get(), nullptr); });
  }

  void eig() {
    cusolverDnHandle_t solver = queue_.solver();
    if (n_ <= 32) {
      syevjInfo_t raw = nullptr;
      check(cusolverDnCreateSyevjInfo(&raw), "start syevj");
      const std::shared_ptr<syevjInfo> settings(raw, cusolverDnDestroySyevjInfo);
      const auto call = [&](auto routine, auto... rest) {
        check(routine(solver, vectors, lower, n_, a_.get(), n_, values_.get(), rest..., raw, count_),
              "run syevjBatched");
      };
      int size = 0;
      call(cusolverDnDsyevjBatched_bufferSize, &size);
      const auto work = on_gpu<double>(size);
      offer("syevjBatched", [&] { call(cusolverDnDsyevjBatched, work.get(), size, info_.get()); });
    }
#if CUSOLVER_VERSION >= 11701
    // Its workspace is half a megabyte or more for each item, so it takes them in rounds.
    const Index round = std::min(count_, 10'000);
    const auto call = [&](auto routine, Range items, auto... rest) {
      check(routine(solver, nullptr, vectors, lower, n_, CUDA_R_64F, a_.get() + items.begin * entries_, n_, CUDA_R_64F,
                    values_.get() + items.begin * n_, CUDA_R_64F, rest..., items.size()),
            "run XsyevBatched");
    };
    std::size_t device_bytes = 0;
    std::size_t host_bytes = 0;
    call(cusolverDnXsyevBatched_bufferSize, {0, round}, &device_bytes, &host_bytes);
    const auto work = on_gpu<std::byte>(narrow<Index>(device_bytes));
    std::vector<std::byte> host(host_bytes);
    offer("XsyevBatched", [&] {
      for (const Range items : split({0, count_}, round)) {
        call(cusolverDnXsyevBatched, items, work.get(), device_bytes, host.data(), host_bytes, info_.get());
      }
    });
#endif
  }

  void linear(bool inverse) {
    cublasHandle_t blas = queue_.blas();
    const auto matrices = addresses(a_.get(), entries_);
    const auto results = inverse ? addresses(square_.get(), entries_) : addresses(values_.get(), n_);
    const auto pivots = on_gpu<int>(Index{n_} * count_);
    offer(inverse ? "getrf+getriBatched" : "getrf+getrsBatched", [&] {
      check(cublasDgetrfBatched(blas, n_, matrices.get(), n_, pivots.get(), info_.get(), count_), "run getrfBatched");
      int info = 0;
      check(inverse ? cublasDgetriBatched(blas, n_, matrices.get(), n_, pivots.get(), results.get(), n_, info_.get(),
                                          count_)
                    : cublasDgetrsBatched(blas, CUBLAS_OP_N, n_, 1, matrices.get(), n_, pivots.get(), results.get(), n_,
                                          &info, count_),
            "solve with the factors");
    });
    if (!inverse || n_ > 32) return;
    offer("matinvBatched", [&] {
      check(cublasDmatinvBatched(blas, n_, matrices.get(), n_, results.get(), n_, info_.get(), count_),
            "run matinvBatched");
    });
  }

 private:
  static constexpr cusolverEigMode_t vectors = CUSOLVER_EIG_MODE_VECTOR;
  static constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;

  /// They must go in the reverse order of their making.
  template <class T>
  std::shared_ptr<T> on_gpu(Index count) {
    const auto owner = std::make_shared<Workspace>(context_, std::max<Index>(count, 1) * Index{sizeof(T)});
    return {owner, reinterpret_cast<T*>(owner->memory().data())};
  }

  void copy(void* to, const void* from, Index bytes) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, queue_.stream()), "copy");
    queue_.synchronize();
  }

  std::shared_ptr<double*> addresses(double* first, Index stride) {
    std::vector<double*> list(count_);
    for (Index k = 0; k < count_; ++k) list[k] = first + k * stride;
    auto result = on_gpu<double*>(count_);
    copy(result.get(), list.data(), count_ * Index{sizeof(double*)});
    return result;
  }

  void offer(const char* name, const std::function<void()>& run) {
    const auto prepare = [&] {
      copy(a_.get(), given_a_, entries_ * count_ * Index{sizeof(double)});
      copy(values_.get(), given_b_, Index{n_} * count_ * Index{sizeof(double)});
    };
    time_({name, prepare, [&] {
             run();
             queue_.synchronize();
           }});
  }

  Context& context_;
  cuda::CudaQueue& queue_;
  int m_;
  int n_;
  int count_;
  Index entries_;
  const double* given_a_;
  const double* given_b_;
  std::function<void(const Rival&)> time_;
  std::shared_ptr<double> a_ = on_gpu<double>(entries_ * count_);
  std::shared_ptr<double> square_ = on_gpu<double>(Index{n_} * n_ * count_);
  std::shared_ptr<double> values_ = on_gpu<double>(Index{n_} * count_);  ///< or the right-hand sides
  std::shared_ptr<int> info_ = on_gpu<int>(count_);
};

}  // namespace

void for_each_gpu_rival(Context& context, const Case& work, const double* a, const double* b,
                        const std::function<void(const Rival&)>& time) {
  GpuRivals rivals(context, work.shape, a, b, time);
  if (work.problem == Problem::svd) return rivals.svd();
  if (work.problem == Problem::eig) return rivals.eig();
  rivals.linear(work.problem == Problem::inverse);
}

}  // namespace eigenstream::batch::bench
