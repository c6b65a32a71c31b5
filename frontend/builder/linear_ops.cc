#include "frontend/builder/state.h"
#include "hlir/ops/elementwise.h"
#include "hlir/ops/factorisation.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/shape.h"

namespace cinter {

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

Value NetBuilder::cholesky(const Value& x, bool upper) {
  return call("cholesky", [&] { return hlir::cholesky(x, upper); });
}

Value NetBuilder::triangular_solve(const Value& a, const Value& b, bool left_side, bool upper,
                                   bool transpose_a, bool unit_diagonal) {
  return call("triangular_solve", [&] {
    return hlir::triangular_solve(a, b, {left_side, upper, transpose_a, unit_diagonal});
  });
}

}  // namespace cinter
