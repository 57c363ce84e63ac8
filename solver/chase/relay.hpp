// The order in which workers share the sweeps of a band. Pure arithmetic, which every worker repeats.
//
// The sweeps are cut into convoys, which the workers take in turn, and the band passes from each convoy to the next.
// In a round, every convoy that is under way runs a leg of its waves, as far as the band has reached it, and hands on
// the columns that it has finished with. So a reflector's whole chain is made on one worker, and each column crosses a
// link once for a convoy. If the workers kept the columns instead, those at a border would cross it twice as often.
#pragma once

#include "solver/state/reflector_shape.hpp"

namespace eigenstream {

/// Step l of a convoy's k-th sweep is in wave l + pace·k. A longer leg needs fewer exchanges, but keeps the next convoy
/// further behind.
constexpr Index leg_waves(Index sweeps, Index pace) { return std::max<Index>(pace * sweeps / 2, 2); }

class Relay {
 public:
  struct Turn {
    Index convoy = 0;
    Range columns;  ///< that its sweeps annihilate
    Range waves;
    Range finished;  ///< columns of the band, for the next convoy
  };

  /// For the sweeps of `columns`, in a band that is stored with `stored_columns`. A team of one runs whole convoys.
  Relay(const ReflectorShape& shape, Index stored_columns, Index pace, Range columns, Index convoy, int team);

  /// The next round's, or none once all have finished.
  std::vector<Turn> next_round();

  const std::vector<Range>& convoys() const { return convoys_; }
  /// The worker of a convoy. After the last, the band returns to worker 0.
  int runner(Index convoy) const { return convoy < std::ssize(convoys_) ? static_cast<int>(convoy % team_) : 0; }

 private:
  struct Progress {
    Index wave = 0;
    Index handed_on = 0;  ///< where the columns end that the next convoy has
  };

  Turn advance(Index convoy);

  ReflectorShape shape_;
  Index stored_columns_;
  Index pace_;
  Index team_;
  std::vector<Range> convoys_;
  std::vector<Progress> progress_;
  Index oldest_ = 0;  ///< that is unfinished
};

}  // namespace eigenstream
