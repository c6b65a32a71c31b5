#include <cstring>

#include "frontend/compile/pipeline.h"
#include "tests/support/op_table.h"
#include "tests/support/paddle_writer.h"

namespace cinter::test {
namespace {

using enum DType;

Tensor sizes(const Ints& values) { return Tensor::from({std::ssize(values)}, values).cast(i32); }

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.str() == b.str() && std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

/// One of Paddle's cases. The tensor and the list are fed at run time.
struct Case {
  std::string op;
  Ints from, attribute, tensor, list, to;

  Tensors feed(const Tensor& x) const {
    Tensors inputs = {{"x", x}};
    if (!tensor.empty()) inputs["tensor"] = sizes(tensor);
    for (size_t n = 0; n < list.size(); ++n) inputs["list" + std::to_string(n)] = sizes({list[n]});
    return inputs;
  }

  Values build(NetBuilder& b, const Value& x) const {
    const Shape shape(attribute.begin(), attribute.end());
    const Value whole = tensor.empty() ? Value() : input_like(b, sizes(tensor), "tensor");
    Values parts;
    while (parts.size() < list.size())
      parts.push_back(b.create_input(i32, {1}, "list" + std::to_string(parts.size())));
    return op == "reshape" ? Values{b.reshape(x, shape, whole, parts)}
                           : b.reshape2(x, shape, whole, parts);
  }

