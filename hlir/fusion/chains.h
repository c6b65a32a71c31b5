// Fusing stages of which each needs only the same rows of those before it.
#pragma once

#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

/// Makes a `Chain` of the stages around a value that is large and soon used: the scores of
/// attention, the tiles of Winograd's method, the passes of an FFT, or the result of a depthwise
/// convolution. Other products stay apart, since with few rows only their columns can be shared
/// among threads.
void find_chains(std::vector<Task>& tasks, const Places& places, const runtime::Target& target);

}  // namespace cinter::hlir
