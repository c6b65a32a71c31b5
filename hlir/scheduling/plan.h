// How a stage will run, as plain data. `candidates` lists plans, `cost` rates them, and `apply`
// turns one into schedule commands.
#pragma once

#include "hlir/scheduling/cost_table.h"
#include "hlir/scheduling/measures.h"
#include "lang/expr/dot_instructions.h"

namespace cinter::hlir {

/// A stage, and all that its surroundings allow.
struct Site {
  Stage stage;
  /// So many outer loops hold other stages too, and stay as they are.
  size_t fixed = 0;
  /// The buffers among its operands that hold constants.
  std::vector<Buffer> constants = {};
  /// The work that pays for a thread. Without it, the stage stays on one.
  std::optional<int64_t> cycles_per_thread = std::nullopt;
  bool may_pack = true;
  /// The result's memory will be laid out to suit the plan.
  bool any_layout = false;
  /// In a chain: the count of rows in the band, if the stage runs over them, and the buffers that
  /// are filled inside the fixed loops. All others are complete before those start.
  std::optional<Index> band = std::nullopt;
  std::vector<Buffer> locals = {};

  /// Whether a stage before this one could copy that operand.
  bool can_copy(const lang::Load& operand) const {
    if (is_step(stage)) return !changes_with_time(stage, operand);
    return fixed == 0 || (band && !contains(locals, operand.buffer));
  }

  const Axis& axis(std::optional<size_t> depth) const { return stage.loops[*depth].axis; }
};

/// How a stage's innermost work uses the registers. Loops are named by their depth.
struct Tiling {
  /// The loop in the vector lanes.
  std::optional<size_t> lanes;
  /// Without one: whether the reductions run in the lanes instead.
  bool vector_reductions = false;
  /// Lanes per vector, and vectors side by side.
  int width = 1;
  int vectors = 1;
  /// The loop whose iterations share the tile's vector loads or transpose them, and how many do.
  std::optional<size_t> tiers;
  int height = 1;
  /// All panels stay in cache, so the loop over them goes inside.
  bool panels_inside = false;
  /// If not 0, a long sum goes in blocks of so many terms, for one band of rows at a time.
  int64_t terms_per_block = 0;
  /// Its time over that of the best tile with the same lanes.
  double slowdown = 1;

  int64_t columns() const { return int64_t{width} * vectors; }
  bool operator==(const Tiling&) const = default;
};

/// An operand that is read from panels, laid out in the order in which the tile uses them.
struct PackedOperand {
  /// Its place in `reads_of`.
  size_t read;
  /// Otherwise it is a constant, and packed while compiling.
  bool in_each_run;
  /// The terms that the dot instruction takes at once lie side by side.
  bool in_groups = false;
};

struct Plan {
  Tiling tiling;
  std::vector<PackedOperand> packing = {};
  /// Null for plain multiply-adds.
  const lang::DotInstruction* dot = nullptr;
  bool parallel = false;
  /// Each panel of the weights is asked for while the one before it is in use.
  bool prefetches = false;
};

/// The plans that a tuning asks for, as `describe` writes them, by `subject_of` their site.
using TunedPlans = std::map<std::string, std::string>;

struct Decision {
  Site site;
  Plan plan;
};

}  // namespace cinter::hlir
