#include "solver/chase/relay.hpp"

namespace eigenstream {

Relay::Relay(const ReflectorShape& shape, Index stored_columns, Index pace, Range columns, Index convoy, int team)
    : shape_(shape), stored_columns_(stored_columns), pace_(pace), team_(team), convoys_(split(columns, convoy)) {
  for (const Range each : convoys_) progress_.push_back({.handed_on = each.end});
}

std::vector<Relay::Turn> Relay::next_round() {
  // From the last to the first, so that each sees only what reached it in earlier rounds.
  std::vector<Turn> turns;
  for (Index convoy = std::min(std::ssize(convoys_), oldest_ + team_) - 1; convoy >= oldest_; --convoy) {
    const Turn turn = advance(convoy);
    if (!turn.waves.empty()) turns.push_back(turn);
  }
  if (!turns.empty() && progress_[oldest_].handed_on == stored_columns_) ++oldest_;
  return turns;
}

/// A step touches the columns within `length` of its first row.
Relay::Turn Relay::advance(Index convoy) {
  const Range columns = convoys_[convoy];
  const Index sweeps = ceil_div(columns.size(), shape_.shift);
  const Index last_top = columns.begin + sweeps * shape_.shift;
  const Index last_start = pace_ * (sweeps - 1);
  const Index all_waves = last_start + ceil_div(shape_.n - last_top, shape_.length);
  const Index arrived = convoy == 0 ? stored_columns_ : progress_[convoy - 1].handed_on;

  Progress& progress = progress_[convoy];
  const Progress before = progress;
  Index end = team_ == 1 ? all_waves : std::min(all_waves, before.wave + leg_waves(sweeps, pace_));
  if (arrived < stored_columns_) end = std::min(end, (arrived - columns.begin - shape_.shift) / shape_.length);
  progress.wave = std::max(before.wave, end);
  if (progress.wave == all_waves) {
    progress.handed_on = stored_columns_;
  } else if (progress.wave > last_start) {
    progress.handed_on = last_top + (progress.wave - last_start - 1) * shape_.length;
  }
  return {convoy, columns, {before.wave, progress.wave}, {before.handed_on, progress.handed_on}};
}

}  // namespace eigenstream
