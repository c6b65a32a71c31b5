#include "hlir/ops/fourier.h"

#include <numbers>

#include "hlir/ops/fft.h"
#include "hlir/ops/slicing.h"

namespace cinter::hlir {
namespace {

/// `count` angles in float64, in steps of a circle over `period`.
Value angles(const Dim& count, const Dim& period) {
  const Value turns = iota({count});
  return cast(turns, DType::f64) * (2 * std::numbers::pi) / cast(size_value(period), DType::f64);
}

/// The first `bins` of the transform.
Value fourier(const Value& x, const Dim& length, const Dim& bins, bool inverse) {
  require_float(x, "a Fourier transform");
  const int64_t parts = specialise(x.dim(-1));
  if (parts != 1 && parts != 2) fail<ShapeError>("{} is neither real nor complex", x);
  Margins margins(x.rank());
  margins.end()[-2].after = length - min(x.dim(-2), length);
  Shape shape = x.shape();
  shape.end()[-2] = length;
  shape.back() = parts;
  return in_full_precision(x, [&](const Value& wide) {
    const Value filled = pad(narrow(wide, -2, 0, min(x.dim(-2), length)), margins);
    const Value y = fft(reindex(filled, shape, std::identity()), bins, inverse);
    return inverse ? y / cast(size_value(length), y.dtype()) : y;
  });
}

}  // namespace

Value dft(const Value& x, const Dim& length, bool inverse, bool onesided) {
  if (!decide_at_most(1, length)) fail<ShapeError>("cannot transform {}", x);
  const Dim half = length / 2 + 1;
  if (!inverse || !onesided) return fourier(x, length, onesided ? half : length, inverse);
  // Every bin but the first and the middle one also stands for its mirror image.
  const Value bins = narrow(x, -2, 0, min(x.dim(-2), half));
  const Value twice =
      iota({bins.dim(-2), 1}, [&](const Indices& at) { return 2 * at[0] % length; });
  return narrow(fourier(select(equal(twice, 0), bins, 2 * bins), length, length, true), -1, 0, 1);
}

Value stft(const Value& signal, const Dim& length, const Dim& step, const Value& window,
           bool onesided) {
  require_rank(signal, 3, "the signal");
  if (!decide_at_most(length, signal.dim(1)))
    fail<ShapeError>("a frame of {} does not fit {}", length, signal);
  const Shape shape = {signal.dim(0), (signal.dim(1) - length) / step + 1, length, signal.dim(2)};
  Value frames = reindex(signal, shape, [&](const Indices& at) {
    return Indices{at[0], at[1] * step + at[2], at[3]};
  });
  if (window) frames = frames * unsqueeze(conform(window, {length}, "the window"), {1});
  return dft(frames, length, false, onesided);
}

Value cosine_window(const Dim& size, const Dim& period, double a, double b, double c) {
  const Value t = angles(size, period);
  return a - b * map(ScalarOp::cos, {t}) + c * map(ScalarOp::cos, {2 * t});
}

Value mel_weights(const Dim& bands, const Dim& length, const Value& sample_rate, const Value& low,
                  const Value& high) {
  constexpr double kKnee = 700;  // The mel scale is a multiple of log(1 + hertz / kKnee).
  const Dim bins = length / 2 + 1;
  const auto real = [](const Value& x) { return cast(x, DType::f64); };
  const Value rate = real(checked(sample_rate, 1, INT32_MAX, "the sample rate {} is out of range"));
  const auto bin_of = [&](const Value& hertz) {
    return map(ScalarOp::floor, {real(size_value(length + 1)) * hertz / rate});
  };
  const auto edge = [&](const Value& hertz) {
    return checked(cast(bin_of(real(hertz)), DType::i64), 0, bins - 1,
                   "an edge lies in bin {}, which is outside the spectrum");
  };
  const Value is_valid =
      checked(edge(low) - edge(high), -bins, 0, "the lower edge is {} bins above the upper") <= 0;
  // A check runs only if the result depends on it.
  const Value from = select(is_valid, real(low), 0), to = real(high);
  const Value step = log((kKnee + to) / (kKnee + from)) / real(size_value(bands + 2));
  const auto corner = [&](int64_t k) {
    const Value number = iota({bands}, [&](const Indices& at) { return at[0] + k; });
    return bin_of(from + (kKnee + from) * expm1(real(number) * step));
  };
  const Value left = corner(0), peak = corner(1), right = corner(2);
  const Value bin = real(iota({bins, 1}));
  const Value slope =
      select(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
  return select(equal(bin, peak), 1, select((bin > left) & (bin < right), slope, 0));
}

}  // namespace cinter::hlir
