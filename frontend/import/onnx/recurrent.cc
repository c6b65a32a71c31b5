#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

/// Each direction's activations, which take their parameters from two shared lists in turn.
class ActivationList {
 public:
  explicit ActivationList(const OpNode& n)
      : alphas_(n.reals("activation_alpha")), betas_(n.reals("activation_beta")) {}

  /// A name and its parameters.
  using Setting = std::pair<std::string, std::vector<double>>;

  Function next(std::string name, std::vector<Setting>& settings) {
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    used_ = &settings.emplace_back(Setting{name, {}});
    return create(name);
  }

 private:
  double take(std::vector<double>& list, double fallback) {
    const double value = list.empty() ? fallback : list.front();
    if (!list.empty()) list.erase(list.begin());
    return used_->second.emplace_back(value);
  }

  Function create(const std::string& name) {
    if (name == "relu" || name == "tanh" || name == "sigmoid" || name == "softplus")
      return function_of(Activation::named(name));
    if (name == "softsign") return softsign;
    const double a = take(alphas_, name == "leakyrelu" ? 0.01 : name == "hardsigmoid" ? 0.2 : 1);
    if (name == "leakyrelu") return function_of(Activation::leaky_relu(a));
    if (name == "thresholdedrelu") return [a](const Value& x) { return select(x <= a, 0, x); };
    if (name == "elu") return [a](const Value& x) { return elu(x, a); };
    const double b = take(betas_, name == "hardsigmoid" ? 0.5 : name == "affine" ? 0 : 1);
    if (name == "hardsigmoid") return function_of(Activation::hard_sigmoid(a, b));
    if (name == "affine") return [a, b](const Value& x) { return a * x + b; };
    if (name == "scaledtanh") return [a, b](const Value& x) { return a * tanh(b * x); };
    fail<UnsupportedError>("the activation \"{}\"", name);
  }

  std::vector<double> alphas_, betas_;
  Setting* used_ = nullptr;
};

/// Some directions of a node that share their activations.
struct Layer {
  const OpNode& node;
  int64_t first;
  std::vector<Direction> directions;
  std::vector<Function> activations;

  /// The activation of a gate or a candidate, whose input is clipped.
  Function clipped(size_t n) const {
    if (!node.has("clip")) return activations[n];
    return [function = activations[n], bound = node.real("clip")](const Value& x) {
      return function(clamp(x, -bound, bound));
    };
  }

  /// The part of a per-direction input that belongs to them.
  Value own(size_t input) const {
    return node.optional_input(input) ? narrow(node.input(input), 0, first, directions.size())
                                      : Value();
  }
  Value weight(size_t input) const { return transpose(own(input), {0, 2, 1}); }
  /// The input's bias and the recurrent one.
  Values biases() const { return own(3) ? split(own(3), 1, 2) : Values{}; }
  Value bias() const { return own(3) ? biases()[0] + biases()[1] : Value(); }
  CellWeights weights() const { return {weight(1), weight(2), bias()}; }
};

using Cell = std::function<StepResults(const Layer&, const Sequences&, const Value& x,
                                       const Values& initial)>;

std::vector<Layer> layers_of(const OpNode& n, const std::vector<std::string>& defaults) {
  const std::string way = n.text("direction", "forward");
  if (way != "forward" && way != "reverse" && way != "bidirectional")
    fail<ShapeError>("unknown direction \"{}\"", way);
  std::vector<Direction> directions = {way == "reverse" ? Direction::reverse : Direction::forward};
  if (way == "bidirectional") directions.push_back(Direction::reverse);
  for (const size_t input : {1, 2, 3, 7, 8, 9, 10, 11}) {
    if (n.optional_input(input) && n.input(input).dim(0) != directions.size()) {
      fail<ShapeError>("input {} is {}, but there are {} directions", input, n.input(input),
                       directions.size());
    }
  }
  const std::vector<std::string> names = n.texts("activations");
  if (!names.empty() && names.size() < defaults.size() * directions.size())
    throw ShapeError("too few activations");
  ActivationList list(n);
  std::vector<Layer> layers;
  std::vector<ActivationList::Setting> previous;
  for (size_t d = 0; d < directions.size(); ++d) {
    Layer layer{n, static_cast<int64_t>(d), {directions[d]}, {}};
    std::vector<ActivationList::Setting> settings;
    for (size_t a = 0; a < defaults.size(); ++a) {
      layer.activations.push_back(
          list.next(names.empty() ? defaults[a] : names[d * defaults.size() + a], settings));
    }
    if (settings == previous) {
      layers.back().directions.push_back(directions[d]);
    } else {
      layers.push_back(std::move(layer));
    }
    previous = settings;
  }
  return layers;
}

