#include "hlir/ops/convolution.h"
#include "hlir/ops/normalization.h"
#include "hlir/passes/patterns.h"

namespace cinter::hlir {

/// batch_norm(conv(x, W, b)) -> conv(x, W', b'), and the same for a transposed convolution.
Rewrite fuse_conv_batch_norm(const Value& root, const Uses& uses) {
  const auto* norm = named<BatchNorm>(root);
  if (norm == nullptr) return NoMatch{};
  const Value& product = operand(root, BatchNorm::kInput);
  const auto* transposed = named<ConvTranspose>(product);
  if (transposed == nullptr && named<Conv>(product) == nullptr) return NoMatch{};
  if (!uses.is_single(product)) return Declined{"the result of the convolution has another reader"};
  if (is_half(root.dtype())) return Declined{"the scaled weights would be rounded to 16 bits"};
  const Value& weight = operand(product, 1);
  const Value& bias = operand(product, 2);
  Values parameters = {weight, bias};
  append(parameters, std::span(root.node()->operands).subspan(1));
  if (std::ranges::any_of(parameters, [](const Value& x) { return x && !is_constant(x); }))
    return Declined{"the weights or the statistics are not constants"};

  // The new bias is the norm of the old one, and the factor is the norm's slope.
  const auto normalised = [&](const Value& channels, const Value& shift, const Value& mean) {
    return pick(norm->expand({unsqueeze(channels, {0}), operand(root, BatchNorm::kScale), shift,
                              mean, operand(root, BatchNorm::kVariance)}),
                0, 0);
  };
  const Value nothing = zeros({root.dim(1)}, root.dtype());
  const Value factor = normalised(nothing + 1, {}, nothing);
  const Value new_bias = normalised(bias ? bias : nothing, operand(root, BatchNorm::kBias),
                                    operand(root, BatchNorm::kMean));
  const Value factors = reindex(factor, weight.shape(), [&](const Indices& at) {
    if (transposed == nullptr) return Indices{at[0]};
    return Indices{at[0] / (weight.dim(0) / transposed->groups) * weight.dim(1) + at[1]};
  });
  return make(product.node()->op, {operand(product, 0), weight * factors, new_bias});
}

}  // namespace cinter::hlir
