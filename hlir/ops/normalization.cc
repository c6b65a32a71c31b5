#include "hlir/ops/normalization.h"

#include <cmath>

#include "hlir/ops/convolution.h"
#include "hlir/ops/math.h"
#include "hlir/ops/reduction.h"

namespace cinter::hlir {
namespace {

/// At most 0, so that its exponential cannot overflow.
Value below_maximum(const Value& x, const Ints& axes) {
  require_float(x, "softmax");
  return x - reduce(Combine::max, x, axes, true);
}

Value scale_and_shift(Value y, const Value& scale, const Value& bias) {
  if (scale) y = y * broadcast_to(cast(scale, y.dtype()), y.shape());
  return bias ? y + broadcast_to(cast(bias, y.dtype()), y.shape()) : y;
}

Value optional_per_channel(const Value& vector, const Value& x, std::string_view what) {
  return vector ? per_channel(vector, x, what) : vector;
}

}  // namespace

Value softmax(const Value& x, const Ints& axes) {
  return in_full_precision(x, [&](const Value& y) {
    const Value powers = exp(below_maximum(y, axes));
    return powers * (1 / reduce(Combine::sum, powers, axes, true));
  });
}

Value masked_softmax(const Value& x, const Ints& axes) {
  require_float(x, "softmax");
  return in_full_precision(x, [&](const Value& y) {
    const Value largest = reduce(Combine::max, y, axes, true);
    const Value powers = exp(y - select(equal(largest, -INFINITY), 0, largest));
    // Any other row has a 1 among its powers.
    return powers * (1 / maximum(reduce(Combine::sum, powers, axes, true), 1));
  });
}

Value log_softmax(const Value& x, const Ints& axes) {
  return in_full_precision(x, [&](const Value& y) {
    const Value shifted = below_maximum(y, axes);
    return shifted - log(reduce(Combine::sum, exp(shifted), axes, true));
  });
}

Value log_sum_exp(const Value& x, const Ints& axes) {
  return in_full_precision(x, [&](const Value& y) {
    const Value largest = reduce(Combine::max, y, axes, true);
    const Value shift = select(is_finite(largest), largest, 0);
    return log(reduce(Combine::sum, exp(y - shift), axes, true)) + shift;
  });
}

Moments moments(const Value& x, const Ints& axes) {
  require_float(x, "normalisation");
  const Value wide = widen(x);
  const Value centre = mean(wide, axes, true);
  const Value deviation = wide - centre;
  return {centre, mean(deviation * deviation, axes, true)};
}

Value normalise(const Value& x, const Moments& moments, double epsilon, const Value& scale,
                const Value& bias) {
  require_float(x, "normalisation");
  return in_full_precision(x, [&](const Value& y) {
    const Value factor = 1 / sqrt(cast(moments.variance, y.dtype()) + epsilon);
    return scale_and_shift((y - cast(moments.mean, y.dtype())) * factor, scale, bias);
  });
}

Ints axes_from(const Value& x, int64_t first_axis) {
  const Ints axes = all_axes(x);
  return {axes.begin() + normalise_axis(first_axis, x.rank()), axes.end()};
}

Value layer_norm(const Value& x, const Value& scale, const Value& bias, int64_t first_axis,
                 double epsilon) {
  return normalise(x, moments(x, axes_from(x, first_axis)), epsilon, scale, bias);
}

Value rms_norm(const Value& x, const Value& scale, int64_t first_axis, double epsilon) {
  require_float(x, "normalisation");
  return in_full_precision(x, [&](const Value& y) {
    const Value factor = 1 / sqrt(mean(y * y, axes_from(x, first_axis), true) + epsilon);
    return scale_and_shift(y * factor, scale, {});
  });
}

Value group_norm(const Value& x, const Value& scale, const Value& bias, const Dim& groups,
                 double epsilon) {
  if (!decide_at_most(1, groups) || !decide_equal(x.dim(1) % groups, 0))
    fail<ShapeError>("the channels of {} do not divide into {} groups", x, groups);
  const Dim members = x.dim(1) / groups;
  Shape shape = x.shape();
  shape[1] = members;
  shape.insert(shape.begin() + 1, groups);
  const Value by_group = reshape(x, shape);
  const auto [centre, variance] = moments(by_group, axes_from(by_group, 2));
  const auto by_channel = [&](const Value& v) { return repeat(pick(v, 2, 0), 1, members); };
  return normalise(x, {by_channel(centre), by_channel(variance)}, epsilon,
                   optional_per_channel(scale, x, "the scale"),
                   optional_per_channel(bias, x, "the bias"));
}

Value BatchNorm::expand(const Values& operands) const {
  require_float(operands[kInput], "batch norm");
  return in_full_precision(operands[kInput], [&](const Value& x) {
    const auto vector = [&](Slot slot, std::string_view what) {
      return operands[slot] ? cast(per_channel(operands[slot], x, what), x.dtype()) : Value();
    };
    const Value factor = scale_and_shift(1 / sqrt(vector(kVariance, "the variance") + epsilon),
                                         vector(kScale, "the scale"), {});
    return scale_and_shift(x - vector(kMean, "the mean"), factor, vector(kBias, "the bias"));
  });
}

Value batch_norm(const Value& x, const Value& scale, const Value& bias, const Value& mean,
                 const Value& variance, double epsilon, int64_t channel_axis) {
  const Value y =
      make_named(BatchNorm{epsilon}, {move_axis(x, channel_axis, 1), scale, bias, mean, variance});
  return move_axis(y, 1, channel_axis);
}

}  // namespace cinter::hlir
