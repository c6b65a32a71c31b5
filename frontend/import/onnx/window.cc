#include "frontend/import/onnx/window.h"

#include "hlir/tracing/trace.h"

namespace cinter::onnx {

using namespace hlir;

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
  const auto same = [](int64_t a, const Dim& b) { return decide_equal(a, b, true); };
  if (n.has("kernel_shape") && !std::ranges::equal(n.integers("kernel_shape"), taps, same)) {
    fail<ShapeError>("kernel_shape is [{}], but the weight is {}",
                     join(n.integers("kernel_shape"), ","), weight);
  }
  return {window_of(n), n.integer("group", 1)};
}

}  // namespace cinter::onnx
