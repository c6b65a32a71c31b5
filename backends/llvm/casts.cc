// Conversions. Those of f16 and bf16 are spelled out in integer instructions, because LLVM would
// call library functions that not every libgcc has.
#include <llvm/IR/IntrinsicsX86.h>

#include "backends/llvm/ops.h"

namespace cinter::backends {
namespace {

/// Conversions of one value, or of one vector.
class Converter {
 public:
  Converter(Builder& b, Value* like) : b_(b), like_(like) {}

  Value* convert(Value* x, DType from, DType to) {
    if (from == to) return x;
    if (is_half(from))
      return convert(from == DType::bf16 ? from_bf16(x) : from_f16(x), DType::f32, to);
    if (is_half(to)) {
      Value* single = from == DType::f32 ? x : round_to_odd(convert(x, from, DType::f64));
      return b_.CreateTrunc(to == DType::bf16 ? to_bf16(single) : to_f16(single), type(to));
    }
    if (to == DType::boolean) {
      Value* zero = llvm::Constant::getNullValue(x->getType());
      return is_float(from) ? b_.CreateFCmpUNE(x, zero) : b_.CreateICmpNE(x, zero);
    }
    if (is_float(from) && is_float(to)) return b_.CreateFPCast(x, type(to));
    if (is_float(from)) {
      const auto saturating = to == DType::u64 ? Intrinsic::fptoui_sat : Intrinsic::fptosi_sat;
      return b_.CreateTrunc(b_.CreateIntrinsic(saturating, {type(DType::i64), x->getType()}, {x}),
                            type(to));
    }
    if (!is_float(to)) return b_.CreateIntCast(x, type(to), is_signed_integer(from));
    return is_signed_integer(from) ? b_.CreateSIToFP(x, type(to)) : b_.CreateUIToFP(x, type(to));
  }

 private:
  llvm::Type* type(DType dtype) { return Builder::shaped_like(like_, b_.register_type(dtype)); }
  Value* word(uint32_t bits) { return llvm::ConstantInt::get(type(DType::u32), bits); }
  Value* real(double value) { return llvm::ConstantFP::get(type(DType::f32), value); }
  Value* bits_of(Value* x) { return b_.CreateBitCast(x, type(DType::u32)); }
  Value* float_of(Value* bits) { return b_.CreateBitCast(bits, type(DType::f32)); }

  /// Drops the low `count` bits, rounding to nearest even.
  Value* round_off(Value* bits, int count) {
    Value* is_odd = b_.CreateAnd(b_.CreateLShr(bits, count), 1);
    return b_.CreateLShr(b_.CreateAdd(b_.CreateAdd(bits, word((1 << (count - 1)) - 1)), is_odd),
                         count);
  }

  /// An f64 as an f32 whose last bit is set if anything was lost, so that a second rounding is
  /// right.
  Value* round_to_odd(Value* x) {
    Value* near = b_.CreateFPTrunc(x, type(DType::f32));
    Value* back = b_.CreateFPExt(near, x->getType());
    const auto magnitude = [&](Value* v) { return b_.CreateUnaryIntrinsic(Intrinsic::fabs, v); };
    const auto as_word = [&](Value* flag) { return b_.CreateZExt(flag, type(DType::u32)); };
    Value* truncated =
        b_.CreateSub(bits_of(near), as_word(b_.CreateFCmpOGT(magnitude(back), magnitude(x))));
    return float_of(b_.CreateOr(truncated, as_word(b_.CreateFCmpONE(back, x))));
  }

  Value* from_bf16(Value* x) {
    return float_of(b_.CreateShl(b_.CreateZExt(x, type(DType::u32)), 16));
  }

  Value* to_bf16(Value* x) {
    Value* quiet_nan = b_.CreateOr(b_.CreateLShr(bits_of(x), 16), 0x40);
    return b_.CreateSelect(b_.CreateFCmpUNO(x, x), quiet_nan, round_off(bits_of(x), 16));
  }

  Value* from_f16(Value* x) {
    Value* wide = b_.CreateZExt(x, type(DType::u32));
    Value* magnitude = b_.CreateAnd(wide, 0x7fff);
    Value* special = b_.CreateICmpUGE(magnitude, word(0x7c00));
    Value* rebias = b_.CreateSelect(special, word((255 - 31) << 23), word((127 - 15) << 23));
    Value* normal = b_.CreateAdd(b_.CreateShl(magnitude, 13), rebias);
    Value* denormal =
        bits_of(b_.CreateFMul(b_.CreateSIToFP(magnitude, type(DType::f32)), real(0x1p-24)));
    Value* result = b_.CreateSelect(b_.CreateICmpULT(magnitude, word(0x400)), denormal, normal);
    return float_of(b_.CreateOr(result, b_.CreateShl(b_.CreateAnd(wide, 0x8000), 16)));
  }

  Value* to_f16(Value* x) {
    Value* magnitude = b_.CreateUnaryIntrinsic(Intrinsic::fabs, x);
    Value* normal = round_off(b_.CreateSub(bits_of(magnitude), word((127 - 15) << 23)), 13);
    // Next to 0.5, floats are as far apart as f16's denormals, so the addition does the rounding.
    Value* denormal =
        b_.CreateSub(bits_of(b_.CreateFAdd(magnitude, real(0.5))), bits_of(real(0.5)));
    Value* result = b_.CreateSelect(b_.CreateFCmpOLT(magnitude, real(0x1p-14)), denormal, normal);
    result = b_.CreateSelect(b_.CreateFCmpOGE(magnitude, real(0x1p16)), word(0x7c00), result);
    result = b_.CreateSelect(b_.CreateFCmpUNO(x, x), word(0x7e00), result);
    return b_.CreateOr(result, b_.CreateAnd(b_.CreateLShr(bits_of(x), 16), 0x8000));
  }

  Builder& b_;
  Value* like_;
};

/// `count` lanes from `first` on, with zeros past the end.
Value* lanes_from(Builder& b, Value* x, int first, int count) {
  std::vector<int> picks(count);
  for (int n = 0; n < count; ++n) picks[n] = std::min(first + n, Builder::lanes_in(x));
  return b.CreateShuffleVector(x, llvm::Constant::getNullValue(x->getType()), picks);
}

}  // namespace

Value* emit_cast(Builder& b, Value* x, DType from, DType to) {
  return Converter(b, x).convert(x, from, to);
}

Value* narrow_to_bf16(Builder& b, Value* x) {
  if (!b.target().has(runtime::kAvx512Bf16)) {
    // The instruction reads denormals as zeros of the same sign, whatever MXCSR says.
    Value* is_tiny = b.CreateFCmpOLT(b.CreateUnaryIntrinsic(Intrinsic::fabs, x),
                                     llvm::ConstantFP::get(x->getType(), 0x1p-126));
    Value* zero = b.CreateCopySign(llvm::Constant::getNullValue(x->getType()), x);
    return emit_cast(b, b.CreateSelect(is_tiny, zero, x), DType::f32, DType::bf16);
  }
  // The second source goes to the low half.
  const int lanes = Builder::lanes_in(x);
  Value* vector = b.spread(x, 2);
  const IrValues in = {lanes_from(b, vector, 16, 16), lanes_from(b, vector, 0, 16)};
  Value* all =
      b.CreateBitCast(b.CreateIntrinsic(Intrinsic::x86_avx512bf16_cvtne2ps2bf16_512, {}, in),
                      llvm::FixedVectorType::get(b.getInt16Ty(), 32));
  return lanes == 1 ? b.CreateExtractElement(all, b.integer(0)) : lanes_from(b, all, 0, lanes);
}

}  // namespace cinter::backends
