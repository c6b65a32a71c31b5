// The rows of the Paddle importer, through written files. peers/compare_paddle.py runs Paddle
// itself.
#include <fmt/core.h>

#include <numbers>

#include "tests/support/integer_paths.h"
#include "tests/support/paddle_writer.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using Attributes = PaddleWriter::Attributes;
using Operands = std::vector<std::pair<std::string, Tensor>>;
using testing::ElementsAre;

Tensor longs(Ints shape, const Ints& values) { return Tensor::from(std::move(shape), values); }
Tensor ints(const Ints& values) { return longs({std::ssize(values)}, values).cast(DType::i32); }

Tensor counting(const Ints& shape, double first = 0) {
  Tensor tensor(DType::f32, shape);
  for (int64_t n = 0; n < tensor.size(); ++n) tensor.set(n, first + static_cast<double>(n));
  return tensor;
}

Tensor mapped(const Tensor& x, const std::function<double(double)>& function) {
  Tensor result(DType::f32, x.shape());
  for (int64_t n = 0; n < x.size(); ++n) result.set(n, function(x.at(n).real()));
  return result;
}

struct Case {
  std::string op;
  /// By slot, which may repeat. The first is fed, and the others are parameters.
  Operands operands;
  Attributes attributes;
  Tensor expected;
  std::string result = "Out";
};

/// Adds the case, with its result named `name`.
void add(const Case& each, const std::string& name, PaddleWriter& writer, Tensors& inputs) {
  PaddleWriter::Slots slots;
  for (int n = 0; const auto& [slot, tensor] : each.operands) {
    const std::string variable = fmt::format("{}_{}", name, n);
    slots[slot].push_back(variable);
    if (n++ > 0) {
      writer.parameter(variable, tensor);
    } else {
      writer.input(variable, tensor.dtype(), tensor.shape(), tensor.offsets().empty() ? 0 : 1);
      inputs[variable] = tensor;
    }
  }
  writer.op(each.op, slots, {{each.result, {name}}}, each.attributes).output(name);
}

/// All in one program. Returns the model.
Model check(const std::vector<Case>& cases) {
  PaddleWriter writer;
  Tensors inputs;
  const auto name = [&](size_t n) { return fmt::format("{}{}", cases[n].op, n); };
  for (size_t n = 0; n < cases.size(); ++n) add(cases[n], name(n), writer, inputs);
  const Model model = compile(writer.read(), options());
  const Tensors outputs = model.run(inputs);
  for (size_t n = 0; n < cases.size(); ++n) {
    const DType expected = cases[n].expected.dtype();
    EXPECT_EQ(outputs.at(name(n)).dtype(), expected == DType::f64 ? DType::f32 : expected)
        << name(n);
    EXPECT_TRUE(close(outputs.at(name(n)), cases[n].expected)) << name(n);
  }
  return model;
}

auto running(const std::string& op, const Operands& operands, const Attributes& attributes) {
  return [=] { check({{op, operands, attributes, {}}}); };
}

double bounded(double x, double low, double high) { return std::clamp(x, low, high); }
double gelu(double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }
double mish(double x) { return x * std::tanh(std::log1p(std::exp(x))); }

// The expected values are those of Paddle 3.3.
TEST(PaddleOpsConformance, QuantisationIsSymmetricAndIgnoresTheZeroPoint) {
  const Tensor x = floats({7}, {-300, -127, -0.5, 1.5, 2.5, 19.2, 400});
  const auto of = [&](std::string op, double scale, Attributes attributes, const Reals& expected) {
    attributes["quant_axis"] = -1;
    return Case{std::move(op),
                {{"X", x}, {"Scale", floats({1}, {scale})}, {"ZeroPoint", floats({1}, {3})}},
                std::move(attributes),
                floats({7}, expected),
                "Y"};
  };
  check({
      of("quantize_linear", 8, {{"qmax", 8}}, {-9, -9, 0, 2, 2, 8, 8}),
      of("quantize_linear", 8, {{"qmax", 8}, {"round_type", 1}}, {-8, -8, -1, 2, 3, 8, 8}),
      of("quantize_linear", 100, {}, {-128, -128, -1, 2, 3, 24, 127}),
      of("quantize_linear", 100, {{"only_observer", true}}, reals_of(x)),
      of("dequantize_linear", 254, {}, {-600, -254, -1, 3, 5, 38.4, 800}),
      {"dequantize_linear",
       {{"X", counting({2, 2})}, {"Scale", floats({2}, {127, 254})}},
       {{"quant_axis", 1}},
       floats({2, 2}, {0, 2, 2, 6}),
       "Y"},
  });
}

