// Times the sparse solvers beside KLU, cusolverSp and a CG made of cuSPARSE and cuBLAS calls, in double precision.
//   sparse_bench cpu|cuda SIDE [PATTERN.mtx...]
// CG runs on the 7-point Poisson matrix of SIDE³ (0 leaves it out). Each pattern gives 1,000 perturbed systems.
#include <fmt/core.h>
#include <klu.h>
#include <omp.h>

#include <map>
#include <random>

#include "batch/sparse/schedule.hpp"
#include "batch/sparse/solve.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "ooc/device/launch.hpp"
#include "ooc/io/input/compressed.hpp"
#include "ooc/io/text/matrix_market.hpp"
#include "solver/sparse/cg.hpp"
#include "tests/batch/sparse/vendor.hpp"

namespace eigenstream::bench {
namespace {

constexpr Index system_count = 1000;
constexpr int cg_iterations = 200;

struct StageTimes : Observer {
  void stage_finished(const std::string& stage, double seconds) override { times[stage] += seconds; }
  std::map<std::string, double> times;
};

std::vector<double> uniform_numbers(Index count, double low, double high) {
  std::mt19937_64 random(count);
  std::uniform_real_distribution uniform(low, high);
  std::vector<double> numbers(count);
  for (double& number : numbers) number = uniform(random);
  return numbers;
}

template <class T>
View<T> columns_of(T* data, Index rows, Index cols) {
  return {data, rows, cols, rows};
}

void require(bool done) {
  if (!done) throw machine_error("an opponent failed");
}

/// The file's matrix with every entry changed by up to a tenth. It is put in AMD's order, which the QR needs.
Csr perturbed_systems(const std::string& path) {
  auto [info, mirror, entries] = read_coordinates(path);
  if (mirror) throw usage_error(path + " holds one triangle", "the benchmark takes general matrices");
  const auto compress = [&, n = info.rows](auto& list) {
    std::ranges::sort(list, {}, [n](const auto& entry) { return entry.row * n + entry.col; });
    Csr csr{std::vector<int>(n + 1)};
    for (const auto& entry : list) {
      csr.cols.push_back(entry.col);
      csr.starts[entry.row + 1] = narrow(csr.cols.size());
    }
    return csr;
  };
  Csr systems = compress(entries);
  std::vector<int> order(systems.order());
  require(amd_order(systems.order(), systems.starts.data(), systems.cols.data(), order.data(), nullptr, nullptr) >= 0);
  std::vector<int> place(order.size());
  for (int k = 0; k < systems.order(); ++k) place[order[k]] = k;
  for (auto& entry : entries) entry = {place[entry.row], place[entry.col], entry.value};
  systems = compress(entries);
  systems.values = uniform_numbers(system_count * std::ssize(entries), 0.9, 1.1);
  for (std::size_t k = 0; k < systems.values.size(); ++k) systems.values[k] *= entries[k % entries.size()].value.re;
  return systems;
}

/// klu_refactor and a solve on every thread. KLU takes the rows for the columns of the transpose.
double time_klu(Csr& systems, const std::vector<double>& rhs, std::vector<double>& x) {
  const int n = systems.order();
  std::vector<klu_common> settings(omp_get_max_threads());
  for (klu_common& common : settings) klu_defaults(&common);
  int* starts = systems.starts.data();
  int* cols = systems.cols.data();
  klu_symbolic* symbolic = klu_analyze(n, starts, cols, settings.data());
  std::vector<klu_numeric*> factors;
  for (klu_common& common : settings) {
    factors.push_back(klu_factor(starts, cols, systems.values.data(), symbolic, &common));
    require(factors.back() != nullptr);
  }
  const double seconds = median_seconds(5, [&] {
    int done = 0;
#pragma omp parallel for schedule(static) reduction(+ : done)
    for (Index k = 0; k < system_count; ++k) {
      const int thread = omp_get_thread_num();
      std::copy_n(&rhs[k * n], n, &x[k * n]);
      done += klu_refactor(starts, cols, &systems.values[k * starts[n]], symbolic, factors[thread], &settings[thread]) *
              klu_tsolve(symbolic, factors[thread], n, 1, &x[k * n], &settings[thread]);
    }
    require(done == system_count);
  });
  for (klu_numeric*& numeric : factors) klu_free_numeric(&numeric, settings.data());
  klu_free_symbolic(&symbolic, settings.data());
  return seconds;
}

double relative_difference(const std::vector<double>& a, const double* b) {
  double difference = 0;
  double size = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    difference += (a[k] - b[k]) * (a[k] - b[k]);
    size += a[k] * a[k];
  }
  return std::sqrt(difference / size);
}

/// Times solves whose values, right-hand sides and solutions lie one after the other from `memory` on.
double time_solves(Context& context, const SparseAnalysis& analysis, const Csr& systems, double* memory,
                   batch::Place place) {
  const auto stack = [&](Index rows) {
    return batch::dense_stack(std::exchange(memory, memory + system_count * rows), {system_count, rows, 1},
                              Order::row_major, place);
  };
  const auto values = stack(systems.starts.back());
  const auto rhs = stack(systems.order());
  const auto x = stack(systems.order());
  batch::Summary summary;
  const double seconds = median_seconds(5, [&] { summary = solve_sparse(context, analysis, values, rhs, {x}); });
  fmt::print("  eigenstream, {:<24}{:10.3f} ms; backward error {:.1e}, {} redone, {} failed\n",
             place == batch::Place::device ? "values on the device" : "host to host", 1e3 * seconds,
             summary.residual.value_or(0), summary.redone, summary.failed);
  return seconds;
}

void compare_batches(Context& context, const std::string& path) {
  Csr systems = perturbed_systems(path);
  const Index n = systems.order();
  const auto rhs = uniform_numbers(system_count * n, -1, 1);
  SparsePattern pattern{n};
  for (int i = 0; i < n; ++i) {
    for (int k = systems.starts[i]; k < systems.starts[i + 1]; ++k) pattern.places.push_back({i, systems.cols[k]});
  }
  const MemorySource samples(columns_of(systems.values.data(), systems.starts.back(), system_count));
  std::optional<SparseAnalysis> analysis;
  const double analysing = median_seconds(1, [&] { analysis.emplace(pattern, &samples); });
  const sparse::Schedule& schedule = analysis->schedule();
  fmt::print("{}: order {}, {} updates in {} levels, {} levels to solve, analysis {:.1f} ms\n", path, n,
             schedule.factor.terms.size(), schedule.factor.level_count(), schedule.solve.level_count(),
             1e3 * analysing);

  const Index total = std::ssize(systems.values) + 2 * std::ssize(rhs);
  const auto pinned = context.allocate_pinned(total * Index{sizeof(double)});
  if (!pinned) throw usage_error("the systems do not fit the benchmark's host budget");
  auto* host = reinterpret_cast<double*>(pinned->bytes().data());
  const double* solution = std::ranges::copy(rhs, std::ranges::copy(systems.values, host).out).out;
  const Workspace workspace(context, total * Index{sizeof(double)});
  auto* device = reinterpret_cast<double*>(workspace.memory().data());
  context.put(columns_of(host, total, 1), columns_of(device, total, 1));
  const double ours = time_solves(context, *analysis, systems, device, batch::Place::device);
  const double with_copies = time_solves(context, *analysis, systems, host, batch::Place::host);

  std::vector<double> x(rhs.size());
  const auto report = [&](const std::string& name, double seconds) {
    fmt::print("  {:<37}{:10.3f} ms; {:.2f} and {:.2f} times as long; solutions differ by {:.1e}\n", name,
               1e3 * seconds, seconds / ours, seconds / with_copies, relative_difference(x, solution));
  };
  report(fmt::format("KLU, {} threads", omp_get_max_threads()), time_klu(systems, rhs, x));
  run_if_cuda(context.compute(),
              [&](auto& gpu) { report("cusolverSpDcsrqrsvBatched", time_batched_qr(gpu, systems, rhs, x)); });
}

Csr poisson_matrix(int side) {
  Csr matrix;
  for (int i = 0; i < narrow(Index{side} * side * side); ++i) {
    for (const int offset : {-side * side, -side, -1, 0, 1, side, side * side}) {
      const int coordinate = offset == 0 ? 0 : i / std::abs(offset) % side + (offset > 0 ? 1 : -1);
      if (coordinate < 0 || coordinate >= side) continue;
      matrix.cols.push_back(i + offset);
      matrix.values.push_back(offset == 0 ? 6 : -1);
    }
    matrix.starts.push_back(narrow(matrix.cols.size()));
  }
  return matrix;
}

void compare_cg(Context& context, StageTimes& stages, int side) {
  const Csr matrix = poisson_matrix(side);
  const Index n = matrix.order();
  const CompressedRowsSource source(
      {{matrix.starts}, {matrix.cols}, columns_of(matrix.values.data(), std::ssize(matrix.cols), 1)});
  const auto b = uniform_numbers(n, -1, 1);
  std::vector<double> x(n);
  MemorySink sink(columns_of(x.data(), n, 1));
  CgOptions options{.storage = Storage::compare, .max_iterations = cg_iterations};
  for (const bool jacobi : {false, true}) {
    options.preconditioner = jacobi ? Preconditioner::jacobi : Preconditioner::none;
    const CgResult result = solve_cg(context, source, MemorySource(columns_of(b.data(), n, 1)), nullptr, sink, options);
    options.storage = result.storage;
    const CgColumn& column = result.columns.front();
    const double ours = stages.times["iterate"] / static_cast<double>(column.iterations);
    fmt::print("Poisson {}^3, preconditioner {}, {} iterations\n", side, jacobi ? "jacobi" : "none", column.iterations);
    for (const auto& [stage, seconds] : std::exchange(stages.times, {})) {
      fmt::print("  stage {:<31}{:10.3f} s\n", stage, seconds);
    }
    for (const StorageTrial& trial : result.trials) {
      if (trial.seconds == 0) continue;
      fmt::print("  a product in {:<24}{:10.3f} ms\n", storage_choices.name_of(trial.storage), 1e3 * trial.seconds);
    }
    fmt::print("  {:<37}{:10.3f} ms; residual {:.3e}\n", "eigenstream, an iteration", 1e3 * ours, column.residual);
    run_if_cuda(context.compute(), [&](auto& gpu) {
      const CgTiming theirs =
          time_library_cg(gpu, matrix, b, std::vector(jacobi ? n : 0, 1.0 / 6), narrow(column.iterations));
      fmt::print("  {:<37}{:10.3f} ms; residual {:.3e}; {:.2f} times as long\n", "cuSPARSE and cuBLAS",
                 1e3 * theirs.seconds, theirs.residual, theirs.seconds / ours);
    });
  }
}

void run(const std::vector<std::string>& words) {
  const auto side = words.size() < 2 ? std::nullopt : parse_count(words[1]);
  if (!side || (words[0] != "cpu" && words[0] != "cuda"))
    throw usage_error("sparse_bench cpu|cuda SIDE [PATTERN.mtx...]");
  const bool cuda = words[0] == "cuda";
  SelfCommunicator self;
  StageTimes stages;
  const Resources resources{.kind = cuda ? DeviceKind::cuda : DeviceKind::cpu,
                            .device_bytes = 6 * gibibyte,
                            .host_bytes = 32 * gibibyte,
                            .threads = omp_get_max_threads()};
  Context context(resources, self, stages);
  if (cuda) fmt::print("{}; {}\n", list_gpus().gpus.at(0).name, cuda_versions());
  for (const std::string& path : std::span(words).subspan(2)) compare_batches(context, path);
  if (*side > 0) compare_cg(context, stages, narrow(*side));
}

}  // namespace
}  // namespace eigenstream::bench

int main(int count, char** words) {
  try {
    eigenstream::bench::run({words + 1, words + count});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
