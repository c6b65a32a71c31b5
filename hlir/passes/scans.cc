#include <unordered_set>

#include "hlir/ops/scan.h"
#include "hlir/passes/simplify.h"

namespace cinter::hlir {
namespace {

/// Values of a scan's body, rebuilt over its operands with `rows` rows, as step 0.
Values instantiate(const Scan& scan, const ScanOperands& given, const Values& values,
                   const Dim& rows) {
  lang::Substitution sizes;
  sizes.bind(scan.running, rows);
  std::unordered_map<Value, Value> arguments = {{given.step, zeros({}, DType::i64)}};
  for (const auto& [parameter, operand] : given.all()) arguments[parameter] = operand;
  return rewrite(values, [&](const NodePtr& node) -> Values {
    if (arguments.contains(Value(node))) return {arguments[Value(node)]};
    return make_all(substitute(node->op, sizes), node->operands);
  });
}

/// The largest parts of the body that hold a product of the inputs, and need no state.
Values hoistable(const Scan& scan, const ScanOperands& given) {
  std::unordered_set<Value> recurrent = {given.step};
  for (const auto& state : given.states) recurrent.insert(state.parameter);
  std::unordered_set<Value> products;
  Values frontier;
  const auto leave = [&](const Value& x) {
    const Value& source =
        behind_views(x);  // The views stay inside, so that slices share one product.
    if (products.contains(source) && !contains(frontier, source)) frontier.push_back(source);
  };
  for (const NodePtr& node : scan.body->nodes()) {
    const auto uses = [&](const std::unordered_set<Value>& set) {
      return std::ranges::any_of(node->operands, [&](const Value& x) { return set.contains(x); });
    };
    if (uses(recurrent)) {
      recurrent.emplace(node);
      std::ranges::for_each(node->operands, leave);
    } else if (std::holds_alternative<Contraction>(node->op) || uses(products)) {
      products.emplace(node);
    }
  }
  std::ranges::for_each(scan.body->output_values(), leave);
  return frontier;
}

Values hoist(const NodePtr& node) {
  const auto* scan = std::get_if<Scan>(&node->op);
  if (scan == nullptr) return {};
  ScanOperands given = ScanOperands::of(*scan, node->operands);
  const Values hoisted = hoistable(*scan, given);
  if (hoisted.empty()) return {};

  // The new step reads the hoisted values as inputs.
  const Values outside = instantiate(*scan, given, hoisted, scan->rows);
  std::unordered_map<Value, Value> inside;
  std::vector<ScanOperands::Binding> inputs;
  for (const Value& x : hoisted) {
    inside[x] = make(Input{"projected", type_of(x)}, {});
    inputs.push_back({inside[x], outside[inputs.size()]});
  }
  const Values results = open_step(*scan, given, nullptr, inside);
  const std::vector<NodePtr> needed = nodes_behind(results);
  for (const auto& input : given.inputs) {
    if (contains(needed, input.parameter.node())) inputs.push_back(input);
  }
  given.inputs = std::move(inputs);
  return close_scan(*scan, given, results);
}

Values inline_step(const NodePtr& node) {
  const auto* scan = std::get_if<Scan>(&node->op);
  if (scan == nullptr || scan->ragged || scan->steps != 1) return {};
  return instantiate(*scan, ScanOperands::of(*scan, node->operands), scan->body->output_values(),
                     scan->batch);
}

}  // namespace

Graph hoist_from_scans(Graph graph) { return rewrite(std::move(graph), hoist); }

Graph inline_single_steps(Graph graph) { return rewrite(std::move(graph), inline_step); }

}  // namespace cinter::hlir
