// Fusing stages whose results have memory, so that they share loops.
#pragma once

#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

/// Joins a reduction along fibres with the stages around it, so softmax or a norm is one kernel.
void group_fibres(std::vector<Task>& tasks, const Places& places, const Scheduler& scheduler);

/// In a scan's step, moves the stores of `next` into `stage`, if they run over the same points and
/// need only the element that `stage` has just computed. One tile then does both, with no barrier.
bool merge_into(Stage& stage, Stage next);

}  // namespace cinter::hlir
