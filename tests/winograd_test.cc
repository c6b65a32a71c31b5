// Winograd's method against plain float64 loops. docs/precision.md states these errors.
#include "frontend/compile/pipeline.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

constexpr int64_t kChannels = 128;

struct Layer {
  int64_t height, width, dilation = 1;
  Tensor weight = Random().normal({kChannels, kChannels, height, width});

  Program program(const Shape& shape = {1, kChannels, "h", "w"}) const {
    NetBuilder b;
    const Value x = b.create_input(DType::f32, shape, "x");
    return b.build({{"y", b.conv2d(x, b.constant(weight), {1, 1}, {0, 0}, {1, dilation})}});
  }

  Tensor expected(const Tensor& x) const {
    const int64_t rows = x.shape()[2], columns = x.shape()[3];
    Tensor y(DType::f64, {1, kChannels, rows - height + 1, columns - (width - 1) * dilation});
    const Reals in = reals_of(x), taps = reals_of(weight);
    for (int64_t n = 0; n < y.size(); ++n) {
      const int64_t j = n % y.shape()[3], i = n / y.shape()[3] % y.shape()[2];
      const int64_t terms = kChannels * height * width, out = n / y.shape()[3] / y.shape()[2];
      double sum = 0;
      for (int64_t k = 0; k < terms; ++k) {
        const int64_t row = k / (height * width) * rows + i + k / width % height;
        sum += taps[out * terms + k] * in[row * columns + j + k % width * dilation];
      }
      y.set(n, sum);
    }
    return y;
  }
};

Options generated() {
  Options with = options();
  with.gemm = Gemm::jit;
  return with;
}

bool uses_winograd(const Program& program, const Options& with = generated()) {
  return frontend::lower(program.source(), with).primitives.str().find("joint") !=
         std::string::npos;
}

TEST(WinogradConformance, KeepsToItsStatedErrors) {
  for (const auto& [layer, bound] : {std::pair(Layer{3, 3}, 1.5e-6),
                                     {Layer{1, 2}, 3e-7},
                                     {Layer{1, 3, 5}, 6e-7},
                                     {Layer{1, 4}, 1.2e-6},
                                     {Layer{1, 5, 2}, 2.5e-6},
                                     {Layer{1, 7}, 2.5e-6}}) {
    const Program program = layer.program();
    ASSERT_TRUE(uses_winograd(program)) << layer.width;
    const Tensor x = Random(2).normal({1, kChannels, 5, 37});
    const Tensor y = compile(program, generated()).run({{"x", x}}).at("y");
    EXPECT_LT(relative_distance(y, layer.expected(x)), bound) << layer.height << "x" << layer.width;
  }
}

TEST(Winograd, LeavesAloneWhatItWouldNotSpeedUp) {
  const Layer layer{3, 3};
  EXPECT_TRUE(uses_winograd(layer.program({1, kChannels, 30, 30})));
  EXPECT_FALSE(uses_winograd(layer.program({1, kChannels, 4, 4})));
  EXPECT_FALSE(uses_winograd(layer.program(), {.winograd = false}));
  EXPECT_FALSE(uses_winograd(layer.program(), {.precision = Precision::int8}));
  NetBuilder b;
  const Value history = b.create_input(DType::f32, {1, kChannels, 1, 2}, "history");
  const Value frames = b.create_input(DType::f32, {1, kChannels, 1, "t"}, "frames");
  const Value y = b.conv2d(b.concat({history, frames}, 3), b.constant(Layer{1, 3}.weight));
  EXPECT_FALSE(uses_winograd(b.build({{"y", y}}))) << "a stream comes a few frames at a time";
}

TEST(Winograd, ANanStaysWithinTheTilesThatReadIt) {
  const Layer layer{1, 7};
  constexpr int64_t kLength = 60, kAt = 30, kReach = 7;
  Tensor x = Random().normal({1, kChannels, 1, kLength});
  x.set(kAt, NAN);
  for (const bool winograd : {false, true}) {
    const Tensor y = compile(layer.program(), {.winograd = winograd}).run({{"x", x}}).at("y");
    for (int64_t n = 0; n < y.shape()[3]; ++n) {
      const int64_t gap = std::max({n - kAt, kAt - (n + layer.width - 1), int64_t{0}});
      if (gap == 0 || !winograd || gap > kReach) {
        EXPECT_EQ(std::isnan(y.at(n).real()), gap == 0) << n;
      }
    }
  }
}

TEST(Winograd, GivesTheSameBitsOnAnyNumberOfThreads) {
  Context context(compile(Layer{3, 3}.program()));
  const Tensors inputs = {{"x", Random().normal({1, kChannels, 37, 43})}};
  std::array<Tensors, 3> outputs;
  for (int threads = 1; threads <= 3; ++threads) {
    context.set_threads(threads);
    context.run(inputs, outputs.at(threads - 1));
    EXPECT_TRUE(close(outputs.at(threads - 1).at("y"), outputs[0].at("y"), 0, 0));
  }
}

}  // namespace
}  // namespace cinter::test
