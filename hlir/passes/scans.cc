#include <unordered_set>

#include "hlir/graph/rewrite.h"
#include "hlir/ops/scan.h"
#include "hlir/ops/shape.h"
#include "hlir/passes/simplify.h"

namespace cinter::hlir {
namespace {

/// Values of a scan's body, rebuilt over `arguments` with `rows` rows.
Values instantiate(const Scan& scan, const Values& values, const Values& arguments,
                   const Dim& rows) {
  lang::Substitution sizes;
  sizes.bind(scan.running, rows);
  const Values& parameters = scan.body->inputs;
  return rewrite(values, [&](const NodePtr& node) -> Values {
    const auto parameter = std::ranges::find(parameters, Value(node));
    if (parameter != parameters.end()) return {arguments[parameter - parameters.begin()]};
    return make_all(substitute(node->op, sizes), node->operands);
  });
}

/// The largest parts of the body that hold a product of the inputs, and need no state.
Values hoistable(const Scan& scan) {
  const Values& parameters = scan.body->inputs;
  const auto states = std::span(parameters).subspan(1 + scan.sequences, scan.states);
  std::unordered_set<Value> recurrent(states.begin(), states.end());
  recurrent.insert(parameters[0]);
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
  const Values hoisted = scan != nullptr ? hoistable(*scan) : Values{};
  if (hoisted.empty()) return {};
  const Values& old_parameters = scan->body->inputs;
  Values arguments = {old_parameters[0]};
  append(arguments, node->operands);

  // The new step reads the hoisted values as inputs, and its invariants from outside again.
  std::unordered_map<Value, Value> inside;
  Values parameters = {old_parameters[0]};
  Values operands = instantiate(*scan, hoisted, arguments, scan->rows);
  for (const Value& x : hoisted) {
    inside[x] = parameters.emplace_back(make(Input{"projected", type_of(x)}, {}));
  }
  const size_t carried = 1 + scan->sequences + scan->states;
  for (size_t n = carried; n < old_parameters.size(); ++n) inside[old_parameters[n]] = arguments[n];
  const Values results = replace(scan->body->output_values(), inside);

  const std::vector<NodePtr> needed = nodes_behind(results);
  Scan how = *scan;
  for (size_t n = 1; n < carried; ++n) {
    if (n <= scan->sequences && !contains(needed, old_parameters[n].node())) continue;
    parameters.push_back(old_parameters[n]);
    operands.push_back(arguments[n]);
  }
  how.sequences = operands.size() - scan->states;
  return close_scan(how, parameters, results, operands,
                    {arguments.begin() + std::ssize(old_parameters), arguments.end()});
}

Values inline_step(const NodePtr& node) {
  const auto* scan = std::get_if<Scan>(&node->op);
  if (scan == nullptr || scan->ragged || scan->steps != 1) return {};
  Values arguments = {zeros({}, DType::i64)};
  append(arguments, node->operands);
  return instantiate(*scan, scan->body->output_values(), arguments, scan->batch);
}

}  // namespace

Graph hoist_from_scans(Graph graph) { return rewrite(std::move(graph), hoist); }

Graph inline_single_steps(Graph graph) { return rewrite(std::move(graph), inline_step); }

}  // namespace cinter::hlir