  Program saved(const Tensor& x) const {
    PaddleWriter model;
    PaddleWriter::Slots slots;
    for (const auto& [name, value] : feed(x)) {
      model.input(name, value.dtype(), value.shape());
      slots[name == "x" ? "X" : name == "tensor" ? "Shape" : "ShapeTensor"].push_back(name);
    }
    return model.op(op, slots, {{"Out", {"y"}}}, {{"shape", attribute}}).output("y").read();
  }
};

const std::vector<Case> kCases = {
    {"reshape2", {2, 60}, {12, 10}, {}, {}, {12, 10}},
    {"reshape2", {5, 25}, {5, -1, 5}, {}, {}, {5, 5, 5}},
    {"reshape2", {6, 20}, {0, -1, 20}, {2, 3, 20}, {}, {2, 3, 20}},
    {"reshape2", {4, 25}, {10, 10}, {10, 10}, {}, {10, 10}},
    {"reshape2", {5, 20}, {5, -1, 10}, {5, -1, 10}, {}, {5, 2, 10}},
    {"reshape2", {5, 20}, {5, -1, 10}, {}, {5, -1, 10}, {5, 2, 10}},
    {"reshape2", {5, 20}, {5, -1, 10}, {1, 2, 3, 4}, {5, -1, 10}, {5, 2, 10}},
    {"reshape", {2, 60}, {12, 10}, {}, {}, {12, 10}},
    {"reshape", {5, 25}, {5, -1, 5}, {}, {}, {5, 5, 5}},
    {"reshape", {4, 25}, {10, 10}, {10, 10}, {}, {10, 10}},
    {"reshape", {5, 20}, {5, -1, 10}, {5, -1, 10}, {}, {5, 2, 10}},
};

TEST(ReshapeConformance, PaddlesCasesAndTheirGradients) {
  Random random;
  for (const Case& each : kCases) {
    SCOPED_TRACE(each.op + " to " + join(each.to));
    Tensor x = random.uniform(each.from, 0, 1);
    const Tensor dout = random.normal(each.to);
    NetBuilder b;
    const Value in = input_like(b, x, "x"), y = each.build(b, in)[0], mean = b.reduce_mean(y);
    const Model model = compile(b.build({{"y", y},
                                         {"mean", mean},
                                         {"of mean", b.gradients({mean}, {in})[0]},
                                         {"dx", b.gradients({y}, {in}, {b.constant(dout)})[0]}}),
                                options());
    const Tensors out = model.run(each.feed(x));
    EXPECT_TRUE(same_bits(out.at("y"), x.reshaped(each.to)));
    EXPECT_TRUE(same_bits(out.at("dx"), dout.reshaped(each.from)));
    EXPECT_TRUE(same_bits(compile(each.saved(x), options()).run(each.feed(x)).at("y"),
                          x.reshaped(each.to)));

    constexpr double kStep = 0.005;
    const auto mean_at = [&](int64_t n, double value) {
      x.set(n, value);
      return model.run(each.feed(x)).at("mean").at(0).real();
    };
    Reals slopes;
    for (int64_t n = 0; n < x.size(); ++n) {
      const double value = x.at(n).real();
      slopes.push_back((mean_at(n, value + kStep) - mean_at(n, value - kStep)) / (2 * kStep));
      x.set(n, value);
    }
    EXPECT_TRUE(close(out.at("of mean"), slopes, 0, 0.005));
  }
}

TEST(ReshapeConformance, Bfloat16KeepsItsBits) {
  Random random;
  for (const Case& each : {kCases[0], kCases[1]}) {
    for (const DType dout_dtype : {f32, bf16}) {
      const Tensor x = random.uniform(each.from, 0, 1, bf16);
      const Tensor dout = x.reshaped(each.to).cast(dout_dtype);
      NetBuilder b;
      const Value in = input_like(b, x, "x"), seed = input_like(b, dout, "dout");
      const Values results = each.build(b, in);
      const Tensors out = compile(b.build({{"y", results[0]},
                                           {"xshape", results[1]},
                                           {"dx", b.gradients({results[0]}, {in}, {seed})[0]},
                                           {"by xshape", b.reshape2_grad(seed, results[1])}}),
                                  options())
                              .run({{"x", x}, {"dout", dout}});
      EXPECT_TRUE(same_bits(out.at("y"), x.reshaped(each.to)));
      EXPECT_EQ(out.at("xshape").shape(), (Ints{0, each.from[0], each.from[1]}));
      EXPECT_TRUE(same_bits(out.at("dx"), x));
      EXPECT_TRUE(same_bits(out.at("by xshape"), dout.reshaped(each.from)));
    }
  }
}

TEST(ReshapeConformance, ReadsItsShapeOnEachRun) {
  NetBuilder b;
  const Value x = b.create_input(f32, {"rows", 12}, "x"), shape = b.create_input(i32, {3}, "shape");
  const Value y = b.reshape(x, {7}, shape);
  const Model model = compile(b.build({{"y", y}, {"sums", b.reduce_sum(y, {-1})}}), options());
  const Tensor data = tabulate(f32, {2, 12}, [](const Ints& i) { return 12 * i[0] + i[1]; });
  const auto run = [&](const Ints& target) {
    return model.run({{"x", data}, {"shape", sizes(target)}});
  };
  for (const auto& [target, to] : std::vector<std::pair<Ints, Ints>>{{{2, 3, 4}, {2, 3, 4}},
                                                                     {{0, -1, 2}, {2, 6, 2}},
                                                                     {{-1, 0, 1}, {2, 12, 1}},
                                                                     {{1, 3, -1}, {1, 3, 8}}}) {
    const Tensors out = run(target);
    EXPECT_TRUE(same_bits(out.at("y"), data.reshaped(to))) << join(target);
    EXPECT_EQ(out.at("sums").at(0).integer(), to[2] * (to[2] - 1) / 2);
  }
  EXPECT_EQ(model.compilations(), 1);
  for (const Ints& bad : {Ints{-1, -1, 2},
                          {-2, 3, 4},
                          {2, 12, 0},
                          {5, -1, 1},
                          {2, 3, 5},
                          {INT32_MAX, INT32_MAX, INT32_MAX}})
    EXPECT_THROW(run(bad), InputError) << join(bad);
  EXPECT_EQ(model.run({{"x", Tensor(f32, {0, 12})}, {"shape", sizes({0, 3, 4})}}).at("y").shape(),
            (Ints{0, 3, 4}));
  EXPECT_THROW(model.run({{"x", Tensor(f32, {0, 12})}, {"shape", sizes({0, -1, 4})}}), InputError);
}

TEST(Reshape, AShapeCannotWrapAroundToTheRightCount) {
  NetBuilder b;
  const Value y = b.reshape(b.create_input(f32, {4}, "x"), {}, b.create_input(i64, {2}, "shape"));
  // 2^64 + 4 is their product.
  const Tensors inputs = {{"x", Tensor(f32, {4})},
                          {"shape", Tensor::from({2}, Ints{4 * int64_t{2147418113}, 2147549185})}};
  EXPECT_THROW(compile(b.build({{"y", y}, {"sum", b.reduce_sum(y, {0})}})).run(inputs), Error);
  EXPECT_THROW(compile(b.build({{"sum", b.reduce_sum(b.reduce_max(y, {0}))}})).run(inputs), Error);
}

TEST(ReshapeConformance, TakesAComputedShapeAndKeepsOffsets) {
  NetBuilder b;
  const Value x = b.create_input(f32, {"rows", 6}, "x"), n = b.create_input(i64, {1}, "n");
  const Value shape = b.concat({b.constant(Tensor::from({2}, Ints{0, -1})), b.scale(n, 1, 1)});
  const Tensor data = Random().normal({5, 6}).set_offsets({0, 2, 5});
  const Tensors out =
      compile(b.build({{"y", b.reshape(x, {}, shape)}, {"z", b.reshape(x, {-1, 3})}}), options())
          .run({{"x", data}, {"n", Tensor::from({1}, Ints{2})}});
  EXPECT_TRUE(same_bits(out.at("y"), data.reshaped({5, 2, 3})));
  EXPECT_EQ(out.at("y").offsets(), data.offsets());
  EXPECT_TRUE(out.at("z").offsets().empty());
}

TEST(Reshape, IsAViewThatCostsNoStep) {
  NetBuilder b;
  const Value x = b.create_input(f32, {"rows", 12}, "x");
  const auto steps = [&](const Value& y) {
    return frontend::lower(b.build({{"y", y}}).source(), {}).module.calls.size();
  };
  EXPECT_EQ(steps(b.reshape(b.exp(b.reshape(x, {-1, 4})), {-1, 2, 6})), steps(b.exp(x)));
}

TEST(Reshape, RefusesBadTargets) {
  NetBuilder b;
  const Value x = b.create_input(f32, {2, 3, 4}, "x");
  EXPECT_EQ(b.reshape(x, {0, -1}).str(), "float32[2,12]");
  EXPECT_THAT([&] { b.reshape(x, {-1, -1}); }, throws<ShapeError>("only one size may be -1"));
  EXPECT_THAT([&] { b.reshape(x, {-2, 12}); }, throws<ShapeError>("below -1"));
  EXPECT_THAT([&] { b.reshape(x, {2, 3, 4, 0}); }, throws<ShapeError>("0 copies a dim"));
  EXPECT_THAT([&] { b.reshape(x, {5, -1}); }, throws<ShapeError>("counts differ"));
  EXPECT_THAT([&] { b.reshape(x, {2, 6}); }, throws<ShapeError>("counts differ"));
  EXPECT_THAT([&] { b.reshape(x, {}, x); }, throws<ShapeError>("rank 1"));
  EXPECT_THAT([&] { b.reshape(x, {}, b.argmax(b.reduce_sum(x, {0}))); },
              throws<UnsupportedError>("integer inputs"));
}

}  // namespace
}  // namespace cinter::test
