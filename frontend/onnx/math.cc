#include "frontend/onnx/node.h"
#include "hlir/ops/activation.h"
#include "hlir/ops/elementwise.h"
#include "hlir/ops/linear.h"

namespace cinter::onnx {

using namespace hlir;

namespace {

auto activation(Activation function) {
  return [function](const OpNode& n) { return activate(n.input(0), function); };
}

Value gelu(const OpNode& n) {
  const std::string form = n.text("approximate", "none");
  if (form != "none" && form != "tanh") fail<UnsupportedError>("approximate = \"{}\"", form);
  return activate(n.input(0), Activation::gelu(form == "tanh"));
}

Value gemm(const OpNode& n) {
  const Value product = scale(matmul(n.input(0), n.input(1), n.flag("transA"), n.flag("transB")),
                              n.real("alpha", 1), 0);
  return n.optional_input(2) ? product + scale(n.input(2), n.real("beta", 1), 0) : product;
}

}  // namespace

Rows math_operators() {
  return {
      {"Add", "", [](const OpNode& n) { return n.input(0) + n.input(1); }},
      {"Sub", "", [](const OpNode& n) { return n.input(0) - n.input(1); }},
      {"Mul", "", [](const OpNode& n) { return n.input(0) * n.input(1); }},
      {"Div", "", [](const OpNode& n) { return n.input(0) / n.input(1); }},
      {"Relu", "", activation(Activation::relu())},
      {"Sigmoid", "", activation(Activation::sigmoid())},
      {"Tanh", "", activation(Activation::tanh())},
      {"Mish", "", activation(Activation::mish())},
      {"Gelu", "approximate", gelu},
      {"MatMul", "", [](const OpNode& n) { return matmul(n.input(0), n.input(1)); }},
      {"Gemm", "alpha beta transA transB", gemm},
  };
}

}  // namespace cinter::onnx
