#include "hlir/ops/gru.h"

#include "hlir/ops/recurrent.h"

namespace cinter::hlir {
namespace {

struct Weights {
  Value input, recurrent, bias, initial;
};

/// The two blocks of a recurrent weight as one plain [D, 3D] matrix.
Value join_blocks(const Value& weight) {
  require_rank(weight, 2, "the recurrent weight");
  const Dim d = weight.dim(0);
  const Value flat = reshape(conform(weight, {d, 3 * d}, "the recurrent weight"), {3 * d * d});
  return concat({reshape(narrow(flat, 0, 0, 2 * d * d), {d, 2 * d}),
                 reshape(narrow(flat, 0, 2 * d * d, d * d), {d, d})},
                1);
}

Value layer(const Value& input, const Value& offsets, const std::vector<Weights>& weights,
            const std::vector<Direction>& directions, const GruOptions& options) {
  const Value x = input.rank() == 3 && input.dim(1) == 1 ? pick(input, 1, 0) : input;
  const Sequences sequences = Sequences::ragged(offsets, x.dim(0));
  const Dim d = weights[0].recurrent.dim(0);
  Values projections, recurrent, biases, initial;
  for (const Weights& w : weights) {
    if (w.input) projections.push_back(w.input);
    recurrent.push_back(join_blocks(w.recurrent));
    const Value bias = w.bias ? w.bias : zeros({3 * d}, x.dtype());
    biases.push_back(conform(bias.rank() == 2 ? squeeze(bias, {0}) : bias, {3 * d}, "the bias"));
    initial.push_back(w.initial ? conform(w.initial, {sequences.batch, d}, "the initial state")
                                : zeros({sequences.batch, d}, x.dtype()));
  }
  const bool starts_at_zero =
      std::ranges::none_of(weights, [](const Weights& w) { return !!w.initial; });
  const GruCell cell{.weights = {projections.empty() ? Value() : stack(projections, 0),
                                 stack(recurrent, 0), stack(biases, 0)},
                     .update_keeps_state = options.origin_mode,
                     .gate = function_of(options.gate_activation),
                     .candidate = function_of(options.activation)};
  const Values states = starts_at_zero ? Values{} : Values{stack(initial, 1)};
  return flatten_at(recur(cell, sequences, directions, x, states).outputs[0], 1);
}

Value one_direction(const Values& in, const Value& input_weight, const GruOptions& options) {
  return layer(in[Gru::kInput], in[Gru::kOffsets],
               {{input_weight, in[Gru::kWeightH], in[Gru::kBias], in[Gru::kInitial]}},
               {options.is_reverse ? Direction::reverse : Direction::forward}, options);
}

}  // namespace

Value Gru::expand(const Values& operands) const { return one_direction(operands, {}, options); }

Value FusionGru::expand(const Values& operands) const {
  require_rank(operands[kWeightX], 2, "the input weight");
  return one_direction(operands, operands[kWeightX], options);
}

Value MultiGru::expand(const Values& operands) const {
  Value x = operands[Gru::kInput];
  auto rest = std::span(operands).subspan(kFirstWeight);
  for (const GruOptions& options : layers) {
    std::vector<Weights> both;
    for (; both.size() < 2; rest = rest.subspan(kSlots)) {
      require_rank(rest[kWeightX], 2, "the input weight");
      both.push_back({rest[kWeightX], rest[kWeightH], rest[kBias], rest[kInitial]});
    }
    x = layer(x, operands[Gru::kOffsets], both, {Direction::forward, Direction::reverse}, options);
  }
  return x;
}

Value gru(const Value& x, const Value& weight, const Value& bias, const Value& initial,
          const GruOptions& options) {
  return make_named(Gru{options}, {x, Sequences::of(x).offsets, weight, bias, initial});
}

Value fusion_gru(const Value& x, const Value& weight_x, const Value& weight_h, const Value& bias,
                 const Value& initial, const GruOptions& options) {
  return make_named(FusionGru{options},
                    {x, Sequences::of(x).offsets, weight_h, bias, initial, weight_x});
}

Value multi_gru(const Value& x, const Values& weight_x, const Values& weight_h, const Values& bias,
                bool origin_mode) {
  const size_t count = weight_x.size();
  if (count == 0 || count % 2 != 0 || weight_h.size() != count ||
      (!bias.empty() && bias.size() != count)) {
    fail<ShapeError>(
        "each layer needs two of each weight, but there are {} input weights, {} recurrent weights "
        "and {} biases",
        count, weight_h.size(), bias.size());
  }
  Values operands = {x, Sequences::of(x).offsets};
  for (size_t n = 0; n < count; ++n) {
    append(operands,
           std::array{weight_x[n], weight_h[n], bias.empty() ? Value() : bias[n], Value()});
  }
  return make_named(MultiGru{std::vector(count / 2, GruOptions{.origin_mode = origin_mode})},
                    operands);
}

}  // namespace cinter::hlir
