// Operators at the edges of their definitions. Values that no comment derives are ONNX
// Runtime 1.32's.
#include <cmath>

#include "runtime/support.h"
#include "tests/support/onnx_writer.h"

namespace cinter::test {
namespace {

using Attributes = OnnxWriter::Attributes;
using Operands = std::vector<std::optional<Tensor>>;

Tensor longs(const Ints& values) { return Tensor::from({std::ssize(values)}, values); }

/// 1, 2, 3 and so on.
Tensor counting(const Ints& shape) {
  Tensor tensor(DType::f32, shape);
  for (int64_t n = 0; n < tensor.size(); ++n) tensor.set(n, n + 1);
  return tensor;
}

/// A result of one node. Its first operand is fed, with open sizes, and the others are constants.
Tensor result_of(const std::string& op, const Operands& operands, const Attributes& attributes = {},
                 int64_t opset = 22, size_t result = 0) {
  OnnxWriter onnx(opset);
  const Tensor& x = operands[0].value();
  Shape shape;
  for (int d = 0; d < x.rank(); ++d) shape.emplace_back(fmt::format("d{}", d));
  OnnxWriter::Names names = {onnx.input("x", x.dtype(), shape)};
  for (const auto& each : std::span(operands).subspan(1))
    names.push_back(each ? onnx.constant(*each) : "");
  onnx.output(onnx.ops(op, result + 1, names, attributes).back());
  return onnx.load().run({{"x", x}}).at("y");
}

Tensor resized(int64_t length, double scale, const Attributes& attributes) {
  return result_of("Resize", {counting({length}), {}, floats({1}, {scale})}, attributes);
}

TEST(OnnxSpecConformance, NearestResizeComputesPositionsInFloat32) {
  const Attributes floor = {{"coordinate_transformation_mode", "asymmetric"},
                            {"nearest_mode", "floor"}};
  EXPECT_TRUE(close(resized(10, 1.2, floor), {1, 1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 10}));
  EXPECT_TRUE(close(resized(10, 0.8, floor), {1, 2, 3, 4, 6, 7, 8, 9}));
  EXPECT_TRUE(close(resized(12, 1.0 / 3, floor), {1, 4, 7, 10}));
  EXPECT_TRUE(close(resized(10, 0.7, floor), {1, 2, 3, 5, 6, 8, 9}));
  EXPECT_TRUE(close(resized(6, 1.1, floor), {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(close(resized(14, 0.3, {{"nearest_mode", "round_prefer_ceil"}}), {2, 6, 9, 12}));
  EXPECT_TRUE(close(result_of("Resize", {counting({14}), {}, {}, longs({13})}),
                    {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14}));
  EXPECT_TRUE(close(result_of("Upsample", {counting({10}), floats({1}, {1.2})}, {}, 9),
                    {1, 1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 10}));
}

TEST(OnnxSpecConformance, AResizedLengthIsAWholeNumber) {
  const auto linear = [](const char* grid) {
    return Attributes{{"mode", "linear"}, {"coordinate_transformation_mode", grid}};
  };
  EXPECT_TRUE(close(resized(4, 0.6, linear("align_corners")), Reals{1, 4}));
  EXPECT_TRUE(
      close(resized(5, 1.5, linear("align_corners")), {1, 5. / 3, 7. / 3, 3, 11. / 3, 13. / 3, 5}));
  EXPECT_TRUE(close(resized(5, 0.3, linear("pytorch_half_pixel")), Reals{1}));
}

TEST(OnnxSpecConformance, GridSampleRoundsBeforeItReflects) {
  const Tensor grid = floats({1, 1, 6, 2}, {-1.5, 0, 1.5, 0, 2, 0, 0, 0, -0.5, 0, -2, 0});
  EXPECT_TRUE(close(result_of("GridSample", {counting({1, 1, 1, 4}), grid},
                              {{"mode", "nearest"}, {"padding_mode", "reflection"}}),
                    {2, 4, 2, 3, 1, 2}));
}

TEST(OnnxSpecConformance, RangeCountsItsStepsInFloat64) {
  const auto range = [](Scalar start, Scalar end, Scalar step) {
    return result_of("Range", {Tensor::scalar(start), Tensor::scalar(end), Tensor::scalar(step)});
  };
  EXPECT_TRUE(close(range(0.0F, 0.3F, 0.1F), {0, 0.1, 0.2, 0.3}));
  EXPECT_TRUE(close(range(1.0F, 1.3F, 0.1F), {1, 1.1, 1.2}));
  EXPECT_EQ(range(1.0F, -1.0F, 0.5F).size(), 0);
  constexpr int64_t kQuarter = int64_t{1} << 62;
  EXPECT_TRUE(
      close(range(INT64_MIN, INT64_MAX, kQuarter), longs({INT64_MIN, -kQuarter, 0, kQuarter})));
  EXPECT_TRUE(close(range(10, 4, -2), longs({10, 8, 6}).cast(DType::i32)));
  EXPECT_EQ(range(4, 4, -2).size(), 0);
}

TEST(OnnxSpecConformance, UnpoolingCountsPositionsInTheShapeThatIsAskedFor) {
  const Attributes window = {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}};
  const Tensor positions = longs({1, 4, 6, 9}).reshaped({1, 2, 1, 2});
  const Tensor y =
      result_of("MaxUnpool", {counting({1, 2, 1, 2}), positions, longs({1, 2, 1, 5})}, window);
  EXPECT_TRUE(close(y, floats({1, 2, 1, 5}, {0, 1, 0, 0, 2, 0, 3, 0, 0, 4})));
  EXPECT_THAT(
      [&] {
        result_of("MaxUnpool", {counting({1, 2, 1, 2}), positions, longs({1, 2, 1, 4})}, window);
      },
      throws("9 is outside"));
}

TEST(OnnxSpecConformance, ValidPoolsHonourCeilMode) {
  const Attributes window = {
      {"auto_pad", "VALID"}, {"ceil_mode", 1}, {"kernel_shape", Ints{3}}, {"strides", Ints{2}}};
  EXPECT_TRUE(close(result_of("MaxPool", {counting({1, 1, 8})}, window), {3, 5, 7, 8}));
  EXPECT_TRUE(close(result_of("AveragePool", {counting({1, 1, 8})}, window), {2, 4, 6, 7.5}));
}

TEST(OnnxSpecConformance, SamePaddingNeverExtendsATransposedConvolution) {
  for (const char* side : {"SAME_UPPER", "SAME_LOWER"}) {
    EXPECT_TRUE(close(result_of("ConvTranspose", {counting({1, 1, 3}), floats({1, 1, 1}, {1})},
                                {{"auto_pad", side}, {"strides", Ints{3}}}),
                      {1, 0, 0, 2, 0, 0, 3}));
  }
}

TEST(OnnxSpecConformance, ClipBoundsTheGatesOfAnLstmButNotItsCell) {
  const Tensor ones = floats({1, 4, 1}, {1, 1, 1, 1});
  EXPECT_TRUE(
      close(result_of("LSTM", {floats({4, 1, 1}, {3, 3, 3, 3}), ones, ones}, {{"clip", 0.5F}}),
            {0.1742697, 0.2710986, 0.3245003, 0.3548023}));
}

TEST(OnnxSpecConformance, EmptyAxesStandForAll) {
  const Tensor x = floats({1, 3, 1}, {-2, 0, 2});
  EXPECT_EQ(result_of("Squeeze", {x, longs({})}).shape(), Ints{3});
  EXPECT_EQ(result_of("Unsqueeze", {x, longs({})}).shape(), x.shape());
  EXPECT_TRUE(close(result_of("ReduceSumSquare", {x, longs({})}), Reals{8}));
  EXPECT_TRUE(close(result_of("ReduceSumSquare", {x, longs({})}, {{"noop_with_empty_axes", 1}}),
                    {4, 0, 4}));
  EXPECT_TRUE(close(result_of("Resize", {x, {}, floats({3}, {1, 1, 2})}, {{"axes", Ints{}}}),
                    {-2, -2, 0, 0, 2, 2}));
  // The variance is 8 / 3.
  EXPECT_TRUE(close(result_of("MeanVarianceNormalization", {x}, {{"axes", Ints{}}}),
                    {-std::sqrt(1.5), 0, std::sqrt(1.5)}));
}

/// With keys of zero, a query gets the mean of the values 1, 2, 3 and 4 that it may see.
Tensor attend(int64_t queries, const Operands& rest, const Attributes& attributes,
              size_t result = 0) {
  Operands operands = {counting({1, 1, queries, 1}), Tensor(DType::f32, {1, 1, 4, 1}),
                       counting({1, 1, 4, 1})};
  append(operands, rest);
  return result_of("Attention", operands, attributes, 25, result);
}

TEST(OnnxSpecConformance, AQueryThatSeesNoKeyGivesZeros) {
  const Tensor allowed = floats({2, 4}, {1, 0, 1, 0, 0, 0, 0, 0}).cast(DType::boolean);
  const Tensor bias = floats({2, 2}, {0, -INFINITY, -INFINITY, -INFINITY});
  EXPECT_TRUE(close(attend(2, {allowed}, {}), Reals{2, 0}));
  EXPECT_TRUE(close(attend(2, {bias}, {}), Reals{1, 0}));
  EXPECT_TRUE(
      close(attend(2, {allowed}, {{"qk_matmul_output_mode", 3}}, 3), {0.5, 0, 0.5, 0, 0, 0, 0, 0}));
  const Tensor broken = floats({1, 1, 2, 1}, {NAN, INFINITY});
  EXPECT_TRUE(
      close(result_of("Attention",
                      {broken, counting({1, 1, 4, 1}), counting({1, 1, 4, 1}), allowed}, {}, 23),
            Reals{NAN, 0}));
}

TEST(OnnxSpecConformance, QueriesAreTheLastOfTheKeysOfACache) {
  const Attributes causal = {{"is_causal", 1}};
  EXPECT_TRUE(close(attend(2, {}, causal), Reals{1, 1.5}));
  EXPECT_TRUE(close(attend(2, {{}, {}, {}, longs({3})}, causal), Reals{1.5, 2}));
  EXPECT_TRUE(close(attend(3, {{}, {}, {}, longs({1})}, causal), {0, 0, 1}));
  EXPECT_TRUE(close(attend(4, {}, {{"left_window_size", 1}, {"right_window_size", 0}}),
                    {1, 1.5, 2.5, 3.5}));
  EXPECT_TRUE(close(attend(2, {{}, {}, {}, longs({3})}, {{"left_window_size", 0}}), Reals{2.5, 3}));
}

TEST(OnnxSpecConformance, AttentionShowsItsScoresBeforeTheCap) {
  const Tensor x = counting({1, 1, 2, 1});
  EXPECT_TRUE(close(result_of("Attention", {x, x, x}, {{"softcap", 1.0F}}, 23, 3), {1, 2, 2, 4}));
}

}  // namespace
}  // namespace cinter::test
