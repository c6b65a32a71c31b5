// Choosing the axes that a stage iterates over, before it is tiled.
#pragma once

#include "hlir/scheduling/measures.h"

namespace cinter::hlir {

/// Rewrites the loops after the first `fixed`, and the reductions, so that addresses are as simple
/// as they can be: an axis that a reshape divides is split, and axes that lie end to end in every
/// buffer are merged. The loops end up in the order of the result's memory.
void simplify_iteration(Stage& stage, size_t fixed);

/// Only splits, for a stage whose result has no layout yet.
void split_divided_loops(Stage& stage, size_t fixed);

/// For a stage that reads a buffer of tiles. Loops that its subscripts divide are split, with a
/// guard where they do not divide evenly, and those that make up one subscript become one loop.
void iterate_like(Stage& stage, const Buffer& tiles);

/// Only the reductions. Long float sums are also cut into blocks, so that they do not stall.
void simplify_reductions(Stage& stage);

/// Rebuilds a stage's values from the leaves up. `replace` sees each inner node with its rebuilt
/// operands. A reduction or a check that it does not replace stays as it was.
using NodeRewrite = std::function<std::optional<Expr>(const Expr&, std::span<const Expr>)>;
void rebuild_values(Stage& stage, const NodeRewrite& replace);

}  // namespace cinter::hlir
