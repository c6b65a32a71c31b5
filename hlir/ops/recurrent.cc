#include "hlir/ops/recurrent.h"

#include "hlir/ops/linear.h"
#include "hlir/ops/math.h"

namespace cinter::hlir {
namespace {

Value times(const Value& x, const Value& weight) {
  return contract(x, "bdk", weight, "dkn", "bdn");
}

/// From each gate's projected input, each gate's recurrent weight and the states, the next states.
using Cell = std::function<Values(const Values& x, const Values& w, const Values& states)>;

/// The projection is written inside the step, where it belongs. `hoist_from_scans` moves it out.
StepResults run_cell(const CellWeights& weights, int64_t gates, size_t states,
                     const Sequences& sequences, const std::vector<Direction>& directions,
                     const Value& x, Values initial, const Cell& cell) {
  require_float(x, "a recurrent layer");
  require_rank(x, 2, "the input");
  require_rank(weights.recurrent, 3, "the recurrent weight");
  const Dim count = directions.size();
  const Dim hidden = weights.recurrent.dim(1);
  const Dim columns = hidden * gates;
  const auto fitted = [&](const Value& value, const Shape& shape, std::string_view what) {
    if (value && value.dtype() != x.dtype())
      fail<ShapeError>("{} is {}, but the input is {}", what, value, x);
    return value ? conform(value, shape, what) : value;
  };
  const Values w =
      split(fitted(weights.recurrent, {count, hidden, columns}, "the recurrent weight"), 2, gates);
  const Value bias = widen(fitted(weights.bias, {count, columns}, "the bias"));
  if (weights.input) require_rank(weights.input, 3, "the input weight");
  const Dim width = weights.input ? weights.input.dim(1) : columns;
  const Value input_weight = fitted(weights.input, {count, width, columns}, "the input weight");
  const Value rows = unsqueeze(conform(x, {x.dim(0), width}, "the input"), {1});

  initial.resize(states);
  for (Value& state : initial) {
    const Shape shape = {sequences.batch, count, hidden};
    state = widen(state ? fitted(state, shape, "the initial state") : zeros(shape, x.dtype()));
  }
  StepResults results =
      scan(sequences, directions, {broadcast_to(rows, {x.dim(0), count, width})}, initial,
           [&](const StepInputs& step) {
             const Value projected =
                 input_weight ? times(step.inputs[0], input_weight) : widen(step.inputs[0]);
             const Values next =
                 cell(split(bias ? projected + bias : projected, 2, gates), w, step.states);
             return StepResults{next, {cast(next[0], x.dtype())}};
           });
  for (Value& state : results.states) state = cast(state, x.dtype());
  return results;
}

}  // namespace

Function function_of(const Activation& activation) {
  return [activation](const Value& x) { return activate(x, activation); };
}

StepResults recur(const GruCell& cell, const Sequences& sequences,
                  const std::vector<Direction>& directions, const Value& x, const Values& initial) {
  const auto step = [&](const Values& in, const Values& w, const Values& states) -> Values {
    const Value& h = states[0];
    const Value update = cell.gate(in[0] + times(h, w[0]));
    const Value reset = cell.gate(in[1] + times(h, w[1]));
    Value product = times(cell.reset_after_product ? h : reset * h, w[2]);
    if (cell.product_bias) product = product + widen(cell.product_bias);
    const Value candidate =
        cell.candidate(in[2] + (cell.reset_after_product ? reset * product : product));
    return {cell.update_keeps_state ? update * h + (1 - update) * candidate
                                    : (1 - update) * h + update * candidate};
  };
  return run_cell(cell.weights, 3, 1, sequences, directions, x, initial, step);
}

StepResults recur(const LstmCell& cell, const Sequences& sequences,
                  const std::vector<Direction>& directions, const Value& x, const Values& initial) {
  const Values peepholes = cell.peepholes ? split(widen(cell.peepholes), -1, 3) : Values{};
  const auto step = [&](const Values& in, const Values& w, const Values& states) -> Values {
    const Value h = cell.before_products(states[0]);
    const auto sum = [&](size_t n) { return in[n] + times(h, w[n]); };
    const auto gate = [&](size_t n, size_t peephole, const Value& c) {
      return cell.gate(peepholes.empty() ? sum(n) : sum(n) + peepholes[peephole] * c);
    };
    const Value input = gate(0, 0, states[1]);
    const Value forget = cell.coupled_gates ? 1 - input : gate(1, 1, states[1]);
    const Value c = forget * states[1] + input * cell.candidate(sum(2));
    return {gate(3, 2, c) * cell.output(c), c};
  };
  return run_cell(cell.weights, 4, 2, sequences, directions, x, initial, step);
}

StepResults recur(const PlainCell& cell, const Sequences& sequences,
                  const std::vector<Direction>& directions, const Value& x, const Values& initial) {
  const auto step = [&](const Values& in, const Values& w, const Values& states) -> Values {
    return {cell.activation(in[0] + times(states[0], w[0]))};
  };
  return run_cell(cell.weights, 1, 1, sequences, directions, x, initial, step);
}

Value reorder_gates(const Value& x, const Ints& order) {
  const Values blocks = split(x, -1, std::ssize(order));
  return concat(transformed(order, [&](int64_t n) { return blocks[n]; }), -1);
}

}  // namespace cinter::hlir
