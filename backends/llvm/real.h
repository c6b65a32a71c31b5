#pragma once

#include "backends/llvm/builder.h"

namespace cinter::backends {

/// A float, or a vector of them, that emits the arithmetic done on it.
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

  Real widened() const { return with(b_->CreateFPExt(value_, shaped(b_->getDoubleTy()))); }
  Real narrowed() const { return with(b_->CreateFPTrunc(value_, shaped(b_->getFloatTy()))); }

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
  llvm::Type* shaped(llvm::Type* element) const { return Builder::shaped_like(value_, element); }
  llvm::Type* word_type() const {
    return shaped(b_->getIntNTy(value_->getType()->getScalarSizeInBits()));
  }

  Builder* b_;
  Value* value_;
};

inline Real fma(const Real& a, const Real& b, const Real& c) {
  return a.with(a.builder().multiply_add(a.value(), b.value(), c.value()));
}

inline Real select(Value* condition, const Real& then, const Real& otherwise) {
  return then.with(then.builder().CreateSelect(condition, then.value(), otherwise.value()));
}

inline Real abs(const Real& x) {
  return x.with(x.builder().CreateUnaryIntrinsic(Intrinsic::fabs, x.value()));
}

inline Real with_sign_of(const Real& sign, const Real& x) {
  return x.with(x.builder().CreateCopySign(x.value(), sign.value()));
}

// These two let NaN through.
inline Real at_most(const Real& x, double high) { return select(x > high, x.number(high), x); }

inline Real clamp(const Real& x, double low, double high) {
  const Real capped = at_most(x, high);
  return select(capped < low, x.number(low), capped);
}

inline Real polynomial(const Real& x, std::initializer_list<double> lowest_first) {
  auto coefficient = std::rbegin(lowest_first);
  Real sum = x.number(*coefficient);
  while (++coefficient != std::rend(lowest_first)) sum = fma(sum, x, x.number(*coefficient));
  return sum;
}

}  // namespace cinter::backends
