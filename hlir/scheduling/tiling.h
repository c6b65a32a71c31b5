// The shape of a stage's register tile.
#pragma once

#include "lang/loops/module.h"
#include "runtime/machine/cpu.h"

namespace cinter::hlir {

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

// These complete a tiling whose lanes are chosen, among the loops after the first `fixed`.
void shape_reduction_tile(const lang::Stage& stage, size_t fixed, const runtime::Target& target,
                          Tiling& tiling);
void shape_map_tile(const lang::Stage& stage, size_t fixed, const runtime::Target& target,
                    const lang::ModuleBuilder& module, Tiling& tiling);

}  // namespace cinter::hlir
