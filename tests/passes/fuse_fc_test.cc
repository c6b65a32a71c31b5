#include <numbers>

#include "cinter/passes.h"
#include "runtime/support.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/op_table.h"
#include "tests/support/paddle_writer.h"
#include "tests/support/pass_check.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using enum DType;
using Real = std::function<double(double)>;

const Names kFc = {"fc_fuse_pass"}, kFcAct = {"fc_act_onednn_fuse_pass"};
constexpr double kRoot = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

double mish(double x) { return x * std::tanh(std::log1p(std::exp(x))); }
double swish(double x) { return x * logistic(x); }
double gelu_erf(double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }
double gelu_tanh(double x) { return x / 2 * (1 + std::tanh(kRoot * (x + 0.044715 * x * x * x))); }

Tensor mapped(const Tensor& x, const Real& function) {
  return Tensor::from(x.shape(), transformed(reals_of(x), function));
}

/// A layer from 6 to 17 columns, in a builder.
struct Dense {
  Random random;
  Tensor input = random.normal({5, 6}), weight = random.normal({6, 17}), bias = random.normal({17});
  NetBuilder b;
  Value x = b.create_input(f32, {"rows", 6}, "x"), w = b.constant(weight), c = b.constant(bias);
  std::vector<std::pair<std::string, Value>> outputs;
  Tensors expected;

  Value fc() { return b.fc(x, w, c); }
  Value number(double value) { return b.fill_constant({}, value, f32); }
  Value times(const Value& a, double factor) { return b.multiply(a, number(factor)); }
  Value one_plus(const Value& a) { return b.add(number(1), a); }
  Program only(const Value& y) const { return b.build({{"y", y}}); }

  /// `y` must be this function of the layer's result.
  void expect(const Value& y, const Real& function) {
    const std::string name = std::to_string(outputs.size());
    outputs.emplace_back(name, y);
    expected[name] = mapped(reference_product(input, weight, bias), function);
  }

  testing::AssertionResult becomes(const Names& ops, const Names& passes) const {
    return fuses_to(ops, passes, b.build(outputs), {{"x", input}}, expected);
  }
  testing::AssertionResult all_fuse(const Names& passes) const {
    return becomes(Names(outputs.size(), "fc"), passes);
  }
};

TEST(Passes, AnswerToPaddlesNames) {
  for (const std::string& name : pass_names()) EXPECT_TRUE(is_compatible(name)) << name;
  EXPECT_TRUE(is_compatible("fc_act_mkldnn_fuse_pass"));
  EXPECT_FALSE(is_compatible("no_such_pass"));
  Dense d;
  EXPECT_THAT([&] { compile(d.only(d.fc()), {.passes = Names{"no_such_pass"}}); },
              throws<InputError>("fc_fuse_pass"));
}

