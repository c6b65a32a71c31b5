// Operators that users write as tensor expressions.
#pragma once

#include "cinter/custom_op.h"
#include "hlir/graph/graph.h"
#include "lang/commands/definitions.h"

namespace cinter::hlir {

/// A named op, which expands to the primitives that say what its expressions do. One with a
/// schedule is not expanded for lowering, but runs in its own loops.
struct Custom {
  /// With an input for each operand, and an output for each result.
  lang::Definitions definitions;
  /// Those loops as text. Empty if it has no schedule.
  std::string loops;

  std::string name() const { return definitions.name; }
  Values expand(const Values& operands) const;
};

Values custom(const CustomOp& op, const Values& operands);

/// Null unless `x` is a result of one that has a schedule.
inline const Custom* scheduled_op(const Value& x) {
  const auto* op = named<Custom>(x);
  return op != nullptr && !op->loops.empty() ? op : nullptr;
}

}  // namespace cinter::hlir
