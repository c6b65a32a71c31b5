// The two instructions of AVX-512 bf16. Under `Target::emulate_bf16`, each is a call to an IR
// function that follows the instruction reference bit for bit.
#pragma once

#include "backends/llvm/builder.h"

namespace cinter::backends {

/// The fewest lanes that `dot_pairs` takes.
constexpr int kMinPairLanes = 4;

/// VDPBF16PS: adds to each float the two products of the bf16 pairs in the words of `x` and `y`.
llvm::Value* dot_pairs(Builder& b, llvm::Value* sums, llvm::Value* x, llvm::Value* y);

/// VCVTNE2PS2BF16 on up to 32 floats, or on one.
llvm::Value* narrow_to_bf16(Builder& b, llvm::Value* x);

}  // namespace cinter::backends
