#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "runtime/support.h"
#include "tests/support/op_table.h"

namespace cinter::test {
namespace {

using enum DType;
using DTypes = std::vector<DType>;
using B = NetBuilder;

const DTypes kFloats = {f16, f32, f64}, kIntegers = {u8, i8, i16, i32, i64};
const DTypes kNumbers = {f16, f32, f64, u8, i8, i16, i32, i64};
const DTypes kBits = {boolean, u8, i8, i16, i32, i64};
const DTypes kAll = {boolean, f16, f32, f64, u8, i8, i16, i32, i64};

/// Rows of an elementwise table. They take turns with sizes that leave vector tails.
class Table {
 public:
  struct Range {
    double low = -4, high = 4;
  };
  using Function = std::function<Scalar(Scalar x, Scalar y)>;

  /// The result has the operands' dtype, unless `function` returns a bool.
  void add(const std::string& name, const DTypes& dtypes, const std::vector<Range>& ranges,
           const Build& build, const Function& function) {
    static const std::vector<Ints> kShapes = {{33}, {3, 17}, {47}, {5, 13}, {2, 15}, {2, 16}, {67}};
    for (const DType dtype : dtypes) {
      const Ints& shape = kShapes[rows_.size() % kShapes.size()];
      const auto in =
          transformed(ranges, [&](const Range& range) { return draw(shape, range, dtype); });
      const auto element = [&](const Ints& i) {
        return function(scalar_at(in[0], i), scalar_at(in.back(), i));
      };
      const DType result = element(Ints(shape.size())).dtype() == boolean ? boolean : dtype;
      rows_.push_back({name,
                       in,
                       build,
                       {tabulate(result, shape, element)},
                       dtype == f64 ? Tolerance{1e-14, 1e-13} : Tolerance{}});
    }
  }

  void real(const std::string& name, const Build& build, double (*function)(double),
            Range range = {-4, 4}, const DTypes& dtypes = kFloats) {
    add(name, dtypes, {range}, build, [=](Scalar x, Scalar) { return function(x.real()); });
  }

  void reals(const std::string& name, const DTypes& dtypes,
             Value (B::*op)(const Value&, const Value&, int),
             const std::function<Scalar(double, double)>& function, Range left = {-9, 9},
             Range right = {-9, 9}) {
    add(name, dtypes, {left, right}, OP((b.*op)(in[0], in[1], -1)),
        [=](Scalar x, Scalar y) { return function(x.real(), y.real()); });
  }

  void run() const { check(rows_); }

 private:
  Tensor draw(const Ints& shape, Range range, DType dtype) {
    if (is_float(dtype)) return random_.uniform(shape, range.low, range.high, dtype);
    if (dtype == boolean) range = {0, 1};
    return random_.integers(shape, std::llround(range.low), std::llround(range.high), dtype);
  }

