// The steps of a run before they become calls, and the decisions that need to see all of them.
#pragma once

#include "hlir/lowering/scan.h"

namespace cinter::hlir {

struct RoutineCall {
  lang::Call call;
  std::vector<lang::Buffer> buffers;
};

/// Stages that work on one row at a time. The last is the only one whose result is kept.
struct RowGroup {
  std::vector<lang::Stage> stages;
  size_t row_dims;
};

struct Task {
  /// Plain stages are the parts of one value.
  std::variant<std::vector<lang::Stage>, RowGroup, ScanKernel, RoutineCall> work;
  std::string label;
};

/// Joins a reduction along rows with the stages around it, so that softmax or a norm is one kernel.
void group_rows(std::vector<Task>& tasks, const lang::ModuleBuilder& module,
                const Scheduler& scheduler);

/// Drops the copy that a scatter starts with, where nothing needs the original any longer.
void update_in_place(std::vector<Task>& tasks, lang::ModuleBuilder& module);

}  // namespace cinter::hlir
