// Windows, Fourier transforms and mel bands.
#include "frontend/import/onnx/node.h"
#include "hlir/reference/interpreter.h"

namespace cinter::onnx {
namespace {

Dim positive_size(const Value& x) {
  Dim size = known_sizes(reshape(x, {}))[0];
  if (!decide_at_most(1, size)) fail<ShapeError>("the length {} is not positive", size);
  return size;
}

Entry window(std::string_view op, double a, double b, double c) {
  return {op, "output_datatype periodic", [=](const OpNode& n) {
            const Dim size = positive_size(n.input(0));
            return cast(cosine_window(size, n.flag("periodic", true) ? size : size - 1, a, b, c),
                        n.dtype("output_datatype", DType::f32));
          }};
}

Value import_dft(const OpNode& n) {
  int64_t axis = n.integer("axis", 1);
  if (n.is_input("axis", 2, 20)) axis = n.optional_input(2) ? n.known_scalar(2).integer() : -2;
  if (normalise_axis(axis, n.input(0).rank()) == n.input(0).rank() - 1)
    throw ShapeError("the last axis holds the real and imaginary parts");
  const Value x = move_axis(n.input(0), axis, -2);
  const Dim length = n.optional_input(1)                       ? positive_size(n.input(1))
                     : n.flag("inverse") && n.flag("onesided") ? 2 * (x.dim(-2) - 1)
                                                               : x.dim(-2);
  return move_axis(dft(x, length, n.flag("inverse"), n.flag("onesided")), -2, axis);
}

Value import_stft(const OpNode& n) {
  const Value signal = n.input(0).rank() == 2 ? unsqueeze(n.input(0), {2}) : n.input(0);
  const Dim step = positive_size(n.input(1));
  const Dim length = n.optional_input(3) ? positive_size(n.input(3)) : n.input(2).dim(0);
  return stft(signal, length, step, n.optional_input(2), n.flag("onesided", true));
}

Value import_mel_weights(const OpNode& n) {
  const auto scalar = [&](size_t k) { return reshape(n.input(k), {}); };
  return cast(mel_weights(positive_size(n.input(0)), positive_size(n.input(1)), scalar(2),
                          scalar(3), scalar(4)),
              n.dtype("output_datatype", DType::f32));
}

}  // namespace

Entries signal_operators() {
  return {
      window("HannWindow", 0.5, 0.5, 0),
      window("HammingWindow", 25.0 / 46, 21.0 / 46, 0),
      window("BlackmanWindow", 0.42, 0.5, 0.08),
      {"DFT", "axis inverse onesided", import_dft},
      {"STFT", "onesided", import_stft},
      {"MelWeightMatrix", "output_datatype", import_mel_weights},
  };
}

}  // namespace cinter::onnx
