// The names and numbers by which a checkpoint says how far it has come.
#include "solver/state/checkpoints.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

struct PhaseRow {
  Phase phase;
  const char* name;
  const char* unit = "column";
};

/// Checkpoints store a phase's place in this table, so new ones go last.
constexpr PhaseRow phase_table[] = {{Phase::load, stage::load},
                                    {Phase::dense_to_band, stage::dense_to_band},
                                    {Phase::narrow_band, stage::narrow_band},
                                    {Phase::band_to_tridiagonal, stage::chase(false)},
                                    {Phase::vectors, "vectors"},
                                    {Phase::band_to_bidiagonal, stage::chase(true)},
                                    {Phase::factor_overlap, stage::factor_overlap},
                                    {Phase::reduce_overlap, stage::reduce_overlap},
                                    {Phase::tall_qr, stage::tall_qr, "block"},
                                    {Phase::iterations, stage::iterations, "number"}};

const PhaseRow* row_of(Phase phase) { return std::ranges::find(phase_table, phase, &PhaseRow::phase); }

}  // namespace

ResumePoint resume_point(const CheckpointNumbers& numbers) {
  const auto number = [&](const char* name) { return numbers.contains(name) ? numbers.at(name) : 0; };
  if (number("phase") < 0 || number("phase") >= std::ssize(phase_table)) {
    throw usage_error("the checkpoint is in a stage that this release does not have",
                      "resume it with the release that wrote it");
  }
  return {phase_table[number("phase")].phase,
          number("column"),
          number("wide_band"),
          number("band"),
          number("leaf"),
          number("panel"),
          number("written")};
}

CheckpointNumbers numbers_of(const ResumePoint& point) {
  return {{"phase", row_of(point.phase) - phase_table},
          {"column", point.column},
          {"wide_band", point.wide_band},
          {"band", point.band},
          {"leaf", point.leaf},
          {"panel", point.panel},
          {"written", point.written}};
}

std::string describe(const ResumePoint& point) {
  if (point.phase == Phase::load) return point.written > 0 ? "the start of a pass" : "the start";
  return fmt::format("{}, {} {}", row_of(point.phase)->name, row_of(point.phase)->unit, point.column);
}

SolverPlan drop_finished_stages(const ResumePoint& point, SolverPlan plan) {
  const auto current = std::ranges::find_if(plan.stages, [&](const StageEstimate& estimate) {
    if (point.phase != Phase::vectors) return estimate.name == row_of(point.phase)->name;
    return estimate.name == stage::tree_vectors(false) || estimate.name == stage::tree_vectors(true);
  });
  plan.stages.erase(plan.stages.begin(), current);
  return plan;
}

}  // namespace eigenstream
