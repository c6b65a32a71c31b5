// The steps of a run, before they become calls.
#pragma once

#include <set>

#include "hlir/scheduling/bands.h"

namespace cinter::hlir {

struct Node;

struct RoutineCall {
  lang::Call call;
  std::vector<Buffer> buffers;
};

/// Stages that work on one fibre at a time. The last is the only one whose result is kept.
struct FibreGroup {
  std::vector<Stage> stages;
  size_t outer_dims;
};

/// A scan, or an operator with a schedule of its own.
struct ScheduledKernel {
  Work work;
  Index threads;
  /// The one result of such an operator, which may take an epilogue.
  std::optional<Buffer> result = std::nullopt;
};

/// A branch or a loop, whose bodies are lowered when its turn comes.
struct RegionCall {
  std::shared_ptr<const Node> node;
  std::vector<Buffer> operands, results;
};

struct Task {
  /// Plain stages are the parts of one value.
  std::variant<std::vector<Stage>, FibreGroup, Chain, ScheduledKernel, RoutineCall, RegionCall>
      work;
  std::string label;
  /// No part overwrites another.
  bool is_concat = false;
};

/// The tasks that read each buffer.
std::map<BufferKey, std::set<size_t>> find_readers(const std::vector<Task>& tasks);

/// Removes those whose stages have all moved to others.
void drop_empty(std::vector<Task>& tasks);

}  // namespace cinter::hlir
