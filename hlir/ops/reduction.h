// Reductions and ordering. f16 and bf16 accumulate in float32.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// Over exactly these axes, so none leaves x as it is.
Value reduce(Combine combine, const Value& x, const Ints& axes, bool keep_dims = false);
Value mean(const Value& x, const Ints& axes, bool keep_dims = false);
/// 0 to rank - 1.
Ints all_axes(const Value& x);

/// The int64 position of the largest or smallest element, which is a NaN if there is one.
Value arg_extreme(Combine min_or_max, const Value& x, int64_t axis, bool keep_dims = false,
                  bool last_of_ties = false);

/// The int64 positions that sort `axis`, stably and with NaN as the largest.
Value argsort(const Value& x, int64_t axis, bool descending);
Value sort(const Value& x, int64_t axis, bool descending);

struct TopK {
  Value values, positions;
};
/// The `k` largest or smallest along `axis`, best first. Of equal ones, the earlier comes first.
TopK top_k(const Value& x, const Dim& k, int64_t axis, bool largest);

}  // namespace cinter::hlir
