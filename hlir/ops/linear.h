// Matrix products. f16 and bf16 accumulate in float32.
#pragma once

#include "cinter/attributes.h"
#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// An einsum of two operands, such as "mk", "kn" to "mn". The result of half floats is float32.
Value contract(const Value& a, const std::string& a_labels, const Value& b,
               const std::string& b_labels, const std::string& result_labels);

/// NumPy's matmul: batch dims broadcast, and a vector counts as one row or column. Operands: x, y.
struct MatMul {
  static std::string name() { return "matmul"; }
  static Value expand(const Values& operands);
};
Value matmul(const Value& x, const Value& y, bool transpose_x = false, bool transpose_y = false);

/// Paddle's `mul`: the product of both operands seen as matrices. Operands: x, y.
struct Mul {
  int x_num_col_dims = 1;
  int y_num_col_dims = 1;

  static std::string name() { return "mul"; }
  Value expand(const Values& operands) const;
};

/// `activation(x * weight + bias)`, with x seen as a matrix. Operands: x, weight, optional bias.
struct Fc {
  int in_num_col_dims = 1;
  Activation activation = {};

  static std::string name() { return "fc"; }
  Value expand(const Values& operands) const;
};

/// NumPy's einsum, with "..." and diagonals. The operands are contracted from left to right.
Value einsum(const std::string& equation, const Values& operands);

}  // namespace cinter::hlir
