// From a plan to the commands that users of `lang` have. Nothing is decided here.
#pragma once

#include "cinter/lang/schedule.h"
#include "hlir/memory/places.h"
#include "hlir/scheduling/plan.h"

namespace cinter::hlir {

/// The site's stage with its loops scheduled, after those that pack its operands.
lang::Nest apply(const Plan& plan, const Site& site, Places& places);

/// For a stage of a larger schedule. Returns the loops around its tile, outermost first.
std::vector<Axis> build_tile(lang::Schedule& schedule, const Buffer& buffer, size_t fixed,
                             const Plan& plan);

/// Shares as many of the first `loops` among threads as it takes to divide the work evenly.
void run_in_parallel(lang::Schedule& schedule, const Buffer& buffer, std::span<const Axis> loops);

}  // namespace cinter::hlir
