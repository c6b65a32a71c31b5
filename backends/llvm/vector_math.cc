// float32 functions without calls. benchmarks/fit_vector_math.py prints the coefficients.
#include <llvm/IR/IntrinsicsX86.h>

#include <limits>
#include <numbers>

#include "backends/llvm/ops.h"

namespace cinter::backends {
namespace {

using lang::ScalarOp;
using llvm::Value;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

/// A float32, or a vector of them, that emits the arithmetic done on it.
class Real {
 public:
  Real(Builder& b, Value* value) : b_(&b), value_(value) {}

  Builder& builder() const { return *b_; }
  Value* value() const { return value_; }
  Real with(Value* value) const { return {*b_, value}; }
  Real number(double value) const { return with(llvm::ConstantFP::get(value_->getType(), value)); }

  Value* bits() const { return b_->CreateBitCast(value_, word_type()); }
  Value* word(int64_t value) const { return llvm::ConstantInt::getSigned(word_type(), value); }
  Real from_bits(Value* bits) const { return with(b_->CreateBitCast(bits, value_->getType())); }

  Real operator-() const { return with(b_->CreateFNeg(value_)); }
  Real operator+(const Real& y) const { return with(b_->CreateFAdd(value_, y.value_)); }
  Real operator-(const Real& y) const { return with(b_->CreateFSub(value_, y.value_)); }
  Real operator*(const Real& y) const { return with(b_->CreateFMul(value_, y.value_)); }
  Real operator/(const Real& y) const { return with(b_->CreateFDiv(value_, y.value_)); }
  Real operator+(double y) const { return *this + number(y); }
  Real operator-(double y) const { return *this - number(y); }
  Real operator*(double y) const { return *this * number(y); }
  Value* operator<(double y) const { return b_->CreateFCmpOLT(value_, number(y).value_); }
  Value* operator>(double y) const { return b_->CreateFCmpOGT(value_, number(y).value_); }
  Value* equals(double y) const { return b_->CreateFCmpOEQ(value_, number(y).value_); }

 private:
  llvm::Type* word_type() const { return Builder::shaped_like(value_, b_->getInt32Ty()); }

  Builder* b_;
  Value* value_;
};

Real fma(const Real& a, const Real& b, const Real& c) {
  return a.with(a.builder().multiply_add(a.value(), b.value(), c.value()));
}

Real select(Value* condition, const Real& then, const Real& otherwise) {
  return then.with(then.builder().CreateSelect(condition, then.value(), otherwise.value()));
}

Real abs(const Real& x) {
  return x.with(x.builder().CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x.value()));
}

Real with_sign_of(const Real& sign, const Real& x) {
  return x.with(x.builder().CreateCopySign(x.value(), sign.value()));
}

// These two let NaN through.
Real at_most(const Real& x, double high) { return select(x > high, x.number(high), x); }

Real clamp(const Real& x, double low, double high) {
  const Real capped = at_most(x, high);
  return select(capped < low, x.number(low), capped);
}

Real polynomial(const Real& x, std::initializer_list<double> lowest_first) {
  auto coefficient = std::rbegin(lowest_first);
  Real sum = x.number(*coefficient);
  while (++coefficient != std::rend(lowest_first)) sum = fma(sum, x, x.number(*coefficient));
  return sum;
}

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
  if (b.target().isa >= Isa::avx512 && Builder::lanes_in(x.value()) == 16) {
    constexpr int kCurrentRounding = 4;
    return x.with(b.CreateIntrinsic(
        llvm::Intrinsic::x86_avx512_mask_scalef_ps_512, {},
        {x.value(), n.value.value(), x.value(), b.getInt16(0xffff), b.getInt32(kCurrentRounding)}));
  }
  Value* whole = b.CreateSub(n.biased.bits(), x.number(Rounded::kRounder).bits());
  Value* half = b.CreateAShr(whole, 1);
  const auto power = [&](Value* k) {
    return x.from_bits(b.CreateShl(b.CreateAdd(k, x.word(127)), 23));
  };
  return x * power(half) * power(b.CreateSub(whole, half));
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

}  // namespace

Value* emit_inline_math(Builder& b, ScalarOp op, Value* x) {
  const Real real(b, x);
  switch (op) {
    case ScalarOp::exp: return exp(real).value();
    case ScalarOp::expm1: return expm1(real).value();
    case ScalarOp::sigmoid: return sigmoid(real).value();
    case ScalarOp::tanh: return tanh(real).value();
    case ScalarOp::log: return log(real).value();
    case ScalarOp::log1p: return log1p(real).value();
    case ScalarOp::erf: return erf(real).value();
    default: return nullptr;
  }
}

}  // namespace cinter::backends
