// Reading and writing at positions that data decides.
#pragma once

#include "hlir/graph.h"

namespace cinter::hlir {

/// `indices` as int64 positions below `size`. Any other fails the run.
Value checked_positions(const Value& indices, const Dim& size, bool negative_wraps);

/// Replaces `axis` by the dims of `positions`, which must be int64 and in range.
Value take(const Value& x, const Value& positions, int64_t axis);

/// `result[i] = x[i with positions[i] at axis]`. The positions must be int64 and in range.
Value take_along(const Value& x, const Value& positions, int64_t axis);

/// A copy of x in which slice `positions[j]` along `axis` is replaced by, or combined with, slice
/// `j` of `updates`. The positions must be int64 and in range. `unique` promises that none repeats.
Value put(const Value& x, const Value& updates, const Value& positions, int64_t axis,
          std::optional<Combine> combine = std::nullopt, bool unique = false);

/// A copy of x with `updates[i]` at `function(i)`, which must be inside x and never the same twice.
Value overwrite(const Value& x, const Value& updates,
                const std::function<Indices(Indices)>& function);

/// The scatter primitive, with f16 and bf16 combined in float32.
Value scatter(const Value& x, const Value& updates, const Values& positions, Scatter how);

/// The rows of `table` for `ids`, with zeros for `padding_index`. -1 stands for none.
Value embedding(const Value& table, const Value& ids, int64_t padding_index = -1);

}  // namespace cinter::hlir
