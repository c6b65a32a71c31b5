// Estimates that decide vector axes and threads. Costs are in cycles of one core.
#pragma once

#include "hlir/scheduling/measures.h"
#include "hlir/scheduling/tiling.h"

namespace cinter::hlir {

/// The work that pays for one more thread. In the `threads/fc` benchmarks, two start to win at
/// twice this.
constexpr int64_t kCyclesPerThread = 8000;
/// The same for each barrier in a step of a scan, from the `threads/gru` benchmarks.
constexpr int64_t kStepCyclesPerThread = 2000;

/// From the `crossover` benchmarks. With constant weights, which it packs, generated code is at
/// least as fast as oneDNN at every size. With a variable right operand, oneDNN draws level from
/// this many rows on, once that operand has this many elements.
constexpr int64_t kOneDnnRows = 256;
constexpr int64_t kOneDnnOperandElements = 32768;

class CostModel {
 public:
  CostModel(const runtime::Target& target, const lang::ModuleBuilder& module)
      : target_(target), module_(module) {}

  /// Among the loops after the first `fixed`. With `any_layout`, the result's memory will be laid
  /// out to suit.
  Tiling choose(const lang::Stage& stage, size_t fixed, bool any_layout = false) const;

  /// The work that threads could share, in one pass over the loops after the first `fixed`. It
  /// mentions only sizes.
  Index cycles(const lang::Stage& stage, size_t fixed, const Tiling& tiling) const;

  /// How many rows of this many elements a group of stages should take at a time.
  int64_t rows_per_block(double row_length) const;

 private:
  double cost_per_point(const lang::Stage& stage, size_t fixed, const lang::Axis* lanes, int width,
                        bool any_layout) const;
  double load_cost(const lang::Stage& stage, size_t fixed, const lang::Load& load,
                   const lang::Axis& lanes, int width, bool in_reduction) const;

  runtime::Target target_;
  const lang::ModuleBuilder& module_;
};

/// Whether a few readers do better to repeat this stage's work than to wait for a pass that stores
/// it: one plain operation on one operand of its size.
bool is_cheaper_than_a_pass(const lang::Stage& stage);

/// From this much `reuse_of` on, it pays to copy a strided operand into panels in each run.
constexpr double kReuseWorthACopy = 8;

}  // namespace cinter::hlir