TEST(PaddleOps, AQuantisedLayerMultipliesIntegers) {
  Random random;
  const Tensor x = random.integers({3, 20}, -128, 127).cast(DType::f32);
  const Tensor weight = random.integers({20, 9}, -128, 127).cast(DType::f32);
  PaddleWriter writer;
  writer.input("x", DType::f32, {-1, 20})
      .parameter("w", weight)
      .parameter("one", floats({1}, {127}))
      .parameter("ones", floats({9}, Reals(9, 127)))
      .op("quantize_linear", {{"X", {"x"}}, {"Scale", {"one"}}}, {{"Y", {"q"}}},
          {{"quant_axis", -1}})
      .op("dequantize_linear", {{"X", {"q"}}, {"Scale", {"one"}}}, {{"Y", {"a"}}},
          {{"quant_axis", -1}})
      .op("dequantize_linear", {{"X", {"w"}}, {"Scale", {"ones"}}}, {{"Y", {"b"}}},
          {{"quant_axis", 1}})
      .op("matmul_v2", {{"X", {"a"}}, {"Y", {"b"}}}, {{"Out", {"y"}}})
      .output("y");
  EXPECT_TRUE(
      close(compile(writer.read()).run({{"x", x}}).at("y"), reference_product(x, weight), 0, 0));
  EXPECT_NE(instructions_in(writer.read(), {}), "");
}

TEST(PaddleOpsConformance, ActivationsReadTheirParameters) {
  const Tensor x = Random().normal({3, 7}, 3);
  const auto of = [&](std::string op, Attributes attributes, double (*function)(double)) {
    return Case{std::move(op), {{"X", x}}, std::move(attributes), mapped(x, function)};
  };
  check({
      of("mish", {}, mish),
      of("mish", {{"threshold", 1.0}}, [](double v) { return v > 1 ? v * std::tanh(v) : mish(v); }),
      of("gelu", {}, gelu),
      of("gelu", {{"approximate", true}},
         [](double v) {
           return v / 2 * (1 + std::tanh(0.7978845608 * (v + 0.044715 * v * v * v)));
         }),
      of("hard_swish", {{"threshold", 4.0}, {"scale", 5.0}, {"offset", 2.0}},
         [](double v) { return v * bounded(v + 2, 0, 4) / 5; }),
      of("tanh", {}, std::tanh),
      of("sigmoid", {}, logistic),
      of("relu", {}, [](double v) { return std::max(v, 0.0); }),
      of("abs", {}, std::abs),
      of("sqrt", {}, std::sqrt),
      of("hard_sigmoid", {}, [](double v) { return bounded(0.2 * v + 0.5, 0, 1); }),
      of("leaky_relu", {}, [](double v) { return v > 0 ? v : 0.02 * v; }),
      of("relu6", {{"threshold", 2.0}}, [](double v) { return bounded(v, 0, 2); }),
      of("clip", {{"min", -1.0}, {"max", 0.5}}, [](double v) { return bounded(v, -1, 0.5); }),
      of("swish", {{"beta", 2.0}}, [](double v) { return v * logistic(2 * v); }),
      of("elu", {{"alpha", 0.5}}, [](double v) { return v > 0 ? v : 0.5 * std::expm1(v); }),
      of("softplus", {{"beta", 2.0}, {"threshold", 1.0}},
         [](double v) { return v > 0.5 ? v : std::log1p(std::exp(2 * v)) / 2; }),
  });
}

