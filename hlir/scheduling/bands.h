// Running a chain of stages on a few rows at a time.
#pragma once

#include "hlir/scheduling/scheduler.h"

namespace cinter::hlir {

/// Stages that have their first `shared` loops in common, the last of which runs over rows. Each
/// reads the results of the others only at its own point of those loops, and only the result of
/// the last stage is kept.
struct Chain {
  std::vector<Stage> stages;
  size_t shared;
};

/// One kernel, in which the other results live only for a row, or for a band of rows where a
/// product needs several for its tile.
Work schedule_chain(Chain chain, const Scheduler& scheduler);

}  // namespace cinter::hlir