TEST(FcActFusePassConformance, KeepsEachActivationsParameters) {
  using A = Activation;
  const std::vector<std::pair<Activation, Real>> table = {
      {A::mish(), mish},
      {A::mish(0.5), [](double x) { return x > 0.5 ? x * std::tanh(x) : mish(x); }},
      {A::gelu(), gelu_erf},
      {A::gelu(true), gelu_tanh},
      {A::hard_swish(), [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {A::hard_swish(4, 5, 1), [](double x) { return x * std::clamp(x + 1, 0.0, 4.0) / 5; }},
      {A::tanh(), [](double x) { return std::tanh(x); }},
      {A::sigmoid(), logistic},
      {A::relu(), [](double x) { return std::max(x, 0.0); }},
      {A::abs(), [](double x) { return std::abs(x); }},
      {A::sqrt(), [](double x) { return std::sqrt(x); }},
      {A::hard_sigmoid(0.3, 0.4), [](double x) { return std::clamp(0.3 * x + 0.4, 0.0, 1.0); }},
      {A::leaky_relu(0.1), [](double x) { return x > 0 ? x : 0.1 * x; }},
      {A::relu6(2), [](double x) { return std::clamp(x, 0.0, 2.0); }},
      {A::clip(-1, 0.5), [](double x) { return std::clamp(x, -1.0, 0.5); }},
      {A::swish(1.5), [](double x) { return x * logistic(1.5 * x); }},
  };
  Dense d;
  for (const auto& [activation, function] : table)
    d.expect(d.b.activation(d.fc(), activation), function);
  EXPECT_TRUE(d.all_fuse(kFcAct));
}

TEST(FcActFusePassConformance, FusesActivationsThatAreSpelledOut) {
  Dense d;
  NetBuilder& b = d.b;
  const auto spelled = [&](const Real& function,
                           const std::function<Value(const Value&)>& spelling) {
    d.expect(spelling(d.fc()), function);
  };
  const auto erf = [&](const Value& x) {
    return b.erf(b.divide(x, d.number(std::numbers::sqrt2)));
  };
  spelled(mish, [&](const Value& x) { return b.multiply(x, b.tanh(b.softplus(x))); });
  spelled(mish,
          [&](const Value& x) { return b.multiply(b.tanh(b.log(b.scale(b.exp(x), 1, 1))), x); });
  spelled(swish, [&](const Value& x) { return b.multiply(b.sigmoid(x), x); });
  spelled(swish, [&](const Value& x) { return b.divide(x, d.one_plus(b.exp(b.negative(x)))); });
  spelled([](double x) { return x * logistic(1.702 * x); },
          [&](const Value& x) { return b.multiply(x, b.sigmoid(d.times(x, 1.702))); });
  spelled(gelu_erf,
          [&](const Value& x) { return d.times(b.multiply(x, d.one_plus(erf(x))), 0.5); });
  spelled(gelu_erf,
          [&](const Value& x) { return b.multiply(d.times(x, 0.5), d.one_plus(erf(x))); });
  spelled(gelu_erf, [&](const Value& x) {
    return b.multiply(b.scale(b.erf(b.scale(x, 0.70710678)), 0.5, 0.5), x);
  });
  spelled(gelu_tanh, [&](const Value& x) {
    const Value inner = d.times(b.add(x, d.times(b.pow(x, d.number(3)), 0.044715)), kRoot);
    return b.multiply(d.times(x, 0.5), d.one_plus(b.tanh(inner)));
  });
  spelled(gelu_tanh, [&](const Value& x) {
    const Value inner =
        b.multiply(d.times(x, 0.7978845608), d.one_plus(b.multiply(d.times(x, 0.044715), x)));
    const Value half = b.divide(x, d.number(2));
    return b.add(b.multiply(b.tanh(inner), half), half);
  });
  EXPECT_TRUE(d.all_fuse(kFcAct));
}

TEST(FcActFusePass, MatchesWiringAndConstants) {
  Dense d;
  NetBuilder& b = d.b;
  const Value x = d.fc(), y = b.create_input(f32, {"rows", 17}, "y");
  const auto gelu = [&](const Value& inner, double root, double half) {
    return b.multiply(d.times(x, half), d.one_plus(b.erf(b.divide(inner, d.number(root)))));
  };
  const double root = std::numbers::sqrt2;
  EXPECT_EQ(compile(d.only(gelu(x, root, 0.5)), {.passes = kFcAct}).ops(), Names{"fc"});
  EXPECT_TRUE(declines("", kFcAct, d.only(gelu(x, 1.414, 0.5))));
  EXPECT_TRUE(declines("", kFcAct, d.only(gelu(x, root, 0.4))));
  EXPECT_TRUE(declines("", kFcAct, d.only(gelu(d.fc(), root, 0.5))));
  EXPECT_TRUE(declines(
      "", kFcAct, d.only(gelu(b.subtract(b.add(x, d.number(100)), d.number(100)), root, 0.5))));
  EXPECT_TRUE(declines("", kFcAct, d.only(gelu(d.times(d.times(x, 1e38), 1e-38), root, 0.5))));
  EXPECT_TRUE(declines("", kFcAct, d.only(b.multiply(x, b.tanh(b.softplus(y))))));
}

TEST(FcActFusePass, Declines) {
  Dense d;
  NetBuilder& b = d.b;
  const Value x = d.fc(), gate = b.tanh(b.softplus(x));
  EXPECT_TRUE(declines("already has an activation", kFcAct,
                       d.only(b.mish(b.fc(d.x, d.w, d.c, 1, Activation::relu())))));
  EXPECT_TRUE(declines("another reader", kFcAct, d.only(b.add(b.mish(x), x))));
  EXPECT_TRUE(
      declines("another reader", kFcAct, b.build({{"y", b.multiply(x, gate)}, {"gate", gate}})));
}

TEST(FcActFusePassConformance, AFetchedValueSurvives) {
  Dense d;
  const Value sum = d.b.add(d.b.mul(d.x, d.w), d.c);
  d.expect(sum, std::identity());
  d.expect(d.b.mish(sum), mish);
  EXPECT_TRUE(d.becomes({"fc", "mish"}, pass_names()));
}

PaddleWriter saved_layer(const Dense& d) {
  PaddleWriter model;
  model.input("x", f32, {-1, 6})
      .parameter("w", d.weight)
      .parameter("b", d.bias)
      .op("matmul_v2", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"product"}}})
      .op("elementwise_add", {{"X", {"product"}}, {"Y", {"b"}}}, {{"Out", {"sum"}}},
          {{"use_mkldnn", false}})
      .op("mish", {{"X", {"sum"}}}, {{"Out", {"y"}}})
      .output("y");
  return model;
}

