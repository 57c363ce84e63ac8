#include "tests/batch/bench/rivals.hpp"

#include <cusolverDn.h>

#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::batch::bench {
namespace {

using cuda::check;

template <std::floating_point R>
class GpuRivals {
 public:
  GpuRivals(Context& context, StackShape shape, const R* a, const R* b, std::function<void(const Rival&)> time)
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
    const auto u = on_gpu<R>(Index{m_} * m_ * count_);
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
      call(pick(cusolverDnSgesvdjBatched_bufferSize, cusolverDnDgesvdjBatched_bufferSize), &size);
      const auto work = on_gpu<R>(size);
      return offer("gesvdjBatched", [&] {
        call(pick(cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched), work.get(), size, info_.get());
      });
    }
    // It works on AᴴA and does not meet the accuracy bound, but it is 20 times as fast as a loop over gesvdj.
    const auto call = [&](auto routine, auto... rest) {
      check(routine(solver, vectors, n_, m_, n_, a_.get(), m_, entries_, values_.get(), n_, u.get(), m_, entries_,
                    square_.get(), n_, Index{n_} * n_, rest..., count_),
            "run gesvdaStridedBatched");
    };
    call(pick(cusolverDnSgesvdaStridedBatched_bufferSize, cusolverDnDgesvdaStridedBatched_bufferSize), &size);
    const auto work = on_gpu<R>(size);
    offer("gesvdaStridedBatched", [&] {
      call(pick(cusolverDnSgesvdaStridedBatched, cusolverDnDgesvdaStridedBatched), work.get(), size, info_.get(),
           nullptr);
    });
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
      call(pick(cusolverDnSsyevjBatched_bufferSize, cusolverDnDsyevjBatched_bufferSize), &size);
      const auto work = on_gpu<R>(size);
      offer("syevjBatched",
            [&] { call(pick(cusolverDnSsyevjBatched, cusolverDnDsyevjBatched), work.get(), size, info_.get()); });
    }
    // One by one it is slower by far, unless the items are few or one alone fills the card.
    if (n_ > 1024 || count_ <= 8) eig_one_by_one();
#if CUSOLVER_VERSION >= 11701
    // Its workspace is half a megabyte or more for each item, so it takes them in rounds.
    const Index round = std::min(count_, 10'000);
    const auto call = [&](auto routine, Range items, auto... rest) {
      check(routine(solver, nullptr, vectors, lower, n_, type, a_.get() + items.begin * entries_, n_, type,
                    values_.get() + items.begin * n_, type, rest..., items.size()),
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

  void eig_one_by_one() {
    const auto item = [&](Index k) {
      return DenseEigenproblem{View<R>{a_.get() + k * entries_, n_, n_, n_},
                               View<R>{values_.get() + k * n_, n_, 1, n_}};
    };
    const Workspace work(context_, queue_.dense_workspace_bytes(item(0)));
    offer("Xsyevd", [&] {
      for (Index k = 0; k < count_; ++k) queue_.solve_dense(item(k), work.memory());
    });
  }

  void linear(bool inverse) {
    cublasHandle_t blas = queue_.blas();
    const auto matrices = addresses(a_.get(), entries_);
    const auto results = inverse ? addresses(square_.get(), entries_) : addresses(values_.get(), n_);
    const auto pivots = on_gpu<int>(Index{n_} * count_);
    offer(inverse ? "getrf+getriBatched" : "getrf+getrsBatched", [&] {
      check(pick(cublasSgetrfBatched, cublasDgetrfBatched)(blas, n_, matrices.get(), n_, pivots.get(), info_.get(),
                                                           count_),
            "run getrfBatched");
      int info = 0;
      check(inverse ? pick(cublasSgetriBatched, cublasDgetriBatched)(blas, n_, matrices.get(), n_, pivots.get(),
                                                                     results.get(), n_, info_.get(), count_)
                    : pick(cublasSgetrsBatched, cublasDgetrsBatched)(blas, CUBLAS_OP_N, n_, 1, matrices.get(), n_,
                                                                     pivots.get(), results.get(), n_, &info, count_),
            "solve with the factors");
    });
    if (!inverse || n_ > 32) return;
    offer("matinvBatched", [&] {
      check(pick(cublasSmatinvBatched, cublasDmatinvBatched)(blas, n_, matrices.get(), n_, results.get(), n_,
                                                             info_.get(), count_),
            "run matinvBatched");
    });
  }

 private:
  static constexpr cusolverEigMode_t vectors = CUSOLVER_EIG_MODE_VECTOR;
  static constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;

  static constexpr cudaDataType type = std::same_as<R, float> ? CUDA_R_32F : CUDA_R_64F;

  template <class Single, class Double>
  static auto pick(Single single, Double twice) {
    return std::get<std::same_as<R, float> ? 0 : 1>(std::pair{single, twice});
  }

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

  std::shared_ptr<R*> addresses(R* first, Index stride) {
    std::vector<R*> list(count_);
    for (Index k = 0; k < count_; ++k) list[k] = first + k * stride;
    auto result = on_gpu<R*>(count_);
    copy(result.get(), list.data(), count_ * Index{sizeof(R*)});
    return result;
  }

  void offer(const char* name, const std::function<void()>& run) {
    const auto prepare = [&] {
      copy(a_.get(), given_a_, entries_ * count_ * Index{sizeof(R)});
      copy(values_.get(), given_b_, Index{n_} * count_ * Index{sizeof(R)});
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
  const R* given_a_;
  const R* given_b_;
  std::function<void(const Rival&)> time_;
  std::shared_ptr<R> a_ = on_gpu<R>(entries_ * count_);
  std::shared_ptr<R> square_ = on_gpu<R>(Index{n_} * n_ * count_);
  std::shared_ptr<R> values_ = on_gpu<R>(Index{n_} * count_);  ///< or the right-hand sides
  std::shared_ptr<int> info_ = on_gpu<int>(count_);
};

template <std::floating_point R>
void offer_rivals(Context& context, const Case& work, const void* a, const void* b,
                  const std::function<void(const Rival&)>& time) {
  GpuRivals<R> rivals(context, work.shape, static_cast<const R*>(a), static_cast<const R*>(b), time);
  if (work.problem == Problem::svd) return rivals.svd();
  if (work.problem == Problem::eig) return rivals.eig();
  rivals.linear(work.problem == Problem::inverse);
}

}  // namespace

void for_each_gpu_rival(Context& context, const Case& work, const void* a, const void* b,
                        const std::function<void(const Rival&)>& time) {
  (is_single(work.type) ? offer_rivals<float> : offer_rivals<double>)(context, work, a, b, time);
}

}  // namespace eigenstream::batch::bench
