// The instructions that add several products to each lane at once. Precision, planning, packing and
// code generation all read this table.
#pragma once

#include "cinter/tensor.h"
#include "lang/expr/expr.h"
#include "runtime/machine/target.h"

namespace cinter::lang {

/// For each 32-bit lane of sums, each operand has a word of `group` neighbouring terms.
struct DotInstruction {
  const char* name;
  /// Any one of them has it.
  runtime::Features features;
  DType left, right, accumulator;
  int group;
  int fewest_lanes;
  /// The multiplications that its emitter issues, and the registers that it needs beside the
  /// operands and the sums.
  int multiplies = 1;
  int scratch_registers = 0;
  /// It is exact only if `has_small_pairs` is true of the right operand.
  bool needs_small_pairs = false;
  /// What one lane computes, on its bits. Emulation calls it, and tests hold the emitter to it.
  uint32_t (*definition)(uint32_t sum, uint32_t left, uint32_t right);

  /// Whether `product` multiplies two loads of its operand types, in the accumulator's.
  bool takes(const Expr& product) const;
  /// What generated code calls `definition`.
  std::string symbol() const { return fmt::format("cinter_{}", name); }
};

std::span<const DotInstruction> dot_instructions();

/// The first instruction that the target can use and that `fits`, or null.
const DotInstruction* find_dot(const runtime::Target& target,
                               const std::function<bool(const DotInstruction&)>& fits);

/// Whether a tensor holds int8, and no two neighbours from an even position on add up to more than
/// this in magnitude. Their products with any two uint8 then add up within 16 bits.
constexpr int kLargestSmallPair = 128;
bool has_small_pairs(const Tensor& tensor);

/// The load that `factor` is a cast of, or null.
const Load* widened_load(const Expr& factor);

}  // namespace cinter::lang
