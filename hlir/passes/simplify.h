// Passes that hold for any graph. None changes a result: there is no algebra on floats here.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// Computes what depends on constants alone, unless the result would be much larger than they are.
/// Views of constants stay views, because lowering packs weights straight through them.
Graph fold_constants(Graph graph);

/// Composes views, and turns gathers and scatters at evenly spaced constant positions into index
/// maps.
Graph simplify_index_maps(Graph graph);

/// Makes equal primitives of equal operands one node.
Graph share_common_subexpressions(Graph graph);

/// Takes rows that are scattered and then gathered again straight from their source. The positions
/// must be one node, so this follows `share_common_subexpressions`.
Graph skip_round_trips(Graph graph);

/// Lets nested updates of an input's parts, as a streaming model's caches get, go straight into one
/// copy of it, and reads what they leave alone from the input. It is not for the bodies of loops,
/// whose states need no copy at all.
Graph update_inputs_directly(Graph graph);

/// Lets all readers of a value that one of them pads read the padded form, which spares a copy.
Graph store_only_padded(Graph graph);

/// Computes for all rows at once, before a scan, the products that depend on no state. This turns a
/// recurrent layer's input projection into one matrix product.
Graph hoist_from_scans(Graph graph);

/// Turns an embedding times a weight into a lookup in their product, where that table is small,
/// and one-hot rows times a weight into a lookup in that weight.
Graph fold_products_into_tables(Graph graph);

/// Replaces a scan of one step, as in a streaming model, by its body.
Graph inline_single_steps(Graph graph);

/// The elements of an integer `x` as an index over its coordinates, if it is an iota, or a constant
/// whose elements grow evenly along each dim, or a view of either.
std::optional<Index> closed_form(const Value& x);

}  // namespace cinter::hlir
