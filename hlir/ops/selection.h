// Operators that pick some of their data, so that each run decides the size of the result.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// The row-major positions of the elements that are not zero, as an int64 vector.
Value flat_nonzero(const Value& x);
/// Their coordinates, as [count, rank].
Value nonzero(const Value& x);

/// The slices along `axis` for which the vector `keep` is true. It may be shorter than the axis.
Value compress(const Value& x, const Value& keep, int64_t axis);

struct Unique {
  Value values;
  /// For each of those, where it first occurs. For each slice of x, which of them it is.
  Value first, inverse;
  Value counts;
};
/// The distinct slices along `axis`, ascending or else as they first occur. All NaNs count as one.
Unique unique(const Value& x, int64_t axis, bool sorted);

/// For each image and class, picks up to `most` boxes by their scores, which must exceed
/// `least_score`, and skips those whose intersection over union with a pick exceeds `overlap`.
/// `boxes` is [images, boxes, 4], as two opposite corners, and `scores` is [images, classes,
/// boxes]. The limits are scalars. Returns rows of image, class and box.
Value non_max_suppression(const Value& boxes, const Value& scores, const Dim& most,
                          const Value& overlap, const Value& least_score);

}  // namespace cinter::hlir
