#pragma once

#include "lang/stage.h"

namespace cinter::hlir {

/// For stages that share their first `shared` loops. Those that mostly move memory would take turns
/// with the one that mostly computes, so `host` asks for what the next iteration reads and writes.
void prefetch_next_iteration(lang::Nest& nest, size_t shared, size_t host);

}  // namespace cinter::hlir
