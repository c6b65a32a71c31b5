#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// The first `bins` of the Fourier transform of [..., length, 1 or 2], in float32 or float64, as
/// [..., bins, 2]. The inverse is not scaled. Any length takes n log n.
Value fft(const Value& x, const Dim& bins, bool inverse);

}  // namespace cinter::hlir
