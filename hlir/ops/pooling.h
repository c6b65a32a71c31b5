// Pooling over the spatial dims of [batch, channels, spatial...].
#pragma once

#include "hlir/ops/windows.h"

namespace cinter::hlir {

enum class Pooling { max, average };

/// Padding never wins. NaN does.
Value max_pool(const Value& x, const Shape& taps, const Window& window);
/// For each window, the element of `labels` (int64, in the shape of x) at its first maximum.
Value max_pool_labels(const Value& x, const Value& labels, const Shape& taps, const Window& window);

/// If `exclusive`, padding is not counted. What reaches past the padding never is.
Value average_pool(const Value& x, const Shape& taps, const Window& window, bool exclusive);
Value sum_pool(const Value& x, const Shape& taps, const Window& window);

/// The spatial dims become 1.
Value global_pool(Pooling kind, const Value& x);
/// The spatial dims become `sizes`. Window `i` of `m` over `n` elements runs from
/// `floor(i * n / m)` to `ceil((i + 1) * n / m)`.
Value adaptive_pool(Pooling kind, const Value& x, const Ints& sizes);

}  // namespace cinter::hlir
