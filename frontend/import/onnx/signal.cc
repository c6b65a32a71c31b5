// Windows and Fourier transforms. A transform is a product with a table of sines and cosines, which
// suits the frames of speech models but takes quadratic time and memory.
#include <numbers>

#include "frontend/import/onnx/node.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/shape.h"
#include "hlir/ops/slicing.h"
#include "hlir/reference/interpreter.h"
#include "hlir/tracing/known_values.h"
#include "hlir/tracing/trace.h"

namespace cinter::onnx {

using namespace hlir;

namespace {

/// A larger table, or one of an open size, is computed in each run.
constexpr int64_t kMaxStoredTable = 1 << 23;

/// The angle of `turns / period` of a circle, in float64.
Value angle_of(const Value& turns, const Dim& period) {
  return cast(turns, DType::f64) * (2 * std::numbers::pi) / cast(size_value(period), DType::f64);
}

Dim positive_size(const Value& x) {
  Dim size = known_sizes(reshape(x, {}))[0];
  if (!decide_at_most(1, size, true)) fail<ShapeError>("the length {} is not positive", size);
  return size;
}

/// `a - b * cos(t) + c * cos(2 * t)`.
Entry cosine_window(std::string_view op, double a, double b, double c) {
  return {op, "output_datatype periodic", [=](const OpNode& n) {
            const Dim size = positive_size(n.input(0));
            const Value t = angle_of(iota({size}, [](const Indices& at) { return at[0]; }),
                                     n.flag("periodic", true) ? size : size - 1);
            return cast(a - b * map(ScalarOp::cos, {t}) + c * map(ScalarOp::cos, {2 * t}),
                        n.dtype("output_datatype", DType::f32));
          }};
}

/// x is [..., samples, 1 or 2], with the real and imaginary parts last. The result is the first
/// `bins` of the transform of `length` points, as [..., bins, 2].
Value fourier(const Value& x, const Dim& length, const Dim& bins, bool inverse) {
  require_float(x, "a Fourier transform");
  const int64_t parts = specialise(x.dim(-1));
  if (parts != 1 && parts != 2) fail<ShapeError>("{} is neither real nor complex", x);
  const Dim samples = min(x.dim(-2), length);
  const Value angle = angle_of(iota({length}, [](const Indices& at) { return at[0]; }), length);
  const auto spread = [&](const Value& circle) {
    return reindex(circle, {samples, bins},
                   [&](const Indices& at) { return Indices{at[0] * at[1] % length}; });
  };
  const Value cos = spread(map(ScalarOp::cos, {angle}));
  const Value sin = spread(map(ScalarOp::sin, {inverse ? angle : -angle}));
  Values factors = {stack({cos, sin}, -1), stack({-sin, cos}, -1)};
  factors.resize(parts);
  Shape shape(x.shape().begin(), x.shape().end() - 2);
  return in_full_precision(x, [&](const Value& wide) {
    const Value rows =
        reshape(narrow(wide, -2, 0, samples), {lang::product(shape), samples * parts});
    Value table = reshape(cast(stack(factors, 1), wide.dtype()), {samples * parts, bins * 2});
    if (length.constant() && lang::provably_nonnegative(kMaxStoredTable - element_count(table)) &&
        constant_shape(table.shape()))
      table = constant(Interpreter().evaluate({table})[0]);
    append(shape, Shape{bins, 2});
    const Value y = reshape(matmul(rows, table), shape);
    return inverse ? y / cast(size_value(length), y.dtype()) : y;
  });
}

Value import_dft(const OpNode& n) {
  int64_t axis = n.integer("axis", 1);
  if (n.is_input("axis", 2, 20)) axis = n.optional_input(2) ? n.known_scalar(2).integer() : -2;
  if (normalise_axis(axis, n.input(0).rank()) == n.input(0).rank() - 1)
    throw ShapeError("the last axis holds the real and imaginary parts");
  const Value x = move_axis(n.input(0), axis, -2);
  const bool inverse = n.flag("inverse");
  const bool to_real = inverse && n.flag("onesided");
  const Dim length = n.optional_input(1) ? positive_size(n.input(1))
                     : to_real           ? 2 * (x.dim(-2) - 1)
                                         : x.dim(-2);
  if (!decide_at_most(1, length, true)) fail<ShapeError>("cannot transform {}", n.input(0));
  const Dim half = length / 2 + 1;
  if (!to_real)
    return move_axis(fourier(x, length, n.flag("onesided") ? half : length, inverse), -2, axis);
  // Every bin but the first and the middle one also stands for its mirror image.
  const Value bins = narrow(x, -2, 0, min(x.dim(-2), half));
  const Value twice =
      iota({bins.dim(-2), 1}, [&](const Indices& at) { return 2 * at[0] % length; });
  const Value y = fourier(select(equal(twice, 0), bins, 2 * bins), length, length, true);
  return move_axis(narrow(y, -1, 0, 1), -2, axis);
}

Value import_stft(const OpNode& n) {
  const Value signal = n.input(0).rank() == 2 ? unsqueeze(n.input(0), {2}) : n.input(0);
  require_rank(signal, 3, "the signal");
  const Value window = n.optional_input(2);
  const Dim step = positive_size(n.input(1));
  const Dim length = n.optional_input(3) ? positive_size(n.input(3)) : n.input(2).dim(0);
  if (!decide_at_most(length, signal.dim(1), true))
    fail<ShapeError>("a frame of {} does not fit {}", length, signal);
  const Shape shape = {signal.dim(0), (signal.dim(1) - length) / step + 1, length, signal.dim(2)};
  Value frames = reindex(signal, shape, [&](const Indices& at) {
    return Indices{at[0], at[1] * step + at[2], at[3]};
  });
  if (window) frames = frames * unsqueeze(conform(window, {length}, "the window"), {1});
  return fourier(frames, length, n.flag("onesided", true) ? length / 2 + 1 : length, false);
}

}  // namespace

Entries signal_operators() {
  return {
      cosine_window("HannWindow", 0.5, 0.5, 0),
      cosine_window("HammingWindow", 25.0 / 46, 21.0 / 46, 0),
      cosine_window("BlackmanWindow", 0.42, 0.5, 0.08),
      {"DFT", "axis inverse onesided", import_dft},
      {"STFT", "onesided", import_stft},
  };
}

}  // namespace cinter::onnx
