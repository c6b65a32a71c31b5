// Small numbers that the data of a random graph decides.
#pragma once

#include "tests/support/random/step.h"

namespace cinter::test {

/// An int64 scalar in [low, high] that data decides, and that no rounding changes.
Value amount(Step& s, int64_t low, int64_t high);
/// Either such an amount or a constant.
Value any_amount(Step& s, DType dtype, int64_t low, int64_t high);
Value flag(Step& s);
Index number(Step& s, int64_t low, int64_t high);
Dim count(Step& s, int64_t most);

/// Takes each computed dim of `y` to be at most `extra` more than that of x.
Value bounded(Step& s, const Value& y, int64_t extra = 0);

}  // namespace cinter::test
