// The two 16-bit float formats, in software.
#pragma once

#include "cinter/dtype.h"

namespace cinter::runtime {

/// The bits of the f16 or bf16 nearest to `value`, ties to even. Denormals are kept.
uint16_t to_half(double value, DType format);

double from_half(uint16_t bits, DType format);

}  // namespace cinter::runtime
