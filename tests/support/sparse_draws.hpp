// What the tests of the sparse solvers share: random entries, workers with small devices, and dense residuals.
#pragma once

#include <random>

#include "ooc/comm/team.hpp"
#include "ooc/tiles/context.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {

using Entries = Matrix<Complex128>;

class Draws {
 public:
  explicit Draws(int seed) : random_(seed) {}
  int below(int end) { return static_cast<int>(random_() % end); }
  Complex128 entry() { return {below(2001) / 1000.0 - 1, below(2001) / 1000.0 - 1}; }
  Entries matrix(Index rows, Index cols) {
    Entries result(rows, cols);
    std::generate_n(result.data(), rows * cols, [&] { return entry(); });
    return result;
  }

 private:
  std::mt19937_64 random_;
};

inline void on_workers(int count, Index device_bytes, int seed, const std::function<void(Context&)>& work) {
  SelfCommunicator self;
  run_team(self, count, [&](Communicator& workers, int) {
    Observer silent;
    Resources resources = test_resources(256 * mebibyte, seed);
    if (resources.kind == DeviceKind::cpu) resources.device_bytes = device_bytes;
    Context context(resources, workers, silent);
    // A GPU's libraries need a larger budget, so its excess is taken away.
    const Workspace excess(context, std::max<Index>(context.scheduler().cache_bytes() - device_bytes, 0));
    work(context);
  });
}

/// ‖b − A·x‖₂, ‖b‖₂ and ‖x‖₂, for vectors whose entries are `stride` apart.
inline std::array<double, 3> norms_of(const Entries& a, const Complex128* x, const Complex128* b, Index stride = 1) {
  std::array<double, 3> squares{};
  for (Index i = 0; i < a.rows(); ++i) {
    Complex128 residual = b[i * stride];
    for (Index j = 0; j < a.cols(); ++j) residual -= a(i, j) * x[j * stride];
    squares = {squares[0] + abs2(residual), squares[1] + abs2(b[i * stride]), squares[2] + abs2(x[i * stride])};
  }
  return {std::sqrt(squares[0]), std::sqrt(squares[1]), std::sqrt(squares[2])};
}

}  // namespace eigenstream::testing
