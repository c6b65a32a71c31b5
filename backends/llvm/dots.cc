// An emitter for each of `lang::dot_instructions()`.
#include <llvm/IR/IntrinsicsX86.h>

#include <map>

#include "backends/llvm/ops.h"

namespace cinter::backends {
namespace {

Value* emit_vdpbf16ps(Builder& b, Value* sums, Value* left, Value* right) {
  const int lanes = Builder::lanes_in(sums);
  const auto instruction = lanes == 16  ? Intrinsic::x86_avx512bf16_dpbf16ps_512
                           : lanes == 8 ? Intrinsic::x86_avx512bf16_dpbf16ps_256
                                        : Intrinsic::x86_avx512bf16_dpbf16ps_128;
  auto* halves = llvm::FixedVectorType::get(b.getBFloatTy(), 2 * lanes);
  return b.CreateIntrinsic(instruction, {},
                           {sums, b.CreateBitCast(left, halves), b.CreateBitCast(right, halves)});
}

/// Calls the definition for each lane.
Value* emulate(Builder& b, const lang::DotInstruction& dot, Value* sums, Value* left,
               Value* right) {
  const auto one_lane = [&](Value* lane, IrValues bits) {
    const auto words = transformed(std::array{bits[0], left, right},
                                   [&](Value* x) { return b.CreateExtractElement(x, lane); });
    Value* sum = b.call_external(dot.symbol(), b.getInt32Ty(), words);
    return IrValues{b.CreateInsertElement(bits[0], sum, lane)};
  };
  const IrValues bits = b.loop(b.integer(0), b.integer(Builder::lanes_in(sums)), 1,
                               {b.CreateBitCast(sums, left->getType())}, one_lane);
  return b.CreateBitCast(bits[0], sums->getType());
}

}  // namespace

Value* emit_dot(Builder& b, const lang::DotInstruction& dot, Value* sums, Value* left,
                Value* right) {
  static const std::map<std::string_view, decltype(&emit_vdpbf16ps)> kEmitters = {
      {"vdpbf16ps", emit_vdpbf16ps},
  };
  left = b.spread(left, Builder::lanes_in(sums));
  right = b.spread(right, Builder::lanes_in(sums));
  return b.target().has(dot.feature) ? kEmitters.at(dot.name)(b, sums, left, right)
                                     : emulate(b, dot, sums, left, right);
}

}  // namespace cinter::backends
