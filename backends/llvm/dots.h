#pragma once

#include "backends/llvm/builder.h"
#include "lang/expr/dot_instructions.h"

namespace cinter::backends {

/// The new sums. `left` and `right` are 32-bit words: one for each lane of `sums`, or one for all.
Value* emit_dot(Builder& b, const lang::DotInstruction& dot, Value* sums, Value* left,
                Value* right);

}  // namespace cinter::backends
