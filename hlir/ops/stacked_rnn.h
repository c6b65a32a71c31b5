// Paddle's `rnn` op: stacked recurrent layers over a padded batch, with PyTorch's conventions.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

struct StackedRnn {
  /// A GRU's gates are reset, update, candidate, and its reset acts after the recurrent product.
  /// An LSTM's are input, forget, candidate, output.
  enum class Mode { gru, lstm, tanh, relu };
  /// From "GRU", "LSTM", "RNN_TANH" or "RNN_RELU".
  static Mode mode_named(const std::string& name);

  Mode mode;
  int64_t layers = 1;
  bool bidirectional = false;
};

/// `x` is [steps, batch, width]. Cell `k` is `layer * directions + direction`.
///
/// `weights` holds each cell's input weight [G * H, width] and recurrent weight [G * H, H], and
/// then, unless there are none, each cell's two biases. `initial` holds the hidden state and an
/// LSTM's cell state, each [cells, batch, H], or is empty for zeros. Past its entry in `lengths`,
/// which may be absent, a sequence keeps its state and yields zeros.
///
/// Returns the output, [steps, batch, directions * H], and then the final states.
Values stacked_rnn(const StackedRnn& op, const Value& x, const Values& initial,
                   const Values& weights, const Value& lengths = {});

}  // namespace cinter::hlir
