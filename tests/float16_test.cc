// float16 is rounded where a model casts, and at its outputs, but not between its ops.
#include <cmath>

#include "frontend/compile/check.h"
#include "tests/support/onnx_writer.h"

namespace cinter::test {
namespace {

constexpr DType kHalf = DType::f16;

Tensor halves(const Reals& values) { return floats({std::ssize(values)}, values).cast(kHalf); }

/// The square of the first is beyond float16.
const Tensor kLarge = halves({800, -3});

class Float16Conformance : public testing::Test {
 protected:
  /// The reference interpreter must agree.
  Tensor run(const Value& y) {
    const Program program = b.build({{"y", y}});
    EXPECT_EQ(frontend::find_difference(program, options(), {{"x", kLarge}}, 1e-3), std::nullopt);
    return compile(program, options()).run({{"x", kLarge}}).at("y");
  }

  NetBuilder b;
  const Value x = b.create_input(kHalf, {"n"}, "x");
  const Value square = b.multiply(x, x);
};

TEST_F(Float16Conformance, AnIntermediateDoesNotOverflow) {
  EXPECT_TRUE(close(run(b.sqrt(square)), Reals{800, 3}));
  EXPECT_TRUE(close(run(square), Reals{INFINITY, 9}));
}

TEST_F(Float16Conformance, NorDoesItWhenItIsMoved) {
  const Value joined = b.concat({b.reverse(square, {0}), b.constant(halves({4}))}, 0);
  const Value picked = b.gather(joined, b.constant(Tensor::from<int64_t>({2}, {1, 2})), 0);
  EXPECT_TRUE(close(run(b.sqrt(b.select(b.greater_than(x, b.negative(x)), picked, square))),
                    Reals{800, 3}));
}

TEST_F(Float16Conformance, NorOnItsWayThroughAProductOrAScan) {
  const Value rows = b.reshape(square, {-1, 1});
  const Value product = b.matmul(rows, b.constant(halves({4}).reshaped({1, 1})));
  EXPECT_TRUE(close(run(b.sqrt(product)), Reals{1600, 6}));
  const auto step = [&](const Values& given, const Values& states) {
    return NetBuilder::StepResults{states, {b.multiply(given[0], states[0])}};
  };
  const Value start = b.constant(halves({4}).reshaped({1, 1}));
  EXPECT_TRUE(close(run(b.sqrt(b.scan({rows}, {start}, step).outputs[0])), Reals{1600, 6}));
}

TEST_F(Float16Conformance, NorAmongConstants) {
  const Value constant = b.constant(kLarge);
  EXPECT_TRUE(close(run(b.divide(b.multiply(constant, constant), x)), Reals{800, -3}));
}

TEST_F(Float16Conformance, ACastRoundsInEitherDirection) {
  const Value wide = b.cast(x, DType::f32);
  for (const Value& rounded :
       {b.cast(square, kHalf), b.cast(square, DType::f32), b.cast(b.multiply(wide, wide), kHalf)}) {
    EXPECT_TRUE(close(run(b.sqrt(rounded)), Reals{INFINITY, 3}));
  }
  EXPECT_TRUE(close(run(b.bitcast_convert(square, DType::u16)), Reals{0x7c00, 0x4880}));
}

TEST(Float16FileConformance, ANormThatIsSpelledOutSurvivesItsSquare) {
  OnnxWriter onnx(14);
  const std::string x = onnx.input("x", kHalf, {4});
  const std::string square = onnx.op("Pow", {x, onnx.constant(halves({2}))});
  onnx.output(onnx.op("Div", {x, onnx.op("Sqrt", {onnx.op("ReduceMean", {square})})}));
  onnx.output(onnx.op("Sqrt", {onnx.op("Cast", {square}, {{"to", 1}})}), "cast");
  const Tensors got = onnx.load().run({{"x", halves({800, -800, 0, 0})}});
  EXPECT_TRUE(close(got.at("y"), {std::sqrt(2), -std::sqrt(2), 0, 0}, 1e-3));
  EXPECT_TRUE(close(got.at("cast"), {INFINITY, INFINITY, 0, 0}));
}

}  // namespace
}  // namespace cinter::test
