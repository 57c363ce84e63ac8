// ScaLAPACK's three symmetric eigensolvers as peers.
#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "tests/bench/ranks/peers.hpp"

// Fortran takes the lengths of its character arguments last.
extern "C" {
void pdsyevr_(const char* job, const char* range, const char* triangle, const int* n, double* a, const int* ia,
              const int* ja, const int* desca, const double* low, const double* high, const int* first, const int* last,
              int* values_found, int* vectors_found, double* w, double* z, const int* iz, const int* jz,
              const int* descz, double* work, const int* lwork, int* iwork, const int* liwork, int* info, std::size_t,
              std::size_t, std::size_t);
void pdsyevx_(const char* job, const char* range, const char* triangle, const int* n, double* a, const int* ia,
              const int* ja, const int* desca, const double* low, const double* high, const int* first, const int* last,
              const double* tolerance, int* values_found, int* vectors_found, double* w, const double* cluster_gap,
              double* z, const int* iz, const int* jz, const int* descz, double* work, const int* lwork, int* iwork,
              const int* liwork, int* failed, int* clusters, double* gaps, int* info, std::size_t, std::size_t,
              std::size_t);
void pdsyevd_(const char* job, const char* triangle, const int* n, double* a, const int* ia, const int* ja,
              const int* desca, double* w, double* z, const int* iz, const int* jz, const int* descz, double* work,
              const int* lwork, int* iwork, const int* liwork, int* info, std::size_t, std::size_t);
}

namespace eigenstream::bench {
namespace {

constexpr int one = 1;
constexpr double unused_bound = 0;

/// Given the lower one, pdsyevr and pdsyevx reduce it on a square of the ranks, which of two is one.
constexpr const char* triangle = "U";

struct Arguments {
  int n;
  int count;
  Descriptor descriptor;
  std::vector<double> work;
  std::vector<int> integers;
  int work_length = -1;  ///< which asks for the lengths
  int integer_length = -1;
  int values_found = 0;
  int vectors_found = 0;
  int info = 0;
};

/// Calls the routine to learn its workspace. The answer leaves out some panels and the clusters' vectors.
std::function<void()> with_workspace(const char* name, const CyclicProblem& problem,
                                     const std::function<void(Arguments&)>& routine) {
  const auto call = [name, routine](Arguments& a) {
    routine(a);
    if (a.info != 0) throw Error(ExitCode::check, fmt::format("{} failed with info = {}", name, a.info));
  };
  const Index n = problem.layout.rows.size;
  Arguments a{narrow(n), narrow(problem.count), problem.grid.descriptor(problem.layout), std::vector<double>(3),
              std::vector<int>(1)};
  call(a);
  const Index block = problem.layout.rows.block;
  a.work_length = narrow(std::llround(a.work[0]) + 4 * block * (n + block));
  a.integer_length = a.integers[0];
  a.work.resize(a.work_length);
  a.integers.resize(a.integer_length);
  return [call, a = std::move(a)]() mutable { call(a); };
}

}  // namespace

std::function<void()> prepare_pdsyevr(CyclicProblem& problem) {
  return with_workspace("pdsyevr", problem, [&problem](Arguments& a) {
    pdsyevr_("V", "I", triangle, &a.n, problem.matrix.data(), &one, &one, a.descriptor.data(), &unused_bound,
             &unused_bound, &one, &a.count, &a.values_found, &a.vectors_found, problem.values.data(),
             problem.vectors.data(), &one, &one, a.descriptor.data(), a.work.data(), &a.work_length, a.integers.data(),
             &a.integer_length, &a.info, 1, 1, 1);
  });
}

std::function<void()> prepare_pdsyevx(CyclicProblem& problem) {
  return with_workspace("pdsyevx", problem, [&problem](Arguments& a) {
    const double tolerance = 2 * std::numeric_limits<double>::min();
    // At the default of 1e-3 a large matrix's whole spectrum is one cluster, which one rank orthogonalizes.
    const double cluster_gap = 1e-6;
    const Index ranks = problem.processes.size();
    std::vector<int> failed(a.n);
    std::vector<int> clusters(2 * ranks);
    std::vector<double> gaps(ranks);
    pdsyevx_("V", "I", triangle, &a.n, problem.matrix.data(), &one, &one, a.descriptor.data(), &unused_bound,
             &unused_bound, &one, &a.count, &tolerance, &a.values_found, &a.vectors_found, problem.values.data(),
             &cluster_gap, problem.vectors.data(), &one, &one, a.descriptor.data(), a.work.data(), &a.work_length,
             a.integers.data(), &a.integer_length, failed.data(), clusters.data(), gaps.data(), &a.info, 1, 1, 1);
  });
}

std::function<void()> prepare_pdsyevd(CyclicProblem& problem) {
  return with_workspace("pdsyevd", problem, [&problem](Arguments& a) {
    pdsyevd_("V", triangle, &a.n, problem.matrix.data(), &one, &one, a.descriptor.data(), problem.values.data(),
             problem.vectors.data(), &one, &one, a.descriptor.data(), a.work.data(), &a.work_length, a.integers.data(),
             &a.integer_length, &a.info, 1, 1);
  });
}

}  // namespace eigenstream::bench
