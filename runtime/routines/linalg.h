// Routines for what generated loops do badly: each element depends on all those before it.
#pragma once

#include "runtime/call/abi.h"

namespace cinter::runtime {
extern "C" {

/// Buffers: matrices, one int64, their lower factors. Integers: count, order, dtype. The int64
/// becomes the number of the first matrix that is not positive definite, or else -1.
void cinter_cholesky(Frame* frame, void* const* buffers, const int64_t* integers);

/// Buffers, all float64: matrices, their determinants, and room for one matrix. Integers: count,
/// order.
void cinter_determinant(Frame* frame, void* const* buffers, const int64_t* integers);

/// Solves L * X = B. Buffers: L, B, X. Integers: count, the rows and the columns of B, dtype, and
/// whether the diagonal counts as ones.
void cinter_solve_lower(Frame* frame, void* const* buffers, const int64_t* integers);
}
}  // namespace cinter::runtime
