// Running a function that knows nothing of batches on a whole batch.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// Traces `function` once, over the arguments without their dim 0, which they share. Each primitive
/// then gets that dim, so row `b` of a result is the function of row `b` of the arguments.
Values for_each_row(const Values& arguments, const std::function<Values(const Values&)>& function);

}  // namespace cinter::hlir
