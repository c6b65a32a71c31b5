#include "hlir/graph/rewrite.h"

#include <utility>

#include "hlir/tracing/trace.h"

namespace cinter::hlir {
namespace {

Graph with_roots(Graph graph, const Values& values) {
  auto next = values.begin();
  for (Value& effect : graph.effects) effect = *next++;
  for (Output& output : graph.outputs) output.value = *next++;
  return graph;
}

/// Rewrites what lies between `roots` and the values in `done`.
Values rewrite_down_to(std::unordered_map<Value, Value> done, const Values& roots, const Rule& rule,
                       const Witness& witness) {
  // Only changes are recorded, since most passes leave most of a graph alone.
  const auto current = [&](const Value& value) {
    const auto found = done.find(value);
    return found == done.end() ? value : found->second;
  };
  for (const NodePtr& node :
       nodes_behind(roots, [&](const Value& x) { return done.contains(x); })) {
    const OriginScope origin(node->origin);
    Values results = with_operands(node, transformed(node->operands, current));
    if (Values replacement = rule ? rule(results[0].node()) : Values{}; !replacement.empty())
      results = std::move(replacement);
    for (size_t n = 0; n < results.size(); ++n) {
      const Value before(node, n);
      if (before != results[n] && done.emplace(before, results[n]).second && witness)
        witness(before, results[n]);
    }
  }
  return transformed(roots, current);
}

}  // namespace

Values rewrite(const Values& roots, const Rule& rule, const Witness& witness) {
  return rewrite_down_to({}, roots, rule, witness);
}

Graph rewrite(Graph graph, const Rule& rule, const Witness& witness) {
  const Values values = rewrite(graph.roots(), rule, witness);
  return with_roots(std::move(graph), values);
}

Values replace(const Values& roots, std::unordered_map<Value, Value> replacements,
               const Rule& rule) {
  return rewrite_down_to(std::move(replacements), roots, rule, nullptr);
}

Graph replace(Graph graph, std::unordered_map<Value, Value> replacements) {
  const Values values = replace(graph.roots(), std::move(replacements));
  return with_roots(std::move(graph), values);
}

Graph in_all_bodies(Graph graph, const std::function<Graph(Graph)>& pass) {
  const auto in_region = [&](const NodePtr& node) -> Values {
    if (region_in(node->op) == nullptr) return {};
    Op op = node->op;
    for (auto& body : region_in(op)->bodies)
      body = std::make_shared<Graph>(in_all_bodies(*body, pass));
    return make_all(std::move(op), node->operands);
  };
  // Every region is an effect, so a graph without any needs no search.
  if (std::ranges::any_of(graph.effects, region_of)) graph = rewrite(std::move(graph), in_region);
  return pass(std::move(graph));
}

Values with_operands(const NodePtr& node, Values operands) {
  if (operands == node->operands) return results_of(node);
  return results_of(
      std::make_shared<Node>(node->op, std::move(operands), node->types, node->origin));
}

Values expand_named(const Values& roots, const std::function<bool(const NodePtr&)>& wanted) {
  bool expanding = false;
  const Rule expand = [&](const NodePtr& node) -> Values {
    const auto* named = std::get_if<Named>(&node->op);
    if (!wanted(node) || named == nullptr) return {};
    // A fused op goes by its own name, and keeps that of the model's node.
    const bool is_nested = std::exchange(expanding, true);
    const OriginScope origin(
        is_nested || !node->origin
            ? node->origin
            : std::make_shared<Origin>(Origin{named->op->name(), node->origin->name}));
    std::unordered_map<Value, Value> operands;
    for (const Value& each : node->operands) {
      // A view of a view is composed, so an expansion may reach past its operand.
      operands[each] = each;
      for (Value view = each; as<Reindex>(view) != nullptr; operands[view] = view)
        view = Value(operand(view, 0));
    }
    Values results =
        rewrite_down_to(std::move(operands), named->op->expand(node->operands), expand, nullptr);
    expanding = is_nested;
    return results;
  };
  return rewrite(roots, expand);
}

Graph expand_named(Graph graph, const std::function<bool(const NodePtr&)>& wanted) {
  const Values values = expand_named(graph.roots(), wanted);
  return with_roots(std::move(graph), values);
}

Graph expand_named(Graph graph) {
  return expand_named(std::move(graph), [](const NodePtr&) { return true; });
}

}  // namespace cinter::hlir
