// Gives each stage its best plan, and applies it.
#pragma once

#include "hlir/memory/places.h"
#include "hlir/scheduling/cost.h"

namespace cinter::hlir {

/// Scheduled stages, the cycles that they take, and how they came to be so.
struct Work {
  lang::Nest nest;
  Index cycles;
  std::vector<Decision> decisions;

  void add(const Work& more);
};

class Scheduler {
 public:
  Scheduler(const runtime::Target& target, Places& places, TunedPlans plans = {})
      : target_(target), places_(places), plans_(std::move(plans)) {}

  const runtime::Target& target() const { return target_; }
  /// Of float32.
  int lanes() const { return target_.vector_bytes() / 4; }

  /// The order of dims in memory that suits the stage which fills them, outermost first.
  std::vector<int> layout_for(Stage stage) const;

  /// The cycles are of one pass inside the fixed loops.
  Work schedule(Site site) const;
  /// The parameters are those of a `Site`.
  Work schedule(Stage stage, size_t fixed = 0,
                std::optional<int64_t> cycles_per_thread = kCosts.cycles_per_thread) const {
    return schedule(
        {.stage = std::move(stage), .fixed = fixed, .cycles_per_thread = cycles_per_thread});
  }

  /// Whether a stage reduces along contiguous memory, as softmax and the norms do.
  bool reduces_fibres(Stage stage) const;

  /// Runs all stages on a few fibres before the next, with the last as the only result. A fibre is
  /// what lies at one point of the first `outer_dims` loops.
  Work schedule_by_fibres(std::vector<Stage> stages, size_t outer_dims) const;

 private:
  /// Fills in the site's constants.
  Decision decide(Site site) const;

  runtime::Target target_;
  Places& places_;
  TunedPlans plans_;
};

}  // namespace cinter::hlir
