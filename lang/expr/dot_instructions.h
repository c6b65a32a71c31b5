// The instructions that add several products to each lane at once. Precision, planning, packing and
// code generation all read this table.
#pragma once

#include "lang/expr/expr.h"
#include "runtime/machine/target.h"

namespace cinter::lang {

/// Each 32-bit lane of its two operands holds `group` neighbouring terms of a sum.
struct DotInstruction {
  const char* name;
  runtime::Feature feature;
  DType left, right, accumulator;
  int group;
  int fewest_lanes;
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

/// The load that `factor` is a cast of, or null.
const Load* widened_load(const Expr& factor);

}  // namespace cinter::lang
