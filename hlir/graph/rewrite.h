// Rebuilding a graph by a rule. The rule says what a node becomes, and the driver does the surgery.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// Sees each node once, after its operands were rewritten, and returns what replaces its results,
/// or nothing to keep it. The nodes that it makes get that node's origin.
using Rule = std::function<Values(const NodePtr& node)>;

/// Is told each value of the old graph that changes, and what stands for it in the new one.
using Witness = std::function<void(const Value& before, const Value& after)>;

Values rewrite(const Values& roots, const Rule& rule, const Witness& witness = nullptr);
Graph rewrite(Graph graph, const Rule& rule, const Witness& witness = nullptr);

/// `roots`, with each value in `replacements` standing for another of its type, and the rest
/// rebuilt by `rule`, if there is one.
Values replace(const Values& roots, std::unordered_map<Value, Value> replacements,
               const Rule& rule = nullptr);
Graph replace(Graph graph, std::unordered_map<Value, Value> replacements);

/// Applies a pass to the bodies of all branches and loops, innermost first, and then to the graph.
Graph in_all_bodies(Graph graph, const std::function<Graph(Graph)>& pass);

/// The node over other operands, with its origin.
Values with_operands(const NodePtr& node, Values operands);

/// Replaces named ops by what they expand to, until only primitives are left. `wanted` sees every
/// node in order, and can spare it.
Values expand_named(const Values& roots, const std::function<bool(const NodePtr&)>& wanted);
Graph expand_named(Graph graph, const std::function<bool(const NodePtr&)>& wanted);
Graph expand_named(Graph graph);

}  // namespace cinter::hlir
