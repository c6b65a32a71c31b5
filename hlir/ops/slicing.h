// Cutting, repeating, padding and rearranging tensors. Sizes and bounds may be symbolic.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// Python's `start:end:step` along an axis. Negative bounds count from the end, and all are
/// clamped, so any int64 is a valid bound.
struct Slice {
  int64_t axis;
  Index start, end;
  int64_t step = 1;
};

Value slice(const Value& x, const std::vector<Slice>& slices);
/// A copy of x in which that slice is replaced by `updates`, which is broadcast to it.
Value slice_assign(const Value& x, const Value& updates, const std::vector<Slice>& slices);

/// Parts of these lengths, which must add up to the axis.
Values split_into(const Value& x, int64_t axis, const Indices& lengths);
Value reverse(const Value& x, const Ints& axes);
/// The whole of x, `times[d]` times along each dim `d`.
Value tile(const Value& x, const Indices& times);
/// Each element `times` times in a row.
Value repeat(const Value& x, int64_t axis, const Index& times);

/// What is added to the two ends of a dim. A negative amount is cut off.
struct Margin {
  Index before, after;
};
using Margins = std::vector<Margin>;

/// Where the elements beyond an end come from. `reflect` does not repeat the end itself.
enum class Border { reflect, edge, wrap };

/// There is a margin for each dim. `value` is a number or has one element.
Value pad(const Value& x, const Margins& margins, const Operand& value = 0);
Value pad_from_border(const Value& x, const Margins& margins, Border border);

// Triangles of matrices, and blocks of images.

/// How far each element of the last two dims is above the main diagonal.
Value diagonal_number(const Value& x);

/// Zeros all but the diagonal with that number and what is above it or, if not `upper`, below it.
Value triangle(const Value& x, const Operand& diagonal, bool upper);

/// Moves channels of [batch, channels, height, width] into squares of `block` by `block` pixels.
/// The channels of one square are neighbours if `interleaved`, and otherwise evenly spread.
Value depth_to_space(const Value& x, int64_t block, bool interleaved);
/// The opposite, with the channels spread.
Value space_to_depth(const Value& x, int64_t block);

}  // namespace cinter::hlir
