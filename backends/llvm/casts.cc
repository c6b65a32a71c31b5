// Conversions. Those of the narrow floats are mostly spelled out in integer instructions, because
// LLVM would call library functions that not every libgcc has.
#include <llvm/IR/IntrinsicsX86.h>

#include <bit>
#include <cmath>

#include "backends/llvm/ops.h"
#include "runtime/tensor/encoding.h"

namespace cinter::backends {
namespace {

using runtime::FloatFormat;

/// Conversions of one value, or of one vector.
class Converter {
 public:
  Converter(Builder& b, Value* like) : b_(b), like_(like) {}

  Value* convert(Value* x, DType from, DType to) {
    if (from == to) return x;
    if (is_tiny(from) && is_integer(from)) return convert(to_int8(x, from), DType::i8, to);
    if (runtime::is_encoded(from)) return convert(decode(x, from), DType::f32, to);
    if (is_tiny(to) && is_integer(to))
      return b_.CreateAnd(convert(x, from, DType::i8), (1 << runtime::bits_in(to)) - 1);
    if (runtime::is_encoded(to)) {
      Value* single = from == DType::f32 ? x : round_to_odd(convert(x, from, DType::f64));
      return b_.CreateTrunc(encode(single, to), type(to));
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

  Value* to_int8(Value* x, DType from) {
    const int unused = 8 - runtime::bits_in(from);
    return is_signed_integer(from) ? b_.CreateAShr(b_.CreateShl(x, unused), unused)
                                   : b_.CreateAnd(x, 0xff >> unused);
  }

  Value* decode(Value* x, DType from) {
    if (from == DType::f16 && b_.target().has(runtime::kAvx2))
      return b_.CreateFPExt(b_.CreateBitCast(x, Builder::shaped_like(x, b_.getHalfTy())),
                            type(DType::f32));
    Value* wide = b_.CreateZExt(x, type(DType::u32));
    if (from == DType::bf16) return float_of(b_.CreateShl(wide, 16));
    if (from != DType::f8e8m0) return decode(wide, FloatFormat::of(from));
    // With its top fraction bit set, the lowest exponent gives 2^-127 and the highest NaN.
    Value* is_extreme = b_.CreateICmpUGE(b_.CreateSub(wide, word(1)), word(0xfe));
    return float_of(
        b_.CreateOr(b_.CreateShl(wide, 23), b_.CreateSelect(is_extreme, word(1 << 22), word(0))));
  }

  Value* encode(Value* x, DType to) {
    if (to == DType::bf16) {
      Value* quiet_nan = b_.CreateOr(b_.CreateLShr(bits_of(x), 16), 0x40);
      return b_.CreateSelect(b_.CreateFCmpUNO(x, x), quiet_nan, round_off(bits_of(x), 16));
    }
    if (to != DType::f8e8m0) return encode(x, FloatFormat::of(to));
    Value* nearest = b_.CreateLShr(b_.CreateAdd(bits_of(x), word(1 << 22)), 23);
    nearest = b_.CreateSelect(b_.CreateFCmpOLT(x, real(0x1.8p-127)), word(0),
                              b_.smin(nearest, word(0xff)));
    return b_.CreateSelect(b_.CreateFCmpOGT(x, real(0)), nearest, word(0xff));
  }

  /// How far a format's sign lies below that of a float32.
  static int sign_shift(const FloatFormat& f) { return std::countl_zero<uint32_t>(f.sign); }

  Value* decode(Value* bits, const FloatFormat& f) {
    Value* magnitude = b_.CreateAnd(bits, f.sign - 1);
    Value* special = b_.CreateICmpUGT(magnitude, word(f.largest));
    const int highest_exponent = (f.sign - 1) >> f.fraction_bits;
    Value* rebias =
        b_.CreateSelect(special, word((255 - highest_exponent) << 23), word((127 - f.bias) << 23));
    Value* normal = b_.CreateAdd(b_.CreateShl(magnitude, 23 - f.fraction_bits), rebias);
    Value* denormal = bits_of(b_.CreateFMul(b_.CreateSIToFP(magnitude, type(DType::f32)),
                                            real(std::ldexp(1, 1 - f.bias - f.fraction_bits))));
    Value* result =
        b_.CreateSelect(b_.CreateICmpULT(magnitude, word(1 << f.fraction_bits)), denormal, normal);
    result = float_of(b_.CreateOr(result, b_.CreateShl(b_.CreateAnd(bits, f.sign), sign_shift(f))));
    if (f.has_negative_zero()) return result;
    return b_.CreateSelect(b_.CreateICmpEQ(bits, word(f.nan)), real(NAN), result);
  }

  Value* encode(Value* x, const FloatFormat& f) {
    Value* magnitude = b_.CreateUnaryIntrinsic(Intrinsic::fabs, x);
    Value* normal = round_off(b_.CreateSub(bits_of(magnitude), word((127 - f.bias) << 23)),
                              23 - f.fraction_bits);
    // Next to this, floats are as far apart as the format's denormals, so the addition rounds.
    Value* large = real(std::ldexp(1, 24 - f.bias - f.fraction_bits));
    Value* denormal = b_.CreateSub(bits_of(b_.CreateFAdd(magnitude, large)), bits_of(large));
    Value* result = b_.CreateSelect(b_.CreateFCmpOLT(magnitude, real(std::ldexp(1, 1 - f.bias))),
                                    denormal, b_.smin(normal, word(f.overflow())));
    result = b_.CreateSelect(b_.CreateFCmpUNO(x, x), word(f.nan), result);
    Value* with_sign =
        b_.CreateOr(result, b_.CreateAnd(b_.CreateLShr(bits_of(x), sign_shift(f)), f.sign));
    if (f.has_negative_zero()) return with_sign;
    return b_.CreateSelect(b_.CreateIsNull(result), result, with_sign);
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
