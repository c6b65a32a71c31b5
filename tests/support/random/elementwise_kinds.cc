// Steps that work element by element, or that make a tensor from nothing.
#include "hlir/ops/fill.h"
#include "hlir/ops/math.h"
#include "tests/support/random/step.h"

namespace cinter::test {
namespace {

using namespace hlir;

/// A partner that cannot make floats grow as a factor.
Value factor(Step& s) { return is_float(s.x.dtype()) ? clamp(s.partner(), -1, 1) : s.partner(); }

/// A partner that is not 0, and that cannot make floats grow as a divisor.
Value divisor(Step& s) {
  if (s.one_in(3)) return full({}, Scalar(s.any_of({-3, -1, 2, 7, 16})).cast(s.x.dtype()));
  return is_float(s.x.dtype()) ? abs(s.partner()) + 1 : s.partner() | 1;
}

/// The function of floats from `sqrt` to `atanh`.
ScalarOp any_function(Step& s) {
  return static_cast<ScalarOp>(
      s.random.integer(static_cast<int>(ScalarOp::sqrt), static_cast<int>(ScalarOp::atanh)));
}

Value smooth_function(Step& s) {
  using enum ScalarOp;
  return in_full_precision(s.x, [&](const Value& x) {
    switch (s.below(3)) {
      case 0:
        return map(s.any_of({sqrt, cbrt, log, log1p, log2, log10, acosh}), {hlir::abs(x) + 1.5});
      case 1:
        return map(s.any_of({exp, expm1, tan, asin, acos, sinh, cosh, atanh}),
                   {clamp(x, -0.8, 0.8)});
      default: return map(s.any_of({sigmoid, erf, sin, cos, atan, tanh, asinh}), {x});
    }
  });
}

Value comparison(Step& s) {
  using enum ScalarOp;
  return map(s.any_of({eq, ne, lt, le}), {s.x, s.partner()});
}

Value power(Step& s) {
  if (!is_float(s.x.dtype())) return s.coin() ? pow(s.x, s.below(5)) : pow(s.x, s.partner());
  const Value base = clamp(abs(s.x), 0.6, 1.5);
  return s.coin() ? pow(base, s.any_of({-2.0, -0.5, 0.0, 0.5, 1.7, 3.0})) : pow(base, factor(s));
}

Value conversion(Step& s) {
  const DType to = draw_dtype(s.random);
  if (!is_float(to) || !is_integer(s.x.dtype())) return cast(s.x, to);
  s.is_last = s.one_in(3);
  return cast(s.is_last ? s.x : truncated_remainder(s.x, 4), to);
}

/// No zero's sign and no NaN's payload is promised, so those are left out.
Value same_bits(Step& s) {
  DType to = DType::boolean;
  while (to == DType::boolean || size_of(to) != size_of(s.x.dtype())) to = draw_dtype(s.random);
  s.is_last = is_float(to);
  return bitcast(select(equal(s.x, 0) | is_nan(s.x), 1, s.x), to);
}

Value counting(Step& s) {
  const int64_t axis = s.axis();
  const Value end = size_value(s.x.dim(axis));
  const Value all = s.coin() ? arange(size_value(0), end, size_value(1))
                             : arange(end, size_value(0), size_value(-1));
  Shape shape(s.x.rank() - axis, 1);
  shape[0] = all.dim(0);
  return s.x + cast(reshape(all, shape) & 3, s.x.dtype());
}

/// A draw depends on the loops and the branches around it, and unrolling takes those away.
Seed drawn_seed(Step& s) {
  s.pool.can_unroll = false;
  return s.one_in(3) ? Seed() : 1 + s.below(1000);
}

Value random_choice(Step& s) {
  if (s.coin()) return random_booleans(s.x, drawn_seed(s));
  s.set_rank(2);
  // In float64, rounding all but never changes which class wins.
  return random_classes(s.x, 1 + s.below(3), drawn_seed(s));
}

Value noise(Step& s) {
  const Seed seed = drawn_seed(s);
  if (!is_float(s.x.dtype())) return s.x + random_integers(s.x.shape(), 0, 100, seed, s.x.dtype());
  return s.x + (s.coin() ? random_uniform : random_normal)(s.x.shape(), 0, 1, seed, s.x.dtype());
}

}  // namespace

std::vector<Kind> elementwise_kinds() {
  using enum Effect;
  using Op = ScalarOp;
  return {
      {"add", kNumbers, computes, [](Step& s) { return s.partner() + s.x; }},
      {"subtract", kNumbers, computes, [](Step& s) { return s.x - s.partner(); }},
      {"multiply", kNumbers, computes, [](Step& s) { return s.x * factor(s); }},
      {"divide", kNumbers, computes, [](Step& s) { return s.x / divisor(s); }},
      {"scale", kNumbers, rounds, [](Step& s) { return scale(s.x, -1.25, 1, s.coin()); }},
      {"negate", kNumbers, keeps, [](Step& s) { return s.coin() ? -s.x : abs(s.x); }},
      {"extreme", kAny, keeps,
       [](Step& s) { return map(s.any_of({Op::min, Op::max}), {s.x, s.partner()}); }},
      {"activation", kFloats, rounds, [](Step& s) { return activate(s.x, s.activation()); }},
      {"exponential_unit", kFloats, rounds,
       [](Step& s) { return s.any_of({elu, celu})(s.x, s.any_of({0.5, 1.0, 2.0})); }},
      {"softsign", kFloats, rounds, [](Step& s) { return softsign(s.x); }},
      {"function", kFloats, rounds, smooth_function},
      {"function_anywhere", kFloats | kExact, rounds,
       [](Step& s) {
         s.is_last = true;
         return map(any_function(s), {s.x});
       }},
      {"pow", kNumbers, rounds, power},
      {"atan2", kFloats, rounds,
       [](Step& s) { return map(Op::atan2, {s.x, abs(s.partner()) + 1}); }},
      {"round", kFloats | kExact, keeps,
       [](Step& s) {
         return map(s.any_of({Op::floor, Op::ceil, Op::trunc, Op::rint, Op::round}), {s.x * 2});
       }},
      {"sign", kNumbers | kExact, keeps, [](Step& s) { return sign(s.x); }},
      {"remainder", kNumbers | kExact, keeps,
       [](Step& s) {
         return s.coin() ? truncated_remainder(s.x, divisor(s)) : floor_remainder(s.x, divisor(s));
       }},
      {"floor_divide", kNumbers | kExact, keeps,
       [](Step& s) { return floor_divide(s.x, divisor(s)); }},
      {"compare", kAny | kExact, keeps, comparison},
      {"classify", kNumbers, keeps,
       [](Step& s) { return s.any_of({is_nan, is_infinite, is_finite})(s.x); }},
      {"select", kAny | kExact, keeps,
       [](Step& s) { return select(comparison(s), s.x, s.partner()); }},
      {"select_smoothly", kReals, rounds,
       [](Step& s) {
         const Value y = s.partner();
         return select(s.x > y, s.x, (s.x + y) * 0.5);
       }},
      {"mask", kIntegers | kBooleans, keeps,
       [](Step& s) {
         const Value condition = cast(s.x, DType::boolean);
         s.takes = kAny;
         s.choose_operand();
         return select(condition, s.coin() ? s.x : s.partner(condition.shape()),
                       s.partner(condition.shape()));
       }},
      {"bitwise", kIntegers | kBooleans, keeps,
       [](Step& s) {
         return map(s.any_of({Op::bit_and, Op::bit_or, Op::bit_xor}),
                    {s.coin() ? s.x : ~s.x, s.partner()});
       }},
      {"shift", kIntegers, keeps,
       [](Step& s) { return map(s.any_of({Op::shl, Op::shr}), {s.x, s.partner()}); }},
      {"count_bits", kIntegers, keeps,
       [](Step& s) { return map(s.any_of({Op::clz, Op::popcount}), {s.x}); }},
      {"cast", kAny | kExact, keeps, conversion},
      {"cast_to_half", kFloats | kExact, keeps,
       [](Step& s) {
         return s.any_of({cast, explicit_cast})(s.x, s.any_of({DType::f16, DType::bf16}));
       }},
      {"cast_to_real", kFloats, keeps,
       [](Step& s) {
         return s.any_of({cast, explicit_cast})(s.x,
                                                s.any_of({DType::f32, DType::f32, DType::f64}));
       }},
      {"integer_to_real", kIntegers | kBooleans, keeps,
       [](Step& s) { return cast(s.x & 3, DType::f32); }},
      {"bitcast", kNumbers | kExact, keeps, same_bits},
      {"constant", kAny, keeps,
       [](Step& s) {
         if (s.one_in(3)) return full(s.x.shape(), Scalar(2).cast(s.x.dtype()));
         return s.weight(
             transformed(s.x.shape(), [](const Dim& dim) { return dim.constant().value_or(1); }));
       }},
      {"arange", kNumbers, computes, counting},
      {"random", kReals | kIntegers, rounds, noise},
      {"random_choice", kFloats | kExact, keeps, random_choice},
  };
}

}  // namespace cinter::test
