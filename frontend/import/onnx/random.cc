// The operators that draw random numbers.
#include <bit>

#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

Seed seed_of(const OpNode& n) {
  return n.has("seed") ? Seed(std::bit_cast<uint64_t>(n.real("seed"))) : std::nullopt;
}

Value uniform(const OpNode& n, const Shape& shape, DType dtype) {
  const double low = n.real("low", 0), high = n.real("high", 1);
  dtype = n.dtype("dtype", dtype);
  if (low == high) return full(shape, Scalar(low).cast(dtype));
  return random_uniform(shape, low, high, seed_of(n), dtype);
}

Value normal(const OpNode& n, const Shape& shape, DType dtype) {
  return random_normal(shape, n.real("mean", 0), n.real("scale", 1), seed_of(n),
                       n.dtype("dtype", dtype));
}

Shape shape_of(const OpNode& n) {
  if (!n.has("shape")) throw ShapeError("it has no shape");
  const Ints shape = n.integers("shape");
  return {shape.begin(), shape.end()};
}

/// Outside training it is the identity, whatever its ratio and its seed.
Values import_dropout(const OpNode& n) {
  const Value& x = n.input(0);
  if (!n.optional_input(2) || !sampled_condition(reshape(n.input(2), {})))
    return {x, full_like(x, Scalar(1).cast(n.opset < 10 ? x.dtype() : DType::boolean))};
  const Value share =
      n.optional_input(1) ? 1 - cast(reshape(n.input(1), {}), DType::f64) : full({}, 0.5);
  const Value kept = random_booleans(broadcast_to(share, x.shape()), seed_of(n));
  return {select(kept, x * cast(1 / share, x.dtype()), 0), kept};
}

}  // namespace

Entries random_operators() {
  using N = const OpNode&;
  return {
      {"RandomUniform", "dtype high low seed shape",
       [](N n) { return uniform(n, shape_of(n), DType::f32); }},
      {"RandomUniformLike", "dtype high low seed",
       [](N n) { return uniform(n, n.input(0).shape(), n.input(0).dtype()); }},
      {"RandomNormal", "dtype mean scale seed shape",
       [](N n) { return normal(n, shape_of(n), DType::f32); }},
      {"RandomNormalLike", "dtype mean scale seed",
       [](N n) { return normal(n, n.input(0).shape(), n.input(0).dtype()); }},
      {"Bernoulli", "dtype seed",
       [](N n) {
         return cast(random_booleans(n.input(0), seed_of(n)), n.dtype("dtype", n.input(0).dtype()));
       }},
      {"Multinomial", "dtype sample_size seed",
       [](N n) {
         return cast(random_classes(n.input(0), n.integer("sample_size", 1), seed_of(n)),
                     n.dtype("dtype", DType::i32));
       }},
      {"Dropout", "ratio seed", import_dropout},
  };
}

}  // namespace cinter::onnx
