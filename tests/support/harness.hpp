// Runs the solver on the device that EIGENSTREAM_TEST_DEVICE names (cpu by default), and judges what it returns.
#pragma once

#include <random>
#include <set>

#include "ooc/core/units.hpp"
#include "solver/eig.hpp"
#include "solver/state/problem_size.hpp"
#include "solver/svd.hpp"
#include "tests/support/oracle.hpp"

namespace eigenstream::testing {

inline constexpr std::array<ScalarType, 4> all_types{ScalarType::float32, ScalarType::float64, ScalarType::complex64,
                                                     ScalarType::complex128};

/// On the CPU a `seed` turns the checking mode on.
Resources test_resources(Index device_bytes = 64 * mebibyte, std::optional<std::uint64_t> seed = 1);

/// The least that holds every stage's workspace and `tiles` tiles.
Index tight_budget(const ProblemSize& problem, const Blocking& blocking, Index tiles);

struct Trial {
  EigOptions options{.method = Method::direct};
  Resources resources = test_resources();
  int workers = 1;
  std::optional<ScalarType> type;  ///< the matrix's own by default
  const Dense* overlap = nullptr;
  SvdOptions svd{.method = Method::direct};
  /// Stops at every second step, and goes on from the checkpoint with another number of workers.
  bool interrupted = false;
  bool pinned = false;           ///< the matrix lies in pinned memory
  Grain resident = Grain::none;  ///< or else it lies in the device's memory, by columns or by rows
};

/// Seeded choices for a property test.
class Dice {
 public:
  Dice(std::uint64_t seed, ScalarType type) : random_(seed + 100 * static_cast<std::uint64_t>(type)) {}
  Index between(Index low, Index high) { return low + static_cast<Index>(random_() % (high - low + 1)); }

  /// Small enough that a small matrix has many of every kind of block.
  Blocking blocking();

 private:
  std::mt19937_64 random_;
};

struct Outcome {
  SolverPlan plan;
  SolverResult result;
  Dense vectors;  ///< or U
  Dense vh_transposed;
  Usage usage;  ///< of worker 0
  std::set<Phase> stops;
};

Outcome solve(const Dense& matrix, Trial run = {});

/// Empty if the outcome meets the accuracy bound, the sign convention and the budgets; otherwise what it misses.
/// `expected` is the whole spectrum, from LAPACK if empty.
std::string faults(const Dense& matrix, const Trial& run, const Outcome& outcome, std::vector<double> expected = {});

inline std::string faults(const Dense& matrix, const Trial& run = {}) {
  return faults(matrix, run, solve(matrix, run));
}

/// The same three for an SVD.
Outcome decompose(const Dense& matrix, Trial run = {});
std::string svd_faults(const Dense& matrix, const Trial& run, const Outcome& outcome,
                       std::vector<double> expected = {});
inline std::string svd_faults(const Dense& matrix, const Trial& run = {}) {
  return svd_faults(matrix, run, decompose(matrix, run));
}

/// The message of the usage error that `work` throws, or a note that it threw none.
std::string refusal(const std::function<void()>& work);

}  // namespace eigenstream::testing
