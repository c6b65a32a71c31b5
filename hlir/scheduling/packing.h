#pragma once

#include "hlir/scheduling/cost.h"

namespace cinter::hlir {

/// Makes a stage read its vector operands from panels, laid out in the order in which the tile uses
/// them. Constants are packed now. Returns the stages that pack other operands in each run, which
/// it adds only if `may_copy`.
std::vector<lang::Stage> pack_operands(lang::Stage& stage, const Tiling& tiling,
                                       lang::ModuleBuilder& module, bool may_copy);

}  // namespace cinter::hlir
