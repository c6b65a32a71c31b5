#include "hlir/interpreter.h"
#include "hlir/ops/shape.h"
#include "hlir/passes/simplify.h"
#include "hlir/rewrite.h"
#include "lang/tabulate.h"

namespace cinter::hlir {
namespace {

/// The elements of `x` as an index over its coordinates, if it is an iota, or a constant whose
/// elements grow evenly along each dim, or a view of either.
std::optional<Index> closed_form(const Value& x) {
  if (const auto* iota = as<Iota>(x)) return iota->map.indices[0];
  if (const auto* view = as<Reindex>(x); view != nullptr) {
    const Value& source = operand(x, 0);
    if (const auto inner = closed_form(source)) {
      return IndexMap(source.shape(), [&](const Indices&) { return Indices{*inner}; })
          .apply(view->map.indices)[0];
    }
  }
  const auto shape = constant_shape(x.shape());
  if (!is_constant(x) || !shape || element_count(x) == 0) return std::nullopt;
  for (const Index& index : indices_in(x.node()->op)) {
    if (std::ranges::any_of(lang::symbols_in(index), [](int64_t id) { return id > 0; }))
      return std::nullopt;
  }
  const Tensor tensor = Interpreter().evaluate({x})[0];
  const auto values = tensor.values<int64_t>();
  const Indices at = coordinates(x.shape());
  lang::Grid grid;
  Index guess = values[0];
  int64_t stride = tensor.size();
  for (size_t d = 0; d < at.size(); ++d) {
    stride /= (*shape)[d];
    grid.add_axis(at[d], (*shape)[d]);
    if (at[d] != 0) guess = guess + at[d] * (values[stride] - values[0]);
  }
  return std::ranges::equal(grid.tabulate(guess), values) ? std::optional(guess) : std::nullopt;
}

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
