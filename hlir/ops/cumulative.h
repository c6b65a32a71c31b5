#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// The running sums or products along `axis`. Each includes its own element, unless `exclusive`.
Value running_total(Combine combine, const Value& x, int64_t axis, Direction direction,
                    bool exclusive = false);

}  // namespace cinter::hlir