TEST(FcActFusePassConformance, FusesMatmulV2UpToTheVersionsThatItKnows) {
  const Dense d;
  const Tensors expected = {{"y", mapped(reference_product(d.input, d.weight, d.bias), mish)}};
  EXPECT_TRUE(fuses_to({"fc"}, pass_names(), saved_layer(d).op_version("mish", 1).read(),
                       {{"x", d.input}}, expected));
  EXPECT_TRUE(fuses_to({"fc", "mish"}, pass_names(), saved_layer(d).op_version("mish", 2).read(),
                       {{"x", d.input}}, expected));
}

TEST(FcActFusePassConformance, FusesOnnxAsExportersWriteIt) {
  const Dense d;
  OnnxWriter m(17);
  const auto number = [&](double value) { return m.constant(floats({}, {value})); };
  const std::string x = m.input("x", f32, {"rows", 6}), bias = m.constant(d.bias);
  const std::string sum = m.op("Add", {bias, m.op("MatMul", {x, m.constant(d.weight)})});
  m.output(m.op("Mul", {sum, m.op("Tanh", {m.op("Softplus", {sum})})}), "mish");
  const Tensor flipped =
      tabulate(f32, {17, 6}, [&](const Ints& i) { return at(d.weight, {i[1], i[0]}); });
  const std::string gemm = m.op("Gemm", {x, m.constant(flipped), bias}, {{"transB", int64_t{1}}});
  const std::string erf = m.op("Erf", {m.op("Div", {gemm, number(std::numbers::sqrt2)})});
  m.output(m.op("Mul", {m.op("Mul", {gemm, m.op("Add", {erf, number(1)})}), number(0.5)}), "gelu");
  const TemporaryFolder folder;
  const Tensor layer = reference_product(d.input, d.weight, d.bias);
  EXPECT_TRUE(fuses_to({"fc", "fc"}, pass_names(), read_program(folder.write("m.onnx", m.bytes())),
                       {{"x", d.input}},
                       {{"mish", mapped(layer, mish)}, {"gelu", mapped(layer, gelu_erf)}}));
}

TEST(FcActFusePass, ExplainSaysWhyItDeclined) {
  const TemporaryFolder folder;
  const Outcome outcome =
      run_cinter({"explain", saved_layer(Dense()).output("sum").write_pdmodel(folder)});
  EXPECT_THAT(outcome.out, testing::HasSubstr("fc_fuse_pass fired at node \"sum\""));
  EXPECT_THAT(outcome.out, testing::ContainsRegex(
                               "fc_act_onednn_fuse_pass declined at node \"y\".*another reader"));
}

TEST(FcFusePassConformance, FusesProductsWithABiasAndRelu) {
  Dense d;
  NetBuilder& b = d.b;
  const Value flipped =
      b.constant(tabulate(f32, {17, 6}, [&](const Ints& i) { return at(d.weight, {i[1], i[0]}); }));
  d.expect(b.add(b.mul(d.x, d.w), d.c, 1), std::identity());
  d.expect(b.add(b.reshape(d.c, {1, 17}), b.matmul(d.x, d.w)), std::identity());
  d.expect(b.add(b.matmul(d.x, flipped, false, true), d.c), std::identity());
  d.expect(b.relu(b.add(b.mul(d.x, d.w), d.c)), [](double x) { return std::max(x, 0.0); });
  EXPECT_TRUE(d.all_fuse(kFc));
}

