#pragma once

#include "runtime/call/abi.h"

namespace cinter::runtime {

/// The complex numbers of room that `cinter_fourier` needs for each point.
constexpr int64_t kFourierRoom = 11;

extern "C" {

/// The Fourier transform for a length that only a run knows, not scaled. Buffers, all of complex
/// float64: the rows, their transforms, and room. Integers: rows, length, whether inverse.
void cinter_fourier(Frame* frame, void* const* buffers, const int64_t* integers);
}
}  // namespace cinter::runtime
