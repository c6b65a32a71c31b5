// Constants that are given as text, and ranges.
#pragma once

#include <string_view>

#include "hlir/graph/graph.h"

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

}  // namespace cinter::hlir
