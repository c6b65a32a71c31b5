// The ops that draw random numbers.
#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

Seed seed_of(N n) {
  const int64_t seed = n.integer("seed", 0);
  return seed != 0 ? Seed(seed) : std::nullopt;
}

Shape shape_of(N n) {
  Shape shape = n.sizes("shape");
  for (const Dim& dim : shape) {
    if (!decide_at_most(0, dim)) fail<ShapeError>("[{}] is not a shape", join(shape, ","));
  }
  return shape;
}

Value import_uniform(N n) {
  if (n.integer("diag_num", 0) != 0) throw UnsupportedError("a diagonal of fixed values");
  const DType dtype = n.dtype("dtype", DType::f32);
  const Operand low = n.number("min", -1, dtype), high = n.number("max", 1, dtype);
  if (low.number && high.number && low.number->real() < high.number->real())
    return random_uniform(shape_of(n), low.number->real(), high.number->real(), seed_of(n), dtype);
  const auto scalar = [&](const Operand& x) {
    return x.number ? full({}, x.number->cast(dtype)) : x.value;
  };
  return low + (scalar(high) - low) * random_uniform(shape_of(n), 0, 1, seed_of(n), dtype);
}

Value import_gaussian(N n) {
  return random_normal(shape_of(n), n.real("mean", 0), n.real("std", 1), seed_of(n),
                       n.dtype("dtype", DType::f32));
}

Value import_randint(N n) {
  return random_integers(shape_of(n), n.integer("low", 0), n.integer("high"), seed_of(n),
                         n.dtype("dtype", DType::i64));
}

}  // namespace

Entries random_operators() {
  constexpr std::string_view kShape = "ShapeTensor:shape ShapeTensorList:shape";
  return {
      {"uniform_random", kShape, "Out", "shape dtype min max seed diag_num diag_step diag_val",
       import_uniform},
      {"gaussian_random", kShape, "Out", "shape dtype mean std seed", import_gaussian},
      {"randint", kShape, "Out", "shape dtype low high seed", import_randint},
      unary("bernoulli", "", [](X x, N) { return cast(random_booleans(x, {}), x.dtype()); }),
  };
}

}  // namespace cinter::paddle
