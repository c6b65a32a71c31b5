#include "backends/llvm/bf16.h"

#include <llvm/IR/IntrinsicsX86.h>

#include "backends/llvm/ops.h"
#include "runtime/support.h"

namespace cinter::backends {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

bool has_instructions(const Builder& b) {
  return b.target().isa == Isa::avx512_bf16 && !b.target().emulate_bf16;
}

/// Calls a function of the module, which `define` emits the first time.
Value* call_helper(Builder& b, const std::string& name, llvm::Type* result,
                   const IrValues& arguments,
                   const std::function<Value*(const IrValues&)>& define) {
  llvm::Function* function = b.GetInsertBlock()->getModule()->getFunction(name);
  if (function == nullptr) {
    const llvm::IRBuilderBase::InsertPointGuard caller(b);
    function = b.begin_function(
        name, result, transformed(arguments, [](Value* x) { return x->getType(); }), false);
    IrValues parameters;
    for (llvm::Argument& parameter : function->args()) parameters.push_back(&parameter);
    b.CreateRet(define(parameters));
  }
  return b.CreateCall(function, arguments);
}

/// Both instructions read and write denormals as zeros of the same sign, whatever MXCSR says.
Value* flush(Builder& b, Value* x) {
  Value* is_tiny = b.CreateFCmpOLT(b.CreateUnaryIntrinsic(Intrinsic::fabs, x),
                                   llvm::ConstantFP::get(x->getType(), 0x1p-126));
  return b.CreateSelect(is_tiny, b.CreateCopySign(llvm::Constant::getNullValue(x->getType()), x),
                        x);
}

/// Two fused multiply-adds in a chain, the odd elements first.
Value* emulate_dot(Builder& b, const IrValues& in) {
  Value* sums = flush(b, in[0]);
  for (const bool odd : {true, false}) {
    const auto element = [&](Value* pairs) {
      return flush(b, b.CreateBitCast(odd ? b.CreateAnd(pairs, 0xffff0000) : b.CreateShl(pairs, 16),
                                      sums->getType()));
    };
    sums = flush(b, b.CreateIntrinsic(Intrinsic::fma, {sums->getType()},
                                      {element(in[1]), element(in[2]), sums}));
  }
  return sums;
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

Value* dot_pairs(Builder& b, Value* sums, Value* x, Value* y) {
  const int lanes = Builder::lanes_in(sums);
  const IrValues in = {sums, b.spread(x, lanes), b.spread(y, lanes)};
  if (!has_instructions(b)) {
    return call_helper(b, fmt::format("emulated_vdpbf16ps_{}", lanes), sums->getType(), in,
                       [&](const IrValues& parameters) { return emulate_dot(b, parameters); });
  }
  const auto instruction = lanes == 16  ? Intrinsic::x86_avx512bf16_dpbf16ps_512
                           : lanes == 8 ? Intrinsic::x86_avx512bf16_dpbf16ps_256
                                        : Intrinsic::x86_avx512bf16_dpbf16ps_128;
  auto* halves = llvm::FixedVectorType::get(b.getBFloatTy(), 2 * lanes);
  return b.CreateIntrinsic(instruction, {},
                           {sums, b.CreateBitCast(in[1], halves), b.CreateBitCast(in[2], halves)});
}

Value* narrow_to_bf16(Builder& b, Value* x) {
  const int lanes = Builder::lanes_in(x);
  Value* vector = b.spread(x, 2);
  const IrValues in = {lanes_from(b, vector, 16, 16), lanes_from(b, vector, 0, 16)};
  auto* bits = llvm::FixedVectorType::get(b.getInt16Ty(), 32);
  Value* all =
      has_instructions(b)
          ? b.CreateBitCast(b.CreateIntrinsic(Intrinsic::x86_avx512bf16_cvtne2ps2bf16_512, {}, in),
                            bits)
          : call_helper(b, "emulated_vcvtne2ps2bf16", bits, in,
                        [&](const IrValues& parameters) { return emulate_convert(b, parameters); });
  return lanes == 1 ? b.CreateExtractElement(all, b.integer(0)) : lanes_from(b, all, 0, lanes);
}

}  // namespace cinter::backends