Values import_layers(const OpNode& n, const std::vector<std::string>& default_activations,
                     size_t states, const Cell& cell) {
  const bool batch_first = n.flag("layout");
  require_rank(n.input(0), 3, "X");
  require_rank(n.input(2), 3, "R");
  if (n.has("hidden_size") &&
      n.input(2).dim(2).constant().value_or(n.integer("hidden_size")) != n.integer("hidden_size")) {
    fail<ShapeError>("hidden_size is {}, but R is {}", n.integer("hidden_size"), n.input(2));
  }
  const Value x = batch_first ? transpose(n.input(0), {1, 0, 2}) : n.input(0);
  const Value lengths = n.optional_input(4);
  const Packing packing(x.dim(0), x.dim(1), lengths);
  // States are [batch, directions, hidden] inside.
  const auto swapped = [&](const Value& state) {
    return batch_first ? state : transpose(state, {1, 0, 2});
  };
  std::vector<Values> parts(1 + states);
  for (const Layer& layer : layers_of(n, default_activations)) {
    Values initial(states);
    for (size_t s = 0; s < states; ++s) {
      if (n.optional_input(5 + s))
        initial[s] = narrow(swapped(n.input(5 + s)), 1, layer.first, layer.directions.size());
    }
    const StepResults results = cell(layer, packing.sequences(), packing.pack(x), initial);
    parts[0].push_back(results.outputs[0]);
    for (size_t s = 0; s < states; ++s) parts[1 + s].push_back(results.states[s]);
  }
  const Value y = packing.unpack(concat(parts[0], 1));
  Values outputs = {transpose(y, batch_first ? Ints{1, 0, 2, 3} : Ints{0, 2, 1, 3})};
  for (size_t s = 1; s <= states; ++s) {
    // As in ONNX Runtime, an empty sequence ends in zeros, whatever it started from.
    const Value last = concat(parts[s], 1);
    outputs.push_back(swapped(lengths ? select(unsqueeze(lengths, {1, 2}) > 0, last, 0) : last));
  }
  return outputs;
}

StepResults run_gru(const Layer& layer, const Sequences& sequences, const Value& x,
                    const Values& initial) {
  GruCell cell{.weights = layer.weights(),
               .reset_after_product = layer.node.flag("linear_before_reset"),
               .gate = layer.clipped(0),
               .candidate = layer.clipped(1)};
  if (cell.reset_after_product && cell.weights.bias) {
    const Values sums = split(cell.weights.bias, 1, 3);
    cell.weights.bias = concat({sums[0], sums[1], split(layer.biases()[0], 1, 3)[2]}, 1);
    cell.product_bias = split(layer.biases()[1], 1, 3)[2];
  }
  return recur(cell, sequences, layer.directions, x, initial);
}

/// ONNX has input, output, forget, candidate.
Value lstm_order(const Value& gates) { return gates ? reorder_gates(gates, {0, 2, 3, 1}) : gates; }

LstmCell lstm_cell(const Layer& layer, const Value& input, const Value& recurrent) {
  return {{input, recurrent, lstm_order(layer.bias())},
          layer.own(7) ? reorder_gates(layer.own(7), {0, 2, 1}) : Value(),
          layer.node.flag("input_forget"),
          layer.clipped(0),
          layer.clipped(1),
          layer.activations[2]};  // ONNX Runtime does not clip the cell's state.
}

StepResults run_lstm(const Layer& layer, const Sequences& sequences, const Value& x,
                     const Values& initial) {
  return recur(lstm_cell(layer, lstm_order(layer.weight(1)), lstm_order(layer.weight(2))),
               sequences, layer.directions, x, initial);
}

Value through_uint8(const Value& x, const Ints& axes) {
  const Quantization how = fit_to_uint8(x, axes);
  return dequantize(quantize(x, how), how);
}

/// Each sequence's state has a range of its own, where ONNX Runtime has one for the batch.
StepResults run_quantized_lstm(const Layer& layer, const Sequences& sequences, const Value& x,
                               const Values& initial) {
  const auto weight = [&](size_t input, size_t scale) {
    const Value q = lstm_order(layer.weight(input));
    const auto by_column = [&](size_t n) {
      const Value given = unsqueeze(
          layer.node.input(n).rank() == 1 ? unsqueeze(layer.own(n), {1}) : layer.own(n), {1});
      return given.dim(2) == 1 ? given : lstm_order(given);
    };
    return dequantize(q, {by_column(scale), by_column(scale + 1)});
  };
  LstmCell cell = lstm_cell(layer, weight(1, 8), weight(2, 10));
  cell.before_products = [](const Value& h) { return through_uint8(h, {2}); };
  return recur(cell, sequences, layer.directions, x, initial);
}

/// As LSTM, but its weights are transposed integers, and both products round their other operand.
Values import_quantized_lstm(OpNode n) {
  n.inputs[0] = through_uint8(n.input(0), all_axes(n.input(0)));
  for (const size_t input : {1, 2}) n.inputs[input] = transpose(n.input(input), {0, 2, 1});
  return import_layers(n, {"sigmoid", "tanh", "tanh"}, 2, run_quantized_lstm);
}

StepResults run_rnn(const Layer& layer, const Sequences& sequences, const Value& x,
                    const Values& initial) {
  return recur(PlainCell{layer.weights(), layer.clipped(0)}, sequences, layer.directions, x,
               initial);
}

}  // namespace

Entries recurrent_operators() {
  return {
      {"GRU",
       "activation_alpha activation_beta activations clip direction hidden_size layout "
       "linear_before_reset",
       [](const OpNode& n) { return import_layers(n, {"sigmoid", "tanh"}, 1, run_gru); }},
      {"LSTM",
       "activation_alpha activation_beta activations clip direction hidden_size input_forget "
       "layout",
       [](const OpNode& n) { return import_layers(n, {"sigmoid", "tanh", "tanh"}, 2, run_lstm); }},
      {"com.microsoft.DynamicQuantizeLSTM",
       "activation_alpha activation_beta activations clip direction hidden_size input_forget",
       import_quantized_lstm},
      {"RNN", "activation_alpha activation_beta activations clip direction hidden_size layout",
       [](const OpNode& n) { return import_layers(n, {"tanh"}, 1, run_rnn); }},
  };
}

}  // namespace cinter::onnx
