// Times the batch jobs beside the fastest of the vendor's routines, with vectors.
//   batch_bench cpu|cuda [table | stream | frames | sizes | large | crossovers | svd|eig|solve|inverse ROWS COLS
//   COUNT]...
// With no further words it runs the first four. On the CPU both sides have one thread, and are timed in CPU seconds.
// Numbers are doubles. On a GPU, the word `single` makes those of later shapes floats, and `alone` leaves out the
// vendor.
#include <fmt/core.h>
#include <lapacke.h>
#include <omp.h>

#include <ctime>
#include <random>

#include "batch/multiply/multiplier.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "tests/batch/bench/rivals.hpp"

namespace eigenstream::batch::bench {
namespace {

constexpr std::array<std::string_view, 4> problem_names{"svd", "eig", "solve", "inverse"};

std::string_view name_of(Problem problem) { return problem_names.at(static_cast<std::size_t>(problem)); }

/// A stack repeats after about this many entries.
constexpr Index distinct_entries = 1 << 19;

class Bench {
 public:
  explicit Bench(bool gpu) : gpu_(gpu), context_(resources(gpu ? 24 * gibibyte : 4 * gibibyte), self_, silent_) {}

  void table() {
    using enum Problem;
    const Index million = gpu_ ? 1'000'000 : 20'000;
    for (const Case& work :
         {Case{svd, {million, 9, 8}}, Case{svd, {million, 3, 3}}, Case{svd, {million / (gpu_ ? 10 : 50), 32, 32}},
          Case{svd, {1000, 9, 8}}, Case{eig, {million, 3, 3}}, Case{eig, {million, 8, 8}},
          Case{solve, {million, 16, 16}}, Case{inverse, {million, 16, 16}}}) {
      fmt::print("{}\n", compare(work, long_enough));
    }
  }

