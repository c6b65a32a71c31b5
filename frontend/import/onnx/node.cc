#include "frontend/import/onnx/node.h"

#include "hlir/tracing/known_values.h"
#include "hlir/tracing/trace.h"

namespace cinter::onnx {

const Value& OpNode::input(size_t n) const {
  if (!optional_input(n)) fail<ShapeError>("input {} is required", n);
  return inputs[n];
}

Scalar OpNode::known_scalar(size_t n) const {
  const Tensor tensor = hlir::known_tensor(input(n));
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

std::optional<hlir::Indices> OpNode::sizes(const std::string& attribute, size_t input,
                                           int64_t since) const {
  if (is_input(attribute, input, since) && optional_input(input))
    return hlir::known_sizes(inputs[input]);
  return indices(attribute, input, since);
}

std::optional<hlir::Indices> OpNode::indices(const std::string& attribute, size_t input,
                                             int64_t since) const {
  if (is_input(attribute, input, since) && optional_input(input))
    return hlir::known_indices(inputs[input]);
  if (!has(attribute)) return std::nullopt;
  const hlir::Ints values = integers(attribute);
  return hlir::Indices(values.begin(), values.end());
}

std::optional<hlir::Ints> OpNode::axes(const std::string& attribute, size_t input,
                                       int64_t since) const {
  const auto list = sizes(attribute, input, since);
  return list ? std::optional(transformed(*list, hlir::specialise)) : std::nullopt;
}

const std::map<std::string_view, Entry>& operators() {
  static const auto kTable = [] {
    std::map<std::string_view, Entry> table;
    for (const Entries& family :
         {attention_operators(), control_operators(), grid_operators(), indexing_operators(),
          linear_operators(), math_operators(), network_operators(), quantized_operators(),
          recurrent_operators(), reduction_operators(), sampling_operators(), signal_operators(),
          tensor_operators()}) {
      for (const Entry& entry : family) table.emplace(entry.op, entry);
    }
    return table;
  }();
  return kTable;
}

}  // namespace cinter::onnx
