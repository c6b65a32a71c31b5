#include "lang/expr/dot_instructions.h"

#include <algorithm>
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

/// Term `n` of a word of `Term`s.
template <class Term>
int32_t term(uint32_t word, size_t n) {
  return static_cast<Term>(word >> (8 * sizeof(Term) * n));
}

template <class Left>
int32_t pair_of_products(uint32_t left, uint32_t right, size_t first) {
  return term<Left>(left, first) * term<int8_t>(right, first) +
         term<Left>(left, first + 1) * term<int8_t>(right, first + 1);
}

uint32_t vpdpbusd(uint32_t sum, uint32_t left, uint32_t right) {
  return sum + pair_of_products<uint8_t>(left, right, 0) +
         pair_of_products<uint8_t>(left, right, 2);
}

/// The same, but each pair saturates at 16 bits.
uint32_t pmaddubsw(uint32_t sum, uint32_t left, uint32_t right) {
  for (const size_t first : {0, 2})
    sum += std::clamp(pair_of_products<uint8_t>(left, right, first), INT16_MIN, INT16_MAX);
  return sum;
}

/// The right operand is widened as it is loaded, so weights still take a byte each.
uint32_t pmaddwd(uint32_t sum, uint32_t left, uint32_t right) {
  return sum + pair_of_products<int16_t>(left, right, 0);
}

/// Of those for the same types, the faster comes first.
constexpr std::array kInstructions = {
    DotInstruction{.name = "vdpbf16ps",
                   .features = runtime::kAvx512Bf16,
                   .left = DType::bf16,
                   .right = DType::bf16,
                   .accumulator = DType::f32,
                   .group = 2,
                   .fewest_lanes = 4,
                   .definition = vdpbf16ps},
    DotInstruction{.name = "vpdpbusd",
                   .features = runtime::kEitherVnni,
                   .left = DType::u8,
                   .right = DType::i8,
                   .accumulator = DType::i32,
                   .group = 4,
                   .fewest_lanes = 4,
                   .definition = vpdpbusd},
    DotInstruction{.name = "pmaddubsw",
                   .features = runtime::kAvx2,
                   .left = DType::u8,
                   .right = DType::i8,
                   .accumulator = DType::i32,
                   .group = 4,
                   .fewest_lanes = 4,
                   .multiplies = 2,
                   .scratch_registers = 2,
                   .needs_small_pairs = true,
                   .definition = pmaddubsw},
    DotInstruction{.name = "pmaddwd",
                   .features = runtime::kSse2,
                   .left = DType::i16,
                   .right = DType::i8,
                   .accumulator = DType::i32,
                   .group = 2,
                   .fewest_lanes = 4,
                   .scratch_registers = 1,
                   .definition = pmaddwd},
};

}  // namespace

bool DotInstruction::takes(const Expr& product) const {
  if (!is_op(product, ScalarOp::mul) || product.dtype() != accumulator) return false;
  const Load* a = widened_load(operands_of(product)[0]);
  const Load* b = widened_load(operands_of(product)[1]);
  if (a == nullptr || b == nullptr) return false;
  if (a->buffer.dtype() != left) std::swap(a, b);
  return a->buffer.dtype() == left && b->buffer.dtype() == right &&
         (!needs_small_pairs || b->buffer.node()->small_pairs);
}

std::span<const DotInstruction> dot_instructions() { return kInstructions; }

const DotInstruction* find_dot(const runtime::Target& target,
                               const std::function<bool(const DotInstruction&)>& fits) {
  for (const DotInstruction& dot : kInstructions) {
    if (target.can_use(dot.features) && fits(dot)) return &dot;
  }
  return nullptr;
}

bool has_small_pairs(const Tensor& tensor) {
  if (tensor.dtype() != DType::i8) return false;
  const auto bytes = tensor.values<int8_t>();
  for (size_t n = 0; n + 1 < bytes.size(); n += 2) {
    if (std::abs(bytes[n] + bytes[n + 1]) > kLargestSmallPair) return false;
  }
  return true;
}

const Load* widened_load(const Expr& factor) {
  return is_op(factor, ScalarOp::cast) ? as<Load>(operands_of(factor)[0]) : nullptr;
}

}  // namespace cinter::lang
