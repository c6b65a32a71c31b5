// Tensors made from nothing: constants that are given as text, ranges, and random numbers.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// The number that all of `text` spells, converted as by `Scalar::cast`. 64-bit integers stay
/// exact, and "inf", "-inf" and "nan" count as numbers. Throws `ShapeError` for anything else.
Scalar parse_scalar(std::string_view text, DType dtype);

/// From `start` up to but without `end`, which are scalars, in the dtype of `start`. The length
/// is a formula where they are whole numbers that follow from sizes, and a computed size where data
/// decides.
///
/// The steps between floats are counted in `counted_in`, on which runtimes differ: from 0 to 0.3 by
/// 0.1, all three in float32, are three steps in float32 and four in float64.
Value arange(const Value& start, const Value& end, const Value& step,
             DType counted_in = DType::f64);

// A random element is a hash of the seed, of the counters of the loops around it and of its
// row-major position, so it is the same at every thread count.

/// With a seed, every run draws the same. Without, the run's own seed decides.
using Seed = std::optional<uint64_t>;

/// In [low, high).
Value random_uniform(const Shape& shape, double low, double high, Seed seed, DType dtype);
Value random_normal(const Shape& shape, double mean, double deviation, Seed seed, DType dtype);
/// In [low, high).
Value random_integers(const Shape& shape, int64_t low, int64_t high, Seed seed, DType dtype);
/// True with each of these probabilities.
Value random_booleans(const Value& probabilities, Seed seed);
/// For each row of unnormalised log-probabilities, `count` int64 positions in it.
Value random_classes(const Value& logits, int64_t count, Seed seed);

}  // namespace cinter::hlir
