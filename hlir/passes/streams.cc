#include "hlir/passes/streams.h"

#include "hlir/graph/rewrite.h"
#include "hlir/ops/batcher.h"
#include "hlir/ops/shape.h"
#include "hlir/tracing/computed_sizes.h"

namespace cinter::hlir {
namespace {

/// The nodes in or around bodies, whose sizes `substitute` cannot change.
std::vector<NodePtr> beyond_substitution(const NodePtr& node) {
  if (const auto* scan = std::get_if<Scan>(&node->op)) return scan->body->nodes();
  return region_in(node->op) != nullptr ? std::vector{node} : std::vector<NodePtr>();
}

/// A frame brings no offsets, so it is one sequence.
Graph without_offsets(Graph graph, lang::Substitution& settled) {
  std::unordered_map<Value, Value> wholes;
  Indices counts;
  const Values inputs = graph.inputs;
  std::erase_if(graph.inputs, [&](const Value& x) {
    const Input& op = *as<Input>(x);
    if (op.part != Input::Part::offsets) return false;
    const auto name_of = [](const Value& input) { return as<Input>(input)->name; };
    wholes[x] = sizes_tensor({0, std::ranges::find(inputs, op.name, name_of)->dim(0)});
    settled.bind(counts.emplace_back(x.dim(0) - 1), 1);
    return true;
  });
  if (wholes.empty()) return graph;
  const auto is_count = [&](const Index& size) { return contains(counts, size); };
  return rewrite(std::move(graph), [&](const NodePtr& node) -> Values {
    if (node->operands.empty() && wholes.contains(Value(node))) return {wholes[Value(node)]};
    if (std::holds_alternative<Input>(node->op)) return {};
    for (const NodePtr& fixed : beyond_substitution(node)) {
      if (std::ranges::any_of(sizes_in(*fixed), is_count))
        throw UnsupportedError(located("its body depends on the number of sequences"));
    }
    return make_all(substitute(node->op, settled), node->operands);
  });
}

void require_shared(const std::string& input, const Stacking& stacking) {
  if (!stacking.shared.contains(input))
    fail<UnsupportedError>("the value of input \"{}\" decides a shape or a branch", input);
}

}  // namespace

Graph for_each_stream(Graph graph, const Stacking& stacking, lang::Substitution& settled) {
  for (const auto& [name, value] : Trace::current().pinned()) require_shared(name, stacking);
  graph = without_offsets(std::move(graph), settled);
  Batcher batcher(stream_count());
  const Values given = graph.inputs;
  for (Value& input : graph.inputs) {
    const Input op = *as<Input>(input);
    if (op.part == Input::Part::sizes) require_shared(op.name, stacking);
    if (stacking.shared.contains(op.name)) continue;
    const Value all = make(Input{op.name, {op.type.dtype, batcher.with_rows(op.type.shape)}}, {});
    batcher.bind(std::exchange(input, all), all);
  }
  if (graph.inputs == given) throw UnsupportedError("the streams share all their inputs");
  const Values results = batcher.batched(graph.roots());
  for (size_t n = 0; n < graph.effects.size(); ++n) {
    if (batcher.varies(graph.effects[n])) graph.effects[n] = results[n];
  }
  for (size_t n = 0; n < graph.outputs.size(); ++n)
    graph.outputs[n].value = results[graph.effects.size() + n];
  return graph;
}

}  // namespace cinter::hlir
