#include "lang/expr/dot_instructions.h"

#include <bit>
#include <cmath>

namespace cinter::lang {
namespace {

/// Two fused multiply-adds, the upper halves first. Denormals are zeros, whatever MXCSR says.
uint32_t vdpbf16ps(uint32_t sum, uint32_t left, uint32_t right) {
  const auto flushed = [](uint32_t bits) {
    return std::bit_cast<float>((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
  };
  for (const int shift : {16, 0}) {
    sum = std::bit_cast<uint32_t>(
        std::fma(flushed(left >> shift << 16), flushed(right >> shift << 16), flushed(sum)));
  }
  return std::bit_cast<uint32_t>(flushed(sum));
}

constexpr std::array kInstructions = {
    DotInstruction{.name = "vdpbf16ps",
                   .feature = runtime::kAvx512Bf16,
                   .left = DType::bf16,
                   .right = DType::bf16,
                   .accumulator = DType::f32,
                   .group = 2,
                   .fewest_lanes = 4,
                   .definition = vdpbf16ps},
};

}  // namespace

bool DotInstruction::takes(const Expr& product) const {
  if (!is_op(product, ScalarOp::mul) || product.dtype() != accumulator) return false;
  const Load* a = widened_load(operands_of(product)[0]);
  const Load* b = widened_load(operands_of(product)[1]);
  return a != nullptr && b != nullptr &&
         std::minmax({a->buffer.dtype(), b->buffer.dtype()}) == std::minmax({left, right});
}

std::span<const DotInstruction> dot_instructions() { return kInstructions; }

const DotInstruction* find_dot(const runtime::Target& target,
                               const std::function<bool(const DotInstruction&)>& fits) {
  for (const DotInstruction& dot : kInstructions) {
    if (target.can_use(dot.feature) && fits(dot)) return &dot;
  }
  return nullptr;
}

const Load* widened_load(const Expr& factor) {
  return is_op(factor, ScalarOp::cast) ? as<Load>(operands_of(factor)[0]) : nullptr;
}

}  // namespace cinter::lang
