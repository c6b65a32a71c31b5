#pragma once

#include "backends/llvm/builder.h"

namespace cinter::backends {

/// VCVTNE2PS2BF16 on up to 32 floats, or on one. A target without it gets the same bits.
llvm::Value* narrow_to_bf16(Builder& b, llvm::Value* x);

}  // namespace cinter::backends
