#pragma once

#include "hlir/scheduling/plan.h"

namespace cinter::hlir {

/// The `most` plans of the lowest `cost`, the best first. There is always one.
std::vector<Plan> candidates(const Site& site, const runtime::Target& target, size_t most);

/// The stage, its plan and the best of the others, in three lines.
std::string explain(const Decision& decision, const runtime::Target& target);

/// For each choice of vector lanes, its `most` best tiles. Of equally costly ones, the earlier is
/// to be preferred.
std::vector<Tiling> tilings(const Site& site, const runtime::Target& target, size_t most);

}  // namespace cinter::hlir
