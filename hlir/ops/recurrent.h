// The recurrent cells, as steps of a scan. Each runs all its directions at once: weights have the
// direction as dim 0, and states and results are [rows, directions, hidden].
#pragma once

#include "cinter/attributes.h"
#include "hlir/ops/scan.h"

namespace cinter::hlir {

using Function = std::function<Value(const Value&)>;
Function function_of(const Activation& activation);

/// With G gates, each of H columns.
struct CellWeights {
  /// [directions, width, G * H]. Absent if the input is already projected.
  Value input;
  /// [directions, H, G * H].
  Value recurrent;
  /// [directions, G * H], added to the projected input. May be absent.
  Value bias;
};

/// The gates' order is update, reset, candidate.
struct GruCell {
  CellWeights weights;
  /// The reset gate scales the candidate's recurrent product, and not the state that goes into it.
  bool reset_after_product = false;
  /// [directions, H], added to that product before the reset. May be absent.
  Value product_bias = {};
  /// The update gate keeps the old state. Otherwise it admits the candidate.
  bool update_keeps_state = true;
  Function gate = function_of(Activation::sigmoid());
  Function candidate = function_of(Activation::tanh());
};

/// The gates' order is input, forget, candidate, output.
struct LstmCell {
  CellWeights weights;
  /// [directions, 3 * H], for the input, forget and output gates. May be absent.
  Value peepholes = {};
  /// The forget gate is one minus the input gate.
  bool coupled_gates = false;
  Function gate = function_of(Activation::sigmoid());
  Function candidate = function_of(Activation::tanh());
  Function output = function_of(Activation::tanh());
  /// What the hidden state goes through on its way into the products.
  Function before_products = std::identity();
};

struct PlainCell {
  CellWeights weights;
  Function activation = function_of(Activation::tanh());
};

/// `x` is [rows, width]. Initial states are [batch, directions, H], and zero where absent. The one
/// output is the hidden state, and an LSTM's states are the hidden state and then the cell state.
StepResults recur(const GruCell& cell, const Sequences& sequences,
                  const std::vector<Direction>& directions, const Value& x,
                  const Values& initial = {});
StepResults recur(const LstmCell& cell, const Sequences& sequences,
                  const std::vector<Direction>& directions, const Value& x,
                  const Values& initial = {});
StepResults recur(const PlainCell& cell, const Sequences& sequences,
                  const std::vector<Direction>& directions, const Value& x,
                  const Values& initial = {});

/// Puts the equal blocks of the last axis in another order: block `n` becomes block `order[n]` of
/// x.
Value reorder_gates(const Value& x, const Ints& order);

}  // namespace cinter::hlir
