// Estimates, in cycles of one core. They change nothing.
#pragma once

#include "hlir/scheduling/plan.h"

namespace cinter::hlir {

/// For one point of the stage's loops. A plan's packing and instruction follow from its tiling.
double cost(const Tiling& tiling, const Site& site, const runtime::Target& target);

/// The work that threads could share, in one pass over the loops after the first `fixed`. It
/// mentions only sizes.
Index shared_work(const Stage& stage, size_t fixed, const Tiling& tiling);

/// How many threads `cycles` keep busy.
inline Index threads_for(const Index& cycles, int64_t each = kCosts.cycles_per_thread) {
  return max(cycles / each, 1);
}

/// Whether a few readers do better to repeat this stage's work than to wait for a pass that stores
/// it: one plain operation on one operand of its size.
bool is_cheaper_than_a_pass(const Stage& stage);

}  // namespace cinter::hlir
