// How the gradient of a node's results comes back to its operands. What each operand gets is its
// share, which is absent or left off where it is zero.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

inline Value zeros_like(const Value& x) { return zeros(x.shape(), x.dtype()); }

/// For a primitive of one result, whose gradient is `g`.
Values primitive_shares(const NodePtr& node, const Value& g);

/// For a scan. `seeds` has the gradient of each result, or nothing where that is zero.
Values shares_through_time(const NodePtr& node, const Values& seeds);

/// For a view that only transposes, broadcasts and slices one dim. Absent for other views.
Value share_of_window(const Value& view, const Value& g);

/// `a + b`. The shares of slices that do not overlap are joined instead.
Value add_shares(const Value& a, const Value& b);

}  // namespace cinter::hlir
