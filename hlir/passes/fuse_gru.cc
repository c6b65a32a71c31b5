#include "hlir/ops/gru.h"
#include "hlir/ops/math.h"
#include "hlir/passes/match.h"

namespace cinter::hlir {
namespace {

Rewrite absorb_projection(const Value& gru, const std::optional<Projection>& projection,
                          const Uses& uses) {
  if (!projection) return NoMatch{};
  if (!projection->obstacle.empty()) return Declined{projection->obstacle};
  if (is_constant(projection->x)) return Declined{"the input is a parameter"};
  if (!uses.is_single(operand(gru, Gru::kInput)))
    return Declined{"the projected input has another reader"};
  Values operands = gru.node()->operands;
  operands[Gru::kInput] = flatten_at(projection->x, 1);
  if (Value& bias = operands[Gru::kBias]; projection->bias) {
    // A new value, since another GRU may share either bias.
    bias = bias ? bias + projection->bias : projection->bias;
  }
  operands.push_back(projection->weight);
  return make_named(FusionGru{named<Gru>(gru)->options}, operands);
}

}  // namespace

/// gru(x * W + b) -> fusion_gru(x, W), with the two biases added.
Rewrite fuse_fc_gru(const Value& root, const Uses& uses) {
  if (named<Gru>(root) == nullptr) return NoMatch{};
  const Value& input = operand(root, Gru::kInput);
  if (named<Activate>(input) != nullptr && match_layer(operand(input, 0), uses))
    return Declined{"an activation stands between the fc and the gru"};
  return absorb_projection(root, match_layer(input, uses), uses);
}

/// gru(x * W) -> fusion_gru(x, W).
Rewrite fuse_mul_gru(const Value& root, const Uses& uses) {
  if (named<Gru>(root) == nullptr) return NoMatch{};
  return absorb_projection(root, match_product(operand(root, Gru::kInput)), uses);
}

/// concat(forward fusion_gru(x), reverse fusion_gru(x)) -> multi_gru(x).
Rewrite fuse_multi_gru(const Value& root, const Uses& uses) {
  const auto* concat = as<Concat>(root);
  const Values& parts = root.node()->operands;
  const auto is_gru = [](const Value& part) { return named<FusionGru>(part) != nullptr; };
  if (concat == nullptr || std::ranges::count_if(parts, is_gru) < 2) return NoMatch{};
  if (parts.size() != 2) return Declined{"the concat joins more than the two directions"};
  if (concat->axis != 1) return Declined{"the concat is not along axis 1"};
  const GruOptions forward = named<FusionGru>(parts[0])->options;
  GruOptions reverse = named<FusionGru>(parts[1])->options;
  if (forward.is_reverse || !reverse.is_reverse)
    return Declined{"the parts are not forward and then reverse"};
  reverse.is_reverse = false;
  if (forward.origin_mode != reverse.origin_mode)
    return Declined{"the directions differ in origin_mode"};
  if (forward != reverse) return Declined{"the directions differ in their activations"};
  if (parts[0].dim(1) != parts[1].dim(1)) return Declined{"the directions differ in hidden size"};
  Values operands = {operand(parts[0], Gru::kInput), operand(parts[0], Gru::kOffsets)};
  for (const Value& part : parts) {
    if (!same_elements(operand(part, Gru::kInput), operands[0]) ||
        !same_elements(operand(part, Gru::kOffsets), operands[1])) {
      return Declined{"the directions read different inputs"};
    }
    if (!uses.is_single(part)) return Declined{"a direction has another reader"};
    append(operands, std::array{operand(part, FusionGru::kWeightX), operand(part, Gru::kWeightH),
                                operand(part, Gru::kBias), operand(part, Gru::kInitial)});
  }
  return make_named(MultiGru{{forward}}, operands);
}

/// multi_gru(multi_gru(x)) -> multi_gru(x) with the layers of both, each keeping its attributes.
Rewrite fuse_multi_gru_layers(const Value& root, const Uses& uses) {
  const auto* upper = named<MultiGru>(root);
  const auto* lower = upper != nullptr ? named<MultiGru>(operand(root, Gru::kInput)) : nullptr;
  if (lower == nullptr) return NoMatch{};
  const Value& between = operand(root, Gru::kInput);
  if (!uses.is_single(between)) return Declined{"the lower layer has another reader"};
  if (!same_elements(operand(root, Gru::kOffsets), operand(between, Gru::kOffsets))) {
    return Declined{"the layers see different sequences"};
  }
  MultiGru stacked = *lower;
  append(stacked.layers, upper->layers);
  Values operands = between.node()->operands;
  append(operands, std::span(root.node()->operands).subspan(MultiGru::kFirstWeight));
  return make_named(stacked, operands);
}

}  // namespace cinter::hlir
