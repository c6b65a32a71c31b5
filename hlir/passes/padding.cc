#include "hlir/graph/rewrite.h"
#include "hlir/memory/margins.h"
#include "hlir/ops/shape.h"
#include "hlir/passes/simplify.h"

namespace cinter::hlir {
namespace {

Value inside(const Value& padded, const Shape& shape) {
  return reindex(padded, shape, [starts = padding_of(padded).value()](Indices at) {
    for (size_t d = 0; d < at.size(); ++d) at[d] = at[d] + starts[d];
    return at;
  });
}

}  // namespace

Graph store_only_padded(Graph graph) {
  const std::vector<NodePtr> nodes = graph.nodes();
  const std::unordered_map<Value, int> uses = count_uses(graph);
  const Values roots = graph.roots();
  std::unordered_map<Value, NodePtr> paddings;
  for (const NodePtr& node : nodes) {
    if (!padding_of(Value(node)) || lang::is_computed_shape(node->types[0].shape)) continue;
    const Value& x = node->operands[1];
    // Other kinds have memory of their own, which the padding copies anyway.
    const bool is_computed = as<Map>(x) || (as<Reindex>(x) && as<Contraction>(operand(x, 0)));
    if (is_computed && uses.at(x) > 1 && !contains(roots, x)) paddings.emplace(x, node);
  }
  if (paddings.empty()) return graph;
  std::unordered_map<Value, Value> now;
  const auto current = [&](const Value& x) { return now.contains(x) ? now.at(x) : x; };
  for (const NodePtr& node : nodes) {
    const Value old(node);
    if (now.contains(old)) continue;
    const Values results = with_operands(node, transformed(node->operands, current));
    for (size_t n = 0; n < results.size(); ++n) now[Value(node, n)] = results[n];
    if (const auto padding = paddings.find(old); padding != paddings.end()) {
      const NodePtr& pad = padding->second;
      const Value padded = now[Value(pad)] = with_operands(pad, {pad->operands[0], results[0]})[0];
      now[old] = inside(padded, old.shape());
    }
  }
  for (Output& output : graph.outputs) output.value = current(output.value);
  graph.effects = transformed(graph.effects, current);
  return graph;
}

}  // namespace cinter::hlir
