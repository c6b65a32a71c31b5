#include "hlir/graph/rewrite.h"
#include "hlir/ops/shape.h"
#include "hlir/passes/simplify.h"
#include "hlir/reference/interpreter.h"
#include "lang/index/tabulate.h"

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

/// The vector `v`, if the only positions of a gather or a scatter are `v[i]` in its row `i`.
Value row_numbers(const IndexMap& map, std::span<const Value> positions) {
  const auto* spread = positions.size() == 1 ? as<Reindex>(positions[0]) : nullptr;
  if (spread == nullptr || map.domain.empty() || map.indices[0] != lookup(0) ||
      spread->map.indices != Indices{coordinates(map.domain)[0]} ||
      operand(positions[0], 0).dim(0) != map.domain[0]) {
    return {};
  }
  return operand(positions[0], 0);
}

/// Rows that are gathered from where they were just scattered to, as between two recurrent layers
/// over a padded batch.
Values read_back(const NodePtr& node) {
  const Value x(node);
  const auto* gather = as<Gather>(x);
  if (gather == nullptr) return {};
  const Value rows = row_numbers(gather->map, std::span(node->operands).subspan(1));
  Value source = operand(x, 0);
  Indices at = gather->map.indices;
  for (; as<Reindex>(source) != nullptr; source = operand(source, 0))
    at = as<Reindex>(source)->map.apply(at);
  const auto* scatter = as<Scatter>(source);
  if (!rows || scatter == nullptr || !scatter->unique || scatter->combine ||
      row_numbers(scatter->map, std::span(source.node()->operands).subspan(2)) != rows) {
    return {};
  }
  const Value& updates = operand(source, 1);
  Shape shape = source.shape();
  Indices whole_rows = coordinates(updates.shape());
  shape[0] = updates.dim(0);
  whole_rows[0] = lookup(0);
  if (updates.shape() != shape || scatter->map.indices != whole_rows || at[0] != lookup(0))
    return {};
  at[0] = coordinates(x.shape())[0];
  if (lang::mentions(at, lookup(0))) return {};
  return {reindex(updates, x.shape(), [&](const Indices&) { return at; })};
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

Graph skip_round_trips(Graph graph) { return rewrite(std::move(graph), read_back); }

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
  if (!is_constant(x) || !shape || element_count(x) == 0 || mentions_open_size(x.node()->op))
    return std::nullopt;
  const Tensor tensor = Interpreter().evaluate({x})[0].cast(DType::i64);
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

}  // namespace cinter::hlir
