// Estimates that decide vector axes, register tiles and threads. Costs are in cycles of one core.
#pragma once

#include "lang/module.h"
#include "runtime/cpu.h"

namespace cinter::hlir {

/// What an open size is taken to be, where a choice must be made at compile time.
constexpr double kTypicalSize = 64;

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

/// How a stage's innermost work uses the registers. Loops are named by their depth.
struct Tiling {
  /// The loop in the vector lanes.
  std::optional<size_t> lanes;
  /// Without one: whether the reductions run in the lanes instead.
  bool vector_reductions = false;
  /// Lanes per vector, and vectors side by side.
  int width = 1;
  int vectors = 1;
  /// The loop whose iterations share the tile's vector loads or transpose them, and how many of
  /// them do.
  std::optional<size_t> rows;
  int row_count = 1;
  /// All panels stay in cache, so the loop over them goes inside. Threads then write whole rows.
  bool panels_inside = false;

  int64_t columns() const { return int64_t{width} * vectors; }
};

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
  void shape_map(const lang::Stage& stage, size_t fixed, Tiling& tiling) const;
  void shape_tile(const lang::Stage& stage, size_t fixed, Tiling& tiling) const;

  runtime::Target target_;
  const lang::ModuleBuilder& module_;
};

int count_reductions(const lang::Stage& stage);

/// How many iterations of the stage's loops read the same element.
double reuse_of(const lang::Stage& stage, const lang::Load& load);
/// From this much reuse on, it pays to copy a strided operand into panels in each run.
constexpr double kReuseWorthACopy = 8;

}  // namespace cinter::hlir
