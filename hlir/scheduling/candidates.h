#pragma once

#include "hlir/scheduling/plan.h"

namespace cinter::hlir {

/// The `most` plans of the lowest `cost`, the best first. There is always one.
std::vector<Plan> candidates(const Site& site, const runtime::Target& target, size_t most);

/// Those that are worth timing, the default first: the best candidates, and each choice of the best
/// one turned round.
std::vector<Plan> alternatives(const Site& site, const runtime::Target& target);

/// Names that are the same in every process: for all that planning reads in a site, and for all
/// that is chosen in a plan.
std::string subject_of(const Site& site);
std::string describe(const Plan& plan, const Site& site);

/// The stage, its plan and the best of the others, in three lines.
std::string explain(const Decision& decision, const runtime::Target& target);

/// For each choice of vector lanes, its `most` best tiles. Of equally costly ones, the earlier is
/// to be preferred.
std::vector<Tiling> tilings(const Site& site, const runtime::Target& target, size_t most);

}  // namespace cinter::hlir
