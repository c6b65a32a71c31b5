#include "frontend/import/onnx/node.h"

namespace cinter::onnx {

const Value& OpNode::input(size_t n) const {
  if (!optional_input(n)) fail<ShapeError>("input {} is required", n);
  return inputs[n];
}

Scalar OpNode::known_scalar(size_t n) const {
  const Tensor tensor = known_tensor(input(n));
  if (tensor.size() != 1) fail<ShapeError>("input {} must have one element, but is {}", n, tensor);
  return tensor.at(0);
}

bool OpNode::is_input(const std::string& attribute, size_t input, int64_t since) const {
  if (opset >= since ? has(attribute) : static_cast<bool>(optional_input(input))) {
    fail<ShapeError>("\"{}\" is an {} at opset {}", attribute,
                     opset >= since ? "input" : "attribute", opset);
  }
  return opset >= since;
}

std::optional<Indices> OpNode::list(const std::string& attribute, size_t input, int64_t since,
                                    Indices (*read)(const Value&)) const {
  if (is_input(attribute, input, since) && optional_input(input)) return read(inputs[input]);
  if (!has(attribute)) return std::nullopt;
  const Ints values = integers(attribute);
  return Indices(values.begin(), values.end());
}

std::optional<Ints> OpNode::axes(const std::string& attribute, size_t input, int64_t since) const {
  const auto given = list(attribute, input, since, known_sizes);
  return given ? std::optional(transformed(*given, specialise)) : std::nullopt;
}

const std::map<std::string_view, Entry>& operators() {
  static const auto kTable = [] {
    std::map<std::string_view, Entry> table;
    for (const Entries& family : {attention_operators(),  control_operators(),
                                  feature_operators(),    fused_attention_operators(),
                                  fused_norm_operators(), fused_operators(),
                                  grid_operators(),       indexing_operators(),
                                  math_operators(),       network_operators(),
                                  qlinear_operators(),    quantized_operators(),
                                  recurrent_operators(),  reduction_operators(),
                                  sampling_operators(),   signal_operators(),
                                  tensor_operators(),     list_operators(),
                                  random_operators(),     selection_operators()}) {
      for (const Entry& entry : family) table.emplace(entry.op, entry);
    }
    return table;
  }();
  return kTable;
}

Window window_of(const OpNode& n) {
  using Padding = Window::Padding;
  const Ints pads = n.integers("pads");
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  if (n.text("auto_pad", "NOTSET") != "NOTSET" && std::ranges::any_of(pads, std::identity()))
    throw ShapeError("it has both pads and auto_pad");
  return {n.integers("strides"),
          n.integers("dilations"),
          {pads.begin(), middle},
          {middle, pads.end()},
          n.choice<Padding>("auto_pad", {{"NOTSET", Padding::given},
                                         {"VALID", Padding::given},
                                         {"SAME_UPPER", Padding::same_upper},
                                         {"SAME_LOWER", Padding::same_lower}}),
          n.flag("ceil_mode") ? Window::Rounding::up_inside : Window::Rounding::down};
}

Conv conv_of(const OpNode& n, const Value& weight) {
  const auto taps = std::span(weight.shape()).last(spatial_rank(weight));
  const auto same = [](int64_t a, const Dim& b) { return decide_equal(a, b); };
  if (n.has("kernel_shape") && !std::ranges::equal(n.integers("kernel_shape"), taps, same)) {
    fail<ShapeError>("kernel_shape is [{}], but the weight is {}",
                     join(n.integers("kernel_shape"), ","), weight);
  }
  return {window_of(n), n.integer("group", 1)};
}

}  // namespace cinter::onnx