  /// With counts that just fill the device, and the fewest runs.
  void sizes() {
    for (const Problem problem : {Problem::solve, Problem::inverse, Problem::eig, Problem::svd}) {
      for (Index n = 2; n <= 128; n += gpu_ ? 1 : std::max<Index>(n / 2, 2)) {
        Index count = std::min<Index>(1'000'000, (1 << 25) / (n * n));
        if (problem == Problem::eig) count = std::min<Index>(100'000, (1 << 23) / (n * n));
        if (problem == Problem::svd) count = std::min<Index>(10'000, (1 << (n > 32 ? 23 : 21)) / (n * n));
        fmt::print("{}\n", compare({problem, {gpu_ ? count : 8 + 40'000 / (n * n), n, n}}, 0));
      }
    }
  }

  /// The items that go through the large solver's stages.
  void large() {
    for (const ScalarType type : {ScalarType::float64, ScalarType::float32}) {
      for (const auto& [count, n] : {std::pair<Index, Index>{512, 256}, {128, 512}, {64, 1024}, {8, 4096}}) {
        shape({Problem::eig, {count, n, n}, type});
      }
      shape({Problem::svd, {8, 1024, 1024}, type});
    }
    for (const Index few : {1, 2, 4}) shape({Problem::eig, {few, 1024, 1024}});
  }

  void shape(const Case& work) {
    if (!gpu_ && is_single(work.type)) throw usage_error("the benchmark has single precision only on a GPU");
    fmt::print("{}\n", compare(work, 0));
    std::fflush(stdout);
  }

  void leave_out_rivals() { alone_ = true; }

  /// The time for each item by the two methods that `automatic` chooses between.
  void crossovers() {
    for (const Problem problem : {Problem::solve, Problem::inverse, Problem::eig, Problem::svd}) {
      for (const Index step : {2, 3, 4, 6, 8}) {
        const Index n = step * (gpu_ ? 64 : 8);
        const auto per_item = [&](Method method) {
          // But for eigenpairs, cuSOLVER takes the items one by one.
          const Index count = gpu_ && method == Method::vendor && problem != Problem::eig ? 4 : 264;
          const Operands operands = allocate({problem, {count, n, n}});
          fill(operands);
          return 1e3 * time_job(operands, {.method = method}, 0) / static_cast<double>(count);
        };
        fmt::print("{:7} {:4} direct {:8.4f} ms, vendor {:8.4f} ms\n", name_of(problem), n, per_item(Method::direct),
                   per_item(Method::vendor));
      }
    }
  }

  /// SVDs from pinned memory to pinned memory, against the time that the link takes for their bytes both ways at once.
  void stream() const {
    const Index count = gpu_ ? 10'000'000 : 50'000;
    constexpr Index in = 9 * 8;
    constexpr Index out = 9 * 8 + 8 + 8 * 8;
    Context context(resources(gibibyte), self_, silent_);
    const HostPool::Buffer pinned = context.allocate_pinned(count * (in + out) * Index{sizeof(double)});
    auto* a = reinterpret_cast<double*>(pinned->bytes().data());
    double* u = a + count * in;
    const std::vector<double> random = gaussian(10'000 * in);
#pragma omp parallel for
    for (Index k = 0; k < count * in; k += 10'000 * in) std::ranges::copy(random, a + k);
    const Outputs outputs{dense_stack(u, {count, 9, 8}), dense_stack(u + count * in, {count, 8, 1}),
                          dense_stack(u + count * (in + 8), {count, 8, 8})};
    const double ours =
        median([] {}, [&] { batch::run(context, Problem::svd, dense_stack(a, {count, 9, 8}), {}, outputs); });

    constexpr Index chunk = 50'000;
    const Workspace memory(context, chunk * (in + out) * Index{sizeof(double)});
    auto* there = reinterpret_cast<double*>(memory.memory().data());
    const double link = median(
        [] {},
        [&] {
          for (Index k = 0; k < count; k += chunk) {
            context.device()
                .queue(Lane::upload)
                .copy(View<double>{a + k * in, in, chunk, in}, View<double>{there, in, chunk, in});
            context.device()
                .queue(Lane::download)
                .copy(View<double>{there + chunk * in, out, chunk, out}, View<double>{u + k * out, out, chunk, out});
          }
          context.device().synchronize();
        });
    fmt::print("stream  {} SVDs of 9 x 8 in 1 GiB: {:.3f} s, copies alone {:.3f} s: {:.0f}% of the link's rate\n",
               count, ours, link, 100 * link / ours);
  }

  void frames() const {
    constexpr Index n = 1024;
    constexpr Index columns = 1000;
    Context context(resources(gibibyte), self_, silent_);
    const HostPool::Buffer pinned = context.allocate_pinned(3 * n * n * Index{sizeof(Complex64)});
    auto* host = reinterpret_cast<Complex64*>(pinned->bytes().data());
    std::ranges::transform(gaussian(4 * n * n), &host->re, [](double x) { return static_cast<float>(x); });
    const auto matrix = [](Complex64* first, Index k, Index cols) {
      return View<Complex64>{first + k * n * n, n, cols, n};
    };

    const Workspace memory(context, 3 * n * n * Index{sizeof(Complex64)});
    auto* there = reinterpret_cast<Complex64*>(memory.memory().data());
    context.put(matrix(host, 0, n), matrix(there, 0, n));
    const double plain = median(
        [] {},
        [&] {
          Queue& queue = context.compute();
          queue.copy(matrix(host, 1, columns), matrix(there, 1, columns));
          queue.multiply({.a = matrix(there, 0, n), .b = matrix(there, 1, columns), .c = matrix(there, 2, columns)});
          context.get(matrix(there, 2, columns), matrix(host, 2, columns));
        });
    for (const Order order : {Order::column_major, Order::row_major}) {
      Multiplier multiplier(context, MemorySource(matrix(host, 0, n)), {.order = order});
      const auto frame = [&](Index k) { return dense_stack(host + k * n * n, {1, n, columns}, order); };
      const double ours = median([] {}, [&] { multiplier.multiply(frame(1), frame(2)); });
      fmt::print("frames  complex64 1024 x 1024 x 1000, order {}: {:.3f} ms, copy + GEMM + copy {:.3f} ms: {:.2f}x\n",
                 order == Order::row_major ? 'C' : 'F', 1e3 * ours, 1e3 * plain, plain / ours);
    }
  }

 private:
  static constexpr double long_enough = 0.1;

  template <std::floating_point R>
  void fill(R* data, StackShape shape, bool symmetric) {
    const Index n = shape.cols;
    const Index entries = shape.item_entries();
    const Index total = shape.count * entries;
    Index filled = std::min(total, round_up(distinct_entries, entries));
    if (std::ssize(random_) < filled) random_ = gaussian(filled + distinct_entries);
    std::vector<R> numbers(filled);
    std::transform(random_.end() - filled, random_.end(), numbers.begin(), [](double x) { return static_cast<R>(x); });
    for (Index row = 0; symmetric && row < filled / n; ++row) {
      for (Index j = 0; j < row % n; ++j) numbers[row * n + j] = numbers[(row - row % n + j) * n + row % n];
    }
    const auto run = [](R* first, Index size) { return View<R>{first, size, 1, size}; };
    context_.put(run(numbers.data(), filled), run(data, filled));
    for (; filled < total; filled *= 2) {
      const Index size = std::min(filled, total - filled);
      context_.compute().copy(run(data, size), run(data + filled, size));
    }
    context_.compute().synchronize();
  }

  /// A case's inputs and room for its results, on the device. Floats take the first half of each.
  struct Operands {
    Case work;
    Workspace memory;
    Index entries = work.shape.count * work.shape.item_entries();
    double* a = reinterpret_cast<double*>(memory.memory().data());
    double* left = a + entries;
    double* right = left + entries;
    double* b = right + entries;
    double* values = b + work.shape.count * work.shape.rows;
  };

  void fill(const Operands& operands) {
    const StackShape shape = operands.work.shape;
    const auto fill_as = [&]<class R>(R* a) {
      fill(a, shape, operands.work.problem == Problem::eig);
      fill(reinterpret_cast<R*>(operands.b), {shape.count, shape.rows, 1}, false);
    };
    is_single(operands.work.type) ? fill_as(reinterpret_cast<float*>(operands.a)) : fill_as(operands.a);
  }

  Operands allocate(const Case& work) {
    const auto [count, m, n] = work.shape;
    return {work, Workspace(context_, count * m * (3 * n + 2) * Index{sizeof(double)})};
  }

  Summary run_job(const Operands& operands, const Options& options) {
    const Problem problem = operands.work.problem;
    const StackShape shape = operands.work.shape;
    const auto stack = [&](double* data, Index rows, Index cols) {
      StackView view = dense_stack(data, {shape.count, rows, cols}, Order::row_major, Place::device);
      view.type = operands.work.type;
      return view;
    };
    const Input input = stack(operands.a, shape.rows, shape.cols);
    const Output vectors = stack(operands.left, shape.rows, shape.cols);
    const Output spectrum = stack(operands.values, shape.cols, 1);
    if (problem == Problem::solve)
      return batch::run(context_, problem, input, stack(operands.b, shape.rows, 1), {spectrum}, options);
    return batch::run(context_, problem, input, {}, {vectors, spectrum, stack(operands.right, shape.cols, shape.cols)},
                      options);
  }

  double time_job(const Operands& operands, const Options& options, double seconds) {
    const auto run_well = [&] {
      const Summary summary = run_job(operands, options);
      if (summary.failed > 0) throw Error(ExitCode::check, describe_failures(summary));
    };
    return median([] {}, run_well, seconds);
  }

  /// A line of whole calls' times, with the data on the device for both sides. The vendor's routines check nothing.
  std::string compare(const Case& work, double seconds) {
    const auto [count, m, n] = work.shape;
    const Operands operands = allocate(work);
    fill(operands);
    const double checked = time_job(operands, {}, seconds);
    const double unchecked = time_job(operands, {.verify = Verify::none}, seconds);

    std::pair<double, std::string> best{HUGE_VAL, "none"};
    const auto time = [&](const Rival& rival) {
      best = std::min(best, {median(rival.prepare, rival.run, seconds), rival.name});
    };
    if constexpr (EIGENSTREAM_HAS_CUDA != 0) {
      if (gpu_ && !alone_) for_each_gpu_rival(context_, work, operands.a, operands.b, time);
    }
    if (!gpu_ && !alone_)
      for_each_lapack_rival(work, operands.a, operands.b, operands.left, operands.right, operands.values, time);
    return fmt::format(
        "{:7} {} {:4} x {:<4} x {:<7} checked {:8.3f} ms {:7.2f}x | unchecked {:8.3f} ms {:7.2f}x | {:8.3f} ms {}",
        name_of(work.problem), eigenstream::name_of(work.type), m, n, count, 1e3 * checked, best.first / checked,
        1e3 * unchecked, best.first / unchecked, 1e3 * best.first, best.second);
  }

  Resources resources(Index device_bytes) const {
    return {.kind = gpu_ ? DeviceKind::cuda : DeviceKind::cpu,
            .device_bytes = device_bytes,
            .host_bytes = 32 * gibibyte,
            .threads = gpu_ ? omp_get_num_procs() : 1};
  }

  static std::vector<double> gaussian(Index count) {
    std::mt19937_64 generator(1);
    std::normal_distribution<double> normal;
    std::vector<double> numbers(count);
    for (double& x : numbers) x = normal(generator);
    return numbers;
  }

  double now() const {
    timespec time{};
    clock_gettime(gpu_ ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  }

  /// Of at least three runs and so many `seconds`, after one that warms up.
  double median(const std::function<void()>& prepare, const std::function<void()>& run,
                double seconds = long_enough) const {
    std::vector<double> times;
    for (double total = 0; times.size() < 4 || (total < seconds && times.size() < 200);) {
      prepare();
      const double start = now();
      run();
      times.push_back(now() - start);
      if (times.size() > 1) total += times.back();
    }
    std::sort(times.begin() + 1, times.end());
    return times[(times.size() + 1) / 2];
  }

  /// Each item is copied to where its result belongs, and the workspace is made once.
  static void for_each_lapack_rival(const Case& work, const double* a, const double* b, double* left, double* right,
                                    double* values, const std::function<void(const Rival&)>& time) {
    const int m = narrow(work.shape.rows);
    const int n = narrow(work.shape.cols);
    const int size = 8 * m * n + 128 * m;
    std::vector<double> scratch(size);
    std::vector<int> integers(8 * Index{m} + 3);
    const auto offer = [&](const char* name, const auto& call) {
      time({name, [] {},
            [&] {
              for (Index k = 0; k < work.shape.count; ++k) {
                std::copy_n(a + k * m * n, m * n, left + k * m * n);
                if (work.problem == Problem::solve) std::copy_n(b + k * n, n, values + k * n);
                if (call(left + k * m * n, values + k * n, right + k * n * n) != 0)
                  throw machine_error("LAPACK failed");
              }
            }});
    };
    constexpr int order = LAPACK_COL_MAJOR;
    double* w = scratch.data();
    int* iw = integers.data();
    if (work.problem == Problem::svd) {
      offer("dgesvd", [&](double* u, double* s, double* vh) {
        return LAPACKE_dgesvd_work(order, 'O', 'S', m, n, u, m, s, u, m, vh, n, w, size);
      });
      offer("dgesdd", [&](double* u, double* s, double* vh) {
        return LAPACKE_dgesdd_work(order, 'O', m, n, u, m, s, u, m, vh, n, w, size, iw);
      });
    } else if (work.problem == Problem::eig) {
      offer("dsyev",
            [&](double* z, double* s, double*) { return LAPACKE_dsyev_work(order, 'V', 'L', n, z, n, s, w, size); });
      offer("dsyevd", [&](double* z, double* s, double*) {
        return LAPACKE_dsyevd_work(order, 'V', 'L', n, z, n, s, w, size, iw, 8 * m + 3);
      });
    } else if (work.problem == Problem::solve) {
      offer("dgesv", [&](double* lu, double* x, double*) { return LAPACKE_dgesv_work(order, n, 1, lu, n, iw, x, n); });
    } else {
      offer("dgetrf+dgetri", [&](double* lu, double*, double*) {
        const int info = LAPACKE_dgetrf_work(order, n, n, lu, n, iw);
        return info != 0 ? info : LAPACKE_dgetri_work(order, n, lu, n, iw, w, size);
      });
    }
  }

  bool gpu_;
  bool alone_ = false;
  mutable SelfCommunicator self_;
  mutable Observer silent_;
  Context context_;
  std::vector<double> random_;
};

void run(std::vector<std::string> words) {
  const auto misuse = [] {
    return usage_error(
        "usage: batch_bench cpu|cuda [table | stream | frames | sizes | large | crossovers | single | alone | "
        "svd|eig|solve|inverse ROWS COLS COUNT]...");
  };
  if (words.empty() || (words[0] != "cpu" && words[0] != "cuda")) throw misuse();
  if (words.size() == 1) words.insert(words.end(), {"table", "stream", "frames", "sizes"});
  Bench bench(words[0] == "cuda");
  ScalarType type = ScalarType::float64;
  for (std::size_t k = 1; k < words.size(); ++k) {
    if (words[k] == "table") {
      bench.table();
    } else if (words[k] == "stream") {
      bench.stream();
    } else if (words[k] == "frames") {
      bench.frames();
    } else if (words[k] == "sizes") {
      bench.sizes();
    } else if (words[k] == "large") {
      bench.large();
    } else if (words[k] == "single") {
      type = ScalarType::float32;
    } else if (words[k] == "alone") {
      bench.leave_out_rivals();
    } else if (words[k] == "crossovers") {
      bench.crossovers();
    } else {
      const auto problem = std::ranges::find(problem_names, words[k]);
      if (problem == problem_names.end() || k + 3 >= words.size()) throw misuse();
      const StackShape shape{std::stol(words[k + 3]), std::stol(words[k + 1]), std::stol(words[k + 2])};
      if (shape.rows < shape.cols) throw usage_error("the benchmark takes tall or square items");
      bench.shape({static_cast<Problem>(problem - problem_names.begin()), shape, type});
      k += 3;
    }
  }
}

}  // namespace
}  // namespace eigenstream::batch::bench

int main(int argc, char** argv) {
  try {
    eigenstream::batch::bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
