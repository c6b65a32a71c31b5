// float32 functions without calls. benchmarks/fit_vector_math.py prints the fitted coefficients.
#include <llvm/IR/IntrinsicsX86.h>

#include <limits>
#include <numbers>

#include "backends/llvm/ops.h"
#include "backends/llvm/real.h"

namespace cinter::backends {
namespace {

using lang::ScalarOp;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

/// The whole number that is nearest to x * factor.
struct Rounded {
  Rounded(const Real& x, double factor)
      : biased(fma(x, x.number(factor), x.number(kRounder))), value(biased - kRounder) {}

  /// 2^value, for a value from -126 to 127. 128 gives infinity.
  Real power() const { return value.from_bits(value.builder().CreateShl(biased.bits(), 23)); }

  /// Adding this rounds to a whole number, and leaves that with float32's bias in the low bits.
  static constexpr double kRounder = 0x1.8p23 + 127;
  Real biased, value;
};

/// exp(x) as 2^n * exp(r), where |r| is at most ln 2 / 2.
struct Exponential {
  explicit Exponential(const Real& x)
      : n(x, std::numbers::log2e),
        r(fma(n.value, x.number(-kLn2Low), fma(n.value, x.number(-kLn2High), x))) {}

  /// (exp(r) - 1) / r
  Real series() const {
    return polynomial(r, {1, 0.499999981, 0.166665431, 0.0416672023, 0.00836659577, 0.00138825072});
  }

