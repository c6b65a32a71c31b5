#include <unordered_set>

#include "hlir/ops/scan.h"
#include "hlir/passes/simplify.h"
#include "hlir/tracing/computed_sizes.h"
#include "hlir/tracing/trace.h"
#include "runtime/tensor/memory.h"

namespace cinter::hlir {
namespace {

/// Larger constants are compared by address, since equal weights are rare.
constexpr int64_t kMaxComparedBytes = 256;

bool same_op(const Op& a, const Op& b);

template <class Primitive>
bool same(const Primitive& a, const Primitive& b) {
  return a == b;
}
bool same(const Input&, const Input&) { return false; }
bool same(const Named&, const Named&) { return false; }
bool same(const Define&, const Define&) { return false; }
bool same(const Branch&, const Branch&) { return false; }
bool same(const Loop&, const Loop&) { return false; }
bool same(const Range&, const Range&) { return true; }

/// The messages may name different nodes, of which the first would be the one to fail.
bool same(const Check& a, const Check& b) {
  return a.bounds.low == b.bounds.low && a.bounds.high == b.bounds.high;
}

bool same(const Constant& a, const Constant& b) {
  const Tensor &x = a.tensor, &y = b.tensor;
  return (x.bytes() <= kMaxComparedBytes || x.data() == y.data()) && runtime::same_bits(x, y);
}

/// The bodies must match node for node, but for the symbol that counts their rows.
bool same(const Scan& a, const Scan& b) {
  const auto how = [](const Scan& x) {
    return std::tie(x.directions, x.inputs, x.states, x.batch, x.steps, x.rows, x.ragged);
  };
  if (how(a) != how(b)) return false;
  lang::Substitution rows;
  rows.bind(b.running, a.running);
  std::unordered_map<Value, Value> twins;
  const auto twin = [&](const Value& x) { return twins[x]; };
  const auto pair_up = [&](const NodePtr& x, const NodePtr& y) {
    if (std::holds_alternative<Input>(y->op)) return twin(Value(y)) == Value(x);
    twins[Value(y)] = Value(x);
    return x->operands == transformed(y->operands, twin) && same_op(x->op, substitute(y->op, rows));
  };
  for (size_t n = 0; n < b.body->inputs.size(); ++n)
    twins[b.body->inputs[n]] = a.body->inputs.at(n);
  return std::ranges::equal(a.body->nodes(), b.body->nodes(), pair_up) &&
         a.body->output_values() == transformed(b.body->output_values(), twin);
}

bool same_op(const Op& a, const Op& b) {
  return a.index() == b.index() &&
         std::visit(
             [&]<class Primitive>(const Primitive& x) { return same(x, std::get<Primitive>(b)); },
             a);
}

Indices sizes_in_bodies(const Graph& graph) {
  Indices sizes;
  for (const NodePtr& node : graph.nodes()) {
    if (const Region* region = region_in(node->op)) append(sizes, region->reads);
    if (const auto* scan = std::get_if<Scan>(&node->op)) {
      for (const NodePtr& inner : scan->body->nodes()) append(sizes, sizes_in(*inner));
    }
  }
  return sizes;
}

/// For nodes whose operands are already shared.
struct Structure {
  bool operator()(const NodePtr& a, const NodePtr& b) const {
    return a->operands == b->operands && same_op(a->op, b->op);
  }

  size_t operator()(const NodePtr& node) const {
    uint64_t hash = node->op.index();
    for (const Value& x : node->operands) hash = hash_combine(hash, std::hash<Value>{}(x));
    for (const Index& index : indices_in(node->op)) hash = hash_combine(hash, lang::hash_of(index));
    const auto* source = std::get_if<Constant>(&node->op);
    if (source == nullptr) return hash;
    return source->tensor.bytes() > kMaxComparedBytes
               ? std::hash<const void*>{}(source->tensor.data())
               : std::hash<std::string_view>{}(runtime::bytes_of(source->tensor));
  }
};

}  // namespace

Graph share_common_subexpressions(Graph graph) {
  std::unordered_set<NodePtr, Structure, Structure> distinct;
  // Two ranges over the same count define the same size, under two symbols.
  lang::Substitution same_sizes;
  // A body would go on using the old symbol.
  const Indices in_bodies = sizes_in_bodies(graph);
  const Rule in_step = [&](const NodePtr& node) {
    return results_of(std::holds_alternative<Input>(node->op) ? node
                                                              : *distinct.insert(node).first);
  };
  return rewrite(std::move(graph), [&](NodePtr node) {
    if (std::holds_alternative<Input>(node->op)) return results_of(node);
    if (const auto* scan = std::get_if<Scan>(&node->op)) {
      const ScanOperands given = ScanOperands::of(*scan, node->operands);
      node = close_scan(*scan, given, open_step(*scan, given, in_step))[0].node();
    }
    if (!same_sizes.empty())
      node = make_all(substitute(node->op, same_sizes), node->operands)[0].node();
    const auto* range = std::get_if<Range>(&node->op);
    if (range != nullptr && contains(in_bodies, range->size)) return results_of(node);
    const NodePtr& first = *distinct.insert(node).first;
    if (range != nullptr && first != node)
      same_sizes.bind(range->size, std::get<Range>(first->op).size);
    return results_of(first);
  });
}

}  // namespace cinter::hlir
