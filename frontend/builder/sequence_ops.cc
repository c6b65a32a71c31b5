#include "frontend/builder/state.h"

namespace cinter {

Value NetBuilder::gru(const Value& input, const Value& weight, const Value& bias, const Value& h0,
                      const GruOptions& options) {
  return call([&] { return hlir::gru(input, weight, bias, h0, options); });
}

Value NetBuilder::fusion_gru(const Value& x, const Value& weight_x, const Value& weight_h,
                             const Value& bias, const Value& h0, const GruOptions& options) {
  return call([&] { return hlir::fusion_gru(x, weight_x, weight_h, bias, h0, options); });
}

Value NetBuilder::multi_gru(const Value& x, const Values& weight_x, const Values& weight_h,
                            const Values& bias, bool origin_mode) {
  return call([&] { return hlir::multi_gru(x, weight_x, weight_h, bias, origin_mode); });
}

Values NetBuilder::rnn(const Value& x, const std::string& mode, const Values& weight_list,
                       const Values& pre_state, const Value& sequence_length, int64_t num_layers,
                       bool is_bidirec) {
  return call([&] {
    const hlir::StackedRnn op{hlir::StackedRnn::mode_named(mode), num_layers, is_bidirec};
    return stacked_rnn(op, x, pre_state, weight_list, sequence_length);
  });
}

Values NetBuilder::lstm(const Value& x, const Values& weight_list, const Values& pre_state,
                        const Value& sequence_length, int64_t num_layers, bool is_bidirec) {
  return rnn(x, "LSTM", weight_list, pre_state, sequence_length, num_layers, is_bidirec);
}

Value NetBuilder::sequence_pool(const Value& x, const std::string& pooltype, double pad_value) {
  return call(
      [&] { return hlir::sequence_pool(x, hlir::sequence_pool_named(pooltype), pad_value); });
}

Value NetBuilder::sequence_max_index(const Value& x) {
  return call([&] { return hlir::sequence_max_index(x); });
}

Value NetBuilder::crf_decoding(const Value& emission, const Value& transition, const Value& label,
                               const Value& length) {
  return call([&] { return hlir::crf_decoding(emission, transition, label, length); });
}

Values NetBuilder::viterbi_decode(const Value& input, const Value& transition, const Value& length,
                                  bool include_bos_eos_tag) {
  return call([&] {
    const auto [tags, scores] =
        hlir::viterbi_decode(input, transition, length, include_bos_eos_tag);
    return Values{scores, tags};
  });
}

NetBuilder::StepResults NetBuilder::scan(const Values& inputs, const Values& initial_states,
                                         const Step& step, bool reverse) {
  return call([&] {
    if (inputs.empty()) fail<ShapeError>("there must be an input to scan over");
    const hlir::Sequences sequences = hlir::Sequences::of(inputs);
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
