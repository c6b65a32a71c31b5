#include "frontend/builder/state.h"
#include "hlir/ops/activation.h"
#include "hlir/ops/elementwise.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/shape.h"

namespace cinter {
namespace {

using hlir::Operand;

Value binary(Value (*function)(const Operand&, const Operand&), const Value& x, const Value& y,
             int axis) {
  const auto [a, b] = hlir::align_at_axis(x, y, axis);
  return function(a, b);
}

}  // namespace

Value NetBuilder::add(const Value& x, const Value& y, int axis) {
  return call("add", [&] { return binary(hlir::operator+, x, y, axis); });
}

Value NetBuilder::subtract(const Value& x, const Value& y, int axis) {
  return call("subtract", [&] { return binary(hlir::operator-, x, y, axis); });
}

Value NetBuilder::multiply(const Value& x, const Value& y, int axis) {
  return call("multiply", [&] { return binary(hlir::operator*, x, y, axis); });
}

Value NetBuilder::divide(const Value& x, const Value& y, int axis) {
  return call("divide", [&] { return binary(hlir::operator/, x, y, axis); });
}

Value NetBuilder::scale(const Value& x, double scale, double bias, bool bias_after_scale) {
  return call("scale", [&] { return hlir::scale(x, scale, bias, bias_after_scale); });
}

Value NetBuilder::cast(const Value& x, DType dtype) {
  return call("cast", [&] { return hlir::cast(x, dtype); });
}

Value NetBuilder::activation(const Value& x, const Activation& activation) {
  return call(activation.name().c_str(), [&] { return hlir::activate(x, activation); });
}

Value NetBuilder::reshape(const Value& x, const Shape& shape) {
  return call("reshape", [&] { return hlir::reshape(x, hlir::resolve_reshape(x, shape)); });
}

Value NetBuilder::transpose(const Value& x, const Ints& axis) {
  return call("transpose", [&] { return hlir::transpose(x, axis); });
}

Value NetBuilder::concat(const Values& parts, int axis) {
  return call("concat", [&] { return hlir::concat(parts, axis); });
}

Value NetBuilder::matmul(const Value& x, const Value& y, bool trans_x, bool trans_y, double alpha) {
  return call("matmul",
              [&] { return hlir::scale(hlir::matmul(x, y, trans_x, trans_y), alpha, 0); });
}

Value NetBuilder::mul(const Value& x, const Value& y, int x_num_col_dims, int y_num_col_dims,
                      bool is_infer) {
  return call("mul", [&] {
    if (!is_infer) return make_named(hlir::Mul{x_num_col_dims, y_num_col_dims}, {x, y});
    const Value flipped = hlir::transpose(
        hlir::flatten_at(y, hlir::normalise_axis(y_num_col_dims, y.rank())), {1, 0});
    return make_named(hlir::Mul{x_num_col_dims, 1}, {x, flipped});
  });
}

Value NetBuilder::fc(const Value& x, const Value& weight, const Value& bias, int in_num_col_dims,
                     const Activation& activation) {
  return call("fc",
              [&] { return make_named(hlir::Fc{in_num_col_dims, activation}, {x, weight, bias}); });
}

Value NetBuilder::lookup_table(const Value& table, const Value& ids, int64_t padding_idx) {
  return call("lookup_table",
              [&] { return hlir::embedding(table, hlir::squeeze(ids, {-1}), padding_idx); });
}

Value NetBuilder::lookup_table_v2(const Value& table, const Value& ids, int64_t padding_idx) {
  return call("lookup_table_v2", [&] { return hlir::embedding(table, ids, padding_idx); });
}

}  // namespace cinter
