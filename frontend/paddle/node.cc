#include "frontend/paddle/node.h"

namespace cinter::paddle {

Value OpNode::input(const std::string& slot) const {
  const Values values = inputs(slot);
  if (values.size() != 1)
    fail<ShapeError>("input {} must be one tensor, not {}", slot, values.size());
  return values[0];
}

const std::map<std::string_view, Row>& operators() {
  static const auto kTable = [] {
    std::map<std::string_view, Row> table;
    for (const Rows& family : {tensor_operators(), sequence_operators()}) {
      for (const Row& row : family) table.emplace(row.op, row);
    }
    return table;
  }();
  return kTable;
}

}  // namespace cinter::paddle
