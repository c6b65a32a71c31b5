// What ONNX's own tests leave out: older opsets, open sizes, nested graphs and bad files.
#include <cmath>

#include "onnx.pb.h"
#include "tests/support/onnx_writer.h"

namespace cinter::test {
namespace {

namespace fs = std::filesystem;
namespace wire = onnx_wire;
constexpr DType kFloat = DType::f32;

Tensor longs(const Ints& values) { return Tensor::from({std::ssize(values)}, values); }

/// 1, 2, 3 and so on.
Tensor counting(const Ints& shape) {
  Tensor tensor(kFloat, shape);
  for (int64_t n = 0; n < tensor.size(); ++n) tensor.set(n, n + 1);
  return tensor;
}

/// A model of one node, whose operands after the input "x" are constants.
Model one_node(int64_t opset, const std::string& op, const Shape& shape,
               const std::vector<Tensor>& constants,
               const OnnxWriter::Attributes& attributes = {}) {
  OnnxWriter onnx(opset);
  OnnxWriter::Names inputs = {onnx.input("x", kFloat, shape)};
  for (const Tensor& each : constants) inputs.push_back(onnx.constant(each));
  onnx.output(onnx.op(op, inputs, attributes));
  return onnx.load();
}

Tensor run(const Model& model, const Tensor& x) { return model.run({{"x", x}}).at("y"); }

/// For what the writer has no call for.
struct File {
  explicit File(const OnnxWriter& onnx) { model.ParseFromString(onnx.bytes()); }

  wire::Node& node(const std::string& op) {
    return *std::ranges::find(*model.mutable_graph()->mutable_nodes(), op, &wire::Node::op);
  }

  /// Its input is "x" and its output "y".
  wire::Function& define(const std::string& name, const File& body) {
    wire::Function& function = *model.add_functions();
    function.set_name(name);
    function.add_inputs("x");
    function.add_outputs("y");
    *function.mutable_nodes() = body.model.graph().nodes();
    *function.mutable_opsets() = body.model.opsets();
    return function;
  }

  Model load(const TemporaryFolder& folder = {}) const {
    return cinter::load(folder.write("model.onnx", model.SerializeAsString()), options());
  }

  wire::Tensor& first_weight() { return *model.mutable_graph()->mutable_initializers(0); }

