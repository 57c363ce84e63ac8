// A plain ScaLAPACK program that times pdsyevd, with each call first passed on and then taken by the drop-in.
// Usage: mpirun -n P dropin_bench GRIDS N..., where each of the grids solves its own problems on P / GRIDS ranks.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>
#include <vector>

extern "C" {
void Cblacs_pinfo(int* rank, int* ranks);
void Cblacs_get(int context, int what, int* value);
void Cblacs_gridmap(int* context, int* ranks, int ld, int rows, int cols);
void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);
void Cblacs_barrier(int context, const char* scope);
void Cblacs_exit(int going_on);
int numroc_(const int* n, const int* block, const int* process, const int* first, const int* processes);
void pdsyevd_(const char* job, const char* triangle, const int* n, double* a, const int* ia, const int* ja,
              const int* desca, double* w, double* z, const int* iz, const int* jz, const int* descz, double* work,
              const int* lwork, int* iwork, const int* liwork, int* info, std::size_t, std::size_t);
}

namespace {

constexpr int zero = 0;
constexpr int one = 1;
constexpr int block = 64;

struct Timing {
  double first = 0;
  double best = HUGE_VAL;  ///< of the later calls
  std::vector<double> values;
};

Timing time_calls(int context, int n, const char* forward_below, int calls) {
  setenv("EIGENSTREAM_FORWARD_BELOW", forward_below, 1);  // NOLINT(concurrency-mt-unsafe)
  int rows = 0;
  int cols = 0;
  int row = 0;
  int col = 0;
  Cblacs_gridinfo(context, &rows, &cols, &row, &col);
  const int ld = std::max(1, numroc_(&n, &block, &row, &zero, &rows));
  const std::vector<int> descriptor{1, context, n, n, block, block, 0, 0, ld};
  std::vector<double> matrix(static_cast<std::size_t>(ld) * std::max(1, numroc_(&n, &block, &col, &zero, &cols)));
  std::mt19937_64 random((row * cols) + col);
  std::ranges::generate(matrix, [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); });

  Timing timing{.values = std::vector<double>(n)};
  std::vector<double> a = matrix;
  std::vector<double> z(matrix.size());
  std::vector<double> work(1);
  std::vector<int> integers(1);
  const auto call = [&](int work_length, int integer_length) {
    int info = 0;
    pdsyevd_("V", "L", &n, a.data(), &one, &one, descriptor.data(), timing.values.data(), z.data(), &one, &one,
             descriptor.data(), work.data(), &work_length, integers.data(), &integer_length, &info, 1, 1);
    if (info != 0) std::abort();
  };
  call(-1, -1);
  // ScaLAPACK's answer leaves out some panels.
  work.resize(std::llround(work[0]) + (4L * block * (n + block)));
  integers.resize(integers[0]);
  for (int repeat = 0; repeat < calls; ++repeat) {
    a = matrix;
    Cblacs_barrier(context, "A");
    const auto start = std::chrono::steady_clock::now();
    call(static_cast<int>(work.size()), static_cast<int>(integers.size()));
    Cblacs_barrier(context, "A");
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    (repeat == 0 ? timing.first : timing.best) = std::min(seconds, timing.best);
  }
  return timing;
}

/// Makes all the grids, each as square as it can be, and returns this rank's.
int own_grid(int grids, int ranks) {
  int rows = static_cast<int>(std::sqrt(ranks));
  while (ranks % rows != 0) --rows;
  int own = -1;
  for (int grid = 0; grid < grids; ++grid) {
    std::vector<int> members(ranks);
    std::iota(members.begin(), members.end(), grid * ranks);
    int context = 0;
    Cblacs_get(-1, 0, &context);
    Cblacs_gridmap(&context, members.data(), rows, rows, ranks / rows);
    own = std::max(own, context);
  }
  return own;
}

}  // namespace

int main(int count, char** words) {
  int rank = 0;
  int all_ranks = 0;
  Cblacs_pinfo(&rank, &all_ranks);
  const int grids = count > 1 ? std::stoi(words[1]) : 0;
  if (grids < 1 || all_ranks % grids != 0) {
    static_cast<void>(std::fputs("Usage: mpirun -n P dropin_bench GRIDS N..., where GRIDS divides P\n", stderr));
    return 2;
  }
  const int ranks = all_ranks / grids;
  const int context = own_grid(grids, ranks);
  for (int word = 2; word < count; ++word) {
    const int n = std::stoi(words[word]);
    const Timing real = time_calls(context, n, "2000000000", n <= 2048 ? 3 : 1);
    const Timing ours = time_calls(context, n, "0", 4);
    double difference = 0;
    for (int i = 0; i < n; ++i) difference = std::max(difference, std::fabs(real.values[i] - ours.values[i]));
    if (rank % ranks != 0) continue;
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-vararg)
    std::printf("%d ranks, n = %5d: ScaLAPACK %8.4f s, drop-in %8.4f s (first call %.3f s), values differ by %.1e\n",
                ranks, n, std::min(real.first, real.best), ours.best, ours.first, difference);
    static_cast<void>(std::fflush(stdout));
  }
  Cblacs_exit(0);
}
