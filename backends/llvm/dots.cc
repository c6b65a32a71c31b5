// An emitter for each of `lang::dot_instructions()`.
#include "backends/llvm/dots.h"

#include <llvm/IR/IntrinsicsX86.h>

#include <map>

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
Value* emulate(Builder& b, const lang::DotInstruction& dot, const IrValues& in) {
  Value* sums = b.CreateBitCast(in[0], in[1]->getType());
  for (int lane = 0; lane < Builder::lanes_in(sums); ++lane) {
    const auto words = transformed(std::array{sums, in[1], in[2]},
                                   [&](Value* x) { return b.CreateExtractElement(x, lane); });
    sums = b.CreateInsertElement(sums, b.call_external(dot.symbol(), b.getInt32Ty(), words), lane);
  }
  return b.CreateBitCast(sums, in[0]->getType());
}

}  // namespace

Value* emit_dot(Builder& b, const lang::DotInstruction& dot, Value* sums, Value* left,
                Value* right) {
  static const std::map<std::string_view, decltype(&emit_vdpbf16ps)> kEmitters = {
      {"vdpbf16ps", emit_vdpbf16ps},
  };
  const int lanes = Builder::lanes_in(sums);
  const IrValues in = {sums, b.spread(left, lanes), b.spread(right, lanes)};
  if (b.target().has(dot.feature)) return kEmitters.at(dot.name)(b, in[0], in[1], in[2]);
  return b.call_helper(fmt::format("emulated_{}_{}", dot.name, lanes), sums->getType(), in,
                       [&](const IrValues& parameters) { return emulate(b, dot, parameters); });
}

}  // namespace cinter::backends
