// Padding: a scatter of one box into a uniform background.
#pragma once

#include "hlir/fusion/tasks.h"
#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// Where the box starts in each dim, if `x` is such a scatter.
std::optional<Indices> padding_of(const Value& x);

/// The call that writes the background of `x`, only where it shows. Unlike a stage for all of it,
/// that needs no code and no second pass.
RoutineCall fill_margins(const Value& x, const Buffer& buffer);

}  // namespace cinter::hlir
