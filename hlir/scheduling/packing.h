// Laying operands out for a tile, and sums for its dot instruction.
#pragma once

#include "hlir/memory/places.h"
#include "hlir/scheduling/plan.h"

namespace cinter::hlir {

/// The instruction for integers that would sum the stage's products with the tiling's lanes, or
/// null. Without one they are several times slower, so tiles are chosen with it in mind.
const lang::DotInstruction* integer_dot(const Site& site, const Tiling& tiling,
                                        const runtime::Target& target);

/// Gives a plan the packing and the dot instruction that its tiling calls for.
void plan_operands(Plan& plan, const Site& site, const runtime::Target& target);

/// The stages that pack operands in each run, and then the site's, which reads from the panels.
/// Constants are packed now. Panels that are filled inside the fixed loops are locals.
lang::Nest pack_operands(const Plan& plan, const Site& site, Places& places);

}  // namespace cinter::hlir
