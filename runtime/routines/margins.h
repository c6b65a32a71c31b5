#pragma once

#include "runtime/call/abi.h"

namespace cinter::runtime {
extern "C" {

/// Sets the elements around a box. Buffers: the tensor. Integers: the bytes of an element, its
/// bits, a count of dims, and for each of them, outermost first: its stride, its length, and where
/// the box begins and ends in it.
void cinter_fill_margins(Frame* frame, void* const* buffers, const int64_t* integers);
}
}  // namespace cinter::runtime
