// The steps of a run, before they become calls.
#pragma once

#include <set>

#include "hlir/scheduling/scheduler.h"

namespace cinter::hlir {

struct RoutineCall {
  lang::Call call;
  std::vector<Buffer> buffers;
};

/// Stages that work on one fibre at a time. The last is the only one whose result is kept.
struct FibreGroup {
  std::vector<Stage> stages;
  size_t outer_dims;
};

struct ScanKernel {
  Work work;
  Index threads;
};

struct Task {
  /// Plain stages are the parts of one value.
  std::variant<std::vector<Stage>, FibreGroup, ScanKernel, RoutineCall> work;
  std::string label;
};

/// The tasks that read each buffer.
std::map<BufferKey, std::set<size_t>> find_readers(const std::vector<Task>& tasks);

}  // namespace cinter::hlir
