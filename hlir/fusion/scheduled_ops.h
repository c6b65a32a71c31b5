// Fusion into the loops of an operator that has a schedule of its own.
#pragma once

#include "hlir/fusion/elements.h"
#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

/// Its loops, which compute the operands that have no memory where they read them.
ScheduledKernel kernel_of(const NodePtr& op, const std::vector<Buffer>& results,
                          Elements& elements);

/// Lets such loops also do what the only reader of their result does to each element of it.
void attach_epilogues(std::vector<Task>& tasks, const Places& places);

}  // namespace cinter::hlir
