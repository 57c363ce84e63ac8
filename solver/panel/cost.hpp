// The time of a panel.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// The latency of one column's exchange between the blocks or threads that share a panel.
inline double panel_column_seconds(const CostModel& model) { return model.either(7e-6, 1e-5); }

/// A tall panel is taken to be factored from its Gram matrix on a GPU.
inline double panel_seconds(const CostModel& model, double flops, double width) {
  return width * model.either(2.5e-6, panel_column_seconds(model)) + model.rates.product_seconds(flops, 128);
}

}  // namespace eigenstream