TEST(PaddleOpsConformance, FcReadsPaddingAndBothGenerationsOfActivations) {
  Random random;
  const Tensor x = random.normal({3, 5}, 3);
  const Tensor weight = random.weight({5, 6});
  const Tensor bias = random.normal({1, 6});
  Tensor padded = random.normal({9, 10});
  for (int64_t n = 0; n < weight.size(); ++n) padded.set(n / 6 * 10 + n % 6, weight.at(n));
  const Tensor plain = reference_product(x, weight, bias);
  const auto of = [&](Attributes attributes, double (*function)(double)) {
    return Case{"fc",
                {{"Input", x}, {"W", weight}, {"Bias", bias}},
                std::move(attributes),
                mapped(plain, function)};
  };
  const auto fused = [](const std::string& name, double alpha, double beta) {
    return Attributes{{"fuse_activation", name}, {"fuse_alpha", alpha}, {"fuse_beta", beta}};
  };
  const Model model = check({
      {"fc", {{"Input", x}, {"W", padded}, {"Bias", bias}}, {{"padding_weights", true}}, plain},
      of({{"activation_type", "mish"}, {"use_mkldnn", true}}, mish),
      of({{"activation_type", "gelu_erf"}}, gelu),
      of(fused("leaky_relu", 0.25, 0), [](double v) { return v > 0 ? v : v / 4; }),
      of(fused("swish", 2, 0), [](double v) { return v * logistic(2 * v); }),
      of(fused("relu6", 0, 2), [](double v) { return bounded(v, 0, 2); }),
      of(fused("clip", -1, 0.5), [](double v) { return bounded(v, -1, 0.5); }),
      of(fused("hard_sigmoid", 0.25, 0.125), [](double v) { return bounded(v / 4 + 0.125, 0, 1); }),
      of(fused("hard_swish", 1.0 / 6, 0.5), [](double v) { return v * bounded(v + 3, 0, 6) / 6; }),
      of(fused("hard_swish", 0.25, 0.75), [](double v) { return v * bounded(v / 4 + 0.75, 0, 1); }),
  });
  EXPECT_THAT(model.ops(), testing::Each("fc"));
}

TEST(PaddleOpsConformance, ProductsLookupsAndBroadcasts) {
  const Tensor m = counting({2, 2}, 1);
  const Tensor table = counting({3, 2}, 1);
  check({
      {"mul",
       {{"X", counting({1, 2, 2})}, {"Y", m}},
       {{"x_num_col_dims", 2}},
       floats({1, 2, 2}, {3, 4, 11, 16})},
      {"matmul",
       {{"X", m}, {"Y", m}},
       {{"transpose_X", true}, {"alpha", 0.5}},
       floats({2, 2}, {5, 7, 7, 10})},
      {"matmul_v2", {{"X", m}, {"Y", m}}, {{"trans_y", true}}, floats({2, 2}, {5, 11, 11, 25})},
      {"linear_v2",
       {{"X", m}, {"Y", m}, {"Bias", counting({2})}},
       {{"transpose_weight", true}},
       floats({2, 2}, {5, 12, 11, 26})},
      {"lookup_table",
       {{"Ids", longs({2, 1}, {2, 1})}, {"W", table}},
       {{"padding_idx", 1}},
       floats({2, 2}, {5, 6, 0, 0})},
      {"lookup_table_v2",
       {{"Ids", longs({1, 1}, {1})}, {"W", table}},
       {},
       floats({1, 1, 2}, {3, 4})},
      {"elementwise_add",
       {{"X", counting({1, 2, 2})}, {"Y", floats({2}, {10, 20})}},
       {{"axis", 1}},
       floats({1, 2, 2}, {10, 11, 22, 23})},
      {"elementwise_mod", {{"X", ints({-4})}, {"Y", ints({6})}}, {}, ints({2})},
      {"scale",
       {{"X", m}, {"ScaleTensor", floats({1}, {2})}},
       {{"scale", 9.0}, {"bias", 1.0}, {"bias_after_scale", false}},
       floats({2, 2}, {4, 6, 8, 10})},
      {"clip", {{"X", ints({-3, 9})}}, {{"min", 0.0}, {"max", 3.4e38}}, ints({0, 9})},
      {"dropout", {{"X", m}}, {{"dropout_prob", 0.5}}, floats({2, 2}, {0.5, 1, 1.5, 2})},
      {"reduce_sum", {{"X", m}}, {{"dim", Ints{0}}, {"reduce_all", true}}, floats({}, {10})},
      {"arg_max", {{"X", m}}, {{"axis", 1}, {"dtype", 2}}, ints({1, 1})},
      {"cumsum",
       {{"X", counting({3}, 1)}},
       {{"exclusive", true}, {"reverse", true}},
       floats({3}, {5, 3, 0})},
  });
}

