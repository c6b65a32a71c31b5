#include "hlir/ops/steps.h"

#include <unordered_set>

namespace cinter::hlir {
namespace {

Dim width(const Value& x) { return lang::product(std::span(x.shape()).subspan(1)); }

/// Whether `x` spreads the products that it reads over more elements than they have. Time by that
/// size is what a scan is there to avoid.
bool spreads(const Value& x, const std::unordered_set<Value>& products) {
  return std::ranges::all_of(x.node()->operands, [&](const Value& each) {
    return !products.contains(each) || lang::provably_less(width(behind_views(each)), width(x));
  });
}

bool sums_products(const Value& x) {
  const auto* product = as<Contraction>(x);
  return product != nullptr && std::ranges::any_of(product->left, [&](char label) {
           return !contains(product->result, label);
         });
}

/// The largest parts of the body that hold a product of the inputs, and need no state.
Values hoistable(const Scan& scan, const ScanOperands& given) {
  std::unordered_set<Value> staying = {given.step};
  for (const auto& state : given.states) staying.insert(state.parameter);
  std::unordered_set<Value> products;
  Values frontier;
  const auto leave = [&](const Value& x) {
    if (!products.contains(x)) return;
    // A slice goes as it is, so that the step asks for no more than it reads. A broadcast stays.
    const Value& part = lang::provably_less(width(x), width(behind_views(x))) ? x : behind_views(x);
    if (!contains(frontier, part)) frontier.push_back(part);
  };
  for (const NodePtr& node : scan.body->nodes()) {
    const Value x(node);
    const auto uses = [&](const std::unordered_set<Value>& set) {
      return std::ranges::any_of(node->operands, [&](const Value& y) { return set.contains(y); });
    };
    const bool is_elementwise = as<Map>(x) || (as<Contraction>(x) && !sums_products(x));
    if (uses(staying) || (is_elementwise && uses(products) && spreads(x, products))) {
      staying.insert(x);
      std::ranges::for_each(node->operands, leave);
    } else if (sums_products(x) || uses(products)) {
      products.insert(x);
    }
  }
  std::ranges::for_each(scan.body->output_values(), leave);
  return frontier;
}

}  // namespace

Values over_rows(const Scan& scan, const Values& values,
                 const std::vector<ScanOperands::Binding>& bindings, const Dim& rows) {
  lang::Substitution sizes;
  sizes.bind(scan.running, rows);
  std::unordered_map<Value, Value> outside;
  for (const auto& [inside, operand] : bindings) outside[inside] = operand;
  return replace(values, std::move(outside), [&](const NodePtr& node) {
    return make_all(substitute(node->op, sizes), node->operands);
  });
}

Values rebuild_scan(const Scan& how, ScanOperands given, const Values& results) {
  std::unordered_map<Value, Value> replacements;
  for (const auto& [parameter, operand] : given.invariants) replacements[parameter] = operand;
  for (auto& input : given.inputs) {
    const Value stand_in = make(Input{"input", type_of(input.parameter)}, {});
    replacements[std::exchange(input.parameter, stand_in)] = stand_in;
  }
  const Values opened = replace(results, std::move(replacements));
  const std::vector<NodePtr> needed = nodes_behind(opened);
  std::erase_if(given.inputs,
                [&](const auto& input) { return !contains(needed, input.parameter.node()); });
  return close_scan(how, std::move(given), opened);
}

Values hoist_products(const NodePtr& node) {
  const auto* scan = std::get_if<Scan>(&node->op);
  if (scan == nullptr) return {};
  ScanOperands given = ScanOperands::of(*scan, node->operands);
  const Values hoisted = hoistable(*scan, given);
  if (hoisted.empty()) return {};
  const Values outside = over_rows(*scan, hoisted, given.all(), scan->rows);
  for (size_t n = 0; n < hoisted.size(); ++n)
    given.inputs.insert(given.inputs.begin() + static_cast<ptrdiff_t>(n), {hoisted[n], outside[n]});
  return rebuild_scan(*scan, std::move(given), scan->body->output_values());
}

}  // namespace cinter::hlir
