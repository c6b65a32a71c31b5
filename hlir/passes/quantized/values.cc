#include "hlir/passes/quantized/values.h"

#include "hlir/reference/interpreter.h"

namespace cinter::hlir {
namespace {

/// `cast(q) - zero`, or the cast alone.
std::optional<Quantized> as_centred(const Value& x) {
  const bool has_zero = is_map(x, ScalarOp::sub);
  const Value& wide = has_zero ? operand(x, 0) : x;
  if (!is_map(wide, ScalarOp::cast) || size_of(wide.dtype()) < size_of(DType::i32))
    return std::nullopt;
  const Value& q = operand(wide, 0);
  if (size_of(q.dtype()) != 1 || q.dtype() == DType::boolean ||
      is_float(q.dtype()) != is_float(x.dtype()))
    return std::nullopt;
  if (!has_zero) return Quantized{q, zeros(x.shape(), q.dtype())};
  // Only a zero point of q's own type keeps the differences within 8 bits and a sign.
  const Value& zero = behind_views(operand(x, 1));
  if (!is_map(zero, ScalarOp::cast) || operand(zero, 0).dtype() != q.dtype()) return std::nullopt;
  return Quantized{q, under_views(operand(x, 1), [](const Value& y) { return operand(y, 0); })};
}

/// A parameter over the padded shape, if it is the same all along the padded dims.
Value over_padding(const Value& parameter, const Value& padded) {
  const auto* view = as<Reindex>(parameter);
  const Indices own = coordinates(parameter.shape());
  std::vector<bool> grows;
  for (int d = 0; d < padded.rank(); ++d) {
    grows.push_back(parameter.dim(d) != padded.dim(d));
    if (grows[d] && own[d] != 0 && (view == nullptr || lang::mentions(view->map.indices, own[d])))
      return {};
  }
  return reindex(parameter, padded.shape(), [&](Indices at) {
    for (size_t d = 0; d < at.size(); ++d) at[d] = grows[d] ? 0 : at[d];
    return at;
  });
}

Quantized gathered(const Value& x, const Quantized& table) {
  return table.viewed([&](const Value& part) {
    const Value& source = behind_views(part);
    if (element_count(source) == 1) return broadcast_to(reshape(source, {}), x.shape());
    Values operands = x.node()->operands;
    operands[0] = part;
    return make(x.node()->op, operands);
  });
}

}  // namespace

std::optional<Quantized> as_quantized(const Value& x) {
  if (const Value inner = behind_padding(x)) {
    const auto found = as_quantized(inner);
    return found ? padded_like(x, *found) : std::nullopt;
  }
  if (as<Reindex>(x) != nullptr || as<Gather>(x) != nullptr) {
    const auto found = as_quantized(operand(x, 0));
    if (!found) return std::nullopt;
    if (as<Gather>(x) != nullptr) return gathered(x, *found);
    return found->viewed([&](const Value& part) { return same_view(x, part); });
  }
  if (is_integer(x.dtype())) return as_centred(x);
  if (x.dtype() != DType::f32 || !is_map(x, ScalarOp::mul)) return std::nullopt;
  const Value& real = operand(x, 0);
  const bool was_integer = is_map(real, ScalarOp::cast) && operand(real, 0).dtype() == DType::i32;
  auto found = as_centred(was_integer ? operand(real, 0) : real);
  if (found) found->scale = operand(x, 1);
  return found;
}

std::optional<Quantized> padded_like(const Value& x, const Quantized& inner) {
  const Value zero = over_padding(inner.zero, x);
  const Value scale = inner.scale ? over_padding(inner.scale, x) : Value();
  if (!zero || (inner.scale && !scale)) return std::nullopt;
  return Quantized{make(x.node()->op, {zero, inner.q}), zero, scale};
}

Value same_view(const Value& view, const Value& of) {
  return reindex(of, view.shape(), [&](const Indices&) { return as<Reindex>(view)->map.indices; });
}

Value under_views(const Value& x, const std::function<Value(const Value&)>& function) {
  return as<Reindex>(x) != nullptr ? same_view(x, under_views(operand(x, 0), function))
                                   : function(x);
}

Value behind_padding(const Value& x) {
  const auto* scatter = as<Scatter>(x);
  if (scatter == nullptr || scatter->combine || x.node()->operands.size() != 2) return {};
  const Value& inner = operand(x, 1);
  const auto background = uniform_value(operand(x, 0));
  if (!background || background->real() != 0 || inner.rank() != x.rank()) return {};
  const Indices at = coordinates(inner.shape());
  for (size_t d = 0; d < at.size(); ++d) {
    const auto is_size = [](lang::SymbolId id) {
      return kind_of(id) != lang::SymbolKind::coordinate;
    };
    if (!std::ranges::all_of(lang::symbols_in(scatter->map.indices[d] - at[d]), is_size)) return {};
  }
  return inner;
}

std::optional<Tensor> fixed_elements(const Value& x) {
  const auto is_open = [](const Value& each) {
    return as<Input>(each) != nullptr || !constant_shape(each.shape()) ||
           mentions_open_size(each.node()->op);
  };
  // The walk stops at the first such value on each path, so an activation costs little.
  bool is_fixed = true;
  nodes_behind({x}, [&](const Value& each) { return !(is_fixed = is_fixed && !is_open(each)); });
  return is_fixed ? std::optional(Interpreter().evaluate({x})[0]) : std::nullopt;
}

}  // namespace cinter::hlir