TEST(PaddleOpsConformance, MovesAndWindows) {
  const Tensor x = counting({2, 3});
  const Tensor row = counting({1, 1, 1, 4}, 1);
  const auto window = [](const std::string& type, const Ints& size, Attributes more = {}) {
    more.insert({{"pooling_type", type}, {"ksize", size}, {"strides", Ints{2, 2}}});
    return more;
  };
  check({
      {"slice",
       {{"Input", x}},
       {{"axes", Ints{1}}, {"starts", Ints{-1}}, {"ends", Ints{0}}, {"decrease_axis", Ints{1}}},
       floats({2}, {2, 5})},
      {"strided_slice",
       {{"Input", x}},
       {{"axes", Ints{1}}, {"starts", Ints{2}}, {"ends", Ints{INT32_MIN}}, {"strides", Ints{-2}}},
       floats({2, 2}, {2, 0, 5, 3})},
      {"squeeze2", {{"X", row}}, {{"axes", Ints{0, 3}}}, counting({1, 1, 4}, 1)},
      {"unsqueeze2", {{"X", x}}, {{"axes", Ints{0, 0, -1}}}, counting({1, 1, 2, 3, 1})},
      {"expand_v2", {{"X", counting({2})}}, {{"shape", Ints{2, -1}}}, floats({2, 2}, {0, 1, 0, 1})},
      {"gather", {{"X", x}, {"Index", ints({2})}, {"Axis", ints({1})}}, {}, floats({2, 1}, {2, 5})},
      {"pad2d",
       {{"X", row}},
       {{"paddings", Ints{0, 0, 2, 0}}, {"mode", "reflect"}},
       floats({1, 1, 1, 6}, {3, 2, 1, 2, 3, 4})},
      {"pool2d", {{"X", row}}, window("max", {2, 2}), floats({1, 1, 1, 2}, {2, 4})},
      {"pool2d",
       {{"X", counting({1, 1, 4, 4}, 1)}},
       window("avg", {3, 3}, {{"ceil_mode", true}}),
       floats({1, 1, 2, 2}, {6, 7.5, 12, 13.5})},
      {"pool2d",
       {{"X", row}},
       window("avg", {1, 3}, {{"paddings", Ints{0, 0, 0, 1}}, {"exclusive", false}}),
       floats({1, 1, 1, 2}, {2, 3.5})},
      {"conv2d",
       {{"Input", row}, {"Filter", floats({1, 1, 1, 2}, {1, 10})}},
       {{"padding_algorithm", "SAME"}, {"dilations", Ints{1, 2}}, {"fuse_relu", false}},
       floats({1, 1, 1, 4}, {21, 32, 43, 4}),
       "Output"},
      {"nearest_interp",
       {{"X", row}},
       {{"out_h", 1}, {"out_w", 3}, {"interp_method", "nearest"}, {"align_corners", false}},
       floats({1, 1, 1, 3}, {1, 2, 3})},
      {"sync_batch_norm",
       {{"X", counting({2, 1})}, {"Mean", floats({1}, {3})}, {"Variance", floats({1}, {3})}},
       {{"epsilon", 1.0}},
       floats({2, 1}, {-1.5, -1}),
       "Y"},
      {"layer_norm",
       {{"X", counting({1, 3}, 10000)}},
       {},
       floats({1, 3}, {-1.224736, 0, 1.224736}),
       "Y"},
  });
}

TEST(PaddleOps, OlderSpellings) {
  const Tensor row = floats({1, 1, 1, 2}, {0, 8});
  const auto resized = [](bool align_corners, int align_mode) {
    return Attributes{
        {"out_h", 1}, {"out_w", 4}, {"align_corners", align_corners}, {"align_mode", align_mode}};
  };
  const Operands affine = {{"X", counting({1, 2, 2, 2})},
                           {"Scale", floats({2}, {2, -1})},
                           {"Bias", floats({2}, {0, 9})}};
  const Operands scores = {{"X", floats({2, 3}, {1, 7, 4, 5, 5, -2})}};
  check({
      {"affine_channel", affine, {}, floats({1, 2, 2, 2}, {0, 2, 4, 6, 5, 4, 3, 2})},
      {"affine_channel",
       affine,
       {{"data_layout", "NHWC"}},
       floats({1, 2, 2, 2}, {0, 8, 4, 6, 8, 4, 12, 2})},
      {"shuffle_channel",
       {{"X", counting({1, 6, 1, 1})}},
       {{"group", 2}},
       floats({1, 6, 1, 1}, {0, 3, 1, 4, 2, 5})},
      {"flatten2", {{"X", counting({2, 3, 2})}}, {{"axis", 2}}, counting({6, 2})},
      {"flatten2", {{"X", counting({2, 3})}}, {{"axis", 0}}, counting({1, 6})},
      {"expand",
       {{"X", counting({1, 2})}},
       {{"expand_times", Ints{2, 2}}},
       floats({2, 4}, {0, 1, 0, 1, 0, 1, 0, 1})},
      {"top_k", scores, {{"k", 2}}, floats({2, 2}, {7, 4, 5, 5})},
      {"top_k", scores, {{"k", 2}}, longs({2, 2}, {1, 2, 0, 1}), "Indices"},
      {"bilinear_interp",
       {{"X", row}},
       resized(true, 1),
       floats({1, 1, 1, 4}, {0, 8.0 / 3, 16.0 / 3, 8})},
      {"bilinear_interp", {{"X", row}}, resized(false, 0), floats({1, 1, 1, 4}, {0, 2, 6, 8})},
      {"bilinear_interp", {{"X", row}}, resized(false, 1), floats({1, 1, 1, 4}, {0, 4, 8, 8})},
      // The scale gives only the size, 3, so positions are 2 / 3 apart.
      {"bilinear_interp",
       {{"X", row}},
       {{"scale", 1.75}, {"align_corners", false}},
       floats({1, 1, 1, 3}, {0, 16.0 / 3, 8})},
  });
}

