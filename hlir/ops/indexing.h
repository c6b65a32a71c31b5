// Reading and writing at positions that data decides.
#pragma once

#include "hlir/ops/elementwise.h"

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

/// The opposite of `take_along`: a copy of x with `updates[i]` at `i with positions[i] at axis`.
Value put_along(const Value& x, const Value& updates, const Value& positions, int64_t axis,
                std::optional<Combine> combine = std::nullopt);

/// Each row of `indices`, [..., k], picks a slice by the `k` dims of x after the `batch_dims` that
/// both share. Negative indices count from the end, and one out of range fails the run.
Value gather_nd(const Value& x, const Value& indices, int64_t batch_dims = 0);
/// A copy of x in which the slices that `gather_nd` picks are replaced by, or combined with,
/// `updates`.
Value scatter_nd(const Value& x, const Value& indices, const Value& updates,
                 std::optional<Combine> combine = std::nullopt);

/// Inserts a dim of `depth` at `axis`, with `on` at each index and `off` elsewhere, which are
/// scalars. An index outside [0, depth) selects nothing.
Value one_hot(const Value& indices, const Dim& depth, int64_t axis, const Value& on,
              const Value& off);

/// A copy of x with `updates[i]` at `function(i)`, which must be inside x and never the same twice.
Value overwrite(const Value& x, const Value& updates,
                const std::function<Indices(Indices)>& function);

/// The scatter primitive, with f16 and bf16 combined in float32.
Value scatter(const Value& x, const Value& updates, const Values& positions, Scatter how);

/// The rows of `table` for `ids`, with zeros for `padding_index`. -1 stands for none.
Value embedding(const Value& table, const Value& ids, int64_t padding_index = -1);

}  // namespace cinter::hlir
