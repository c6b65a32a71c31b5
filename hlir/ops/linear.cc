#include "hlir/ops/linear.h"

#include "hlir/ops/math.h"

namespace cinter::hlir {
namespace {

void require_product(const Value& x, const Dim& x_inner, const Value& y, const Dim& y_inner) {
  if (x.dtype() != y.dtype()) fail<ShapeError>("dtypes differ: {} times {}", x, y);
  if (!decide_equal(x_inner, y_inner))
    fail<ShapeError>("inner dimensions differ: {} times {}", x, y);
}

std::string batch_labels(size_t count) {
  std::string labels;
  while (labels.size() < count) labels += static_cast<char>('A' + labels.size());
  return labels;
}

Shape batch_of(const Value& x) {
  return {x.shape().begin(), x.shape().end() - std::min(x.rank(), 2)};
}

Value over_batch(const Value& matrices, Shape batch) {
  append(batch, std::span(matrices.shape()).last(2));
  return broadcast_to(matrices, batch);
}

/// The dims of x from `axis` on, as one, times a matrix. The result is not yet rounded.
Value times_matrix(const Value& x, int axis, const Value& matrix) {
  if (axis < 1 || axis >= x.rank())
    fail<ShapeError>("cannot view {} as a matrix with {} row dims", x, axis);
  Shape shape(x.shape().begin(), x.shape().begin() + axis);
  shape.push_back(lang::product(std::span(x.shape()).subspan(axis)));
  require_product(x, shape.back(), matrix, matrix.dim(0));
  const std::string rows = batch_labels(axis);
  return contract(reshape(x, shape), rows + "k", matrix, "kn", rows + "n");
}

}  // namespace

Value contract(const Value& a, const std::string& a_labels, const Value& b,
               const std::string& b_labels, const std::string& result_labels) {
  require_rank(a, static_cast<int>(a_labels.size()), "the left factor");
  require_rank(b, static_cast<int>(b_labels.size()), "the right factor");
  std::map<char, Dim> sizes;
  for (const auto& [x, labels] : {std::pair(a, a_labels), std::pair(b, b_labels)}) {
    for (size_t d = 0; d < labels.size(); ++d) {
      const auto [entry, is_new] = sizes.emplace(labels[d], x.shape()[d]);
      if (!entry->second.constant() && x.shape()[d].constant()) entry->second = x.shape()[d];
    }
  }
  const auto agreed = [&](const Value& x, const std::string& labels) {
    return conform(x, transformed(labels, [&](char label) { return sizes.at(label); }), "a factor");
  };
  return make(Contraction{a_labels, b_labels, result_labels},
              {agreed(a, a_labels), agreed(b, b_labels)});
}

Value MatMul::expand(const Values& operands) {
  const Value& x = operands[0];
  const Value& y = operands[1];
  if (x.rank() == 0 || y.rank() == 0)
    fail<ShapeError>("cannot multiply {} and {} as matrices", x, y);
  require_product(x, x.dim(-1), y, y.dim(y.rank() == 1 ? 0 : -2));
  const Shape batch = broadcast_shapes(batch_of(x), batch_of(y));
  const std::string labels = batch_labels(batch.size());
  // A plain matrix is not spread over the batch, so that its products stay one GEMM.
  const auto factor = [&](const Value& v, const std::string& own) -> std::pair<Value, std::string> {
    if (v.rank() <= 2) return {v, v.rank() == 1 ? "k" : own};
    return {over_batch(v, batch), labels + own};
  };
  const auto [a, a_labels] = factor(x, "mk");
  const auto [b, b_labels] = factor(y, "kn");
  const std::string result = labels + (x.rank() > 1 ? "m" : "") + (y.rank() > 1 ? "n" : "");
  return cast(contract(a, a_labels, b, b_labels, result), x.dtype());
}

Value matmul(const Value& x, const Value& y, bool transpose_x, bool transpose_y) {
  const auto oriented = [](const Value& v, bool flip) {
    return flip && v.rank() > 1 ? move_axis(v, -1, -2) : v;
  };
  Values factors = {oriented(x, transpose_x), oriented(y, transpose_y)};
  // Computed sizes may meet in a new one, which an expansion cannot define later on.
  const Shape batch = broadcast_shapes(batch_of(x), batch_of(y));
  if (std::ranges::any_of(batch, lang::is_computed)) {
    for (Value& factor : factors) factor = factor.rank() > 2 ? over_batch(factor, batch) : factor;
  }
  return make_named(MatMul{}, factors);
}

Value Mul::expand(const Values& operands) const {
  const Value& x = operands[0];
  const Value& y = operands[1];
  if (y_num_col_dims < 1 || y_num_col_dims >= y.rank()) {
    fail<ShapeError>("cannot view {} as a matrix with {} row dims", y, y_num_col_dims);
  }
  const Value product = times_matrix(x, x_num_col_dims, flatten_at(y, y_num_col_dims));
  Shape shape(product.shape().begin(), product.shape().end() - 1);
  append(shape, std::span(y.shape()).subspan(y_num_col_dims));
  return reshape(cast(product, x.dtype()), shape);
}

Value Fc::expand(const Values& operands) const {
  const Value& weight = operands[1];
  require_rank(weight, 2, "the weight");
  Value y = times_matrix(operands[0], in_num_col_dims, weight);
  if (const Value& bias = operands[2]) {
    if (bias.dtype() != weight.dtype())
      fail<ShapeError>("the bias is {}, but the weight is {}", bias, weight);
    const Value row = bias.rank() == 2 && bias.dim(0) == 1 ? pick(bias, 0, 0) : bias;
    y = y + widen(conform(row, {weight.dim(1)}, "the bias"));
  }
  return cast(activate(y, activation), operands[0].dtype());
}

}  // namespace cinter::hlir
