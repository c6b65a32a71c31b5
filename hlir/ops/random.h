// Random tensors. An element is a hash of the seed and of its row-major position, so it is the same
// in every run and at every thread count.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// In [low, high).
Value random_uniform(const Shape& shape, double low, double high, uint64_t seed, DType dtype);
Value random_normal(const Shape& shape, double mean, double deviation, uint64_t seed, DType dtype);
/// In [low, high).
Value random_integers(const Shape& shape, int64_t low, int64_t high, uint64_t seed, DType dtype);

}  // namespace cinter::hlir
