// Reading a value while the graph is still being built, for operands that are really attributes.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// The elements of a small integer or boolean tensor, if they follow from constants and sizes
/// alone. A comparison of sizes is decided, and so may leave a guard.
std::optional<Indices> symbolic_elements(const Value& x);

/// Whether it is computed from the elements of an input, or from a computed size.
bool depends_on_data(const Value& x);
/// The same, or from an open size.
bool varies(const Value& x);

/// The elements of a small integer tensor, with computed sizes for those that have no formula.
Indices computed_indices(const Value& x);
/// The same for sizes. A run fails if a computed one is negative or over the size limit.
Indices computed_sizes(const Value& x);

// The rest answer from the trace's sample where they must: sizes are specialised, and what depends
// on data becomes a premise.

Tensor known_tensor(const Value& x);
Ints known_integers(const Value& x);

/// The elements, which stay symbolic if they can.
Indices known_indices(const Value& x);
/// The same for sizes and axes. Only these say so little of the data that the cache may hold them.
Indices known_sizes(const Value& x);

/// For `specialise`.
int64_t sampled_size(const Index& computed);

/// The truth of a condition of one element, if constants, sizes and small integer inputs decide it,
/// such as a flag or a sample rate. The graph is then valid only where it comes out the same.
std::optional<bool> known_condition(const Value& condition);
/// The same whatever decides it.
bool sampled_condition(const Value& condition);

}  // namespace cinter::hlir