// The values are Paddle 3.3's.
TEST(PaddleOpsConformance, FloatsChooseIndicesAsInPaddle) {
  const auto nearest = [](bool align_corners, Attributes size) {
    size.insert({{"interp_method", "nearest"}, {"align_corners", align_corners}});
    return size;
  };
  const auto row = [](const Reals& values) {
    return floats({1, 1, 1, std::ssize(values)}, values);
  };
  check({
      {"nearest_interp_v2",
       {{"X", counting({1, 1, 1, 10})}},
       nearest(false, {{"scale", Reals{1, 1.2}}}),
       row({0, 0, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9})},
      // Element 11 lies at exactly 13, which the float32 product falls short of.
      {"nearest_interp_v2",
       {{"X", counting({1, 1, 1, 26})}},
       nearest(false, {{"out_h", 1}, {"out_w", 22}}),
       row({0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24})},
      {"nearest_interp_v2",
       {{"X", counting({1, 1, 1, 14})}},
       nearest(true, {{"out_h", 1}, {"out_w", 23}}),
       row({0, 1, 1, 2, 2, 3, 4, 4, 5, 5, 6, 6, 7, 8, 8, 9, 9, 10, 11, 11, 12, 12, 13})},
      {"bicubic_interp_v2",
       {{"X", counting({1, 1, 1, 6}, 1)}},
       {{"scale", Reals{1, 0.3}}, {"interp_method", "bicubic"}, {"align_corners", false}},
       row({0.90625})},
      {"range",
       {{"Start", floats({1}, {0})}, {"End", floats({1}, {0.3})}, {"Step", floats({1}, {0.1})}},
       {},
       floats({3}, {0, 0.1, 0.2})},
  });
}

TEST(PaddleOps, TrianglesBlocksAndLogSums) {
  const Tensor x = counting({2, 3}, 1);
  check({
      {"tril_triu", {{"X", x}}, {{"lower", true}}, floats({2, 3}, {1, 0, 0, 4, 5, 0})},
      {"tril_triu", {{"X", x}}, {{"diagonal", 1}}, floats({2, 3}, {0, 2, 3, 0, 0, 6})},
      {"pixel_shuffle",
       {{"X", counting({1, 8, 1, 1})}},
       {{"upscale_factor", 2}},
       counting({1, 2, 2, 2})},
      {"logsumexp",
       {{"X", floats({2, 2}, {1000, 1000, -INFINITY, -INFINITY})}},
       {{"axis", Ints{1}}},
       floats({2}, {1000 + std::numbers::ln2, -INFINITY})},
  });
}