TEST(FcFusePassConformance, KeepsTheRowDims) {
  Random random;
  const Tensor x = random.normal({2, 3, 2, 3}), weight = random.weight({6, 4}),
               bias = random.normal({4});
  NetBuilder b;
  const Value y = b.add(b.mul(input_like(b, x, "x"), b.constant(weight), 2), b.constant(bias), 2);
  EXPECT_TRUE(fuses_to({"fc"}, kFc, b.build({{"y", y}}), {{"x", x}},
                       {{"y", reference_product(x, weight, bias).reshaped({2, 3, 4})}}));
}

TEST(FcFusePass, Declines) {
  Random random;
  NetBuilder b;
  const auto parameter = [&](const Ints& shape) { return b.constant(random.normal(shape)); };
  const auto only = [&](const Value& y) { return b.build({{"y", y}}); };
  const Value x = b.create_input(f32, {3, 3}, "x"), v = b.create_input(f32, {3}, "v");
  const Value product = b.mul(x, parameter({3, 3})), bias = parameter({3});
  EXPECT_TRUE(declines("weight is not a parameter", kFc, only(b.add(b.mul(x, x), bias))));
  EXPECT_TRUE(declines("bias is not a parameter", kFc, only(b.add(product, v))));
  EXPECT_TRUE(declines("not a matrix", kFc, only(b.add(b.mul(x, parameter({3, 2, 3})), bias))));
  EXPECT_TRUE(
      declines("not a matrix", kFc, only(b.add(b.mul(x, parameter({3, 1, 3}), 1, 2), bias))));
  EXPECT_TRUE(declines("is a vector", kFc, only(b.add(b.matmul(v, parameter({3, 3})), bias))));
  EXPECT_TRUE(declines("each column", kFc, only(b.add(product, bias, 0))));
  EXPECT_TRUE(declines("each column", kFc, only(b.add(product, parameter({3, 1})))));
  EXPECT_TRUE(declines("each column", kFc, only(b.add(product, parameter({3, 3})))));
  EXPECT_TRUE(
      declines("another reader", kFc, b.build({{"y", b.add(product, bias)}, {"p", product}})));
}

TEST(SimplificationConformance, KeepsWhatFloatsAndCastsLose) {
  const auto number = [](NetBuilder& b, double value) { return b.fill_constant({}, value, f32); };
  check({
      {"lossy cast",
       {floats({2}, {2.7, -2.7})},
       OP(b.cast(b.cast(in[0], i32), f32)),
       {floats({2}, {2, -2})}},
      {"2 * x / 3",
       {floats({}, {6})},
       OP(b.divide(b.scale(in[0], 2), number(b, 3))),
       {floats({}, {4})},
       {0, 0}},
      {"x + 1e8 - 1e8",
       {floats({}, {1})},
       OP(b.subtract(b.add(in[0], number(b, 1e8)), number(b, 1e8))),
       {floats({}, {0})}},
      {"x * 0", {floats({}, {INFINITY})}, OP(b.multiply(in[0], number(b, 0))), {floats({}, {NAN})}},
  });
}

TEST(EmptyTensorConformance, IsNoError) {
  const Tensor none(f32, {0});
  check({
      {"fc",
       {Tensor(f32, {1, 0, 8})},
       OP(b.fc(in[0], b.constant(Random().normal({8, 4})), {}, 2)),
       {Tensor(f32, {1, 0, 4})}},
      {"matmul",
       {Tensor(f32, {2, 0}), Tensor(f32, {0, 3})},
       OP(b.matmul(in[0], in[1])),
       {Tensor(f32, {2, 3})}},
      {"sum", {none}, OP(b.reduce_sum(in[0])), {floats({}, {0})}},
      {"max", {none}, OP(b.reduce_max(in[0])), {floats({}, {-INFINITY})}},
  });
}

}  // namespace
}  // namespace cinter::test
