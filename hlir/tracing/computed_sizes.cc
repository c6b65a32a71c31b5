#include "hlir/tracing/computed_sizes.h"

#include <ranges>
#include <unordered_set>

#include "hlir/ops/elementwise.h"
#include "lang/loops/module.h"

namespace cinter::hlir {
namespace {

Level& innermost() { return Trace::current().levels().back(); }

Indices defined_by(const Node& node) {
  if (const auto* op = std::get_if<Define>(&node.op)) return {op->size};
  if (const auto* op = std::get_if<Range>(&node.op)) return {op->size};
  const Region* region = region_in(node.op);
  return region != nullptr ? region->defines : Indices{};
}

void add_symbols(const Indices& indices, Indices& symbols) {
  lang::for_each_atom(indices, [&](const lang::Atom& atom) {
    const bool is_size = atom->kind == lang::AtomNode::Kind::symbol &&
                         kind_of(atom->id) >= lang::SymbolKind::variable;
    if (!is_size || contains(symbols, lang::index_of(atom))) return;
    symbols.push_back(lang::index_of(atom));
    if (atom->limit) add_symbols({*atom->limit}, symbols);
  });
}

}  // namespace

Dim new_size(std::optional<Index> limit) {
  const auto& origin = OriginScope::current();
  return lang::computed_size(
      fmt::format("{}#{}", origin ? origin->op : "size", Trace::current().next_number()),
      std::move(limit));
}

Dim define_size(const Value& count) {
  const Dim size = new_size();
  innermost().effects.push_back(make(Define{size, std::nullopt}, {count}));
  return size;
}

Dim named_size(const Index& formula) {
  const Index positive = max(formula, 0);
  if (!lang::is_computed(positive) || lang::count_atoms({positive}) == 1) return positive;
  const Dim* known = recall([&](const Level& level) {
    const auto found = std::ranges::find(level.names, positive, &std::pair<Index, Dim>::first);
    return found != level.names.end() ? &found->second : nullptr;
  });
  if (known != nullptr) return *known;
  const Dim size = new_size();
  innermost().effects.push_back(make(Define{size, min(positive, kEndless)}, {}));
  return innermost().names.emplace_back(positive, size).second;
}

// Symbols are never negative, so a number is the difference of two, of which one is 0.
Index element_of(const Value& x, int64_t position) {
  const Index* known = recall([&](Level& level) {
    const auto found = level.elements.find(x);
    return found != level.elements.end() && found->second.contains(position)
               ? &found->second.at(position)
               : nullptr;
  });
  if (known != nullptr) return *known;
  Value number = pick(flattened(x), 0, position);
  if (x.dtype() == DType::u64) number = minimum(number, kEndless);
  number = clamp(cast(number, DType::i64), -kEndless, kEndless);
  const Dim above = define_size(maximum(number, 0));
  const Dim below = define_size(maximum(-number, 0));
  innermost().names.emplace_back(max(above - below, 0), above);
  innermost().names.emplace_back(max(below - above, 0), below);
  return innermost().elements[x][position] = above - below;
}

void require_between(const Index& value, const Index& low, const Index& high,
                     const std::string& complaint) {
  const std::array bounds = {value, low, high};
  const auto has_it = [&](const Level& level) { return contains(level.required, bounds); };
  if (std::ranges::any_of(Trace::current().levels(), has_it) ||
      (lang::provably_nonnegative(value - low) && lang::provably_nonnegative(high - value))) {
    return;
  }
  innermost().required.push_back(bounds);
  innermost().effects.push_back(checked(size_value(value), low, high, complaint));
}

Indices sizes_in(const Node& node) {
  Indices symbols;
  add_symbols(indices_in(node.op), symbols);
  for (const Type& type : node.types) add_symbols(type.shape, symbols);
  if (const auto* call = std::get_if<Extern>(&node.op)) add_symbols(call->integers, symbols);
  if (const auto* scan = std::get_if<Scan>(&node.op)) {
    for (const NodePtr& inner : scan->body->nodes()) add_symbols(sizes_in(*inner), symbols);
    std::erase(symbols, scan->running);
  }
  return symbols;
}

Indices prune_effects(Graph& graph, const Indices& also) {
  Indices needed, defined;
  add_symbols(also, needed);
  std::unordered_set<const Node*> seen;
  const auto visit = [&](const Values& roots) {
    const auto is_seen = [&](const Value& x) { return seen.contains(x.node().get()); };
    for (const NodePtr& node : nodes_behind(roots, is_seen)) {
      seen.insert(node.get());
      add_symbols(sizes_in(*node), needed);
      append(defined, defined_by(*node));
    }
  };
  visit(graph.output_values());
  Values kept;
  // From the end, since a node mentions only sizes that were defined before it.
  for (const Value& effect : std::views::reverse(graph.effects)) {
    const auto is_needed = [&](const Dim& size) { return contains(needed, size); };
    if (as<Check>(effect) == nullptr && !seen.contains(effect.node().get()) &&
        std::ranges::none_of(defined_by(*effect.node()), is_needed)) {
      continue;
    }
    kept.push_back(effect);
    visit({effect});
  }
  graph.effects.assign(kept.rbegin(), kept.rend());
  std::erase_if(needed, [&](const Index& size) { return contains(defined, size); });
  return needed;
}

Graph graph_of(std::vector<Output> outputs) {
  Trace& trace = Trace::current();
  Graph graph{trace.inputs(), std::move(outputs), trace.levels().front().effects};
  if (graph.effects.empty() && trace.levels().size() == 1) return graph;
  for (const Index& size : prune_effects(graph)) {
    if (lang::is_computed(size) && size != lang::run_seed())
      fail<UnsupportedError>("the size {} is known only inside its loop or branch", size);
  }
  return graph;
}

}  // namespace cinter::hlir
