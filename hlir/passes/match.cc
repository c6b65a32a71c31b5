#include "hlir/passes/match.h"

#include "hlir/ops/linear.h"
#include "hlir/tracing/known_values.h"

namespace cinter::hlir {
namespace {

/// `addend`, which has the product's shape, as one row, if all its rows are the same.
Value repeated_row(const Value& addend) {
  const auto* view = as<Reindex>(addend);
  const Indices at = coordinates(addend.shape());
  for (const Index& row : std::span(at).first(at.size() - 1)) {
    if (row != 0 && (view == nullptr || lang::mentions(view->map.indices, row))) return {};
  }
  return reindex(addend, {addend.dim(-1)}, [&](const Indices& column) {
    Indices source(at.size(), 0);
    source.back() = column[0];
    return source;
  });
}

}  // namespace

std::optional<Projection> match_product(const Value& root) {
  const auto* mul = named<Mul>(root);
  if (mul == nullptr && named<MatMul>(root) == nullptr) return std::nullopt;
  Projection found{operand(root, 0), operand(root, 1)};
  found.row_dims = mul != nullptr ? mul->x_num_col_dims : found.x.rank() - 1;
  if (!is_constant(found.weight)) {
    found.obstacle = "the weight is not a parameter";
  } else if (found.weight.rank() != 2) {
    found.obstacle = "the weight is not a matrix";
  } else if (found.row_dims == 0) {
    found.obstacle = "the input is a vector";
  }
  return found;
}

std::optional<Projection> match_product_plus_bias(const Value& root, const Uses& uses) {
  if (!is_map(root, ScalarOp::add)) return std::nullopt;
  std::optional<Projection> near_miss;
  for (const size_t side : {0, 1}) {
    const Value& addend = operand(root, 1 - side);
    auto found = match_product(operand(root, side));
    if (!found) continue;
    if (found->obstacle.empty()) {
      if (!uses.is_single(operand(root, side))) {
        found->obstacle = "the product has another reader";
      } else if (!is_constant(addend)) {
        found->obstacle = "the bias is not a parameter";
      } else if (found->bias = repeated_row(addend); found->bias) {
        return found;
      } else {
        found->obstacle = "the addend is not one value for each column";
      }
    }
    near_miss = found;
  }
  return near_miss;
}

std::optional<Projection> match_layer(const Value& root, const Uses& uses) {
  const auto* fc = named<Fc>(root);
  if (fc == nullptr) return match_product_plus_bias(root, uses);
  Projection found{operand(root, 0), operand(root, 1), fc->in_num_col_dims, operand(root, 2)};
  if (fc->activation != Activation::identity()) {
    found.obstacle = "the fc has an activation";
  } else if (!is_constant(found.weight)) {
    found.obstacle = "the weight is not a parameter";
  } else if (found.bias && !is_constant(found.bias)) {
    found.obstacle = "the bias is not a parameter";
  }
  return found;
}

bool same_elements(const Value& a, const Value& b) {
  if (a == b) return true;
  if (type_of(a) != type_of(b)) return false;
  if (as<Reindex>(a) != nullptr && as<Reindex>(b) != nullptr) {
    return as<Reindex>(a)->map == as<Reindex>(b)->map &&
           same_elements(operand(a, 0), operand(b, 0));
  }
  const auto elements = symbolic_elements(a);
  return elements && elements == symbolic_elements(b);
}

}  // namespace cinter::hlir
