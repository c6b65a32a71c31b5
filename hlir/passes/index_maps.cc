#include "hlir/ops/shape.h"
#include "hlir/passes/closed_form.h"
#include "hlir/passes/simplify.h"
#include "hlir/rewrite.h"

namespace cinter::hlir {
namespace {

std::optional<IndexMap> without_lookups(IndexMap map, std::span<const Value> positions) {
  Indices forms;
  for (const Value& each : positions) {
    const auto form = closed_form(each);
    if (!form) return std::nullopt;
    forms.push_back(*form);
  }
  map.indices = map.apply(coordinates(map.domain), forms);
  return map;
}

/// True if each coordinate alone decides one subscript.
bool is_one_to_one(const IndexMap& map) {
  return std::ranges::all_of(coordinates(map.domain), [&](const Index& coordinate) {
    return coordinate == 0 || std::ranges::any_of(map.indices, [&](const Index& index) {
             return lang::symbols_in(index).size() == 1 &&
                    lang::stride_along(index, coordinate).value_or(0) != 0;
           });
  });
}

Value view(const Value& x, const IndexMap& map) {
  return reindex(x, map.domain, [&](const Indices&) { return map.indices; });
}

Values simplify(const NodePtr& node) {
  const Value x(node);
  const std::span operands(node->operands);
  if (const auto* op = as<Reindex>(x); op != nullptr && as<Reindex>(operands[0]) != nullptr) {
    return {view(operands[0], op->map)};
  }
  if (const auto* op = as<Gather>(x)) {
    if (const auto map = without_lookups(op->map, operands.subspan(1)))
      return {view(operands[0], *map)};
  }
  if (const auto* op = as<Scatter>(x); op != nullptr && operands.size() > 2) {
    if (const auto map = without_lookups(op->map, operands.subspan(2))) {
      return {make(Scatter{*map, op->combine, op->unique || is_one_to_one(*map)},
                   {operands[0], operands[1]})};
    }
  }
  return {};
}

}  // namespace

Graph simplify_index_maps(Graph graph) { return rewrite(std::move(graph), simplify); }

}  // namespace cinter::hlir
