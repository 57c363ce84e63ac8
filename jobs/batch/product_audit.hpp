// Checks every entry of batch multiply's stored products against FIXED and the frames.
#pragma once

#include "jobs/batch/audit.hpp"
#include "jobs/batch/frames.hpp"

namespace eigenstream {

/// Collective. Entry (i, j) must be within the bound times the norms of row i of `fixed` and column j of its frame.
/// Columns of frames that are not finite in the working type are left out.
Verdict audit_products(const Audit& audit, const Source& fixed, Frames& frames, const batch::StackFile& products);

}  // namespace eigenstream
