// Matrix products whose panels outgrow L2. They go in blocks, as in BLIS: a band of rows by a block
// of terms is copied and stays in L2, while the blocks of one panel after another pass through L1.
#pragma once

#include "hlir/scheduling/plan.h"

namespace cinter::hlir {

/// 0 unless the stage is one product of matrices that is long enough for several blocks.
int64_t terms_per_block(const Plan& plan, const Site& site, const runtime::Target& target);

/// For the site's stage, which reads from panels.
lang::Nest sum_in_blocks(const Stage& stage, const Plan& plan, const Site& site);

}  // namespace cinter::hlir
