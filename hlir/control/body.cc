#include "hlir/control/body.h"

#include <unordered_set>

#include "hlir/graph/rewrite.h"
#include "hlir/ops/elementwise.h"

namespace cinter::hlir {
namespace {

using Nodes = std::unordered_set<const Node*>;

/// The costly nodes of a loop's body that every iteration would compute alike, and what follows
/// from them. They must not rely on its effects, nor fail a run that has no iteration.
Nodes worth_hoisting(const Body& body, const Graph& graph) {
  Nodes bound, hoisted;
  for (const Value& x : graph.inputs) bound.insert(x.node().get());
  for (const NodePtr& node : nodes_behind(graph.roots(), std::bind_front(&Body::is_outer, &body))) {
    const Value x(node);
    const auto reads = [&](const Nodes& nodes) {
      return std::ranges::any_of(node->operands,
                                 [&](const Value& y) { return nodes.contains(y.node().get()); });
    };
    if (reads(bound) || as<Check>(x) || region_of(x) ||
        std::ranges::any_of(sizes_in(*node), lang::is_computed)) {
      bound.insert(node.get());
    } else if (reads(hoisted) || as<Named>(x) || as<Contraction>(x) || as<Reduce>(x) ||
               as<Scan>(x) || as<Sort>(x)) {
      hoisted.insert(node.get());
    }
  }
  return hoisted;
}

}  // namespace

Body::Visit::Visit(Level& level) : level(level) {
  Trace::current().levels().push_back(std::move(level));
}

Body::Visit::~Visit() {
  std::vector<Level>& levels = Trace::current().levels();
  level = std::move(levels.back());
  levels.pop_back();
}

Graph Body::close(const Values& parameters, const Values& outputs, Captures& captures,
                  Indices& sizes) const {
  Graph graph{parameters, transformed(outputs, [](const Value& x) { return Output{"result", x}; }),
              level_.effects};
  const auto hoisted = level_.counter ? worth_hoisting(*this, graph) : Nodes();
  // Weights stay visible, so that they are packed, and views stay views.
  const auto is_captured = [&](const Value& x) {
    if (as<Input>(x) != nullptr) return !contains(parameters, x);
    return (is_outer(x) || hoisted.contains(x.node().get())) && !x.node()->is_static &&
           !as<Reindex>(x) && !as<Iota>(x);
  };
  std::unordered_map<Value, Value> inner;
  nodes_behind(graph.roots(), [&](const Value& x) {
    if (!is_captured(x) || inner.contains(x)) return inner.contains(x);
    const size_t n = std::ranges::find(captures.operands, x) - captures.operands.begin();
    if (n == captures.operands.size()) {
      captures.operands.push_back(x);
      captures.parameters.push_back(make(Input{"outer", type_of(x)}, {}));
    }
    inner[x] = captures.parameters[n];
    return true;
  });
  graph = replace(std::move(graph), std::move(inner));
  sizes = prune_effects(graph, sizes);
  return graph;
}

Index truth_of(const Value& condition) {
  if (!condition) return 1;
  if (element_count(condition) != 1 && !decide_equal(element_count(condition), 1))
    fail<ShapeError>("a condition must have one element, but is {}", condition);
  if (const auto known = uniform_value(condition)) return known->real() != 0 ? 1 : 0;
  return define_size(cast(cast(reshape(condition, {}), DType::boolean), DType::i64));
}

Values add_region(Op op, std::vector<Graph> bodies, Values states, const Body::Captures& captures) {
  std::unordered_set<Value> used;
  for (const Graph& body : bodies) {
    for (const NodePtr& node : body.nodes()) used.emplace(node);
  }
  for (size_t n = 0; n < captures.operands.size(); ++n) {
    if (!used.contains(captures.parameters[n])) continue;
    states.push_back(captures.operands[n]);
    for (Graph& body : bodies) body.inputs.push_back(captures.parameters[n]);
  }
  Region& region = *region_in(op);
  for (Graph& body : bodies) region.bodies.push_back(std::make_shared<Graph>(std::move(body)));
  std::erase_if(region.reads, [&](const Index& size) { return contains(region.defines, size); });
  Values results = make_all(std::move(op), std::move(states));
  Level& level = Trace::current().levels().back();
  level.effects.push_back(results[0]);
  ++level.draws;
  return results;
}

}  // namespace cinter::hlir
