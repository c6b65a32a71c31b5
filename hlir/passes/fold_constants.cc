#include "hlir/graph/rewrite.h"
#include "hlir/ops/shape.h"
#include "hlir/passes/precision.h"
#include "hlir/passes/simplify.h"
#include "hlir/reference/interpreter.h"

namespace cinter::hlir {
namespace {

/// A result of up to this many elements is always worth storing.
constexpr int64_t kSmall = 4096;

bool has_open_size(const NodePtr& node) {
  return mentions_open_size(node->op) || std::ranges::any_of(node->types, [](const Type& type) {
           return !constant_shape(type.shape);
         });
}

/// How many elements stand behind a constant, a view of one or an iota. Nothing for other values.
std::optional<int64_t> stored_elements(const Value& x) {
  if (has_open_size(x.node())) return std::nullopt;
  if (as<Reindex>(x) != nullptr) return stored_elements(operand(x, 0));
  if (const auto* source = as<Constant>(x)) return source->tensor.size();
  return as<Iota>(x) != nullptr ? std::optional<int64_t>(0) : std::nullopt;
}

/// x, if y is x times one. Keras leaves that where dropout was, and it would hide x from passes.
Value without_unit_factor(const Value& y) {
  if (!is_map(y, ScalarOp::mul)) return {};
  for (const size_t side : {0, 1}) {
    const auto factor = uniform_value(operand(y, side));
    if (factor && factor->real() == 1) return operand(y, 1 - side);
  }
  return {};
}

Values fold(const NodePtr& node) {
  const Value first(node);
  if (const Value x = without_unit_factor(first)) return {x};
  if (node->operands.empty() || as<Named>(first) || as<Reindex>(first) || as<Range>(first) ||
      as<Define>(first) || region_of(first) || is_implicit_rounding(first) ||
      (as<Map>(first) && as<Map>(first)->unpacks)) {
    return {};
  }
  if (const auto* map = as<Map>(first);
      map != nullptr && std::ranges::all_of(node->operands, [](const Value& x) {
        return uniform_value(x).has_value();
      })) {
    const auto operands =
        transformed(node->operands, [](const Value& x) { return *uniform_value(x); });
    return {full(first.shape(), lang::evaluate(map->op, operands, first.dtype()))};
  }
  int64_t budget = kSmall;
  for (const Value& x : node->operands) {
    const auto elements = stored_elements(x);
    if (!elements) return {};
    budget += 2 * *elements;
  }
  const auto too_large = [&](const Value& x) { return lang::offset_of(element_count(x)) > budget; };
  if (has_open_size(node) || std::ranges::any_of(results_of(node), too_large) ||
      std::ranges::any_of(node->operands, too_large)) {
    return {};
  }
  try {
    return transformed(Interpreter().evaluate(results_of(node)), constant);
  } catch (const InputError&) {
    return {};  // A check may be in a branch that no run takes.
  }
}

}  // namespace

Graph fold_constants(Graph graph) { return rewrite(std::move(graph), fold); }

}  // namespace cinter::hlir
