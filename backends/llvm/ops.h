// Scalar operations and dot instructions as IR. Each works on one element or on a vector of them.
#pragma once

#include "backends/llvm/builder.h"
#include "lang/expr/dot_instructions.h"

namespace cinter::backends {

/// `from` is the dtype of the last operand, and `to` that of the result.
Value* emit_op(Builder& b, lang::ScalarOp op, IrValues operands, DType from, DType to);

Value* emit_cast(Builder& b, Value* x, DType from, DType to);

struct InlineMath {
  /// Null if there is no inline form.
  Value* value = nullptr;
  /// The rare lanes that it does not cover, if there can be any.
  Value* exceptions = nullptr;
};

/// `op` on float32 without a call.
InlineMath emit_inline_math(Builder& b, lang::ScalarOp op, const IrValues& operands);

/// VCVTNE2PS2BF16 on up to 32 floats, or on one. A target without it gets the same bits.
Value* narrow_to_bf16(Builder& b, Value* x);

/// The new sums. `left` and `right` are words of terms: one for each lane of `sums`, or one for
/// all.
Value* emit_dot(Builder& b, const lang::DotInstruction& dot, Value* sums, Value* left,
                Value* right);

}  // namespace cinter::backends
