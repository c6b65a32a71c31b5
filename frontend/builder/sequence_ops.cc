#include "frontend/builder/state.h"
#include "hlir/ops/decoding.h"
#include "hlir/ops/gru.h"
#include "hlir/ops/shape.h"

namespace cinter {

Value NetBuilder::gru(const Value& input, const Value& weight, const Value& bias, const Value& h0,
                      const GruOptions& options) {
  return call("gru", [&] { return hlir::gru(input, weight, bias, h0, options); });
}

Value NetBuilder::fusion_gru(const Value& x, const Value& weight_x, const Value& weight_h,
                             const Value& bias, const Value& h0, const GruOptions& options) {
  return call("fusion_gru",
              [&] { return hlir::fusion_gru(x, weight_x, weight_h, bias, h0, options); });
}

Value NetBuilder::multi_gru(const Value& x, const Values& weight_x, const Values& weight_h,
                            const Values& bias, bool origin_mode) {
  return call("multi_gru",
              [&] { return hlir::multi_gru(x, weight_x, weight_h, bias, origin_mode); });
}

Value NetBuilder::crf_decoding(const Value& emission, const Value& transition) {
  return call("crf_decoding", [&] {
    return hlir::unsqueeze(hlir::crf_decoding(hlir::Sequences::of(emission), emission, transition),
                           {1});
  });
}

NetBuilder::StepResults NetBuilder::scan(const Values& inputs, const Values& initial_states,
                                         const Step& step, bool reverse) {
  return call("scan", [&] {
    if (inputs.empty()) fail<ShapeError>("there must be an input to scan over");
    const hlir::Sequences sequences = hlir::Sequences::of(inputs[0]);
    const Values initial = transformed(initial_states, [&](const Value& state) {
      Shape shape = state.shape();
      if (state.dim(0) != 1) return state;
      shape[0] = sequences.batch;
      return hlir::broadcast_to(state, shape);
    });
    const auto traced = [&](const hlir::StepInputs& given) {
      auto [states, outputs] = step(given.inputs, given.states);
      return hlir::StepResults{std::move(states), std::move(outputs)};
    };
    const auto direction = reverse ? hlir::Direction::reverse : hlir::Direction::forward;
    auto [states, outputs] = hlir::scan(sequences, {direction}, inputs, initial, traced);
    return StepResults{std::move(states), std::move(outputs)};
  });
}

}  // namespace cinter
