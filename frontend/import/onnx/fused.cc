// The activations and products that ONNX Runtime's optimiser makes of several nodes.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

Value with_bias(const Value& x, const Value& bias) {
  if (!bias) return x;
  if (x.rank() == 0) fail<ShapeError>("{} has no dim for a bias", x);
  return x + conform(bias, {x.dim(-1)}, "the bias");
}

Value import_bias_split_gelu(const OpNode& n) {
  const Values halves = split(with_bias(n.input(0), n.input(1)), -1, 2);
  return halves[0] * activate(halves[1], Activation::gelu());
}

/// ONNX's own operator of that name, at an opset in which the bounds of `Clip` are attributes.
Value standard_op(std::string_view op, formats::Attributes attributes, Values inputs) {
  const OpNode inner(std::move(attributes), std::move(inputs), 1, kOldestOpset, {});
  return operators().at(op).import(inner).at(0);
}

/// The names of the parameters of the node's `activation`, in their order.
std::vector<std::string> parameters_of_activation(const OpNode& n) {
  return n.choice<std::vector<std::string>>("activation", {{"", {}},
                                                           {"Celu", {"alpha"}},
                                                           {"Clip", {"min", "max"}},
                                                           {"Elu", {"alpha"}},
                                                           {"HardSigmoid", {"alpha", "beta"}},
                                                           {"HardSwish", {}},
                                                           {"LeakyRelu", {"alpha"}},
                                                           {"Relu", {}},
                                                           {"Selu", {"alpha", "gamma"}},
                                                           {"Sigmoid", {}},
                                                           {"Softplus", {}},
                                                           {"Softsign", {}},
                                                           {"Tanh", {}},
                                                           {"ThresholdedRelu", {"alpha"}}});
}

Value activated(const OpNode& n, const Value& x, const formats::Attributes& parameters) {
  const std::string op = n.text("activation", "");
  return op.empty() ? x : standard_op(op, parameters, {x});
}

Value import_fused_gemm(const OpNode& n) {
  const std::vector<std::string> names = parameters_of_activation(n);
  formats::Attributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (!n.has("activation_" + name)) continue;
    if (!contains(names, name))
      fail<ShapeError>("the activation \"{}\" has no {}", n.text("activation", ""), name);
    parameters.set(name, n.real("activation_" + name));
  }
  return activated(n, standard_op("Gemm", n, n.inputs), parameters);
}

Value import_fused_conv(const OpNode& n) {
  const std::vector<std::string> names = parameters_of_activation(n);
  const std::vector<double> given = n.reals("activation_params");
  if (given.size() != names.size()) {
    fail<ShapeError>("the activation \"{}\" takes {} activation_params, not {}",
                     n.text("activation", ""), names.size(), given.size());
  }
  formats::Attributes parameters;
  for (size_t k = 0; k < names.size(); ++k) parameters.set(names[k], given[k]);
  const Value y = conv(n.input(0), n.input(1), n.optional_input(2), conv_of(n, n.input(1)));
  return activated(n, n.optional_input(3) ? y + conform(n.input(3), y.shape(), "Z") : y,
                   parameters);
}

Value import_fused_matmul(const OpNode& n) {
  require_float(n.input(0), "it");
  const auto factor = [&](size_t k, const std::string& attribute) {
    if (!n.flag(attribute)) return n.input(k);
    if (n.input(k).rank() < 3) fail<ShapeError>("{} has no batch for {}", n.input(k), attribute);
    return move_axis(n.input(k), 0, -2);
  };
  const Value product = matmul(factor(0, "transBatchA"), factor(1, "transBatchB"), n.flag("transA"),
                               n.flag("transB"));
  return scale(product, n.real("alpha", 1), 0);
}

}  // namespace

Entries fused_operators() {
  return {
      {"com.microsoft.Gelu", "",
       [](const OpNode& n) { return activate(n.input(0), Activation::gelu()); }},
      {"com.microsoft.BiasGelu", "",
       [](const OpNode& n) {
         return activate(with_bias(n.input(0), n.input(1)), Activation::gelu());
       }},
      {"com.microsoft.FastGelu", "",
       [](const OpNode& n) {
         return activate(with_bias(n.input(0), n.optional_input(1)), Activation::gelu(true));
       }},
      {"com.microsoft.QuickGelu", "alpha",
       [](const OpNode& n) {
         return activate(n.input(0), Activation::swish(n.real("alpha", 1.702F)));
       }},
      {"com.microsoft.BiasSplitGelu", "", import_bias_split_gelu},
      {"com.microsoft.FusedConv",
       "activation activation_params auto_pad dilations group kernel_shape pads strides",
       import_fused_conv},
      {"com.microsoft.FusedGemm",
       "activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
       import_fused_gemm},
      {"com.microsoft.FusedMatMul", "alpha transA transB transBatchA transBatchB",
       import_fused_matmul},
  };
}

}  // namespace cinter::onnx
