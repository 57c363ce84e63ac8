// The time of a panel.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// The latency of one column's exchange between the blocks or threads that share a panel.
inline double panel_column_seconds(const CostModel& model) { return model.either(7e-6, 1e-5); }

inline double panel_seconds(const CostModel& model, double flops, double width) {
  return width * panel_column_seconds(model) + model.rates.product_seconds(flops, 128);
}

}  // namespace eigenstream
