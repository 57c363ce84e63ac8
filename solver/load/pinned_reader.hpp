// Reads a matrix that lies in pinned host memory or in the device's own: the device fetches it and checks it, and the
// host touches nothing. It only tells a sound matrix from any other. The host's readers take the others, and name their
// faults.
#pragma once

#include "ooc/algebra/algebra.hpp"
#include "ooc/io/resident.hpp"
#include "solver/load/entries.hpp"
#include "solver/state/problem_size.hpp"
#include "solver/types.hpp"

namespace eigenstream {

struct SurveyBuffers {
  SurveyBuffers(Layout& layout, const ProblemSize& problem, Index mirror_entries = 0);

  Stack<double> tallies;
  AnyView mirror;  ///< one column, to be shaped as needed
};

class PinnedReader {
 public:
  /// Whether the device can fetch `input` as it is.
  static bool takes(Context& context, const Source& input, const ProblemSize& problem);

  /// `triangle` is given for a Hermitian matrix, whose blocks may then be no wider than the mirror is long.
  PinnedReader(Context& context, Queue& queue, const Source& input, std::optional<Triangle> triangle,
               const SurveyBuffers& buffers);

  /// A Hermitian matrix's block lies below the diagonal, or starts with a square on it. A wide matrix gives its
  /// adjoint.
  void read(Index row, Index col, AnyView block);

  struct Findings {
    double largest = 0;
    double squares = 0;
    double asymmetry = 0;
    double trace = 0;

    bool exact() const { return EntrySizes{largest, squares}.exact(); }
  };

  /// Of all that has been read. Waits for the queue.
  Findings findings() const;

  /// Collective, once the workers have read the whole matrix between them. Nothing unless it is sound.
  std::optional<Invariants> finish() const;

 private:
  void fetch(Range rows, Range cols, AnyView to) const;
  void survey(AnyView block, AnyView mirror) const;

  Context& context_;
  Queue& queue_;
  const MatrixInfo& info_;
  AnyConstView entries_;
  ResidentMatrix resident_;
  std::optional<Triangle> triangle_;
  const SurveyBuffers& buffers_;
};

}  // namespace eigenstream
