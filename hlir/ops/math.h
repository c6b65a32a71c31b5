// Activations, and other functions of elements that take several primitives. Operands broadcast.
#pragma once

#include "cinter/attributes.h"
#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// In the dtype of `base`; the exponent may have another. Small constant exponents become products
/// and square roots. Integer powers are exact if they fit, and round toward zero below 1.
Value pow(const Value& base, const Operand& exponent);

/// Rounds toward -inf. An integer divisor of 0 fails the run.
Value floor_divide(const Value& a, const Value& b);
/// What `floor_divide` leaves over, with the sign of `b`.
Value floor_remainder(const Value& a, const Value& b);

/// -1, 0 or 1, and NaN for NaN.
Value sign(const Value& x);

/// x where x > 0, and otherwise `alpha * (exp(x) - 1)`.
Value elu(const Value& x, double alpha);
/// x where x > 0, and otherwise `alpha * (exp(x / alpha) - 1)`.
Value celu(const Value& x, double alpha);
/// `x / (1 + |x|)`.
Value softsign(const Value& x);

/// These take any number.
Value is_nan(const Value& x);
Value is_infinite(const Value& x);
Value is_finite(const Value& x);

/// The named op. Operands: x.
struct Activate {
  Activation activation;

  std::string name() const { return activation.name(); }
  Value expand(const Values& operands) const;
};

/// The identity adds no node.
Value activate(const Value& x, const Activation& activation);

}  // namespace cinter::hlir
