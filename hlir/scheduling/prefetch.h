#pragma once

#include "hlir/scheduling/plan.h"

namespace cinter::hlir {

/// For stages that share their first `shared` loops. Those that mostly move memory would take turns
/// with the one that mostly computes, so `host` asks for what the next iteration reads and writes.
void prefetch_next_iteration(lang::Nest& nest, size_t shared, size_t host);

/// For a product that reads its weights panel by panel, from beyond L2. The first tile of each
/// panel would wait for memory, and the others leave it idle. So those ask for the next panel, each
/// for a part.
void prefetch_next_panel(Stage& stage, const Tiling& tiling);

/// For a stage whose reads and writes are too scattered for the hardware to foresee. `lead` is a
/// symbol in their subscripts: the stage gets 0 for it, and asks for what lies at `distance`.
void prefetch_ahead(Stage& stage, const Index& lead, const Index& distance);

}  // namespace cinter::hlir
