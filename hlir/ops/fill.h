// The value of `fill_constant` when it is given as text.
#pragma once

#include <string_view>

#include "cinter/dtype.h"

namespace cinter::hlir {

/// The number that all of `text` spells, converted as by `Scalar::cast`. 64-bit integers stay
/// exact, and "inf", "-inf" and "nan" count as numbers. Throws `ShapeError` for anything else.
Scalar parse_scalar(std::string_view text, DType dtype);

}  // namespace cinter::hlir
