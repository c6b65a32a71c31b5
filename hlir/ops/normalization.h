// Softmax and the normalisations. f16 and bf16 are computed in float32 and rounded once.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// Over all of `axes` together. Where every element is -inf, the result is NaN.
Value softmax(const Value& x, const Ints& axes);
/// Zeros instead of NaN for a row that is all -inf.
Value masked_softmax(const Value& x, const Ints& axes);
Value log_softmax(const Value& x, const Ints& axes);

/// `log(sum(exp(x)))` without overflow. The reduced dims are kept.
Value log_sum_exp(const Value& x, const Ints& axes);

/// The reduced dims are kept, and half floats give float32. The variance is the biased one.
struct Moments {
  Value mean, variance;
};
/// In two passes, so that a large mean does not cancel the variance.
Moments moments(const Value& x, const Ints& axes);

/// `(x - mean) / sqrt(variance + epsilon) * scale + bias`, where all broadcast to x, and the last
/// two may be absent.
Value normalise(const Value& x, const Moments& moments, double epsilon, const Value& scale = {},
                const Value& bias = {});

/// `first_axis` and all after it.
Ints axes_from(const Value& x, int64_t first_axis);

/// Over the dims from `first_axis` on. `scale` and `bias` broadcast to x, and may be absent.
Value layer_norm(const Value& x, const Value& scale, const Value& bias, int64_t first_axis,
                 double epsilon);
/// `layer_norm` with a mean of 0.
Value rms_norm(const Value& x, const Value& scale, int64_t first_axis, double epsilon);
/// Over each group of channels of each of [batch, channels, ...]. `scale` and `bias` are
/// [channels], and may be absent. With a group for each channel, this is instance norm.
Value group_norm(const Value& x, const Value& scale, const Value& bias, const Dim& groups,
                 double epsilon);

/// With stored statistics. Operands: x as [batch, channels, ...], and the others as [channels].
struct BatchNorm {
  enum Slot { kInput, kScale, kBias, kMean, kVariance };
  double epsilon;

  static std::string name() { return "batch_norm"; }
  Value expand(const Values& operands) const;
};
/// `scale` and `bias` may be absent.
Value batch_norm(const Value& x, const Value& scale, const Value& bias, const Value& mean,
                 const Value& variance, double epsilon, int64_t channel_axis = 1);

}  // namespace cinter::hlir