TEST(PaddleOpsConformance, ReshapeTakesItsTargetByPriority) {
  const Tensor x = counting({5, 20});
  const Attributes ten = {{"shape", Ints{10, 10}}};
  const Operands all = {{"X", x},
                        {"Shape", ints({1, 2, 3, 4})},
                        {"ShapeTensor", ints({0})},
                        {"ShapeTensor", ints({-1})},
                        {"ShapeTensor", ints({10})}};
  check({
      {"reshape", {{"X", x}}, {{"shape", Ints{0, -1, 4}}}, counting({5, 5, 4})},
      {"reshape2", {{"X", x}, {"Shape", ints({4, 25})}}, ten, counting({4, 25})},
      {"reshape2", all, ten, counting({5, 2, 10})},
      {"reshape2", {{"X", x}}, ten, Tensor(DType::f32, {0, 5, 20}), "XShape"},
      {"reshape2", {{"X", x.cast(DType::bf16)}}, ten, counting({10, 10}).cast(DType::bf16)},
  });
  for (const Ints& shape : {Ints{-1, -1}, Ints{-2, 50}, Ints{5, 20, 0}, Ints{3, -1}, Ints{7}})
    EXPECT_THAT(running("reshape2", {{"X", x}}, {{"shape", shape}}), throws("cannot reshape"));
}

TEST(PaddleOpsConformance, AFedShapeIsReadInEachRun) {
  PaddleWriter writer;
  writer.input("x", DType::f32, {-1, 6}).input("shape", DType::i32, {2}).output("y");
  writer.op("reshape2", {{"X", {"x"}}, {"Shape", {"shape"}}}, {{"Out", {"y"}}});
  const Model model = compile(writer.read(), options());
  for (const int64_t columns : {3, 4, 3}) {
    const Tensors outputs = model.run({{"x", counting({2, 6})}, {"shape", ints({-1, columns})}});
    EXPECT_TRUE(close(outputs.at("y"), counting({12 / columns, columns})));
  }
}

TEST(PaddleOpsConformance, FillConstantPrefersTensorsAndThenText) {
  const auto text = [](DType dtype, const std::string& value) {
    return Attributes{{"shape", Ints{1}},
                      {"dtype", PaddleWriter::code_of(dtype)},
                      {"value", 7.0},
                      {"str_value", value}};
  };
  check({
      {"fill_constant", {}, text(DType::i64, ""), longs({1}, {7})},
      {"fill_constant", {}, text(DType::i64, "9007199254740993"), longs({1}, {(1LL << 53) + 1})},
      {"fill_constant", {}, text(DType::i64, "9223372036854775807"), longs({1}, {INT64_MAX})},
      {"fill_constant", {}, text(DType::i32, "-1.9"), ints({-1})},
      {"fill_constant", {}, text(DType::f32, "-inf"), floats({1}, {-INFINITY})},
      {"fill_constant", {}, text(DType::f32, "nan"), floats({1}, {NAN})},
      {"fill_constant",
       {{"ValueTensor", floats({1}, {3})}, {"ShapeTensorList", ints({2})}},
       text(DType::i32, "5"),
       ints({3, 3})},
      {"fill_constant_batch_size_like",
       {{"Input", counting({2, 3})}},
       text(DType::i32, "5"),
       ints({5, 5})},
  });
  EXPECT_THAT(running("fill_constant", {}, text(DType::f32, "12abc")),
              throws("\"12abc\" is not a number"));
  EXPECT_THAT(running("fill_constant", {}, {{"shape", Ints{-1}}}), throws("[-1] is not a shape"));
}

TEST(PaddleOpsConformance, TheGruFamilyOverRaggedRows) {
  Random random;
  const Ints offsets = {0, 2, 2, 7, 8};
  const Tensor x = random.normal({8, 5}).set_offsets(offsets);
  const Tensor initial = random.normal({4, 3});
  const Tensor bias = random.normal({1, 9});
  const std::array input = {random.weight({5, 9}), random.weight({5, 9})};
  const std::array recurrent = {random.weight({3, 9}), random.weight({3, 9})};
  const auto projected = [&](int n) { return reference_product(x, input[n], bias); };
  const ReferenceGru unusual{.recurrent = recurrent[0],
                             .initial = initial,
                             .reverse = true,
                             .update_keeps_state = true,
                             .candidate = [](double v) { return std::max(v, 0.0); }};
  const Attributes attributes = {
      {"is_reverse", true}, {"origin_mode", true}, {"activation", "relu"}};
  const Tensor blocks = in_two_blocks(recurrent[0]);
  const Model model = check({
      {"gru",
       {{"Input", reference_product(x, input[0]).cast(DType::f32).set_offsets(offsets)},
        {"Weight", blocks},
        {"Bias", bias},
        {"H0", initial}},
       attributes,
       unusual.run(projected(0), offsets),
       "Hidden"},
      {"fusion_gru",
       {{"X", x}, {"WeightX", input[0]}, {"WeightH", blocks}, {"Bias", bias}, {"H0", initial}},
       attributes,
       unusual.run(projected(0), offsets),
       "Hidden"},
      {"multi_gru",
       {{"X", x},
        {"WeightX", input[0]},
        {"WeightX", input[1]},
        {"WeightH", blocks},
        {"WeightH", in_two_blocks(recurrent[1])},
        {"Bias", bias},
        {"Bias", bias}},
       {{"layers", 1}},
       side_by_side(
           ReferenceGru{recurrent[0]}.run(projected(0), offsets),
           ReferenceGru{.recurrent = recurrent[1], .reverse = true}.run(projected(1), offsets)),
       "Hidden"},
  });
  EXPECT_THAT(model.ops(), ElementsAre("gru", "fusion_gru", "multi_gru"));
}

