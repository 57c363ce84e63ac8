// Stage 3: chases a narrow band to real tridiagonal or bidiagonal form. Sweep s annihilates column s, then follows the
// bulge down the band: step l applies the previous reflector from the right to the block left of rows s + 1 + l·b
// onward, annihilates that block's first column, and applies the new reflector to the block and the diagonal block
// beside it. Step l may start once the previous sweep has finished step l + 1, so many sweeps run at once.
#pragma once

#include "solver/chase/band_chase.hpp"

namespace eigenstream {

/// The waves by which a sweep follows the one before.
constexpr Index sweep_pace = 1;

template <Scalar T>
struct SweepArguments {
  View<T> a;
  Index band = 0;
  Range sweeps;
  bool singular = false;
  View<T> reflectors;            ///< a column for each sweep, or empty
  View<T> second_reflectors;     ///< the same for an SVD's second ones
  unsigned* progress = nullptr;  ///< for a GPU: a counter for each step of a sweep, and one more
  std::span<std::byte> mail;     ///< and for each step, room for 4·(2·band + 1) entries
  /// Only the steps in these waves run, where step l of the k-th sweep is in wave l + sweep_pace·k.
  Range waves{0, std::numeric_limits<int>::max()};
  /// Unless those are all, a column for each sweep: the reflector that its last step so far passes to its next.
  View<T> passed;
};

/// Collective. Leaves alone a band that is diagonals already.
Reduced chase_to_diagonals(Solve& solve, Band band);

Index final_chase_bytes(const ProblemSize& problem, const Blocking& blocking);

namespace cpu {
template <Scalar T>
void run_sweeps(const SweepArguments<T>& arguments);
}

namespace cuda {
template <Scalar T>
void run_sweeps(Queue& queue, const SweepArguments<T>& arguments);
}

}  // namespace eigenstream
