#include "hlir/ops/linear.h"
#include "hlir/ops/math.h"
#include "hlir/passes/match.h"

namespace cinter::hlir {

/// x * W + b -> fc(x, W, b), and then relu(fc) -> fc, as Paddle's pass does.
Rewrite fuse_fc(const Value& root, const Uses& uses) {
  if (const auto* op = named<Activate>(root);
      op != nullptr && op->activation == Activation::relu()) {
    return fuse_fc_activation(root, uses);
  }
  const auto layer = match_product_plus_bias(root, uses);
  if (!layer) return NoMatch{};
  if (!layer->obstacle.empty()) return Declined{layer->obstacle};
  return make_named(Fc{layer->row_dims}, {layer->x, layer->weight, layer->bias});
}

/// activation(fc) -> fc, with the activation's parameters.
Rewrite fuse_fc_activation(const Value& root, const Uses& uses) {
  const auto found = match_activated_fc(root, uses);
  if (!found) return NoMatch{};
  const Fc& fc = *named<Fc>(found->fc);
  if (found->is_shared) return Declined{"a value before the activation's end has another reader"};
  if (fc.activation != Activation::identity()) return Declined{"the fc already has an activation"};
  return make_named(Fc{fc.in_num_col_dims, found->activation}, found->fc.node()->operands);
}

}  // namespace cinter::hlir
