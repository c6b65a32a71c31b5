// Triangles of matrices, and blocks of images.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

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
