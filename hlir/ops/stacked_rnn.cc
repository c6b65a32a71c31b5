#include "hlir/ops/stacked_rnn.h"

#include "hlir/ops/recurrent.h"

namespace cinter::hlir {
namespace {

using Mode = StackedRnn::Mode;

/// Each has the direction as dim 0. The biases may be absent.
struct LayerWeights {
  Value input, recurrent, input_bias, recurrent_bias;

  CellWeights summed() const {
    return {input, recurrent, input_bias ? input_bias + recurrent_bias : Value()};
  }
};

LayerWeights weights_of(const Values& all, int64_t layer, int64_t directions, int64_t cells) {
  const auto stacked = [&](int64_t first, int rank) {
    Values parts;
    for (int64_t d = 0; d < directions; ++d) {
      const Value& part = all[first + 2 * (layer * directions + d)];
      require_rank(part, rank, rank == 2 ? "a weight" : "a bias");
      parts.push_back(move_axis(part, 0, -1));
    }
    return stack(parts, 0);
  };
  if (std::ssize(all) == 2 * cells) return {stacked(0, 2), stacked(1, 2)};
  return {stacked(0, 2), stacked(1, 2), stacked(2 * cells, 1), stacked(2 * cells + 1, 1)};
}

GruCell gru_cell(const LayerWeights& w) {
  GruCell cell{
      .weights = {reorder_gates(w.input, {1, 0, 2}), reorder_gates(w.recurrent, {1, 0, 2})},
      .reset_after_product = true};
  if (w.input_bias) {
    const Values a = split(w.input_bias, 1, 3);
    const Values b = split(w.recurrent_bias, 1, 3);
    cell.weights.bias = concat({a[1] + b[1], a[0] + b[0], a[2]}, 1);
    cell.product_bias = b[2];
  }
  return cell;
}

StepResults run_layer(Mode mode, const LayerWeights& w, const Sequences& sequences,
                      const std::vector<Direction>& directions, const Value& x,
                      const Values& initial) {
  if (mode == Mode::gru) return recur(gru_cell(w), sequences, directions, x, initial);
  if (mode == Mode::lstm) return recur(LstmCell{w.summed()}, sequences, directions, x, initial);
  const Activation activation = mode == Mode::relu ? Activation::relu() : Activation::tanh();
  return recur(PlainCell{w.summed(), function_of(activation)}, sequences, directions, x, initial);
}

}  // namespace

Mode StackedRnn::mode_named(const std::string& name) {
  return choose<Mode>("the mode", name,
                      {{"GRU", Mode::gru},
                       {"LSTM", Mode::lstm},
                       {"RNN_TANH", Mode::tanh},
                       {"RNN_RELU", Mode::relu}});
}

Values stacked_rnn(const StackedRnn& op, const Value& x, const Values& initial,
                   const Values& weights, const Value& lengths) {
  require_rank(x, 3, "the input");
  std::vector<Direction> directions = {Direction::forward};
  if (op.bidirectional) directions.push_back(Direction::reverse);
  const int64_t count = std::ssize(directions);
  const int64_t given = std::ssize(weights);
  const int64_t cells = op.layers <= given ? op.layers * count : 0;
  if (cells < 1 || (given != 2 * cells && given != 4 * cells)) {
    fail<ShapeError>(
        "{} layers of {} directions need two weights and two biases each, but there are {} in all",
        op.layers, count, given);
  }
  std::vector<Values> finals(op.mode == Mode::lstm ? 2 : 1);
  if (!initial.empty() && initial.size() != finals.size())
    fail<ShapeError>("there must be {} initial states, not {}", finals.size(), initial.size());
  const Values by_sequence = transformed(initial, [&](const Value& state) {
    require_rank(state, 3, "the initial state");
    return move_axis(conform(state, {cells, x.dim(1), state.dim(2)}, "the initial state"), 0, 1);
  });

  const Packing packing(x.dim(0), x.dim(1), lengths);
  Value rows = packing.pack(x);
  for (int64_t layer = 0; layer < op.layers; ++layer) {
    const Values own = transformed(
        by_sequence, [&](const Value& state) { return narrow(state, 1, layer * count, count); });
    const StepResults results = run_layer(op.mode, weights_of(weights, layer, count, cells),
                                          packing.sequences(), directions, rows, own);
    rows = flatten_at(results.outputs[0], 1);
    for (size_t s = 0; s < finals.size(); ++s)
      finals[s].push_back(move_axis(results.states[s], 1, 0));
  }
  Values results = {packing.unpack(rows)};
  for (const Values& layers : finals) results.push_back(concat(layers, 0));
  return results;
}

}  // namespace cinter::hlir
