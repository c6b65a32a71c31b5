#include <unordered_set>

#include "hlir/ops/custom.h"
#include "hlir/ops/steps.h"
#include "hlir/passes/simplify.h"
#include "hlir/tracing/computed_sizes.h"
#include "hlir/tracing/trace.h"
#include "runtime/tensor/memory.h"

namespace cinter::hlir {
namespace {

/// Weights that differ nearly always do so this early, and so are never read in full.
constexpr size_t kHashedBytes = 256;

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

bool same(const Constant& a, const Constant& b) { return runtime::same_bits(a.tensor, b.tensor); }

/// See `joined`.
bool same(const Scan&, const Scan&) { return false; }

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
    for (const Value& x : scheduled_op(Value(node)) != nullptr ? node->operands : Values())
      append(sizes, x.shape());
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
    const std::string_view bytes = runtime::bytes_of(source->tensor);
    return hash_combine(bytes.size(), std::hash<std::string_view>{}(bytes.substr(0, kHashedBytes)));
  }
};

using Distinct = std::unordered_set<NodePtr, Structure, Structure>;

Rule sharing(Distinct& distinct) {
  return [&](const NodePtr& node) {
    return results_of(std::holds_alternative<Input>(node->op) ? node
                                                              : *distinct.insert(node).first);
  };
}

Graph share_nodes(Graph graph) {
  Distinct distinct;
  // Two ranges over the same count define the same size, under two symbols.
  lang::Substitution same_sizes;
  // A body would go on using the old symbol.
  const Indices in_bodies = sizes_in_bodies(graph);
  return rewrite(std::move(graph), [&](NodePtr node) {
    if (std::holds_alternative<Input>(node->op)) return results_of(node);
    if (const auto* scan = std::get_if<Scan>(&node->op)) {
      const ScanOperands given = ScanOperands::of(*scan, node->operands);
      node = close_scan(*scan, given, open_step(*scan, given, sharing(distinct)))[0].node();
    }
    if (!same_sizes.empty())
      node = make_all(substitute(node->op, same_sizes), node->operands)[0].node();
    const auto* range = std::get_if<Range>(&node->op);
    if (range != nullptr && lang::mentions(in_bodies, range->size)) return results_of(node);
    const NodePtr& first = *distinct.insert(node).first;
    if (range != nullptr && first != node)
      same_sizes.bind(range->size, std::get<Range>(first->op).size);
    return results_of(first);
  });
}

/// If two scans go through the same states, one scan's results for both: those of `a`, then those
/// of `b`. They may differ in their outputs, as a scan and the one that its gradient adds do.
Values joined(const NodePtr& a, const NodePtr& b) {
  const Scan &first = std::get<Scan>(a->op), &second = std::get<Scan>(b->op);
  const auto how = [](const Scan& x) {
    return std::tie(x.directions, x.inputs, x.states, x.batch, x.steps, x.rows, x.ragged);
  };
  if (a->operands != b->operands || how(first) != how(second)) return {};
  std::vector<ScanOperands::Binding> twins;
  for (const Value& each : second.body->inputs)
    twins.push_back({each, first.body->inputs[twins.size()]});
  Values all = first.body->output_values();
  append(all, over_rows(second, second.body->output_values(), twins, first.running));
  Distinct distinct;
  all = rewrite(all, sharing(distinct));
  const auto states = static_cast<ptrdiff_t>(first.states);
  if (!std::equal(all.begin(), all.begin() + states, all.begin() + std::ssize(a->types))) return {};

  Values wanted(all.begin(), all.begin() + states);
  std::vector<size_t> places;
  for (size_t n = 0; n < all.size(); ++n) {
    const size_t own = n < a->types.size() ? n : n - a->types.size();
    const auto found = std::find(wanted.begin() + states, wanted.end(), all[n]);
    places.push_back(own < first.states ? own : found - wanted.begin());
    if (places.back() == wanted.size()) wanted.push_back(all[n]);
  }
  const OriginScope origin(a->origin);
  const Values results = rebuild_scan(first, ScanOperands::of(first, a->operands), wanted);
  return transformed(places, [&](size_t place) { return results[place]; });
}

/// What replaces the results of the first two scans that can be joined.
std::unordered_map<Value, Value> join_two_scans(const Graph& graph) {
  std::unordered_map<Value, std::vector<NodePtr>> by_first_operand;
  for (const NodePtr& node : graph.nodes()) {
    if (!std::holds_alternative<Scan>(node->op) || node->operands.empty()) continue;
    std::vector<NodePtr>& scans = by_first_operand[node->operands[0]];
    for (const NodePtr& earlier : scans) {
      const Values after = joined(earlier, node);
      if (after.empty()) continue;
      Values before = results_of(earlier);
      append(before, results_of(node));
      std::unordered_map<Value, Value> replacements;
      for (size_t n = 0; n < after.size(); ++n) replacements[before[n]] = after[n];
      return replacements;
    }
    scans.push_back(node);
  }
  return {};
}

}  // namespace

Graph share_common_subexpressions(Graph graph) {
  while (true) {
    graph = share_nodes(std::move(graph));
    auto replacements = join_two_scans(graph);
    if (replacements.empty()) return graph;
    graph = replace(std::move(graph), std::move(replacements));
  }
}

}  // namespace cinter::hlir