  Rounded n;
  Real r;
};

/// x * 2^n for any n, through the denormals to 0 and up to infinity.
Real scale(const Real& x, const Rounded& n) {
  Builder& b = x.builder();
  if (b.target().has(runtime::kAvx512) && Builder::lanes_in(x.value()) == 16) {
    constexpr int kCurrentRounding = 4;
    return x.with(b.CreateIntrinsic(
        Intrinsic::x86_avx512_mask_scalef_ps_512, {},
        {x.value(), n.value.value(), x.value(), b.getInt16(0xffff), b.getInt32(kCurrentRounding)}));
  }
  // Two normal powers of two. With the bias twice, half of this is the first one's exponent.
  Value* both = b.CreateAdd(n.biased.bits(), x.word(127));
  Value* first = b.CreateShl(b.CreateLShr(both, 1), 23);
  return x * x.from_bits(first) * x.from_bits(b.CreateSub(b.CreateShl(both, 23), first));
}

Real exp(const Real& x) {
  const Exponential e(clamp(x, -104, 89));
  return scale(fma(e.r, e.series(), x.number(1)), e.n);
}

Real expm1(const Real& x) {
  const Exponential e(clamp(x, -20, 20));
  const Real power = e.n.power();
  return select(x > 20, exp(x), fma(power, e.r * e.series(), -(x.number(1) - power)));
}

/// h * coth(h) for |h| up to ln 2 / 4, with h and the result both times `scale`. With that as c,
/// exp(2h) is (c + h) / (c - h), which is short for a function that divides anyway.
Real h_coth_h(const Real& h, double scale = 1) {
  return polynomial(h * h, {scale, 0.333332511 / scale, -0.0221338287 / (scale * scale * scale)});
}

Real sigmoid(const Real& x) {
  const Exponential e(clamp(-x, -87, 89));
  const Real c = h_coth_h(e.r, 2);
  return (c - e.r) / fma(e.n.power(), c + e.r, c - e.r);
}

/// (exp(2x) - 1) / (exp(2x) + 1), in a form that does not cancel near 0 and reaches exactly 1.
Real tanh(const Real& x) {
  const Real size = at_most(abs(x), 10);
  const Rounded n(size, 2 * std::numbers::log2e);
  const Real h = fma(n.value, x.number(-std::numbers::ln2 / 2), size);
  const Real c = h_coth_h(h);
  const Real top = fma(n.power() - 1, c, (n.power() + 1) * h);
  return with_sign_of(x, top / (top + ((c - h) + (c - h))));
}

Real log(const Real& x) {
  Builder& b = x.builder();
  Value* is_tiny = x < 0x1p-126;
  const Real normal = select(is_tiny, x * 0x1p24, x);
  // x is 2^n * (1 + f), with 1 + f between the square roots of 1/2 and 2.
  Value* exponent =
      b.CreateAShr(b.CreateSub(normal.bits(), x.number(std::numbers::sqrt2 / 2).bits()), 23);
  const Real f = x.from_bits(b.CreateSub(normal.bits(), b.CreateShl(exponent, 23))) - 1;
  const Real n = x.with(b.CreateSIToFP(exponent, x.value()->getType())) -
                 select(is_tiny, x.number(24), x.number(0));
  const Real series = polynomial(f, {-0.499999916, 0.333339502, -0.250017553, 0.199620719,
                                     -0.165705077, 0.149179763, -0.143075264, 0.0873484108});
  const Real result = fma(n, x.number(kLn2High), f + fma(f * f, series, n * kLn2Low));
  const Real not_positive =
      select(x.equals(0), x.number(-kInfinity), x.number(std::numeric_limits<double>::quiet_NaN()));
  return select(x > 0, select(x < kInfinity, result, x), not_positive);
}

Real log1p(const Real& x) {
  const Real sum = x + 1;
  const Real logarithm = log(sum);
  const Real lost = x - (sum - 1);
  Value* is_regular = x.builder().CreateAnd(sum > 0, sum < kInfinity);
  return select(sum.equals(1), x, select(is_regular, logarithm + lost / sum, logarithm));
}

Real erf(const Real& x) {
  // The fit ends at 3.92, where erf rounds to 1. Just beyond, it lies above 1.
  const Real bounded = at_most(abs(x), 4.25);
  const Real square = bounded * bounded;
  const Real top = polynomial(
      square, {1.12837915, 0.190405115, 0.052748562, 0.0037655652, 0.000284882578, 2.05010967e-06});
  const Real bottom = polynomial(
      square, {1, 0.502074881, 0.114108569, 0.0149691104, 0.00116252498, 3.80919428e-05});
  return with_sign_of(x, at_most(bounded * top / bottom, 1));
}

/// The angle of the point (x, y).
Real atan2(const Real& y, const Real& x) {
  Builder& b = x.builder();
  const Real across = abs(x), up = abs(y);
  Value* is_steep = b.CreateFCmpOGT(up.value(), across.value());
  const Real ratio = select(is_steep, across, up) / select(is_steep, up, across);
  // Two zeros or two infinities have no ratio, but they have an angle.
  const Real t = select(b.CreateFCmpOEQ(up.value(), across.value()),
                        select(up > 0, x.number(1), x.number(0)), ratio);
  const Real square = t * t;
  const Real flat =
      fma(t * square,
          polynomial(square, {-0.333331527, 0.199937728, -0.142110551, 0.106660035, -0.0755221165,
                              0.0432118266, -0.0163679051, 0.00292068606}),
          t);
  const Real right = select(is_steep, x.number(std::numbers::pi / 2) - flat, flat);
  return with_sign_of(y,
                      select(b.CreateIsNeg(x.bits()), x.number(std::numbers::pi) - right, right));
}

// The next two compute in float64, where a short Taylor series is enough to round well.

/// Adding this to a float64 rounds it to a whole number, which it leaves in the low bits.
constexpr double kWideRounder = 0x1.8p52;

/// sin(x + `turn` * pi), for a turn of 0 or 1/2.
InlineMath sine(const Real& narrow, double turn) {
  // Pi in two parts. The first has an exact product with every n up to the limit.
  constexpr double kPiHigh = 0x1.921fb544p1, kPiLow = 0x1.0b4611a626331p-33, kLimit = 0x1p20;
  Builder& b = narrow.builder();
  const Real x = narrow.widened();
  const Real biased = fma(x, x.number(std::numbers::inv_pi), x.number(turn)) + kWideRounder;
  const Real n = biased - kWideRounder - turn;
  const Real r = fma(n, x.number(-kPiLow), fma(n, x.number(-kPiHigh), x));
  const Real y = r * polynomial(r * r, {1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880,
                                        -1. / 39916800, 1. / 6227020800});
  const Real flipped = y.from_bits(b.CreateXor(y.bits(), b.CreateShl(biased.bits(), 63)));
  return {flipped.narrowed().value(), abs(narrow) > kLimit};
}

InlineMath pow(const Real& base, const Real& exponent) {
  Builder& b = base.builder();
  const Real x = base.widened();
  // x is 2^k * m, with m between the square roots of 1/2 and 2.
  Value* k = b.CreateAShr(b.CreateSub(x.bits(), x.number(std::numbers::sqrt2 / 2).bits()), 52);
  const Real m = x.from_bits(b.CreateSub(x.bits(), b.CreateShl(k, 52)));
  const Real s = (m - 1) / (m + 1);
  const Real log_m = s * polynomial(s * s, {2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11});
  const Real log2_x =
      fma(log_m, x.number(std::numbers::log2e),
          x.from_bits(b.CreateAdd(k, x.number(kWideRounder).bits())) - kWideRounder);
  const Real t = clamp(exponent.widened() * log2_x, -160, 130);
  const Real biased = t + kWideRounder;
  const Real power =
      polynomial((t - (biased - kWideRounder)) * std::numbers::ln2,
                 {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320});
  const Real y = power.from_bits(b.CreateAdd(power.bits(), b.CreateShl(biased.bits(), 52)));
  // Silence, and the unused lanes of a vector, are too common to leave to libm.
  Value* is_zero = b.CreateAnd(b.CreateIsNull(base.bits()), exponent > 0);
  Value* is_regular = b.CreateAnd({base > 0, base < kInfinity, abs(exponent) < kInfinity});
  return {select(is_zero, base, y.narrowed()).value(),
          b.CreateNot(b.CreateOr(is_regular, is_zero))};
}

}  // namespace

InlineMath emit_inline_math(Builder& b, ScalarOp op, const IrValues& operands) {
  const Real x(b, operands.front());
  const Real y(b, operands.back());
  switch (op) {
    case ScalarOp::exp: return {exp(x).value()};
    case ScalarOp::expm1: return {expm1(x).value()};
    case ScalarOp::sigmoid: return {sigmoid(x).value()};
    case ScalarOp::tanh: return {tanh(x).value()};
    case ScalarOp::log: return {log(x).value()};
    case ScalarOp::log1p: return {log1p(x).value()};
    case ScalarOp::erf: return {erf(x).value()};
    case ScalarOp::atan: return {atan2(x, x.number(1)).value()};
    case ScalarOp::atan2: return {atan2(x, y).value()};
    case ScalarOp::sin: return sine(x, 0);
    case ScalarOp::cos: return sine(x, 0.5);
    case ScalarOp::pow: return pow(x, y);
    default: return {};
  }
}

}  // namespace cinter::backends
