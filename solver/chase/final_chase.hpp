// Stage 3: chases a narrow band to real tridiagonal or bidiagonal form. Sweep s annihilates column s, then follows the
// bulge down the band: step l applies the previous reflector from the right to the block left of rows s + 1 + l·b
// onward, annihilates that block's first column, and applies the new reflector to the block and the diagonal block
// beside it. Step l may start once the previous sweep has finished step l + 1, so many sweeps run at once.
#pragma once

#include "solver/chase/band_chase.hpp"

namespace eigenstream {

/// A symmetric tridiagonal matrix, or an upper bidiagonal one.
struct Diagonals {
  std::vector<double> diagonal;
  std::vector<double> off_diagonal;  ///< as long as the diagonal; the last is zero
};

template <Scalar T>
struct SweepArguments {
  View<T> a;
  Index band = 0;
  Range sweeps;
  bool singular = false;
  View<T> reflectors;            ///< a column for each sweep, or empty
  View<T> second_reflectors;     ///< the same for an SVD's second ones
  unsigned* progress = nullptr;  ///< room for a counter per sweep and one more
};

class FinalChase final : public BandChase {
 public:
  FinalChase(Context& engine, const ProblemSize& problem, BySide<Reflectors*> reflectors, Index chunk);
  static Index bytes(const ProblemSize& problem, const Blocking& blocking);

  /// Once done. Empty except on worker 0.
  Diagonals diagonals() const;

 private:
  struct Counters {
    Counters(Layout& layout, Index chunk) : progress(layout.take<unsigned>(chunk + 1, 1).data) {}
    unsigned* progress;
  };

  void chase(Queue& queue, Range columns) override;

  Allocated<Counters> counters_;
};

namespace cpu {
template <Scalar T>
void run_sweeps(const SweepArguments<T>& arguments);
}

namespace cuda {
template <Scalar T>
void run_sweeps(Queue& queue, const SweepArguments<T>& arguments);
}

}  // namespace eigenstream
