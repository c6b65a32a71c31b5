// Stockham's form, which needs no reordering. A value of [..., groups, 2 * size] holds the real and
// then the imaginary parts of short transforms, each over every `groups`-th sample. A product with
// a table makes the first of those, long enough to fill the vector lanes, and each pass of
// butterflies then joins a few of them.
#include "hlir/ops/fft.h"

#include <bit>
#include <complex>
#include <numbers>

#include "hlir/ops/linear.h"
#include "hlir/ops/slicing.h"
#include "hlir/reference/interpreter.h"
#include "runtime/routines/fourier.h"

namespace cinter::hlir {
namespace {

using Number = std::complex<double>;

/// Of the butterflies, in the order of preference.
constexpr std::array<int64_t, 6> kRadices = {8, 4, 2, 3, 5, 7};
/// Up to this length a table is faster than passes, and up to this one faster than a chirp.
constexpr int64_t kShort = 64;
constexpr int64_t kMaxTable = 256;
/// A longer transform would take much memory for its twiddles while it compiles.
constexpr int64_t kMaxCompiled = 1 << 20;
/// The float32 lanes of the widest vector.
constexpr int64_t kLanes = 16;

/// Exact at the quarters, so that a real signal's first and middle bins are real.
Number turn(int64_t numerator, int64_t denominator) {
  const int64_t part = (numerator % denominator + denominator) % denominator;
  constexpr std::array<Number, 4> kQuarters = {{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
  if (4 * part % denominator == 0) return kQuarters.at(4 * part / denominator);
  return std::polar(
      1.0, 2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(denominator));
}

struct Complex {
  Value re, im;

  Complex operator+(const Complex& z) const { return {re + z.re, im + z.im}; }
  Complex operator-(const Complex& z) const { return {re - z.re, im - z.im}; }
  Complex operator*(const Complex& z) const {
    return {re * z.re - im * z.im, re * z.im + im * z.re};
  }
  Complex operator*(Number c) const {
    const auto scaled = [](const Value& x, double by) {
      return by == 1 ? x : by == -1 ? -x : x * by;
    };
    if (c.imag() == 0) return {scaled(re, c.real()), scaled(im, c.real())};
    if (c.real() == 0) return {scaled(im, -c.imag()), scaled(re, c.imag())};
    return {re * c.real() - im * c.imag(), re * c.imag() + im * c.real()};
  }
};

/// The transform across a few values.
std::vector<Complex> butterfly(const std::vector<Complex>& x, int64_t sign) {
  const int64_t count = std::ssize(x);
  std::vector<Complex> y(count, x[0]);
  if (count % 2 == 0) {
    std::array<std::vector<Complex>, 2> halves;
    for (int64_t n = 0; n < count; ++n) halves[n % 2].push_back(x[n]);
    const std::vector<Complex> even = butterfly(halves[0], sign), odd = butterfly(halves[1], sign);
    for (int64_t k = 0; k < count / 2; ++k) {
      const Complex turned = odd[k] * turn(sign * k, count);
      y[k] = even[k] + turned;
      y[k + count / 2] = even[k] - turned;
    }
    return y;
  }
  // Opposite samples, and opposite bins, share their cosines and their sines.
  std::vector<Complex> sums, differences;
  for (int64_t n = 1; 2 * n < count; ++n) {
    y[0] = y[0] + sums.emplace_back(x[n] + x[count - n]);
    differences.push_back(x[n] - x[count - n]);
  }
  for (int64_t k = 1; 2 * k < count; ++k) {
    Complex even = x[0], odd;
    for (int64_t n = 1; 2 * n < count; ++n) {
      const Number root = turn(sign * n * k, count);
      const Complex term = differences[n - 1] * Number(0, root.imag());
      even = even + sums[n - 1] * root.real();
      odd = n == 1 ? term : odd + term;
    }
    y[k] = even + odd;
    y[count - k] = even - odd;
  }
  return y;
}

Value table(const Ints& shape, const std::vector<double>& numbers, DType dtype) {
  return constant(Tensor::from(shape, numbers).cast(dtype));
}

Complex table(int64_t count, DType dtype, const std::function<Number(int64_t)>& entry) {
  std::vector<double> re, im;
  for (int64_t n = 0; n < count; ++n) {
    const Number z = entry(n);
    re.push_back(z.real());
    im.push_back(z.imag());
  }
  return {table({count}, re, dtype), table({count}, im, dtype)};
}

/// A view that keeps all but the last two dims of x. `function` maps the new ones to those.
Value view(const Value& x, const Shape& last,
           const std::function<Indices(const Indices&)>& function) {
  Shape shape(x.shape().begin(), x.shape().end() - 2);
  const auto kept = std::ssize(shape);
  append(shape, last);
  return reindex(x, shape, [&](Indices at) {
    const Indices source = function({at.begin() + kept, at.end()});
    at.resize(kept);
    append(at, source);
    return at;
  });
}

/// [..., groups, 2 * bins], from the transforms of `size` samples. The parts of a bin are `apart`.
Value by_table(const Value& x, int64_t size, int64_t bins, bool apart, int64_t sign) {
  const int64_t parts = lang::offset_of(x.dim(-1)), groups = lang::offset_of(x.dim(-2)) / size;
  std::vector<double> factors;
  for (int64_t row = 0; row < size * parts; ++row) {
    for (int64_t column = 0; column < 2 * bins; ++column) {
      const int64_t bin = apart ? column % bins : column / 2;
      const Number z = turn(sign * (row / parts) * bin, size) * turn(row % parts, 4);
      factors.push_back((apart ? column < bins : column % 2 == 0) ? z.real() : z.imag());
    }
  }
  const Value rows = view(x, {groups, size * parts}, [&](const Indices& at) {
    return Indices{at[1] / parts * groups + at[0], at[1] % parts};
  });
  return MatMul::expand({rows, table({size * parts, 2 * bins}, factors, x.dtype())});
}

/// Joins the transforms `radix` at a time, and keeps `bins` of each or a few more.
Value pass(const Value& x, int64_t radix, int64_t bins, int64_t sign) {
  const int64_t groups = lang::offset_of(x.dim(-2)) / radix, size = lang::offset_of(x.dim(-1)) / 2;
  std::vector<Complex> turned;
  for (int64_t n = 0; n < radix; ++n) {
    const auto part = [&](int64_t start) {
      return view(x, {groups, 1, size},
                  [&](const Indices& at) { return Indices{n * groups + at[0], start + at[2]}; });
    };
    const Complex z{part(0), part(size)};
    const auto twiddle = [&](int64_t k) { return turn(sign * n * k, radix * size); };
    turned.push_back(n == 0 ? z : z * table(size, x.dtype(), twiddle));
  }
  std::vector<Complex> y = butterfly(turned, sign);
  y.resize(std::min(radix, ceil_div(bins, size)));
  Values parts = transformed(y, std::mem_fn(&Complex::re));
  append(parts, transformed(y, std::mem_fn(&Complex::im)));
  Shape shape(x.shape().begin(), x.shape().end() - 2);
  append(shape, Shape{groups, std::ssize(parts) * size});
  return reshape(joint(parts, -2), shape);
}

/// The size for the table, which takes all factors that no butterfly does.
int64_t first_size(int64_t length) {
  if (length <= kShort) return length;
  int64_t odd = length;
  for (const int64_t radix : kRadices) {
    while (odd % radix == 0) odd /= radix;
  }
  // The table's work grows with its size, and that of the passes with the lanes that they waste.
  const auto cost = [](int64_t size) { return size + 4 * kLanes * round_up(size, kLanes) / size; };
  int64_t best = odd;
  for (int64_t size = odd; size <= kShort; size += odd) {
    if (length % size == 0 && cost(size) < cost(best)) best = size;
  }
  return best;
}

Value at_run_time(const Value& x, bool inverse) {
  Margins margins(x.rank());
  margins.back().after = 2 - x.dim(-1);
  const Value whole = pad(cast(x, DType::f64), margins);
  const Extern call{
      "cinter_fourier",
      {lang::product(std::span(x.shape()).first(x.rank() - 2)), x.dim(-2), inverse},
      {{DType::f64, whole.shape()}, {DType::f64, {runtime::kFourierRoom, x.dim(-2), 2}}}};
  return cast(make_all(call, {whole})[0], x.dtype());
}

Complex parts_of(const Value& x) { return {pick(x, -1, 0), pick(x, -1, 1)}; }

/// Stored apart, where vectors of each part can be had.
Value from_parts(const Complex& z) {
  return move_axis(joint({unsqueeze(z.re, {-2}), unsqueeze(z.im, {-2})}, -2), -2, -1);
}

/// A convolution with a chirp, as Bluestein showed, by transforms of a power of two.
Value by_chirp(const Value& x, int64_t bins, int64_t sign) {
  const int64_t length = lang::offset_of(x.dim(-2));
  const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(length + bins - 1));
  const auto chirp_at = [&](int64_t n) { return turn(sign * n * n, 2 * length); };
  const Complex filter = table(size, DType::f64, [&](int64_t n) {
    return std::conj(chirp_at(n < bins ? n : size - n)) / static_cast<double>(size);
  });
  const Value spectrum =
      constant(Interpreter().evaluate({at_run_time(from_parts(filter), false)})[0].cast(x.dtype()));
  const Complex chirp = table(length, x.dtype(), chirp_at);
  const Value real = pick(x, -1, 0);
  Margins margins(x.rank());
  margins.end()[-2].after = size - length;
  const Value chirped =
      from_parts(x.dim(-1) == 2 ? parts_of(x) * chirp : Complex{real * chirp.re, real * chirp.im});
  const Value product =
      from_parts(parts_of(fft(pad(chirped, margins), size, false)) * parts_of(spectrum));
  return from_parts(parts_of(fft(product, bins, true)) * table(bins, x.dtype(), chirp_at));
}

}  // namespace

Value fft(const Value& x, const Dim& bins, bool inverse) {
  const int64_t length = x.dim(-2).constant().value_or(INT64_MAX), sign = inverse ? 1 : -1;
  if (length > kMaxCompiled) return narrow(at_run_time(x, inverse), -2, 0, bins);
  const int64_t first = first_size(length), wanted = lang::offset_of(bins);
  if (first > kMaxTable) return by_chirp(x, wanted, sign);
  if (first == length) {
    return view(by_table(x, length, wanted, false, sign), {bins, 2},
                [](const Indices& at) { return Indices{0, 2 * at[0] + at[1]}; });
  }
  Value y = by_table(x, first, first, true, sign);
  for (const int64_t radix : kRadices) {
    while (y.dim(-2) % radix == 0) y = pass(y, radix, y.dim(-2) == radix ? wanted : length, sign);
  }
  return view(y, {bins, 2},
              [&](const Indices& at) { return Indices{0, at[1] * (y.dim(-1) / 2) + at[0]}; });
}

}  // namespace cinter::hlir
