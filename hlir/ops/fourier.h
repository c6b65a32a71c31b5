// Fourier transforms, of [..., samples, 1 or 2] with the real and imaginary parts last.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// Of `length` points, as [..., bins, 2]. With `onesided` there are only `length / 2 + 1` bins,
/// from which the inverse makes [..., length, 1].
Value dft(const Value& x, const Dim& length, bool inverse, bool onesided);

/// [batch, frames, bins, 2], for frames that start `step` apart. `window` may be absent.
Value stft(const Value& signal, const Dim& length, const Dim& step, const Value& window,
           bool onesided);

/// `a - b * cos(t) + c * cos(2 * t)` in float64, where t goes once around in `period` elements.
Value cosine_window(const Dim& size, const Dim& period, double a, double b, double c);

/// [length / 2 + 1, bands] in float64: ONNX's triangles, whose corners are whole bins that lie
/// evenly on the mel scale. The last three are scalars in hertz. Edges that are outside the
/// spectrum, or in the wrong order, fail the run.
Value mel_weights(const Dim& bands, const Dim& length, const Value& sample_rate, const Value& low,
                  const Value& high);

}  // namespace cinter::hlir
