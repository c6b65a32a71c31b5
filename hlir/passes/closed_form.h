#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// The elements of an integer `x` as an index over its coordinates, if it is an iota, or a constant
/// whose elements grow evenly along each dim, or a view of either.
std::optional<Index> closed_form(const Value& x);

}  // namespace cinter::hlir
