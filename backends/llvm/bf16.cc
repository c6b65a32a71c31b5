#include "backends/llvm/ops.h"

#include <llvm/IR/IntrinsicsX86.h>

namespace cinter::backends {
namespace {

/// The instruction reads denormals as zeros of the same sign, whatever MXCSR says.
Value* flush(Builder& b, Value* x) {
  Value* is_tiny = b.CreateFCmpOLT(b.CreateUnaryIntrinsic(Intrinsic::fabs, x),
                                   llvm::ConstantFP::get(x->getType(), 0x1p-126));
  return b.CreateSelect(is_tiny, b.CreateCopySign(llvm::Constant::getNullValue(x->getType()), x),
                        x);
}

/// `count` lanes from `first` on, with zeros past the end.
Value* lanes_from(Builder& b, Value* x, int first, int count) {
  std::vector<int> picks(count);
  for (int n = 0; n < count; ++n) picks[n] = std::min(first + n, Builder::lanes_in(x));
  return b.CreateShuffleVector(x, llvm::Constant::getNullValue(x->getType()), picks);
}

/// The second source goes to the low half.
Value* emulate_convert(Builder& b, const IrValues& in) {
  std::vector<int> picks(32);
  for (int n = 0; n < 32; ++n) picks[n] = n;
  return emit_cast(b, flush(b, b.CreateShuffleVector(in[1], in[0], picks)), DType::f32,
                   DType::bf16);
}

}  // namespace

Value* narrow_to_bf16(Builder& b, Value* x) {
  const int lanes = Builder::lanes_in(x);
  Value* vector = b.spread(x, 2);
  const IrValues in = {lanes_from(b, vector, 16, 16), lanes_from(b, vector, 0, 16)};
  auto* bits = llvm::FixedVectorType::get(b.getInt16Ty(), 32);
  Value* all =
      b.target().has(runtime::kAvx512Bf16)
          ? b.CreateBitCast(b.CreateIntrinsic(Intrinsic::x86_avx512bf16_cvtne2ps2bf16_512, {}, in),
                            bits)
          : b.call_helper("emulated_vcvtne2ps2bf16", bits, in, [&](const IrValues& parameters) {
              return emulate_convert(b, parameters);
            });
  return lanes == 1 ? b.CreateExtractElement(all, b.integer(0)) : lanes_from(b, all, 0, lanes);
}

}  // namespace cinter::backends
