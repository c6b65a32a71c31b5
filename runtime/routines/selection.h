// Routines that pick some of their data, so that only they know the size of the result.
#pragma once

#include "runtime/call/abi.h"

namespace cinter::runtime {
extern "C" {

/// Buffers: booleans, the positions of the true ones, and their count. Integers: the length.
void cinter_find_true(Frame* frame, void* const* buffers, const int64_t* integers);

/// Non-maximum suppression in float32, for each image and class, best score first.
/// Buffers: boxes as [images, boxes, 4] of low and high corners, scores as [images, classes,
/// boxes], the largest overlap and the score to exceed; then the picks as rows of image, class and
/// box, their count, and room for a position of each box. Integers: images, classes, boxes, and the
/// most picks for one class.
void cinter_suppress_boxes(Frame* frame, void* const* buffers, const int64_t* integers);
}
}  // namespace cinter::runtime
