#include "frontend/onnx/node.h"

namespace cinter::onnx {

const Value& OpNode::input(size_t n) const {
  if (!optional_input(n)) fail<ShapeError>("input {} is required", n);
  return inputs[n];
}

const std::map<std::string_view, Row>& operators() {
  static const auto kTable = [] {
    std::map<std::string_view, Row> table;
    for (const Rows& family : {math_operators(), tensor_operators(), recurrent_operators()}) {
      for (const Row& row : family) table.emplace(row.op, row);
    }
    return table;
  }();
  return kTable;
}

}  // namespace cinter::onnx
