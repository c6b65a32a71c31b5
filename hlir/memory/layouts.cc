#include "hlir/memory/layouts.h"

#include <numeric>

namespace cinter::hlir {

Layouts::Layouts(const Graph& graph, const std::vector<NodePtr>& nodes, int lanes) {
  for (const Output& output : graph.outputs) row_major.insert(behind_reshapes(output.value));
  for (const NodePtr& node : nodes) {
    for (const Value& x : calls_routine(Value(node)) ? node->operands : Values{})
      row_major.insert(behind_reshapes(x));
  }
  for (const NodePtr& node : nodes) {
    const auto* scan = std::get_if<Scan>(&node->op);
    if (scan == nullptr || !runs_across_batch(*scan, lanes)) continue;
    Values all = results_of(node);
    const ScanOperands given = ScanOperands::of(*scan, node->operands);
    for (const auto& input : given.inputs) all.push_back(input.operand);
    for (const Value& x : all) {
      const Value& source = behind_views(x);
      const bool has_layout = row_major.contains(source) || calls_routine(source);
      if (source.rank() > 1 && source.dim(0) == x.dim(0) && !has_layout)
        rows_innermost.insert(source);
    }
  }
}

std::optional<std::vector<int>> Layouts::order_of(const Value& x) const {
  if (!rows_innermost.contains(x)) return std::nullopt;
  std::vector<int> order(x.rank(), 0);
  std::iota(order.begin(), order.end() - 1, 1);
  return order;
}

bool runs_across_batch(const Scan& scan, int lanes) {
  const auto is_narrow = [&](const Output& state) {
    const Dim width = lang::product(std::span(state.value.shape()).subspan(1));
    return lang::provably_nonnegative(lanes / 2 * std::ssize(scan.directions) - width);
  };
  return !scan.ragged && scan.states > 0 && scan.batch.constant().value_or(0) >= lanes &&
         std::ranges::all_of(std::span(scan.body->outputs).first(scan.states), is_narrow);
}

const Value& behind_reshapes(const Value& x) {
  return keeps_order(x) ? behind_reshapes(operand(x, 0)) : x;
}

}  // namespace cinter::hlir
