// Matrix products.

#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

Value scaled(const Value& x, double factor) {
  if (factor == 1) return x;
  return is_float(x.dtype()) ? x * factor : cast(cast(x, DType::f64) * factor, x.dtype());
}

Value import_gemm(const OpNode& n) {
  require_rank(n.input(0), 2, "A");
  require_rank(n.input(1), 2, "B");
  const Value product = scaled(matmul(n.input(0), n.input(1), n.flag("transA"), n.flag("transB")),
                               n.real("alpha", 1));
  // As in BLAS, a beta of 0 does not read C, which may hold NaN.
  if (!n.optional_input(2) || n.real("beta", 1) == 0) return product;
  return product + broadcast_to(scaled(n.input(2), n.real("beta", 1)), product.shape());
}

}  // namespace

Entries linear_operators() {
  return {
      {"MatMul", "", [](const OpNode& n) { return matmul(n.input(0), n.input(1)); }},
      {"Gemm", "alpha beta transA transB", import_gemm},
      {"Einsum", "equation", [](const OpNode& n) { return einsum(n.text("equation"), n.inputs); }},
  };
}

}  // namespace cinter::onnx
