// Products of 8-bit operands, in the form that the target's dot instruction takes. Files that were
// quantised elsewhere and `Precision::int8` both end here.
#pragma once

#include "hlir/passes/quantized/values.h"
#include "runtime/machine/target.h"

namespace cinter::hlir {

/// A contraction with its summed dims last in both operands, and any constant on the right.
struct Product {
  Value left, right;
  /// The labels of the dims that are kept, of those that are summed, and of the result's.
  std::string left_labels, right_labels, summed, labels;
  Type type;

  /// Nothing for one that is no matrix product, or batch of them.
  static std::optional<Product> of(const Value& x);

  void swap_operands() {
    std::swap(left, right);
    std::swap(left_labels, right_labels);
  }

  /// How many each sum has.
  Dim terms() const;
  /// How many results share one row of the left operand.
  Dim columns() const;
};

/// `product` from its operands' integers, in int32 sums that cannot overflow. Absent if a scale or
/// a zero point changes along a sum, or if it has too few columns to fill a vector.
Value integer_product(const Product& product, const Quantized& left, const Quantized& right,
                      const runtime::Target& target);

}  // namespace cinter::hlir
