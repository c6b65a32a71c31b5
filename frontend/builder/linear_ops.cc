#include "frontend/builder/state.h"

namespace cinter {

Value NetBuilder::matmul(const Value& x, const Value& y, bool trans_x, bool trans_y, double alpha) {
  return call([&] { return hlir::scale(hlir::matmul(x, y, trans_x, trans_y), alpha, 0); });
}

Value NetBuilder::mul(const Value& x, const Value& y, int x_num_col_dims, int y_num_col_dims,
                      bool is_infer) {
  return call([&] {
    if (!is_infer) return make_named(hlir::Mul{x_num_col_dims, y_num_col_dims}, {x, y});
    const Value flipped = hlir::transpose(
        hlir::flatten_at(y, hlir::normalise_axis(y_num_col_dims, y.rank())), {1, 0});
    return make_named(hlir::Mul{x_num_col_dims, 1}, {x, flipped});
  });
}

Value NetBuilder::fc(const Value& x, const Value& weight, const Value& bias, int in_num_col_dims,
                     const Activation& activation) {
  return call([&] { return make_named(hlir::Fc{in_num_col_dims, activation}, {x, weight, bias}); });
}

Value NetBuilder::attention(const Value& query, const Value& key, const Value& value,
                            const Value& mask, bool is_causal, double scale) {
  return call([&] {
    for (const Value& x : {query, key, value}) hlir::require_rank(x, 4, "an operand");
    hlir::Attention how;
    if (scale != 0) how.scale = scale;
    if (is_causal) how.after = 0;
    return hlir::cast(hlir::attention(query, key, value, mask, {}, how).output, query.dtype());
  });
}

Value NetBuilder::dft(const Value& x, int64_t length, bool inverse, bool onesided) {
  return call([&] { return hlir::dft(x, length, inverse, onesided); });
}

Value NetBuilder::cholesky(const Value& x, bool upper) {
  return call([&] { return hlir::cholesky(x, upper); });
}

Value NetBuilder::triangular_solve(const Value& a, const Value& b, bool left_side, bool upper,
                                   bool transpose_a, bool unit_diagonal) {
  return call(
      [&] { return hlir::triangular_solve(a, b, {left_side, upper, transpose_a, unit_diagonal}); });
}

}  // namespace cinter
