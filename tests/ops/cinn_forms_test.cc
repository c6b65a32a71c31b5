// Calls as CINN's users write them.
#include "tests/support/op_table.h"

namespace cinter::test {
namespace {

using enum DType;

TEST(CinnForms, TakeNamesFlagsAndDtypesAsText) {
  const Tensor x = floats({2, 4}, {0, 1, 2, 3, 4, 5, 6, 7});
  const std::string text = "int32";
  const std::vector<int> shape = {2};
  const auto twos = [](DType dtype) { return std::vector{tensor_of(dtype, {2}, {2, 2})}; };
  check({
      {"name and dtype", {}, OP(b.fill_constant(shape, 2.5, "out", "int32")), twos(i32)},
      {"force_cpu", {}, OP(b.fill_constant({2}, "2", text, text, true)), twos(i32)},
      {"name", {}, OP(b.fill_constant({2}, 2.0F, "out")), twos(f32)},
      {"name and force_cpu", {}, OP(b.fill_constant({2}, 2.0, "out", true)), twos(f64)},
      {"dtype", {}, OP(b.fill_constant({2}, 2, "float32")), twos(f32)},
      {"no dtype", {}, OP(b.fill_constant({2}, 2, {})), twos(i32)},
      {"list", {}, OP(b.constant(std::vector{2.0, 2.0}, "c", "float16")), twos(f16)},
      {"lists",
       {},
       OP(b.constant(std::vector<std::vector<float>>{{0, 1, 2, 3}, {4, 5, 6, 7}})),
       {x}},
      {"number", {}, OP(b.constant(true, "c")), {Tensor::scalar(true)}},
      {"cast", {x}, OP(b.cast(in[0], text)), {x.cast(i32)}},
      {"bitcast", {}, OP(b.bitcast_convert(b.fill_constant({2}, 2U), text)), twos(i32)},
      {"one_hot",
       {},
       OP(b.one_hot(b.constant(0), b.constant(2), b.constant(2), 2, -1, "float64")),
       twos(f64)},
      {"gaussian", {}, OP(b.gaussian_random(shape, 2, 0, 1, "float64")), twos(f64)},
      {"uniform", {}, OP(b.uniform_random(shape, 0, 1, 1, "float64", 2, 0, 2)), twos(f64)},
      {"randint", {}, OP(b.randint(shape, 2, 3, 1, text)), twos(i32)},
      {"arange", {}, OP(b.arange(0, 2, 1, "float32")), {floats({2}, {0, 1})}},
      {"slice",
       {x},
       OP(b.slice(in[0], {0, 1}, {1, 0}, {2, 4}, {1, 1}, {1, 2}, {0})),
       {floats({2}, {4, 6})}},
      {"flags and strides",
       {x},
       OP(b.slice(in[0], {1}, {0}, {4}, {1}, {3})),
       {floats({2, 2}, {0, 3, 4, 7})}},
      {"strides and a dim to drop",
       {x},
       OP(b.slice(in[0], {1}, {2}, {3}, {1}, {1})),
       {floats({2}, {2, 6})}},
      {"softmax",
       {floats({2}, {500, 500})},
       OP(b.softmax(in[0], {0}, "fast", "NCHW")),
       {floats({2}, {0.5, 0.5})}},
  });
}

TEST(CinnForms, BuildFindsTheOutputs) {
  NetBuilder b;
  const Value x = b.create_input("float32", {2}, "x"),
              one = b.fill_constant({2}, 1, "one", "float32");
  const Value sum = b.add(x, one);
  b.negative(sum);
  b.cond(
      b.reduce_any(b.is_nan(x)), [&] { return Values{b.exp(x)}; },
      [&] { return Values{b.scale(sum, 2)}; });
  const Program program = b.build();
  EXPECT_EQ(program.output_names(), (std::vector<std::string>{"one", "var_0", "var_1"}));
  const Tensors got = compile(program).run({{"x", floats({2}, {1, 2})}});
  EXPECT_TRUE(close(got.at("var_0"), Reals{-2, -3}));
  EXPECT_TRUE(close(got.at("var_1"), Reals{4, 6}));
}

TEST(CinnForms, RefuseWhatTheyDoNotKnow) {
  NetBuilder b;
  const Value x = b.create_input("float32", {2, 4}, "x");
  EXPECT_THAT([&] { b.build(); }, throws<ShapeError>("needs an output"));
  EXPECT_THAT([&] { b.cast(x, "float31"); }, throws<InputError>("unknown dtype \"float31\""));
  EXPECT_THAT([&] { b.softmax(x, {1}, "log"); }, throws<ShapeError>("the mode is \"log\""));
  EXPECT_THAT([&] { b.slice(x, {1}, {0}, {4}, {2}, {1}); }, throws<ShapeError>("slice"));
  EXPECT_THAT([&] { b.constant(std::vector<std::vector<int>>{{1}, {2, 3}}); },
              throws<ShapeError>("differ in shape"));
}

}  // namespace
}  // namespace cinter::test
