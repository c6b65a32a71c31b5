// What the microbenchmarks share. Each is named GROUP/CASE/WHO/threads:N, and report.py compares
// those that differ only in WHO.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <optional>
#include <random>
#include <string>

#include "cinter/cinter.h"

namespace cinter::bench {

/// One call of the thing that is timed.
using Call = std::function<void()>;

/// `prepare` runs once, when the benchmark first does. With `flops`, it also reports a rate, and
/// with `rows`, the time for each.
inline void add(const std::string& name, int threads, double flops,
                const std::function<Call()>& prepare, int64_t rows = 0) {
  const auto call = std::make_shared<Call>();
  const auto body = [=](benchmark::State& state) {
    if (!*call) *call = prepare();
    (*call)();
    for ([[maybe_unused]] auto iteration : state) (*call)();
    if (flops > 0) state.counters["flops"] = {flops, benchmark::Counter::kIsIterationInvariantRate};
    if (rows > 0) {
      state.counters["per_row"] = {
          static_cast<double>(rows),
          benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
    }
  };
  benchmark::RegisterBenchmark((name + "/threads:" + std::to_string(threads)).c_str(), body)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

/// Centred on zero, with a deviation of one over the root of `fan_in`.
inline Tensor random_tensor(std::vector<int64_t> shape, int64_t fan_in = 1) {
  static std::mt19937 engine(1);
  std::normal_distribution<float> normal(0, 1 / std::sqrt(static_cast<float>(fan_in)));
  Tensor tensor(DType::f32, std::move(shape));
  for (float& value : tensor.values<float>()) value = normal(engine);
  return tensor;
}

/// A run as a service makes it: in a context, into outputs that it keeps.
inline Call runs_of(const Program& program, const Options& options, const Tensors& inputs) {
  const auto context = std::make_shared<Context>(compile(program, options));
  return [context, inputs, outputs = Tensors{}]() mutable { context->run(inputs, outputs); };
}

inline Call runs_of(const Program& program, const Options& options, const Tensor& x) {
  return runs_of(program, options, Tensors{{"x", x}});
}

inline Call compiles(const Program& program) {
  return [program] { compile(program, {.cache = false}); };
}

struct FcSize {
  int64_t rows, inner, columns;

  std::string name() const {
    return std::to_string(rows) + "x" + std::to_string(inner) + "x" + std::to_string(columns);
  }
  double flops() const { return 2.0 * static_cast<double>(rows * inner * columns); }

  /// With an open row count, as in a model file.
  Program program(const Activation& activation) const {
    NetBuilder net;
    const Value x = net.create_input(DType::f32, {"rows", inner}, "x");
    return net.build({{"y", net.fc(x, net.constant(random_tensor({inner, columns}, inner)),
                                   net.constant(random_tensor({columns}, inner)), 1, activation)}});
  }
};

/// Stacked layers over one sequence.
struct GruSize {
  const char* name;
  int64_t steps, width, hidden, directions = 1, layers = 1;
  bool reset_after_product = false;

  double flops() const {
    const int64_t inputs = width + (layers - 1) * directions * hidden;
    return 6.0 * static_cast<double>(steps * directions * hidden * (inputs + layers * hidden));
  }
};

/// Over one square image, or one signal if `side` is its length. It is padded to keep its size.
struct ConvSize {
  const char* name;
  int64_t side, in, out, taps, stride = 1, groups = 1, dilation = 1;
  bool is_signal = false;

  std::vector<int64_t> pair(int64_t along, int64_t across_a_signal) const {
    return {is_signal ? across_a_signal : along, along};
  }
  std::vector<int64_t> pads() const { return pair(taps / 2 * dilation, 0); }
};

/// oneDNN's own primitives, with weights in their preferred layout and everything set up ahead.
Call onednn_fc_mish(const FcSize& size, int threads);
Call onednn_conv(const ConvSize& size, int threads);
Call onednn_gru(const GruSize& size, int threads);

}  // namespace cinter::bench
