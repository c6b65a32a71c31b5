#include "hlir/passes/precision.h"

#include "hlir/ops/scan.h"

namespace cinter::hlir {
namespace {

bool is_float16(const Value& x) { return x && x.dtype() == DType::f16; }

bool touches_float16(const NodePtr& node) {
  const auto* scan = std::get_if<Scan>(&node->op);
  return is_float16(Value(node)) || std::ranges::any_of(node->operands, is_float16) ||
         (scan != nullptr && std::ranges::any_of(scan->body->nodes(), touches_float16));
}

/// Makes each rounding explicit, and remembers what it rounded.
class Widener {
 public:
  Values operator()(const NodePtr& node) {
    const Value x(node);
    if (is_implicit_rounding(x)) return {rounded(operand(x, 0))};
    if (const auto* scan = as<Scan>(x)) return in_scan(*scan, node);
    if (region_of(x) != nullptr) return {};
    const auto has_source = [&](const Value& each) { return unrounded_.contains(each); };
    if (std::ranges::none_of(node->operands, has_source)) return {};
    const auto* map = as<Map>(x);
    if (map != nullptr && (map->is_explicit || map->op == ScalarOp::bitcast)) return {};
    if (is_map(x, ScalarOp::cast)) return {cast(unrounded_.at(operand(x, 0)), x.dtype())};
    // A product reads a float16 weight as it is. Whatever else takes float16 only moves it.
    const bool converts = as<Contraction>(x) != nullptr;
    const Value wide = make(node->op, transformed(node->operands, [&](const Value& each) {
                              if (has_source(each)) return unrounded_.at(each);
                              return converts || !is_float16(each) ? each : widen(each);
                            }));
    if (!is_float16(x)) return {wide};
    unrounded_.emplace(x, wide);
    return {};
  }

 private:
  Value rounded(const Value& wide) {
    return unrounded_.emplace(explicit_cast(wide, DType::f16), wide).first->first;
  }

  /// Rows go in and come out unrounded, and so do the values from outside.
  Values in_scan(const Scan& scan, const NodePtr& node) {
    if (!touches_float16(node)) return {};
    ScanOperands given = ScanOperands::of(scan, node->operands);
    std::unordered_map<Value, Value> inputs;
    for (auto& [parameter, operand] : given.inputs) {
      if (!unrounded_.contains(operand)) continue;
      operand = unrounded_.at(operand);
      const Value wide = make(Input{"input", {DType::f32, parameter.shape()}}, {});
      inputs[parameter] = rounded(wide);
      parameter = wide;
    }
    Values inner = open_step(scan, given, std::ref(*this), inputs);
    for (Value& output : std::span(inner).subspan(scan.states)) {
      if (unrounded_.contains(output)) output = unrounded_.at(output);
    }
    Values results = close_scan(scan, given, inner);
    for (size_t n = 0; n < results.size(); ++n) {
      if (results[n].dtype() != node->types[n].dtype) results[n] = rounded(results[n]);
    }
    return results;
  }

  std::unordered_map<Value, Value> unrounded_;
};

}  // namespace

Graph keep_float32_between_ops(Graph graph) {
  if (std::ranges::none_of(graph.nodes(), touches_float16)) return graph;
  return rewrite(expand_named(std::move(graph), touches_float16), Widener());
}

bool is_implicit_rounding(const Value& x) {
  return is_map(x, ScalarOp::cast) && !as<Map>(x)->is_explicit && is_float16(x) &&
         operand(x, 0).dtype() == DType::f32;
}

}  // namespace cinter::hlir
