#include "hlir/memory/layouts.h"

#include <numeric>

namespace cinter::hlir {

namespace {

/// The dims of what lies behind the views, along which the last axis of `x` runs.
std::vector<int> dims_of_last_axis(Value x) {
  Indices at = coordinates(x.shape());
  const Index last = at.back();
  for (; as<Reindex>(x) != nullptr; x = Value(operand(x, 0))) at = as<Reindex>(x)->map.apply(at);
  std::vector<int> dims;
  for (int d = 0; d < x.rank() && last != 0; ++d) {
    if (lang::mentions(at[d], last)) dims.push_back(d);
  }
  return dims;
}

}  // namespace

Layouts::Layouts(const Graph& graph, const std::vector<NodePtr>& nodes, int lanes) {
  for (const Output& output : graph.outputs) row_major.insert(behind_reshapes(output.value));
  for (const NodePtr& node : nodes) {
    for (const Value& x : calls_routine(Value(node)) ? node->operands : Values{})
      row_major.insert(behind_reshapes(x));
  }
  for (const NodePtr& node : nodes) {
    const auto* product = std::get_if<Contraction>(&node->op);
    if (product != nullptr && product->accumulator &&
        !row_major.contains(behind_views(node->operands[0])))
      innermost.emplace(behind_views(node->operands[0]), dims_of_last_axis(node->operands[0]));
    const auto* scan = std::get_if<Scan>(&node->op);
    if (scan == nullptr || !runs_across_batch(*scan, lanes)) continue;
    Values all = results_of(node);
    const ScanOperands given = ScanOperands::of(*scan, node->operands);
    for (const auto& input : given.inputs) all.push_back(input.operand);
    for (const Value& x : all) {
      const Value& source = behind_views(x);
      const bool has_layout = row_major.contains(source) || calls_routine(source);
      if (source.rank() > 1 && source.dim(0) == x.dim(0) && !has_layout) innermost[source] = {0};
    }
  }
}

std::optional<std::vector<int>> Layouts::order_of(const Value& x) const {
  const auto last = innermost.find(x);
  if (last == innermost.end()) return std::nullopt;
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int dim) { return !contains(last->second, dim); });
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
