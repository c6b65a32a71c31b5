#include "hlir/ops/factorisation.h"

namespace cinter::hlir {
namespace {

Value transposed(const Value& x, bool really = true) { return really ? move_axis(x, -1, -2) : x; }

Value reversed(const Value& x, int axis, bool really) {
  return really ? narrow(x, axis, x.dim(axis) - 1, x.dim(axis), -1) : x;
}

Shape batch_of(const Value& x) { return {x.shape().begin(), x.shape().end() - 2}; }

void require_matrices(const Value& x, bool square) {
  if (!is_float(x.dtype()) || x.rank() < 2 || (square && !decide_equal(x.dim(-1), x.dim(-2))))
    fail<ShapeError>("expected {}matrices of floats, not {}", square ? "square " : "", x);
}

}  // namespace

Value cholesky(const Value& x, bool upper) {
  require_matrices(x, true);
  return in_full_precision(x, [&](const Value& wide) {
    const Value lower = transposed(wide, upper);
    const Indices integers = {lang::product(batch_of(x)), x.dim(-1),
                              static_cast<int>(wide.dtype())};
    const Values results =
        make_all(Extern{"cinter_cholesky", integers, {{DType::i64, {}}, type_of(lower)}}, {lower});
    const Value failed =
        checked(results[0], -1, -1, "matrix {} of the batch is not positive definite");
    return transposed(select(failed < 0, results[1], 0), upper);
  });
}

Value determinant(const Value& x) {
  require_matrices(x, true);
  const Dim order = x.dim(-1);
  const Extern call{"cinter_determinant",
                    {lang::product(batch_of(x)), order},
                    {{DType::f64, batch_of(x)}, {DType::f64, {order, order}}}};
  return cast(make_all(call, {cast(x, DType::f64)})[0], x.dtype());
}

Value triangular_solve(const Value& a, const Value& b, const TriangularSystem& system) {
  require_matrices(a, true);
  require_matrices(b, false);
  const Value rhs = transposed(b, !system.left_side);
  if (a.dtype() != b.dtype() || !decide_equal(a.dim(-1), rhs.dim(-2)))
    fail<ShapeError>("cannot solve {} for {}", a, b);
  // Views turn every case into L * X = B: an upper triangle is a lower one read backwards.
  const bool flips = system.transpose_a == system.left_side;
  const bool backwards = system.upper != flips;
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  const auto prepared = [&](const Value& x) {
    Shape shape = batch;
    append(shape, std::span(x.shape()).last(2));
    return broadcast_to(reversed(widen(x), -2, backwards), shape);
  };
  const Value lower = prepared(reversed(transposed(a, flips), -1, backwards));
  const Value known = prepared(rhs);
  const Indices integers = {lang::product(batch), rhs.dim(-2), rhs.dim(-1),
                            static_cast<int>(known.dtype()), system.unit_diagonal};
  const Value solved =
      make(Extern{"cinter_solve_lower", integers, {type_of(known)}}, {lower, known});
  return cast(transposed(reversed(solved, -2, backwards), !system.left_side), b.dtype());
}

}  // namespace cinter::hlir