  wire::Model model;
};

TEST(OnnxConformance, SoftmaxFollowsItsOpset) {
  const Tensor x(kFloat, {2, 3, 4});
  EXPECT_TRUE(close(run(one_node(11, "Softmax", {2, 3, 4}, {}), x), Reals(24, 1.0 / 12)));
  EXPECT_TRUE(close(run(one_node(13, "Softmax", {2, 3, 4}, {}), x), Reals(24, 1.0 / 4)));
}

TEST(OnnxConformance, AttributesBecomeInputs) {
  const Tensor x = counting({4});
  EXPECT_TRUE(close(run(one_node(9, "Clip", {4}, {}, {{"max", 2.0F}}), x), {1, 2, 2, 2}));
  EXPECT_TRUE(
      close(run(one_node(9, "Slice", {4}, {}, {{"starts", Ints{1}}, {"ends", Ints{-1}}}), x),
            Reals{2, 3}));
  EXPECT_TRUE(close(run(one_node(10, "Pad", {4}, {}, {{"pads", Ints{1, -2}}, {"value", 7.0F}}), x),
                    {7, 1, 2}));
  EXPECT_TRUE(close(run(one_node(12, "ReduceSum", {4}, {}, {{"axes", Ints{0}}}), x), Reals{10}));
  EXPECT_THAT([&] { run(one_node(13, "ReduceSum", {4}, {}, {{"axes", Ints{0}}}), x); },
              throws("\"axes\" is an input at opset 13"));
}

TEST(OnnxConformance, AnEmptyNameIsAnAbsentInput) {
  OnnxWriter onnx;
  onnx.output(onnx.op("Clip", {onnx.input("x", kFloat, {3}), "", onnx.constant(floats({}, {2}))}));
  EXPECT_TRUE(close(run(onnx.load(), counting({3})), {1, 2, 2}));
}

TEST(OnnxConformance, SoftmaxAndLayerNormStayAccurate) {
  const Model softmax = one_node(13, "Softmax", {2, 3}, {});
  EXPECT_TRUE(
      close(run(softmax, floats({2, 3}, {1000, 1001, -INFINITY, -INFINITY, -INFINITY, -INFINITY})),
            {0.268941, 0.731059, 0, NAN, NAN, NAN}));
  const Model norm = one_node(17, "LayerNormalization", {3}, {floats({3}, {1, 1, 1})});
  EXPECT_TRUE(close(run(norm, floats({3}, {10000, 10001, 10002})), {-1.224736, 0, 1.224736}));
}

TEST(OnnxConformance, IntegerSignsFollowTheOp) {
  OnnxWriter onnx;
  const OnnxWriter::Names both = {onnx.input("a", DType::i64, {4}),
                                  onnx.input("b", DType::i64, {4})};
  onnx.output(onnx.op("Div", both), "div");
  onnx.output(onnx.op("Mod", both), "mod");
  onnx.output(onnx.op("Mod", both, {{"fmod", 1}}), "fmod");
  onnx.output(onnx.op("Pow", both), "pow");
  const Model model = onnx.load();
  const Tensors got = model.run({{"a", longs({-7, -4, 3, -1})}, {"b", longs({2, 6, 39, -3})}});
  EXPECT_TRUE(close(got.at("div"), longs({-3, 0, 0, 0})));
  EXPECT_TRUE(close(got.at("mod"), longs({1, 2, 3, -1})));
  EXPECT_TRUE(close(got.at("fmod"), longs({-1, -4, 3, -1})));
  EXPECT_TRUE(close(got.at("pow"), longs({49, 4096, 4052555153018976267, -1})));
  EXPECT_THAT([&] { model.run({{"a", longs({1, 1, 1, 1})}, {"b", longs({1, 0, 1, 1})}}); },
              throws("division by zero"));
}

TEST(OnnxConformance, GatherWrapsNegativeIndicesAndRefusesOthers) {
  OnnxWriter onnx;
  onnx.output(onnx.op(
      "Gather", {onnx.constant(floats({3}, {10, 20, 30})), onnx.input("x", DType::i64, {1})}));
  const Model model = onnx.load();
  EXPECT_TRUE(close(run(model, longs({-1})), Reals{30}));
  EXPECT_THAT([&] { run(model, longs({3})); }, throws("index 3 is outside"));
}

TEST(OnnxConformance, SlicesClampAtEveryLength) {
  const Model backward =
      one_node(13, "Slice", {"n"}, {longs({-1}), longs({INT64_MIN}), longs({0}), longs({-1})});
  EXPECT_TRUE(close(run(backward, counting({4})), {4, 3, 2, 1}));
  EXPECT_EQ(run(backward, counting({0})).size(), 0);
  const Model tail =
      one_node(13, "Slice", {"n"}, {longs({-3}), longs({INT64_MAX}), longs({0}), longs({2})});
  EXPECT_TRUE(close(run(tail, counting({6})), Reals{4, 6}));
  EXPECT_TRUE(close(run(tail, counting({2})), Reals{1}));
  EXPECT_EQ(backward.compilations() + tail.compilations(), 2);
}

TEST(OnnxConformance, PadsMayBeWiderThanTheInput) {
  const auto padded = [](const std::string& mode) {
    return run(one_node(19, "Pad", {"n"}, {longs({4, 1})}, {{"mode", mode}}), counting({3}));
  };
  EXPECT_TRUE(close(padded("reflect"), {1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_TRUE(close(padded("wrap"), {3, 1, 2, 3, 1, 2, 3, 1}));
  EXPECT_TRUE(close(padded("edge"), {1, 1, 1, 1, 1, 2, 3, 3}));
}

TEST(OnnxConformance, PartialWindowsAverageWhatTheyCover) {
  const Model pool =
      one_node(19, "AveragePool", {1, 1, "h", "w"}, {},
               {{"kernel_shape", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"ceil_mode", 1}});
  EXPECT_TRUE(close(run(pool, counting({1, 1, 4, 4})), {6, 7.5, 12, 13.5}));
  EXPECT_TRUE(close(run(pool, counting({1, 1, 3, 4})), Reals{6, 7.5}));
  EXPECT_EQ(pool.compilations(), 1);
}

TEST(OnnxConformance, ReshapeCopiesZerosAndReadsItsShapeOnEachRun) {
  OnnxWriter onnx;
  onnx.output(
      onnx.op("Reshape", {onnx.input("x", kFloat, {2, 3, 4}), onnx.input("to", DType::i64, {2})}));
  const Model model = onnx.load();
  const auto reshaped = [&](const Ints& to) {
    return model.run({{"x", counting({2, 3, 4})}, {"to", longs(to)}}).at("y").shape();
  };
  EXPECT_EQ(reshaped({0, -1}), (Ints{2, 12}));
  EXPECT_EQ(reshaped({-1, 3}), (Ints{8, 3}));
  EXPECT_THAT([&] { reshaped({-1, -1}); }, throws("only one size may be -1"));
  EXPECT_THAT([&] { reshaped({5, -1}); }, throws("element counts differ"));
}

TEST(OnnxConformance, ShapeArithmeticKeepsSizesOpen) {
  OnnxWriter onnx;
  const std::string x = onnx.input("x", kFloat, {"batch", "time"});
  const auto number = [&](int64_t value) { return onnx.constant(Tensor::scalar(value)); };
  const std::string time = onnx.op("Gather", {onnx.op("Shape", {x}), number(1)});
  const std::string end = onnx.op("Unsqueeze", {time, onnx.constant(longs({0}))});
  const std::string table =
      onnx.op("Slice", {onnx.constant(counting({8})), onnx.constant(longs({0})), end});
  const std::string steps =
      onnx.op("Cast", {onnx.op("Range", {number(0), time, number(1)})}, {{"to", 1}});
  const std::string target = onnx.op("Concat", {end, onnx.constant(longs({-1}))}, {{"axis", 0}});
  onnx.output(onnx.op("Reshape", {onnx.op("Sum", {x, table, steps}), target}));
  const Model model = onnx.load();
  EXPECT_TRUE(close(run(model, counting({1, 3})), floats({3, 1}, {2, 5, 8})));
  EXPECT_TRUE(close(run(model, counting({3, 2})), floats({2, 3}, {2, 5, 4, 7, 6, 9})));
  EXPECT_EQ(model.compilations(), 1);
  EXPECT_THAT([&] { run(model, counting({1, 9})); }, throws("do not broadcast"));
}

struct ConvCase {
  bool transposed;
  int64_t groups, taps, stride, dilation, before, after;
};

/// A one-dimensional convolution of [1, channels, size], or its transpose, in plain loops.
Reals reference_conv(const ConvCase& c, const Tensor& x, const Tensor& weight) {
  const int64_t channels = x.shape()[1], size = x.shape()[2], each = channels / c.groups;
  const int64_t span = (c.taps - 1) * c.dilation + 1, pads = c.before + c.after;
  const int64_t length =
      c.transposed ? (size - 1) * c.stride + span - pads : (size + pads - span) / c.stride + 1;
  Reals y(channels * length);
  for (int64_t n = 0; n < weight.size(); ++n) {
    const int64_t first = n / c.taps / each, second = first / each * each + n / c.taps % each;
    for (int64_t few = 0; few < (c.transposed ? size : length); ++few) {
      const int64_t many = few * c.stride + n % c.taps * c.dilation - c.before;
      if (many < 0 || many >= (c.transposed ? length : size)) continue;
      const int64_t from = c.transposed ? first * size + few : second * size + many;
      y[c.transposed ? second * length + many : first * length + few] +=
          x.at(from).real() * weight.at(n).real();
    }
  }
  return y;
}

TEST(OnnxConformance, ConvolutionsFoldTheirBatchNormAndServeEveryLength) {
  constexpr int64_t kChannels = 6;
  Random random;
  for (const ConvCase& c : {ConvCase{false, 1, 3, 1, 1, 1, 1},
                            {false, 2, 4, 3, 2, 5, 0},
                            {false, 6, 3, 2, 1, 0, 2},
                            {true, 1, 4, 2, 1, 1, 1},
                            {true, 2, 3, 3, 2, 4, 0},
                            {true, 6, 3, 1, 2, 0, 3},
                            {true, 3, 1, 2, 1, 0, 0}}) {
    SCOPED_TRACE(testing::Message() << c.transposed << " with " << c.groups << " groups");
    const Tensor weight = random.normal({kChannels, kChannels / c.groups, c.taps});
    const Tensor scale = random.normal({kChannels}), bias = random.normal({kChannels});
    const Tensor mean = random.normal({kChannels}), variance = random.uniform({kChannels}, 0.5, 2);
    OnnxWriter onnx;
    const std::string product =
        onnx.op(c.transposed ? "ConvTranspose" : "Conv",
                {onnx.input("x", kFloat, {1, kChannels, "n"}), onnx.constant(weight)},
                {{"group", c.groups},
                 {"strides", Ints{c.stride}},
                 {"dilations", Ints{c.dilation}},
                 {"pads", Ints{c.before, c.after}}});
    onnx.output(onnx.op("BatchNormalization", {product, onnx.constant(scale), onnx.constant(bias),
                                               onnx.constant(mean), onnx.constant(variance)}));
    const Model model = onnx.load();
    EXPECT_THAT(model.ops(), testing::Not(testing::Contains("batch_norm")));
    for (const int64_t size : {3, 16, 35}) {
      const Tensor x = random.normal({1, kChannels, size});
      Reals y = reference_conv(c, x, weight);
      for (int64_t n = 0; n < std::ssize(y); ++n) {
        const auto own = [&](const Tensor& each) {
          return each.at(n * kChannels / std::ssize(y)).real();
        };
        y[n] = (y[n] - own(mean)) / std::sqrt(own(variance) + 1e-5) * own(scale) + own(bias);
      }
      EXPECT_TRUE(close(run(model, x), y)) << size;
    }
    EXPECT_EQ(model.compilations(), 1);
  }
}

TEST(OnnxConformance, AConvolutionWithAnotherReaderKeepsItsBatchNorm) {
  OnnxWriter onnx;
  const auto one = [&](double value) { return onnx.constant(floats({1}, {value})); };
  const std::string product =
      onnx.op("Conv", {onnx.input("x", kFloat, {1, 1, 2}), onnx.constant(floats({1, 1, 1}, {3}))});
  onnx.output(product, "product");
  onnx.output(onnx.op("BatchNormalization", {product, one(2), one(1), one(3), one(4)}));
  const Model model = onnx.load();
  const Tensors got = model.run({{"x", counting({1, 1, 2})}});
  EXPECT_THAT(model.ops(), testing::Contains("batch_norm"));
  EXPECT_TRUE(close(got.at("product"), Reals{3, 6}));
  EXPECT_TRUE(close(got.at("y"), Reals{1, 4}));
}

TEST(OnnxConformance, EinsumTakesSeveralOperandsAndAnImplicitResult) {
  const Model model =
      one_node(12, "Einsum", {2, 2}, {floats({2, 2}, {0, 1, 1, 0}), floats({2}, {1, 10})},
               {{"equation", "ij,jk,k"}});
  EXPECT_TRUE(close(run(model, counting({2, 2})), Reals{12, 34}));
}

/// `-x` where `key > 0`, and `otherwise` of x elsewhere.
Model branching(DType key_type, const std::string& otherwise) {
  OnnxWriter onnx, then_branch, else_branch;
  onnx.input("x", kFloat, {2});
  const std::string zero = onnx.constant(Tensor(key_type, {}));
  onnx.output(onnx.op("If", {onnx.op("Greater", {onnx.input("key", key_type, {}), zero})}));
  then_branch.output(then_branch.op("Neg", {"x"}));
  else_branch.output(else_branch.op(otherwise, {"x"}));
  onnx.attach("If", "then_branch", then_branch);
  onnx.attach("If", "else_branch", else_branch);
  return onnx.load();
}

Tensor branch(const Model& model, Scalar key) {
  return model.run({{"x", counting({2})}, {"key", Tensor::scalar(key)}}).at("y");
}

TEST(OnnxConformance, AnIntegerInputPicksABranchWithOneVariantForEach) {
  const Model model = branching(DType::i32, "ReduceSum");
  for (const int key : {1, 2, 3, 16000}) EXPECT_TRUE(close(branch(model, key), Reals{-1, -2}));
  for (const int key : {0, -1}) EXPECT_TRUE(close(branch(model, key), Reals{3}));
  EXPECT_EQ(model.compilations(), 2);
  EXPECT_TRUE(close(branch(model, -5), Reals{3}));
}

TEST(OnnxConformance, DataPicksABranchInOneVariant) {
  const Model model = branching(kFloat, "ReduceSum");
  EXPECT_TRUE(close(branch(model, 0.5F), Reals{-1, -2}));
  EXPECT_TRUE(close(branch(model, -0.5F), Reals{3}));
  EXPECT_EQ(model.compilations(), 1);
}

TEST(OnnxConformance, ScanRunsItsBodyAlongAnyAxisInEitherDirection) {
  OnnxWriter onnx, body;
  onnx.input("w", kFloat, {2, 2});
  const auto results = onnx.ops(
      "Scan", 2, {onnx.constant(floats({2}, {0, 0})), onnx.input("x", kFloat, {2, "n"})},
      {{"num_scan_inputs", 1}, {"scan_input_axes", Ints{1}}, {"scan_input_directions", Ints{1}}});
  onnx.output(results[0], "last");
  onnx.output(results[1], "peaks");
  const std::string mixed = body.op("MatMul", {body.input("state", kFloat, {2}), "w"});
  const std::string next = body.op("Add", {mixed, body.input("column", kFloat, {2})});
  body.output(next, "next");
  body.output(body.op("ReduceMax", {next}, {{"keepdims", 0}}), "peak");
  onnx.attach("Scan", "body", body);
  const Model model = onnx.load();
  const Tensor swap = floats({2, 2}, {0, 1, 1, 0});
  const Tensors got = model.run({{"x", counting({2, 3})}, {"w", swap}});
  EXPECT_TRUE(close(got.at("last"), Reals{9, 12}));
  EXPECT_TRUE(close(got.at("peaks"), {6, 8, 12}));
  EXPECT_TRUE(close(model.run({{"x", counting({2, 0})}, {"w", swap}}).at("last"), Reals{0, 0}));
  EXPECT_EQ(model.compilations(), 1);
}

TEST(OnnxConformance, AFunctionTakesAttributesFromItsCallerOrItsDefaults) {
  OnnxWriter onnx, body;
  const std::string x = onnx.input("input", kFloat, {1});
  onnx.output(onnx.op("Leak", {x}, {{"slope", 0.5F}}), "given");
  onnx.output(onnx.op("Leak", {x}), "default");
  body.output(body.op("LeakyRelu", {"x"}, {{"alpha", 0.25F}}));
  File file(onnx), inner(body);
  wire::Attribute& alpha = *inner.node("LeakyRelu").mutable_attributes(0);
  wire::Attribute slope = alpha;
  slope.set_name("slope");
  alpha.set_reference("slope");
  *file.define("Leak", inner).add_defaults() = slope;
  const Tensors got = file.load().run({{"input", floats({1}, {-8})}});
  EXPECT_TRUE(close(got.at("given"), Reals{-4}));
  EXPECT_TRUE(close(got.at("default"), Reals{-2}));
}

TEST(Onnx, AFunctionThatCallsItselfIsRefused) {
  OnnxWriter onnx;
  const std::string x = onnx.input("x", kFloat, {1});
  onnx.output(onnx.op("Add", {onnx.op("Again", {x}), onnx.op("Again", {x})}));
  File file(onnx);
  file.define("Again", File(onnx));
  EXPECT_THAT([&] { file.load(); }, throws<UnsupportedError>("nested more than 64 deep"));
}

TEST(Onnx, FunctionsThatUnfoldToTooManyNodesAreRefused) {
  const auto calling_twice = [](const std::string& callee) {
    OnnxWriter onnx;
    onnx.output(onnx.op(callee, {onnx.op(callee, {onnx.input("x", kFloat, {1})})}));
    return File(onnx);
  };
  File file = calling_twice("F50");
  for (int n = 50; n > 0; --n)
    file.define("F" + std::to_string(n),
                calling_twice(n > 1 ? "F" + std::to_string(n - 1) : "Neg"));
  EXPECT_THAT([&] { file.load(); }, throws<UnsupportedError>("more than 1000000 nodes"));
}

TEST(Onnx, GraphsMayBeNested64Deep) {
  const auto nested = [](int depth) {
    OnnxWriter onnx, leaf;
    onnx.output(onnx.op("If", {onnx.constant(Tensor::scalar(true))}));
    leaf.output(leaf.op("Neg", {"x"}));
    onnx.attach("If", "then_branch", leaf);
    File level(onnx), file(leaf);
    for (int n = 0; n < depth; ++n) {
      *level.node("If").mutable_attributes(0)->mutable_graph() = file.model.graph();
      file.model = level.model;
    }
    leaf.input("x", kFloat, {1});
    *file.model.mutable_graph()->mutable_inputs() = File(leaf).model.graph().inputs();
    return file.load();
  };
  EXPECT_TRUE(close(run(nested(64), counting({1})), Reals{-1}));
  EXPECT_THAT([&] { nested(65); }, throws<UnsupportedError>("nested more than 64 deep"));
}

TEST(Onnx, AFunctionCannotTakeAGraph) {
  OnnxWriter onnx, body, branch;
  onnx.output(onnx.op("Choose", {onnx.input("x", DType::boolean, {})}));
  body.output(body.op("If", {"x"}));
  branch.output(branch.op("Levitate", {"x"}));
  body.attach("If", "then_branch", branch);
  File file(onnx), inner(body);
  const wire::Attribute graph = inner.node("If").attributes(0);
  inner.node("If").mutable_attributes(0)->set_reference("then_branch");
  *file.define("Choose", inner).add_defaults() = graph;
  EXPECT_THAT([&] { file.load(); }, throws<UnsupportedError>("a graph as an attribute"));
}

TEST(Onnx, OneMessageListsAllThatIsMissing) {
  OnnxWriter onnx;
  const std::string x = onnx.input("x", kFloat, {1});
  onnx.output(onnx.op(
      "Cast",
      {onnx.op("Relu", {onnx.op("StringSplit", {onnx.op("ImageDecoder", {x})})}, {{"tilt", 1}})},
      {{"to", 8}}));
  File file(onnx);
  file.node("ImageDecoder").set_name("first");
  for (const char* part : {"the op ImageDecoder, in node \"first\"", "the op StringSplit",
                           "the attribute \"tilt\" of Relu", "the dtype string"})
    EXPECT_THAT([&] { file.load(); }, throws<UnsupportedError>(part));
}

TEST(Onnx, UnknownOpsetsAndAttributeValuesAreRefused) {
  EXPECT_THAT([] { one_node(6, "Relu", {1}, {}); }, throws<UnsupportedError>("opset 6"));
  EXPECT_THAT([] { one_node(28, "Relu", {1}, {}); }, throws<UnsupportedError>("opset 28"));
  EXPECT_THAT([] { one_node(13, "Pad", {1}, {longs({1, 1})}, {{"mode", "mirror"}}); },
              throws<UnsupportedError>("mode = \"mirror\""));
}

/// Adds a constant of two floats to its input. The constant has no data yet.
File adding_a_weight() {
  OnnxWriter onnx;
  onnx.output(onnx.op("Add", {onnx.input("x", kFloat, {2}), onnx.constant(counting({2}))}));
  File file(onnx);
  file.first_weight().clear_raw();
  return file;
}

TEST(Onnx, TypedFieldsMustFitTheShape) {
  File file = adding_a_weight();
  file.first_weight().add_floats(10);
  EXPECT_THAT([&] { file.load(); }, throws<FileError>("has 1 values"));
  file.first_weight().add_floats(20);
  EXPECT_TRUE(close(run(file.load(), counting({2})), Reals{11, 22}));
}

/// Its weight is the last two of the three floats in `kStored`.
File with_external_weight(const std::string& location) {
  File file = adding_a_weight();
  file.first_weight().set_location(1);
  for (const auto& [key, value] : {std::pair("location", location), {"offset", "4"}}) {
    wire::Entry& entry = *file.first_weight().add_external();
    entry.set_key(key);
    entry.set_value(value);
  }
  return file;
}
const std::string kStored("\0\0\x80\x3F\0\0\0\x40\0\0\x40\x40", 12);  // 1, 2 and 3.

TEST(Onnx, ExternalWeightsLieBesideTheModel) {
  const File file = with_external_weight("веса 1.bin");
  const TemporaryFolder folder;
  EXPECT_THAT([&] { file.load(folder); }, throws<FileError>("\"веса 1.bin\": cannot read it"));
  folder.write("веса 1.bin", kStored.substr(0, 11));
  EXPECT_THAT([&] { file.load(folder); }, throws<FileError>("truncated"));
  folder.write("веса 1.bin", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT([&] { file.load(folder); }, throws<FileError>("Git LFS"));
  folder.write("веса 1.bin", kStored);
  EXPECT_TRUE(close(run(file.load(folder), counting({2})), Reals{3, 5}));
}

TEST(Onnx, ExternalWeightsCannotLeaveTheModelsFolder) {
  const TemporaryFolder folder, other;
  const fs::path secret = other.write("secret", kStored);
  fs::create_symlink(secret, folder.path() / "link");
  fs::create_directory_symlink(other.path(), folder.path() / "door");
  const std::string relative = fs::relative(secret, folder.path());
  for (const std::string& location :
       OnnxWriter::Names{secret, relative, "a/../" + relative, "link", "door/secret"}) {
    EXPECT_THAT([&] { with_external_weight(location).load(folder); },
                throws<FileError>("outside the model's folder"))
        << location;
  }
  EXPECT_THAT([&] { with_external_weight({"link\0x", 6}).load(folder); }, throws<FileError>(""));
}

TEST(Onnx, AModelHubsLinksIntoItsBlobsAreFollowed) {
  const TemporaryFolder hub;
  const fs::path snapshot = hub.path() / "snapshots/1";
  fs::create_directories(snapshot);
  fs::create_directory(hub.path() / "blobs");
  hub.write("blobs/a", with_external_weight("weights").model.SerializeAsString());
  hub.write("blobs/b", kStored);
  fs::create_symlink("../../blobs/a", snapshot / "model.onnx");
  fs::create_symlink("../../blobs/b", snapshot / "weights");
  EXPECT_TRUE(close(run(load(snapshot / "model.onnx", options()), counting({2})), Reals{3, 5}));
  fs::remove(snapshot / "weights");
  fs::create_symlink(hub.write("token", kStored), snapshot / "weights");
  EXPECT_THAT([&] { read_program(snapshot / "model.onnx"); }, throws<FileError>("outside"));
}

TEST(Onnx, ClaimedSizesAreCheckedBeforeAllocating) {
  const auto claiming = [](File file, const Ints& dims) {
    file.first_weight().mutable_dims()->Assign(dims.begin(), dims.end());
    return [file] { file.load(); };
  };
  File raw = adding_a_weight();
  raw.first_weight().set_raw("1234");
  EXPECT_THAT(claiming(raw, {1LL << 37}), throws<FileError>("truncated"));
  EXPECT_THAT(claiming(adding_a_weight(), {1LL << 37}), throws<FileError>("has 0 values"));
  EXPECT_THAT(claiming(with_external_weight("model.onnx"), {1LL << 37}),
              throws<FileError>("truncated"));
  EXPECT_THAT(claiming(raw, {1LL << 32, 1LL << 32}), throws("limit of 1 TiB"));
  EXPECT_THAT(claiming(raw, Ints(33, 1)), throws("rank 33 is over the limit of 32"));
}

TEST(Onnx, ATruncatedFileIsAnError) {
  const std::string bytes = adding_a_weight().model.SerializeAsString();
  const TemporaryFolder folder;
  for (size_t length = 0; length < bytes.size(); ++length)
    EXPECT_THROW(read_program(folder.write("model.onnx", bytes.substr(0, length))), FileError)
        << length;
}

}  // namespace
}  // namespace cinter::test
