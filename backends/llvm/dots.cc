// An emitter for each of `lang::dot_instructions()`.
#include <llvm/IR/IntrinsicsX86.h>

#include <map>

#include "backends/llvm/ops.h"

namespace cinter::backends {
namespace {

/// The form for as many lanes as `sums` has: 4, 8 or 16.
Intrinsic::ID form_for(Value* sums, const std::array<Intrinsic::ID, 3>& forms) {
  return forms.at(Builder::lanes_in(sums) / 8);
}

/// A vector of words as one of their terms.
Value* as_terms(Builder& b, Value* words, llvm::Type* term) {
  const auto count = words->getType()->getPrimitiveSizeInBits() / term->getScalarSizeInBits();
  return b.CreateBitCast(words, llvm::FixedVectorType::get(term, count));
}

Value* emit_vdpbf16ps(Builder& b, Value* sums, Value* left, Value* right) {
  using namespace Intrinsic;
  return b.CreateIntrinsic(
      form_for(sums, {x86_avx512bf16_dpbf16ps_128, x86_avx512bf16_dpbf16ps_256,
                      x86_avx512bf16_dpbf16ps_512}),
      {}, {sums, as_terms(b, left, b.getBFloatTy()), as_terms(b, right, b.getBFloatTy())});
}

/// LLVM encodes it for AVX-VNNI if that is what the target has.
Value* emit_vpdpbusd(Builder& b, Value* sums, Value* left, Value* right) {
  using namespace Intrinsic;
  return b.CreateIntrinsic(
      form_for(sums, {x86_avx512_vpdpbusd_128, x86_avx512_vpdpbusd_256, x86_avx512_vpdpbusd_512}),
      {}, {sums, left, right});
}

Value* add_pairs(Builder& b, Value* sums, Value* left, Value* right) {
  using namespace Intrinsic;
  const ID form = form_for(sums, {x86_sse2_pmadd_wd, x86_avx2_pmadd_wd, x86_avx512_pmaddw_d_512});
  return b.CreateAdd(sums, b.CreateIntrinsic(form, {}, {left, right}));
}

Value* emit_pmaddubsw(Builder& b, Value* sums, Value* left, Value* right) {
  using namespace Intrinsic;
  Value* pairs = b.CreateIntrinsic(
      form_for(sums, {x86_ssse3_pmadd_ub_sw_128, x86_avx2_pmadd_ub_sw, x86_avx512_pmaddubs_w_512}),
      {}, {as_terms(b, left, b.getInt8Ty()), as_terms(b, right, b.getInt8Ty())});
  return add_pairs(b, sums, pairs, llvm::ConstantInt::get(pairs->getType(), 1));
}

Value* emit_pmaddwd(Builder& b, Value* sums, Value* left, Value* right) {
  left = as_terms(b, left, b.getInt16Ty());
  return add_pairs(b, sums, left, b.CreateSExt(as_terms(b, right, b.getInt8Ty()), left->getType()));
}

/// Calls the definition for each lane.
Value* emulate(Builder& b, const lang::DotInstruction& dot, Value* sums, Value* left,
               Value* right) {
  const auto one_lane = [&](Value* lane, IrValues bits) {
    const auto words = transformed(std::array{bits[0], left, right}, [&](Value* x) {
      return b.CreateZExt(b.CreateExtractElement(x, lane), b.getInt32Ty());
    });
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
      {"vpdpbusd", emit_vpdpbusd},
      {"pmaddubsw", emit_pmaddubsw},
      {"pmaddwd", emit_pmaddwd},
  };
  left = b.spread(left, Builder::lanes_in(sums));
  right = b.spread(right, Builder::lanes_in(sums));
  return b.target().has_any(dot.features) ? kEmitters.at(dot.name)(b, sums, left, right)
                                          : emulate(b, dot, sums, left, right);
}

}  // namespace cinter::backends
