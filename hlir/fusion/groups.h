// Fusing stages whose results have memory, so that they share loops.
#pragma once

#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

/// Joins a reduction along fibres with the stages around it, so softmax or a norm is one kernel.
void group_fibres(std::vector<Task>& tasks, const Places& places, const Scheduler& scheduler);

/// Makes neighbours in a scan's step one stage, if they run over the same points and the second
/// needs only the element that the first has just computed. One tile then does both, with no
/// barrier. The `temporaries` that this leaves unread are no longer written.
std::vector<Stage> merge_step(std::vector<Stage> stages, std::span<const Buffer> temporaries);

}  // namespace cinter::hlir