  Random random_;
  std::vector<OpCase> rows_;
};

TEST(ElementwiseConformance, RealFunctions) {
  Table t;
  const Table::Range positive = {0.01, 9}, unit = {-0.99, 0.99};
  t.real("sqrt", OP(b.sqrt(in[0])), std::sqrt, positive);
  t.real("rsqrt", OP(b.rsqrt(in[0])), [](double x) { return 1 / std::sqrt(x); }, positive);
  t.real("cbrt", OP(b.cbrt(in[0])), std::cbrt);
  t.real("reciprocal", OP(b.reciprocal(in[0])), [](double x) { return 1 / x; });
  t.real("exp", OP(b.exp(in[0])), std::exp);
  t.real("erf", OP(b.erf(in[0])), std::erf);
  t.real("log", OP(b.log(in[0])), std::log, positive);
  t.real("log2", OP(b.log2(in[0])), std::log2, positive);
  t.real("log10", OP(b.log10(in[0])), std::log10, positive);
  t.real("sin", OP(b.sin(in[0])), std::sin);
  t.real("cos", OP(b.cos(in[0])), std::cos);
  t.real("tan", OP(b.tan(in[0])), std::tan);
  t.real("asin", OP(b.asin(in[0])), std::asin, unit);
  t.real("acos", OP(b.acos(in[0])), std::acos, unit);
  t.real("atan", OP(b.atan(in[0])), std::atan);
  t.real("sinh", OP(b.sinh(in[0])), std::sinh);
  t.real("cosh", OP(b.cosh(in[0])), std::cosh);
  t.real("tanh", OP(b.tanh(in[0])), std::tanh);
  t.real("asinh", OP(b.asinh(in[0])), std::asinh);
  t.real("acosh", OP(b.acosh(in[0])), std::acosh, {1, 9});
  t.real("atanh", OP(b.atanh(in[0])), std::atanh, unit);
  t.real("floor", OP(b.floor(in[0])), std::floor);
  t.real("ceil", OP(b.ceil(in[0])), std::ceil);
  t.real("round", OP(b.round(in[0])), std::round, {}, {f16, bf16, f32, f64});
  t.real("trunc", OP(b.trunc(in[0])), std::trunc, {}, {f32, f64, i32, i64});
  t.real("abs", OP(b.abs(in[0])), std::fabs, {}, {f16, f32, f64, i32, i64});
  t.real("negative", OP(b.negative(in[0])), [](double x) { return -x; }, {}, kNumbers);
  t.real("identity", OP(b.identity(in[0])), [](double x) { return x; }, {}, kAll);
  t.real(
      "sign", OP(b.sign(in[0])), [](double x) { return x == 0 ? 0 : std::copysign(1.0, x); }, {},
      kNumbers);
  t.real("scale", OP(b.scale(in[0], 3, 2)), [](double x) { return 3 * x + 2; }, {}, kNumbers);
  t.real("scale", OP(b.scale(in[0], 3, 2, false)), [](double x) { return 3 * (x + 2); }, {},
         {f32, i32});
  t.real("dropout_infer", OP(b.dropout_infer(in[0], 0.25)), [](double x) { return 0.75 * x; });
  t.real("dropout_infer", OP(b.dropout_infer(in[0], 0.25, "upscale_in_train")),
         [](double x) { return x; });
  t.run();
}

TEST(ElementwiseConformance, Activations) {
  Table t;
  t.real("relu", OP(b.relu(in[0])), [](double x) { return std::max(x, 0.0); });
  t.real("relu6", OP(b.relu6(in[0], 2)), [](double x) { return std::clamp(x, 0.0, 2.0); });
  t.real("sigmoid", OP(b.sigmoid(in[0])), [](double x) { return 1 / (1 + std::exp(-x)); });
  t.real("gelu", OP(b.gelu(in[0])),
         [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); });
  t.real("leaky_relu", OP(b.leaky_relu(in[0])), [](double x) { return x > 0 ? x : 0.02 * x; });
  t.real("clip", OP(b.clip(in[0], -1, 2)), [](double x) { return std::clamp(x, -1.0, 2.0); });
  t.real("hard_sigmoid", OP(b.hard_sigmoid(in[0])),
         [](double x) { return std::clamp(0.2 * x + 0.5, 0.0, 1.0); });
  t.real("hard_swish", OP(b.hard_swish(in[0])),
         [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; });
  t.real("swish", OP(b.swish(in[0], 2)), [](double x) { return x / (1 + std::exp(-2 * x)); });
  t.real("softplus", OP(b.softplus(in[0])), [](double x) { return std::log1p(std::exp(x)); });
  t.real("mish", OP(b.mish(in[0])),
         [](double x) { return x * std::tanh(std::log1p(std::exp(x))); });
  t.run();
}

double floor_remainder(double x, double y) { return x - y * std::floor(x / y); }

TEST(ElementwiseConformance, Arithmetic) {
  Table t;
  const DTypes wide = {f16, f32, f64, i32, i64};
  t.reals("add", kNumbers, &B::add, std::plus());
  t.reals("elementwise_add", {f32}, &B::elementwise_add, std::plus());
  t.reals("subtract", wide, &B::subtract, std::minus());
  t.reals("multiply", kAll, &B::multiply, std::multiplies());
  t.reals("elementwise_mul", {f32}, &B::elementwise_mul, std::multiplies());
  t.reals("max", wide, &B::max, [](double x, double y) { return std::max(x, y); });
  t.reals("min", wide, &B::min, [](double x, double y) { return std::min(x, y); });
  t.reals("atan2", kFloats, &B::atan2, [](double x, double y) { return std::atan2(x, y); });
  t.reals("pow", kFloats, &B::pow, [](double x, double y) { return std::pow(x, y); }, {0.5, 3},
          {-3, 3});
  t.reals("pow", {i32, i64}, &B::pow, [](double x, double y) { return std::pow(x, y); }, {-5, 5},
          {0, 9});
  for (const Table::Range divisors : {Table::Range{1, 7}, {-7, -1}}) {
    t.reals("divide", wide, &B::divide, std::divides(), {-99, 99}, divisors);
    t.reals(
        "floor_divide", kNumbers, &B::floor_divide,
        [](double x, double y) { return std::floor(x / y); }, {-99, 99}, divisors);
    t.reals("mod", wide, &B::mod, floor_remainder, {-99, 99}, divisors);
    t.reals("remainder", {f32, i32}, &B::remainder, floor_remainder, {-99, 99}, divisors);
  }
  t.add("sum", wide, {{}, {}}, OP(b.sum({in[0], in[1], in[0]})),
        [](Scalar x, Scalar y) { return 2 * x.real() + y.real(); });
  t.add("select", kAll, {{-1, 1}, {}}, OP(b.select(b.cast(in[0], boolean), in[1], in[0])),
        [](Scalar x, Scalar y) { return x.real() != 0 ? y : x; });
  t.add("relu_grad", kFloats, {{}, {}}, OP(b.relu_grad(in[0], in[1])),
        [](Scalar g, Scalar y) { return y.real() > 0 ? g.real() : 0; });
  t.run();
}

TEST(ElementwiseConformance, ComparisonsAndLogic) {
  Table t;
  const DTypes compared = {boolean, f16, f32, f64, i32, i64};
  const Table::Range few = {-2, 2};
  t.reals("equal", compared, &B::equal, std::equal_to(), few, few);
  t.reals("not_equal", compared, &B::not_equal, std::not_equal_to(), few, few);
  t.reals("greater_than", compared, &B::greater_than, std::greater(), few, few);
  t.reals("greater_equal", compared, &B::greater_equal, std::greater_equal(), few, few);
  t.reals("less_than", compared, &B::less_than, std::less(), few, few);
  t.reals("less_equal", compared, &B::less_equal, std::less_equal(), few, few);
  t.reals(
      "logical_and", kAll, &B::logical_and, [](double x, double y) { return x != 0 && y != 0; },
      few, few);
  t.reals(
      "logical_or", kAll, &B::logical_or, [](double x, double y) { return x != 0 || y != 0; }, few,
      few);
  t.reals(
      "logical_xor", kAll, &B::logical_xor, [](double x, double y) { return (x != 0) != (y != 0); },
      few, few);
  t.add("logical_not", kAll, {few}, OP(b.logical_not(in[0])),
        [](Scalar x, Scalar) { return x.real() == 0; });
  t.run();
}

/// The bits of an integer, without copies of its sign.
uint64_t bits_of(Scalar x) { return x.integer() & (~uint64_t{0} >> (64 - 8 * size_of(x.dtype()))); }

TEST(ElementwiseConformance, Bits) {
  Table t;
  const Table::Range any = {-1e18, 1e18}, counts = {0, 7};
  t.add("bitwise_and", kBits, {any, any}, OP(b.bitwise_and(in[0], in[1])),
        [](Scalar x, Scalar y) { return x.integer() & y.integer(); });
  t.add("bitwise_or", kBits, {any, any}, OP(b.bitwise_or(in[0], in[1])),
        [](Scalar x, Scalar y) { return x.integer() | y.integer(); });
  t.add("bitwise_xor", kBits, {any, any}, OP(b.bitwise_xor(in[0], in[1])),
        [](Scalar x, Scalar y) { return x.integer() ^ y.integer(); });
  t.add("bitwise_not", kIntegers, {any}, OP(b.bitwise_not(in[0])),
        [](Scalar x, Scalar) { return ~x.integer(); });
  t.add("bitwise_not", {boolean}, {any}, OP(b.bitwise_not(in[0])),
        [](Scalar x, Scalar) { return x.integer() == 0; });
  t.add("left_shift", kIntegers, {any, counts}, OP(b.left_shift(in[0], in[1])),
        [](Scalar x, Scalar y) { return bits_of(x) << y.integer(); });
  t.add("right_shift", kIntegers, {any, counts}, OP(b.right_shift(in[0], in[1])),
        [](Scalar x, Scalar y) { return x.integer() >> y.integer(); });
  t.add("logical_right_shift", kIntegers, {any, counts}, OP(b.logical_right_shift(in[0], in[1])),
        [](Scalar x, Scalar y) { return bits_of(x) >> y.integer(); });
  t.add("popc", {i32, i64}, {any}, OP(b.popc(in[0])),
        [](Scalar x, Scalar) { return std::popcount(bits_of(x)); });
  t.add("clz", {i32, i64}, {{-5, 40}}, OP(b.clz(in[0])),
        [](Scalar x, Scalar) { return 8 * size_of(x.dtype()) - std::bit_width(bits_of(x)); });
  t.run();
}

TEST(ElementwiseConformance, SpecialValues) {
  std::vector<OpCase> table;
  const auto flags = [](const Reals& values) { return tensor_of(boolean, {5}, values); };
  for (const DType t : kFloats) {
    const Tensor x = tensor_of(t, {5}, {NAN, INFINITY, -INFINITY, 0, 1000});
    const Tensor y = tensor_of(t, {5}, {NAN, INFINITY, INFINITY, 0.5, 1010});
    table.push_back({"classes",
                     {x},
                     OP(b.is_nan(in[0]), b.is_inf(in[0]), b.is_finite(in[0])),
                     {flags({1, 0, 0, 0, 0}), flags({0, 1, 1, 0, 0}), flags({0, 0, 0, 1, 1})}});
    table.push_back({"isclose",
                     {x, y},
                     OP(b.isclose(in[0], in[1]), b.isclose(in[0], in[1], 0.01, 0, true),
                        b.isclose(in[0], in[1], 0, 0.5)),
                     {flags({0, 1, 0, 0, 0}), flags({1, 1, 0, 0, 1}), flags({0, 1, 0, 1, 0})}});
    table.push_back({"ties",
                     {tensor_of(t, {4}, {0.5, -0.5, 2.5, -1.5})},
                     OP(b.round(in[0])),
                     {tensor_of(t, {4}, {1, -1, 3, -2})}});
    table.push_back(
        {"zero",
         {Tensor(t, {})},
         OP(b.atan2(in[0], in[0]), b.sign(in[0]), b.logical_not(in[0]), b.less_equal(in[0], in[0])),
         {Tensor(t, {}), Tensor(t, {}), Tensor::scalar(true), Tensor::scalar(true)}});
  }
  for (const DType t : {i32, i64}) {
    table.push_back({"classes",
                     {Tensor(t, {5})},
                     OP(b.is_nan(in[0]), b.is_inf(in[0]), b.is_finite(in[0])),
                     {flags(Reals(5, 0)), flags(Reals(5, 0)), flags(Reals(5, 1))}});
  }
  check(table);
}

TEST(ElementwiseConformance, Casts) {
  Random random;
  std::vector<OpCase> table;
  for (const DType from : kAll) {
    const Tensor x = random.uniform({17}, from == u8 ? 0 : -3, 3).cast(from);
    OpCase& row = table.emplace_back(OpCase{"cast", {x}});
    row.build = [](NetBuilder& b, const Values& in) {
      return transformed(kAll, [&](DType to) { return b.cast(in[0], to); });
    };
    for (const DType to : kAll) {
      row.expected.push_back(tabulate(to, {17}, [&](const Ints& i) -> Scalar {
        if (to == boolean) return at(x, i) != 0;
        return is_float(to) ? Scalar(at(x, i)) : Scalar(static_cast<int64_t>(at(x, i)));
      }));
    }
  }
  const auto reread = [&](const Tensor& x, DType to, const Ints& shape) {
    Tensor same(to, shape);
    std::memcpy(same.data(), x.data(), x.bytes());
    table.push_back({"bitcast_convert", {x}, OP(b.bitcast_convert(in[0], to)), {same}, {0, 0}});
  };
  reread(random.normal({17}), i32, {17});
  reread(random.normal({17}, 1, f64), i32, {17, 2});
  reread(random.normal({3, 5}, 1, f64), u8, {3, 5, 8});
  reread(random.integers({}, -99999, 0, i32), u16, {2});
  reread(random.integers({17, 4}, 0, 255, u8), i32, {17});
  reread(random.integers({17, 4}, 0x3000, 0x4000, u16), f64, {17});
  check(table);
}

TEST(ElementwiseConformance, Broadcasts) {
  Random random;
  const Tensor x = random.normal({2, 3, 3}), v = random.normal({3}), s = random.normal({});
  const Tensor column = random.normal({17, 1}), row = random.normal({1, 13});
  const auto over_x = [&](const std::function<double(const Ints&)>& f) {
    return tabulate(f32, x.shape(), f);
  };
  const auto summed = [&](int64_t j) {
    double sum = 0;
    for_each_position({2, 3}, [&](const Ints& i) { sum += at(x, {i[0], j, i[1]}); });
    return sum;
  };
  check({
      {"last", {x, v}, OP(b.subtract(in[0], in[1])), {over_x([&](const Ints& i) {
         return at(x, i) - at(v, {i[2]});
       })}},
      {"axis", {x, v}, OP(b.subtract(in[1], in[0], 1)), {over_x([&](const Ints& i) {
         return at(v, {i[1]}) - at(x, i);
       })}},
      {"0-d",
       {x, s},
       OP(b.multiply(in[0], in[1]), b.add(in[1], in[1])),
       {over_x([&](const Ints& i) { return at(x, i) * at(s, {}); }), floats({}, {2 * at(s, {})})}},
      {"both",
       {column, row},
       OP(b.add(in[0], in[1])),
       {tabulate(f32, {17, 13},
                 [&](const Ints& i) { return at(column, {i[0], 0}) + at(row, {0, i[1]}); })}},
      {"elementwise_add_grad",
       {x, v},
       OP(b.elementwise_add_grad(in[0], in[0], in[1], 1)),
       {x, floats({3}, {summed(0), summed(1), summed(2)})}},
  });
}

TEST(Elementwise, MisuseNamesTheOperator) {
  NetBuilder b;
  const Value x = b.create_input(f32, {2, 3}, "x"), n = b.create_input(i32, {2, 3}, "n");
  EXPECT_THAT([&] { b.add(x, n); }, throws<ShapeError>("add: dtypes differ"));
  EXPECT_THAT([&] { b.add(x, b.transpose(x, {1, 0})); }, throws<ShapeError>("do not broadcast"));
  EXPECT_THAT([&] { b.add(x, {}); }, throws<ShapeError>("absent"));
  EXPECT_THAT([&] { b.sin(n); }, throws<ShapeError>("sin does not take int32"));
  EXPECT_THAT([&] { b.logical_right_shift(x, x); }, throws<ShapeError>("expected integers"));
  EXPECT_THAT([&] { b.bitcast_convert(x, f64); }, throws<ShapeError>("must be 2"));
  EXPECT_THAT([&] { b.dropout_infer(x, 0.5, "other"); }, throws<ShapeError>("upscale_in_train"));
  EXPECT_THAT([&] { b.sum({}); }, throws<ShapeError>("nothing to add"));
  const Model model = compile(b.build({{"y", b.mod(n, n)}}));
  const Tensors inputs = {{"x", Tensor(f32, {2, 3})}, {"n", Tensor(i32, {2, 3})}};
  EXPECT_THAT([&] { model.run(inputs); }, throws<InputError>("division by zero"));
}

TEST(Elementwise, ARefusedCallLeavesNoConditionBehind) {
  NetBuilder b;
  const Value x = b.create_input(f32, {3, "n"}, "x"), y = b.create_input(f32, {4, "m"}, "y");
  EXPECT_THROW(b.add(x, y), ShapeError);
  const Model model = compile(b.build({{"y", b.exp(y)}}));
  EXPECT_NO_THROW(model.run({{"x", Tensor(f32, {3, 2})}, {"y", Tensor(f32, {4, 5})}}));
}

}  // namespace
}  // namespace cinter::test
