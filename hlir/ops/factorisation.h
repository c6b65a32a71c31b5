// Factoring and solving, on the last two dims of float tensors.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// The lower triangular L with L * Lᵀ = x, or its transpose. It reads only that triangle of x, and
/// a run fails if a matrix is not positive definite.
Value cholesky(const Value& x, bool upper);

/// By elimination with partial pivoting, in float64.
Value determinant(const Value& x);

struct TriangularSystem {
  /// A * X = B. Otherwise X * A = B.
  bool left_side = true;
  /// The triangle of A that is read, before any transpose.
  bool upper = false;
  bool transpose_a = false;
  /// The diagonal counts as ones, and is not read.
  bool unit_diagonal = false;
};

/// Batch dims broadcast.
Value triangular_solve(const Value& a, const Value& b, const TriangularSystem& system);

}  // namespace cinter::hlir
