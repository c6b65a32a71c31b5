// The operations on single elements, and what they mean.
#pragma once

#include <span>

#include "cinter/lang/expr.h"

namespace cinter::lang {

/// None of these traps. The half floats and the tiny types take part only in `cast`, `bitcast` and
/// `select`.
enum class ScalarOp : uint8_t {
  // clang-format off
  // Any number. `div` and `rem` round toward zero; an integer divisor of 0 gives 0.
  add, sub, mul, div, rem, neg, abs,
  // Numbers and booleans. `min` and `max` pass NaN on.
  min, max, eq, ne, lt, le,
  // Integers and booleans.
  bit_and, bit_or, bit_xor, bit_not,
  // Integers. `shr` keeps the sign of signed ones. A count past the width shifts every bit out.
  shl, shr, clz, popcount,
  // Floats, named as in C. `rint` rounds ties to even and `round` away from zero.
  sqrt, cbrt, exp, expm1, log, log1p, log2, log10, sigmoid, erf, floor, ceil, trunc, rint, round,
  sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, pow, atan2,
  // float32 to bf16 as x86 converts it: like `cast`, but denormals become zero.
  narrow,
  // `cast` and `bitcast` are told their result's dtype.
  select, cast, bitcast,
  // clang-format on
};

/// Whether it takes many instructions, as exp does.
constexpr bool is_costly(ScalarOp op) { return op >= ScalarOp::sqrt && op < ScalarOp::select; }

std::string_view name_of(ScalarOp op);
std::string_view name_of(Combine combine);

/// The result's dtype. Throws `ShapeError` if `op` does not take such operands.
DType result_of(ScalarOp op, std::span<const DType> operands, DType cast_to);

/// The meaning of `op`, computed in float64 or int64 and then converted to `result`.
Scalar evaluate(ScalarOp op, std::span<const Scalar> operands, DType result);

ScalarOp op_of(Combine combine);
/// The result of combining nothing.
Scalar identity_of(Combine combine, DType dtype);

}  // namespace cinter::lang
