#include "backends/llvm/ops.h"

namespace cinter::backends {
namespace {

using lang::ScalarOp;

/// Calls the C library's function of the same name, lane by lane.
Value* call_libm(Builder& b, ScalarOp op, const IrValues& operands, DType dtype) {
  const std::string name = fmt::format("{}{}", name_of(op), dtype == DType::f32 ? "f" : "");
  const auto call = [&](const IrValues& arguments) {
    return b.call_external(name, b.register_type(dtype), arguments);
  };
  const int lanes = Builder::lanes_in(operands[0]);
  if (lanes == 1) return call(operands);
  return b.loop(b.integer(0), b.integer(lanes), 1, {operands[0]}, [&](Value* lane, IrValues done) {
    Value* result =
        call(transformed(operands, [&](Value* x) { return b.CreateExtractElement(x, lane); }));
    return IrValues{b.CreateInsertElement(done[0], result, lane)};
  })[0];
}

/// Null if there is no inline form. A lane's result does not depend on the other lanes.
Value* float32_function(Builder& b, ScalarOp op, const IrValues& operands) {
  const InlineMath result = emit_inline_math(b, op, operands);
  if (result.exceptions == nullptr) return result.value;
  const auto mend = [&] {
    Value* exact = call_libm(b, op, operands, DType::f32);
    return IrValues{b.CreateSelect(result.exceptions, exact, result.value)};
  };
  Value* any = b.CreateIsNotNull(
      b.CreateBitCast(result.exceptions, b.getIntNTy(Builder::lanes_in(result.value))));
  return b.choose(any, mend, [&] { return IrValues{result.value}; })[0];
}

/// x86's own min and max return their second operand if either is NaN.
Value* float_extreme(Builder& b, bool largest, Value* x, Value* y) {
  if (llvm::isa<llvm::Constant>(y)) std::swap(x, y);
  Value* chosen = b.CreateSelect(largest ? b.CreateFCmpOGT(x, y) : b.CreateFCmpOLT(x, y), x, y);
  return b.CreateSelect(b.CreateFCmpUNO(x, x), x, chosen);
}

Value* float_op(Builder& b, ScalarOp op, const IrValues& operands, DType dtype) {
  Value* x = operands.front();
  Value* y = operands.back();
  switch (op) {
    case ScalarOp::add: return b.CreateFAdd(x, y);
    case ScalarOp::sub: return b.CreateFSub(x, y);
    case ScalarOp::mul: return b.CreateFMul(x, y);
    case ScalarOp::div: return b.CreateFDiv(x, y);
    case ScalarOp::rem: return b.CreateFRem(x, y);
    case ScalarOp::neg: return b.CreateFNeg(x);
    case ScalarOp::abs: return b.CreateUnaryIntrinsic(Intrinsic::fabs, x);
    case ScalarOp::min: return float_extreme(b, false, x, y);
    case ScalarOp::max: return float_extreme(b, true, x, y);
    case ScalarOp::eq: return b.CreateFCmpOEQ(x, y);
    case ScalarOp::ne: return b.CreateFCmpUNE(x, y);
    case ScalarOp::lt: return b.CreateFCmpOLT(x, y);
    case ScalarOp::le: return b.CreateFCmpOLE(x, y);
    case ScalarOp::sqrt: return b.CreateUnaryIntrinsic(Intrinsic::sqrt, x);
    case ScalarOp::floor: return b.CreateUnaryIntrinsic(Intrinsic::floor, x);
    case ScalarOp::ceil: return b.CreateUnaryIntrinsic(Intrinsic::ceil, x);
    case ScalarOp::trunc: return b.CreateUnaryIntrinsic(Intrinsic::trunc, x);
    case ScalarOp::rint: return b.CreateUnaryIntrinsic(Intrinsic::rint, x);
    case ScalarOp::round: return b.CreateUnaryIntrinsic(Intrinsic::round, x);
    default: break;
  }
  if (dtype == DType::f32) {
    if (Value* result = float32_function(b, op, operands)) return result;
  }
  if (op != ScalarOp::sigmoid) return call_libm(b, op, operands, dtype);
  Value* one = llvm::ConstantFP::get(x->getType(), 1);
  return b.CreateFDiv(one,
                      b.CreateFAdd(one, call_libm(b, ScalarOp::exp, {b.CreateFNeg(x)}, dtype)));
}

/// The instruction traps on a divisor of 0, and on the smallest integer divided by -1.
Value* integer_divide(Builder& b, bool remainder, Value* x, Value* y, bool is_signed) {
  const auto number = [&](int64_t n) { return llvm::ConstantInt::getSigned(x->getType(), n); };
  Value* by_zero = b.CreateICmpEQ(y, number(0));
  Value* by_minus_one = is_signed ? b.CreateICmpEQ(y, number(-1)) : by_zero;
  Value* safe = b.CreateSelect(b.CreateOr(by_zero, by_minus_one), number(1), y);
  if (remainder) return is_signed ? b.CreateSRem(x, safe) : b.CreateURem(x, safe);
  Value* quotient = is_signed ? b.CreateSDiv(x, safe) : b.CreateUDiv(x, safe);
  return b.CreateSelect(by_zero, number(0), b.CreateSelect(by_minus_one, b.CreateNeg(x), quotient));
}

Value* shift(Builder& b, ScalarOp op, Value* x, Value* count, bool is_signed) {
  Value* last = llvm::ConstantInt::get(x->getType(), x->getType()->getScalarSizeInBits() - 1);
  Value* within = b.CreateICmpULE(count, last);
  Value* safe = b.CreateSelect(within, count, last);
  if (op == ScalarOp::shr && is_signed) return b.CreateAShr(x, safe);
  return b.CreateSelect(within, op == ScalarOp::shl ? b.CreateShl(x, safe) : b.CreateLShr(x, safe),
                        llvm::Constant::getNullValue(x->getType()));
}

Value* integer_op(Builder& b, ScalarOp op, Value* x, Value* y, bool is_signed) {
  switch (op) {
    case ScalarOp::add: return b.CreateAdd(x, y);
    case ScalarOp::sub: return b.CreateSub(x, y);
    case ScalarOp::mul: return b.CreateMul(x, y);
    case ScalarOp::div: return integer_divide(b, false, x, y, is_signed);
    case ScalarOp::rem: return integer_divide(b, true, x, y, is_signed);
    case ScalarOp::neg: return b.CreateNeg(x);
    case ScalarOp::abs:
      return is_signed ? b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse()) : x;
    case ScalarOp::min:
      return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smin : Intrinsic::umin, x, y);
    case ScalarOp::max:
      return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smax : Intrinsic::umax, x, y);
    case ScalarOp::eq: return b.CreateICmpEQ(x, y);
    case ScalarOp::ne: return b.CreateICmpNE(x, y);
    case ScalarOp::lt: return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case ScalarOp::le: return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    case ScalarOp::bit_and: return b.CreateAnd(x, y);
    case ScalarOp::bit_or: return b.CreateOr(x, y);
    case ScalarOp::bit_xor: return b.CreateXor(x, y);
    case ScalarOp::bit_not: return b.CreateNot(x);
    case ScalarOp::clz: return b.CreateBinaryIntrinsic(Intrinsic::ctlz, x, b.getFalse());
    case ScalarOp::popcount: return b.CreateUnaryIntrinsic(Intrinsic::ctpop, x);
    default: return shift(b, op, x, y, is_signed);
  }
}

}  // namespace

Value* emit_op(Builder& b, ScalarOp op, IrValues operands, DType from, DType to) {
  b.align_lanes(operands);
  Value* x = operands.front();
  if (op == ScalarOp::select) return b.CreateSelect(x, operands[1], operands[2]);
  if (op == ScalarOp::narrow) return narrow_to_bf16(b, x);
  if (op == ScalarOp::cast) return emit_cast(b, x, from, to);
  if (op == ScalarOp::bitcast)
    return b.CreateBitCast(x, Builder::shaped_like(x, b.register_type(to)));
  if (is_float(from)) return float_op(b, op, operands, from);
  return integer_op(b, op, x, operands.back(), is_signed_integer(from));
}

}  // namespace cinter::backends
