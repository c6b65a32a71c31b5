// Products of a file's own integers, bit for bit against plain loops on every path.
#include "frontend/compile/pipeline.h"
#include "tests/support/integer_paths.h"
#include "tests/support/onnx_writer.h"

namespace cinter::test {
namespace {

using enum DType;

/// Mostly the two extremes, at which a 16-bit sum of two products would saturate.
Tensor bytes(Random& random, const Ints& shape, DType dtype, int64_t range = 256) {
  const int64_t low = (dtype == i8 ? 0 : 128) - range / 2;
  Tensor drawn = random.integers(shape, low - range / 2, low + range * 3 / 2);
  for (int64_t& each : drawn.values<int64_t>()) each = std::clamp(each, low, low + range - 1);
  return drawn.cast(dtype);
}

Shape shape_of(const Tensor& x) { return {x.shape().begin(), x.shape().end()}; }

/// A zero point is one number, or one for each row or column.
int64_t centred(const Tensor& q, int64_t at, const Tensor& zero, int64_t line) {
  return q.at(at).integer() - zero.at(line % zero.size()).integer();
}

Tensor plain_product(const Tensor& a, const Tensor& a_zero, const Tensor& b, const Tensor& b_zero) {
  const int64_t terms = b.shape()[0], columns = b.shape()[1];
  Tensor y(i64, {a.shape()[0], columns});
  for (int64_t n = 0; n < y.size(); ++n) {
    const int64_t row = n / columns, column = n % columns;
    for (int64_t k = 0; k < terms; ++k)
      y.values<int64_t>()[n] += centred(a, row * terms + k, a_zero, row) *
                                centred(b, k * columns + column, b_zero, column);
  }
  return y;
}

Program read(const OnnxWriter& writer) { return read_program_bytes(bytes_of(writer.bytes())); }

struct MatMulCase {
  DType a, b;
  int64_t rows, terms, columns;
  bool by_line, b_is_input;
  int64_t weight_range = 256;
};

TEST(IntegerProducts, MatMulIntegerIsExactOnEveryPath) {
  Random random;
  for (const MatMulCase& each : std::vector<MatMulCase>{{u8, i8, 13, 64, 50, false, false},
                                                        {u8, i8, 7, 36, 19, false, false, 128},
                                                        {u8, u8, 1, 131, 70, false, false},
                                                        {i8, i8, 9, 6, 3, true, false},
                                                        {i8, u8, 11, 33, 21, true, true},
                                                        {u8, i8, 3, 17, 1, false, false}}) {
    const Tensor a = bytes(random, {each.rows, each.terms}, each.a);
    const Tensor b = bytes(random, {each.terms, each.columns}, each.b, each.weight_range);
    const Tensor a_zero = bytes(random, each.by_line ? Ints{each.rows} : Ints{}, each.a);
    const Tensor b_zero = each.weight_range < 256
                              ? Tensor(each.b, {})
                              : bytes(random, each.by_line ? Ints{each.columns} : Ints{}, each.b);
    OnnxWriter w;
    w.output(w.op(
        "MatMulInteger",
        {w.input("a", each.a, {"rows", each.terms}),
         each.b_is_input ? w.input("b", each.b, shape_of(b)) : w.constant(b),
         w.input("zero", each.a, each.by_line ? Shape{"rows"} : Shape{}), w.constant(b_zero)}));
    Tensors inputs = {{"a", a}, {"zero", a_zero}};
    if (each.b_is_input) inputs["b"] = b;
    for (const auto& [name, with] : integer_paths()) {
      EXPECT_TRUE(
          close(w.load(with).run(inputs).at("y"), plain_product(a, a_zero, b, b_zero).cast(i32)))
          << name << ", " << each.terms << " terms";
    }
  }
}

TEST(IntegerProducts, TheSaturatingInstructionServesOnlyWeightsThatCannotSaturate) {
#ifndef __x86_64__
  GTEST_SKIP() << "this build does not generate x86 code";
#endif
  const auto instruction = [](int second, Isa isa) {
    Tensor weights(i8, {32, 16});
    weights.set(5, 64);
    weights.set(16 + 5, second);
    OnnxWriter w;
    w.output(w.op("MatMulInteger", {w.input("a", u8, {"rows", 32}), w.constant(weights)}));
    return instructions_in(read(w), {.isa = isa});
  };
  EXPECT_EQ(instruction(64, Isa::avx2), "pmaddubsw");
  EXPECT_EQ(instruction(65, Isa::avx2), "pmaddwd");
  EXPECT_EQ(instruction(64, Isa::avx512), "pmaddubsw");
  EXPECT_EQ(instruction(64, Isa::portable), "pmaddwd");
  EXPECT_EQ(instruction(65, Isa::avx2_vnni), "vpdpbusd");
  EXPECT_EQ(instruction(65, Isa::avx512_vnni), "vpdpbusd");
}

TEST(IntegerProducts, ConvIntegerIsExactOnEveryPath) {
  constexpr int64_t kSize = 7, kTaps = 3, kStride = 2, kOut = 4;
  Random random;
  for (const auto& [channels, filters, groups] :
       {std::array<int64_t, 3>{8, 20, 1}, {3, 9, 1}, {8, 10, 2}, {6, 6, 6}}) {
    const int64_t depth = channels / groups;
    const Tensor x = bytes(random, {1, channels, kSize, kSize}, u8), x_zero = bytes(random, {}, u8);
    const Tensor weights = bytes(random, {filters, depth, kTaps, kTaps}, u8);
    const Tensor w_zero = bytes(random, {filters}, u8);
    Tensor expected(i32, {1, filters, kOut, kOut});
    for (int64_t n = 0; n < expected.size(); ++n) {
      const int64_t filter = n / (kOut * kOut), first = filter / (filters / groups) * depth;
      for (int64_t k = 0; k < depth * kTaps * kTaps; ++k) {
        const int64_t row = n / kOut % kOut * kStride + k / kTaps % kTaps - 1,
                      column = n % kOut * kStride + k % kTaps - 1;
        if (std::min(row, column) < 0 || std::max(row, column) >= kSize) continue;
        expected.values<int32_t>()[n] += static_cast<int32_t>(
            centred(x, ((first + k / (kTaps * kTaps)) * kSize + row) * kSize + column, x_zero, 0) *
            centred(weights, filter * depth * kTaps * kTaps + k, w_zero, filter));
      }
    }
    OnnxWriter w;
    w.output(
        w.op("ConvInteger",
             {w.input("x", u8, {"n", channels, "h", "w"}), w.constant(weights),
              w.input("zero", u8, {}), w.constant(w_zero)},
             {{"group", groups}, {"pads", Ints{1, 1, 1, 1}}, {"strides", Ints{kStride, kStride}}}));
    for (const auto& [name, with] : integer_paths()) {
      EXPECT_TRUE(close(w.load(with).run({{"x", x}, {"zero", x_zero}}).at("y"), expected))
          << name << ", " << channels << " channels";
      EXPECT_EQ(instructions_in(read(w), with).empty(), depth == 1) << name;
    }
  }
}

TEST(IntegerProducts, DequantisedOperandsAreMultipliedAsIntegers) {
  Random random;
  const Tensor a = bytes(random, {5, 40}, u8), b = bytes(random, {40, 24}, i8);
  const Tensor a_zero = bytes(random, {}, u8), b_zero(i8, {24});
  OnnxWriter w;
  // Powers of two, so that the floats are exact too.
  w.output(w.op("MatMul",
                {w.op("DequantizeLinear", {w.input("a", u8, {"rows", 40}),
                                           w.constant(floats({}, {0.25})), w.constant(a_zero)}),
                 w.op("DequantizeLinear", {w.constant(b), w.constant(floats({24}, Reals(24, 4))),
                                           w.constant(b_zero)})}));
  for (const auto& [name, with] : integer_paths()) {
    EXPECT_TRUE(close(w.load(with).run({{"a", a}}).at("y"),
                      plain_product(a, a_zero, b, b_zero).cast(f32), 0, 0))
        << name;
    EXPECT_NE(instructions_in(read(w), with), "") << name;
  }
}

TEST(IntegerProducts, RowsOfAQuantisedTableStayBytesOnTheirWayIntoAProduct) {
  Random random;
  const Tensor table = bytes(random, {6, 32}, u8), b = bytes(random, {32, 8}, i8);
  const Tensor zero = bytes(random, {}, u8);
  OnnxWriter w;
  const auto real = [&](const Tensor& q, const Tensor& its_zero) {
    return w.op("DequantizeLinear",
                {w.constant(q), w.constant(floats({}, {1})), w.constant(its_zero)});
  };
  w.output(w.op("MatMul", {w.op("Gather", {real(table, zero), w.input("ids", i64, {"n"})}),
                           real(b, Tensor(i8, {}))}));
  EXPECT_TRUE(close(w.load().run({{"ids", Tensor::from({6}, Ints{0, 1, 2, 3, 4, 5})}}).at("y"),
                    plain_product(table, zero, b, Tensor(i8, {})).cast(f32), 0, 0));
  EXPECT_NE(instructions_in(read(w), options()), "");
}

TEST(IntegerProducts, DeepSumsAreRightOrRefusedButNeverWrap) {
  constexpr int64_t kTerms = 70'001;
  Tensor a(u8, {1, kTerms}), b(u8, {kTerms, 4});
  std::ranges::fill(a.values<uint8_t>(), 255);
  std::ranges::fill(b.values<uint8_t>(), 255);
  const double sum = 255.0 * 255 * kTerms;
  const auto result =
      [&](const std::function<std::string(OnnxWriter&, const std::string&, const std::string&)>& op,
          bool is_open = false) {
        OnnxWriter w;
        const Dim terms = is_open ? Dim("terms") : Dim(kTerms);
        w.output(op(w, w.input("a", u8, {1, terms}),
                    is_open ? w.input("b", u8, {terms, 4}) : w.constant(b)));
        return w.load().run(is_open ? Tensors{{"a", a}, {"b", b}} : Tensors{{"a", a}}).at("y");
      };
  const auto integers = [](OnnxWriter& w, const std::string& x, const std::string& y) {
    return w.op("MatMulInteger", {x, y});
  };
  const auto as_floats = [&](OnnxWriter& w, const std::string& x, const std::string& y) {
    return w.op("Cast", {integers(w, x, y)}, {{"to", 1}});
  };
  const auto requantised = [&](OnnxWriter& w, const std::string& x, const std::string& y) {
    const std::string one = w.constant(floats({}, {1})), zero = w.constant(Tensor(u8, {}));
    return w.op("QLinearMatMul",
                {x, one, zero, y, one, zero, w.constant(floats({}, {sum / 100})), zero});
  };
  EXPECT_THAT([&] { result(integers); }, throws<InputError>("does not fit int32"));
  EXPECT_TRUE(close(result(as_floats), Reals(4, sum), 0, 1e-7));
  EXPECT_TRUE(close(result(requantised), Reals(4, 100)));
  EXPECT_TRUE(close(result(requantised, true), Reals(4, 100)));
}

TEST(IntegerProducts, ADynamicRangeThatIsNotFiniteGivesNaN) {
  OnnxWriter w;
  const auto parts = w.ops("DynamicQuantizeLinear", 3, {w.input("x", f32, {2, 4})});
  const std::string sums =
      w.op("MatMulInteger", {parts[0], w.constant(Random().integers({4, 4}, 1, 9, i8)), parts[2]});
  w.output(w.op("Mul", {w.op("Cast", {sums}, {{"to", 1}}), parts[1]}));
  const Model model = w.load();
  const auto run = [&](double special, double rest) {
    Reals x(8, rest);
    x[5] = special;
    return model.run({{"x", floats({2, 4}, x)}}).at("y");
  };
  for (const double special : {NAN, INFINITY, -INFINITY})
    EXPECT_TRUE(close(run(special, 1), Reals(8, NAN))) << special;
  EXPECT_TRUE(close(run(0, 0), Reals(8, 0), 0, 0));
}

TEST(IntegerProducts, AFixedScaleSaturatesAndTakesNaNAsTheLowest) {
  NetBuilder net;
  const Value x = net.create_input(f32, {8}, "x"), scale = net.constant(floats({}, {2}));
  const auto to = [&](DType dtype) {
    return net.quantize_linear(x, scale, net.constant(Tensor::scalar(1).cast(dtype)));
  };
  const Program program = net.build({{"i8", to(i8)}, {"u8", to(u8)}, {"i4", to(i4)}});
  for (const auto& [name, with] : integer_paths()) {
    const Tensors y = compile(program, with)
                          .run({{"x", floats({8}, {NAN, INFINITY, -INFINITY, 1e30, 1, 3, -5, 0})}});
    EXPECT_TRUE(close(y.at("i8"), {-128, 127, -128, 127, 1, 3, -1, 1})) << name;
    EXPECT_TRUE(close(y.at("u8"), {0, 255, 0, 255, 1, 3, 0, 1})) << name;
    EXPECT_TRUE(close(y.at("i4"), {-8, 7, -8, 7, 1, 3, -1, 1})) << name;
  }
}

TEST(PackedWeights, AreWidenedInRegistersAndGiveTheDequantisedProduct) {
  constexpr int64_t kColumns = 72, kBlock = 32, kRows = 7;
  Random random;
  for (const auto& [dtype, bits, terms] :
       {std::tuple(i4, 4, 256), {u4, 4, 250}, {i2, 2, 256}, {f4e2m1, 4, 256}, {i8, 8, 256}}) {
    const int64_t blocks = ceil_div(terms, kBlock);
    const Tensor q = random.integers({terms, kColumns}, -8, 7).cast(dtype);
    const Tensor zero = random.integers({blocks, kColumns}, 0, is_float(dtype) ? 0 : 3).cast(dtype);
    const Tensor scale = random.normal({blocks, kColumns}, 0.1), x = random.normal({kRows, terms});
    Reals expected(kRows * kColumns);
    for (int64_t n = 0; n < kRows * kColumns; ++n) {
      for (int64_t k = 0; k < terms; ++k) {
        const int64_t block = k / kBlock * kColumns + n % kColumns;
        expected[n] += x.at(n / kColumns * terms + k).real() * scale.at(block).real() *
                       (q.at(k * kColumns + n % kColumns).real() - zero.at(block).real());
      }
    }
    OnnxWriter w(25);
    const std::string weights =
        w.op("DequantizeLinear", {w.constant(q), w.constant(scale), w.constant(zero)},
             {{"axis", 0}, {"block_size", kBlock}});
    w.output(w.op("MatMul", {w.input("x", f32, {"rows", terms}), weights}));
    for (const auto& [name, with] : integer_paths()) {
      Context context(w.load(with));
      Tensors outputs;
      context.run({{"x", x}}, outputs);
      EXPECT_TRUE(close(outputs.at("y"), expected, 1e-4)) << name << ", " << name_of(dtype);
      EXPECT_LT(context.workspace_bytes(), q.size());
      int64_t stored = 0;
      for (const Tensor& each : frontend::lower(read(w).source(), with).module.constants)
        stored += each.bytes();
      // The scales and the zero points add 1.25 bits, and a last panel may be half empty.
      EXPECT_LT(stored, q.size() * (bits + 2) / 8 * 3 / 2) << name << ", " << name_of(dtype);
    }
  }
}

}  // namespace
}  // namespace cinter::test
