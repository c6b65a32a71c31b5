// Tensors made from nothing: constants that are given as text, ranges, and random numbers.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// The number that all of `text` spells, converted as by `Scalar::cast`. 64-bit integers stay
/// exact, and "inf", "-inf" and "nan" count as numbers. Throws `ShapeError` for anything else.
Scalar parse_scalar(std::string_view text, DType dtype);

/// From `start` up to but without `end`, which are scalars, in the dtype of `start`. The length
/// stays symbolic where they are whole numbers that follow from sizes.
///
/// The steps between floats are counted in `counted_in`, on which runtimes differ: from 0 to 0.3 by
/// 0.1, all three in float32, are three steps in float32 and four in float64.
Value arange(const Value& start, const Value& end, const Value& step,
             DType counted_in = DType::f64);

// A random element is a hash of the seed and of its row-major position, so it is the same in every
// run and at every thread count.

/// In [low, high).
Value random_uniform(const Shape& shape, double low, double high, uint64_t seed, DType dtype);
Value random_normal(const Shape& shape, double mean, double deviation, uint64_t seed, DType dtype);
/// In [low, high).
Value random_integers(const Shape& shape, int64_t low, int64_t high, uint64_t seed, DType dtype);

}  // namespace cinter::hlir
