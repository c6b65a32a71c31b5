#include "runtime/routines/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace cinter::runtime {
namespace {

/// std::complex would call a library for every product.
struct Complex {
  double re, im;

  Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
  Complex conjugate() const { return {re, -im}; }
};

Complex turn(int64_t numerator, int64_t denominator) {
  const double angle =
      2 * std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator);
  return {std::cos(angle), std::sin(angle)};
}

/// In place, for a power of two. `roots` has the first half of the circle.
void transform(Complex* x, int64_t length, const Complex* roots) {
  for (int64_t n = 1, reversed = 0; n < length; ++n) {
    int64_t bit = length / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (n < reversed) std::swap(x[n], x[reversed]);
  }
  for (int64_t half = 1, step = length / 2; half < length; half *= 2, step /= 2) {
    for (Complex* low = x; low < x + length; low += 2 * half) {
      for (int64_t k = 0; k < half; ++k) {
        const Complex a = low[k], b = low[half + k] * roots[k * step];
        low[k] = {a.re + b.re, a.im + b.im};
        low[half + k] = {a.re - b.re, a.im - b.im};
      }
    }
  }
}

}  // namespace

// Any other length is a convolution with a chirp, as Bluestein showed.
void cinter_fourier(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  const auto* x = static_cast<const Complex*>(buffers[0]);
  auto* y = static_cast<Complex*>(buffers[1]);
  const int64_t rows = integers[0], length = integers[1], sign = integers[2] != 0 ? 1 : -1;
  if (rows == 0 || length == 0) return;
  const bool is_power = std::has_single_bit<uint64_t>(length);
  const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(is_power ? length : 2 * length));
  auto* roots = static_cast<Complex*>(buffers[2]);
  for (int64_t k = 0; k < size / 2; ++k) roots[k] = turn(sign * k, size);
  if (is_power) {
    std::copy_n(x, rows * length, y);
    for (int64_t row = 0; row < rows; ++row) transform(y + row * length, length, roots);
    return;
  }
  Complex* chirp = roots + size / 2;
  Complex* filter = chirp + length;
  Complex* work = filter + size;
  std::fill_n(filter, size, Complex{});
  for (int64_t n = 0, square = 0; n < length; square = (square + 2 * n++ + 1) % (2 * length)) {
    chirp[n] = turn(sign * square, 2 * length);
    filter[n] = filter[(size - n) % size] =
        chirp[n].conjugate() * Complex{1 / static_cast<double>(size), 0};
  }
  transform(filter, size, roots);
  for (int64_t row = 0; row < rows; ++row, x += length, y += length) {
    for (int64_t n = 0; n < size; ++n) work[n] = n < length ? x[n] * chirp[n] : Complex{};
    transform(work, size, roots);
    for (int64_t n = 0; n < size; ++n) work[n] = (work[n] * filter[n]).conjugate();
    transform(work, size, roots);
    for (int64_t n = 0; n < length; ++n) y[n] = work[n].conjugate() * chirp[n];
  }
}

}  // namespace cinter::runtime
