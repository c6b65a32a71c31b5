#include <cmath>
#include <numbers>

#include "hlir/ops/fill.h"
#include "hlir/ops/reduction.h"
#include "lang/loops/module.h"

namespace cinter::hlir {
namespace {

/// SplitMix64's output function.
Value mix(Value z) {
  const auto fold = [](const Value& x, int bits) { return x ^ map(ScalarOp::shr, {x, bits}); };
  z = fold(z, 30) * uint64_t{0xbf58476d1ce4e5b9};
  z = fold(z, 27) * uint64_t{0x94d049bb133111eb};
  return fold(z, 31);
}

/// Each number is mixed in, or near ones would give shifted copies.
Value key_of(Seed seed) {
  const auto number = [](const Index& size) { return cast(size_value(size), DType::u64); };
  std::vector<Level>& levels = Trace::current().levels();
  Value key = mix(seed ? full({}, *seed) : number(lang::run_seed()));
  for (const Level& level : levels) {
    if (!seed) key = mix(key + number(level.draws + 1));
    if (level.counter) key = mix(key + number(*level.counter + 1));
  }
  ++levels.back().draws;
  return key;
}

/// 64 bits for each element.
Value random_bits(const Shape& shape, Seed seed) {
  const Value position = iota(shape, [&](const Indices& at) { return flatten(shape, at) + 1; });
  return mix(cast(position, DType::u64) * uint64_t{0x9e3779b97f4a7c15} + key_of(seed));
}

/// A float64 in [0, 1), from the top 53 bits.
Value fraction(const Value& bits) {
  return cast(cast(map(ScalarOp::shr, {bits, 11}), DType::i64), DType::f64) * 0x1p-53;
}

void require_float(DType dtype) {
  if (!is_float(dtype)) fail<ShapeError>("the dtype must be a float, not {}", dtype);
}

}  // namespace

Value random_uniform(const Shape& shape, double low, double high, Seed seed, DType dtype) {
  require_float(dtype);
  if (!(low < high && std::isfinite(high - low)))
    fail<ShapeError>("cannot draw from [{}, {})", low, high);
  const Value drawn = cast(fraction(random_bits(shape, seed)) * (high - low) + low, dtype);
  return select(drawn < high, drawn, low);  // Rounding can reach `high`.
}

/// By Box and Muller's transform.
Value random_normal(const Shape& shape, double mean, double deviation, Seed seed, DType dtype) {
  require_float(dtype);
  if (!(deviation >= 0)) fail<ShapeError>("the deviation is {}", deviation);
  const DType working = dtype == DType::f64 ? dtype : DType::f32;
  const Value bits = random_bits(shape, seed);
  const Value radius = sqrt(-2 * log(cast(1 - fraction(bits), working)));
  const Value angle = cast(fraction(mix(bits)) * (2 * std::numbers::pi), working);
  return cast(scale(radius * map(ScalarOp::cos, {angle}), deviation, mean), dtype);
}

Value random_integers(const Shape& shape, int64_t low, int64_t high, Seed seed, DType dtype) {
  const auto fits = [&](int64_t n) { return Scalar(n).cast(dtype).integer() == n; };
  if (!is_integer(dtype) || low >= high || !fits(low) || !fits(high - 1))
    fail<ShapeError>("cannot draw {} from [{}, {})", dtype, low, high);
  const uint64_t count = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  return cast(truncated_remainder(random_bits(shape, seed), count) + low, dtype);
}

Value random_booleans(const Value& probabilities, Seed seed) {
  return fraction(random_bits(probabilities.shape(), seed)) < cast(probabilities, DType::f64);
}

/// The largest after adding Gumbel's noise, which needs no normalising.
Value random_classes(const Value& logits, int64_t count, Seed seed) {
  require_rank(logits, 2, "the logits");
  require_float(logits.dtype());
  if (count < 0) fail<ShapeError>("cannot draw {} samples", count);
  const Value drawn = fraction(random_bits({logits.dim(0), count, logits.dim(1)}, seed));
  return arg_extreme(Combine::max, unsqueeze(cast(logits, DType::f64), {1}) - log(-log(drawn)), 2);
}

}  // namespace cinter::hlir
