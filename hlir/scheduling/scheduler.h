// Schedules stages with the commands that users of `lang` have, as the cost model advises.
#pragma once

#include "hlir/scheduling/cost.h"

namespace cinter::hlir {

/// Scheduled stages, and the cycles that they take.
struct Work {
  lang::Nest nest;
  Index cycles;

  void add(Work more);
};

class Scheduler {
 public:
  Scheduler(const runtime::Target& target, lang::ModuleBuilder& module)
      : module_(module),
        costs_(target, module),
        lanes_(target.vector_bytes / 4),
        bf16_pairs_(target.bf16_pairs) {}

  /// Of float32.
  int lanes() const { return lanes_; }

  /// The order of dims in memory that suits the stage which fills them, outermost first.
  std::vector<int> layout_for(lang::Stage stage) const;

  /// Leaves the first `fixed` loops as they are, and counts the cycles of one pass over the rest.
  /// Those run in parallel if they may be worth two threads of `cycles_per_thread`, if that is set.
  Work schedule(lang::Stage stage, size_t fixed = 0,
                std::optional<int64_t> cycles_per_thread = kCyclesPerThread) const;

  /// Whether a stage reduces along contiguous memory, as softmax and the norms do.
  bool reduces_rows(lang::Stage stage) const;

  /// Runs all stages on one row before the next, with the last as the only result. A row is a point
  /// of the first `row_dims` loops.
  Work schedule_by_rows(std::vector<lang::Stage> stages, size_t row_dims) const;

 private:
  lang::ModuleBuilder& module_;
  CostModel costs_;
  int lanes_;
  bool bf16_pairs_;
};

/// How many threads `cycles` keep busy.
Index threads_for(const Index& cycles, int64_t cycles_per_thread = kCyclesPerThread);

}  // namespace cinter::hlir
