// The ways to put a stage in registers.
#pragma once

#include "hlir/scheduling/plan.h"

namespace cinter::hlir {

/// For each choice of vector lanes, its `most` best tiles. Of equally costly ones, the earlier is
/// to be preferred.
std::vector<Tiling> tilings(const Site& site, const runtime::Target& target, size_t most);

}  // namespace cinter::hlir