TEST(PaddleOpsConformance, ThePaddedGruResetsAfterItsProduct) {
  // Only the candidate's recurrent bias is set, so each step halves the way to tanh(1 / 2).
  const Tensor none(DType::f32, {3, 1});
  const Operands operands = {{"Input", counting({2, 2, 1})},
                             {"PreState", floats({1, 2, 1}, {0, 1})},
                             {"WeightList", none},
                             {"WeightList", none},
                             {"WeightList", floats({3}, {0, 0, 0})},
                             {"WeightList", floats({3}, {0, 0, 1})},
                             {"SequenceLength", ints({2, 1})}};
  const double c = std::tanh(0.5);
  const Attributes gru = {{"mode", "GRU"}, {"hidden_size", 1}};
  check({{"rnn", operands, gru, floats({2, 2, 1}, {c / 2, (1 + c) / 2, 0.75 * c, 0})},
         {"rnn", operands, gru, floats({1, 2, 1}, {0.75 * c, (1 + c) / 2}), "State"}});
  EXPECT_THAT(running("rnn", operands, {{"mode", "GRU"}, {"hidden_size", 2}}),
              throws("hidden_size is 2"));
  EXPECT_THAT(running("rnn", operands, {{"mode", "GRU"}, {"num_layers", 3}}), throws("3 layers"));
}

TEST(PaddleOpsConformance, DecodingAndPooling) {
  // Changing the tag costs 2, so the weak vote of the middle step loses.
  const Tensor votes = floats({2, 3, 2}, {0, 5, 1, 0, 0, 5, 0, 5, 9, 0, 9, 0});
  const Tensor crf = floats({4, 2}, {0, 0, 0, 0, 0, -2, -2, 0});
  const Operands padded = {
      {"Emission", votes}, {"Transition", crf}, {"Length", longs({2}, {3, 2})}};
  Operands labelled = padded;
  labelled.emplace_back("Label", longs({2, 3}, {1, 0, 1, 0, 0, 0}));
  const Operands viterbi = {{"Input", votes},
                            {"Transition", floats({2, 2}, {0, -2, -2, 0})},
                            {"Length", longs({2}, {2, 1})}};
  const Attributes plain = {{"include_bos_eos_tag", false}};
  const Operands rows = {{"X", floats({4, 1}, {1, 3, 8, 6}).set_offsets({0, 2, 2, 4})}};
  const auto pooled = [&](const std::string& type, double first, double last) {
    return Case{"sequence_pool",
                rows,
                {{"pooltype", type}, {"pad_value", 9.0}},
                floats({3, 1}, {first, 9, last})};
  };
  check({
      {"crf_decoding", padded, {}, longs({2, 3}, {1, 1, 1, 1, 0, 0}), "ViterbiPath"},
      {"crf_decoding", labelled, {}, longs({2, 3}, {1, 0, 1, 0, 1, 0}), "ViterbiPath"},
      {"viterbi_decode", viterbi, plain, longs({2, 2}, {1, 1, 1, 0}), "Path"},
      {"viterbi_decode", viterbi, plain, floats({2}, {5, 5}), "Scores"},
      pooled("AVERAGE", 2, 7),
      pooled("SQRT", 4 / std::numbers::sqrt2, 14 / std::numbers::sqrt2),
      pooled("MAX", 3, 8),
      pooled("LAST", 3, 6),
      {"sequence_pool", rows, {{"pooltype", "MAX"}}, ints({1, -1, 2}).reshaped({3, 1}), "MaxIndex"},
  });
}

}  // namespace
}  // namespace cinter::test
