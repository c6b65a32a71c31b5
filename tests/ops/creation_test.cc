#include <cmath>
#include <cstring>
#include <numeric>

#include "runtime/support.h"
#include "tests/support/op_table.h"

namespace cinter::test {
namespace {

using enum DType;

/// Compares bits, on a little-endian machine.
struct Fill {
  Ints shape;
  std::variant<Scalar, std::string> value;
  std::optional<DType> dtype;
  DType expected_dtype;
  uint64_t expected_bits;
};

void check_fills(const std::vector<Fill>& fills) {
  check(transformed(fills, [](const Fill& fill) {
    Tensor expected(fill.expected_dtype, fill.shape);
    const int64_t width = size_of(expected.dtype());
    for (int64_t n = 0; n < expected.size(); ++n)
      std::memcpy(static_cast<char*>(expected.data()) + n * width, &fill.expected_bits, width);
    // A half float is also fetched as bits, which leaves it no rounding to spare.
    const bool as_bits = is_half(expected.dtype());
    const Build build = [=](NetBuilder& b, const Values&) {
      const Value y =
          b.fill_constant({fill.shape.begin(), fill.shape.end()}, fill.value, fill.dtype);
      return as_bits ? Values{y, b.bitcast_convert(y, u16)} : Values{y};
    };
    std::vector results = {expected};
    if (as_bits) results.push_back(Tensor::view(u16, fill.shape, expected.data()).clone());
    return OpCase{"fill_constant", {}, build, results, {0, 0}};
  }));
}

TEST(FillConstantConformance, GivesTheBitsOfCinnsCases) {
  const std::vector<Ints> shapes = {{10}, {8, 5}, {10, 3, 5}, {1, 2, 4, 8}};
  const std::array dtypes = {f16, f32, f64, boolean, u8, i32, i64};
  const std::vector<std::pair<std::variant<Scalar, std::string>, std::array<uint64_t, 7>>> values =
      {{123.456, {0x57B7, 0x42F6E979, 0x405EDD2F1A9FBE77, 1, 123, 123, 123}},
       {"1024", {0x6400, 0x44800000, 0x4090000000000000, 1, 0, 1024, 1024}},
       {"0.12345678987654321", {0x2FE7, 0x3DFCD6EA, 0x3FBF9ADD3AFD285A, 1, 0, 0, 0}}};
  std::vector<Fill> fills;
  for (const Ints& shape : {Ints{16, 4, 8, 32}, {1}, {512}, {1024}, {2048}, {1, 1, 1, 1}})
    fills.push_back({shape, 123.456, f32, f32, 0x42F6E979});
  for (const Ints& shape : shapes) {
    fills.push_back({shape, 123.456, f32, f32, 0x42F6E979});
    fills.push_back({shape, true, {}, boolean, 1});
    fills.push_back({shape, int64_t{123}, {}, i64, 123});
    fills.push_back({shape, 123.456, {}, f64, 0x405EDD2F1A9FBE77});
    for (const auto& [value, bits] : values) {
      for (size_t n = 0; n < dtypes.size(); ++n)
        fills.push_back({shape, value, dtypes[n], dtypes[n], bits[n]});
    }
  }
  ASSERT_EQ(fills.size(), 106);
  check_fills(fills);
}

TEST(FillConstantConformance, KeepsIntegersExactAndRoundsToEven) {
  constexpr int64_t kOdd = (int64_t{1} << 53) + 1;
  check_fills({
      {{17}, kOdd, i64, i64, kOdd},
      {{17}, INT64_MAX, {}, i64, INT64_MAX},
      {{}, "9007199254740993", i64, i64, kOdd},
      {{3}, "18446744073709551615", u64, u64, UINT64_MAX},
      {{3}, -1.9, i8, i8, 0xFF},
      {{3}, 0, {}, i32, 0},
      {{3}, 70000, i16, i16, 70000 - 65536},
      {{3}, -1, u32, u32, 0xFFFFFFFF},
      {{3}, "-inf", f32, f32, 0xFF800000},
      {{3}, 1 + 0x1p-8, bf16, bf16, 0x3F80},
      {{3}, 1 + 3 * 0x1p-8, bf16, bf16, 0x3F82},
      {{0, 2}, 1.0F, {}, f32, 0},
  });
}

TEST(FillConstant, RefusesWhatItCannotMake) {
  NetBuilder b;
  for (const std::string text : {"", "abc", "1.5x", "1 2"})
    EXPECT_THAT([&] { b.fill_constant({2}, text, f32); }, throws<ShapeError>("not a number"));
  EXPECT_THAT([&] { b.fill_constant({2}, "1"); }, throws<ShapeError>("needs a dtype"));
  EXPECT_THAT([&] { b.fill_constant({-2}, 1); }, throws("fill_constant"));
  EXPECT_THAT([&] { b.build({{"y", b.fill_constant({"n"}, 1)}}); },
              throws<ShapeError>("no input has a dim named \"n\""));
}

TEST(CreationConformance, ConstantsRangesAndOneHot) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  Random random;
  std::vector<OpCase> table = {
      {"exact",
       {},
       OP(b.arange(kLarge + 1, kLarge + 6, 2, i64)),
       {Tensor::from({3}, Ints{kLarge + 1, kLarge + 3, kLarge + 5})}},
      {"empty",
       {},
       OP(b.arange(3, 1, 1, i32), b.arange(0, 1, -0.5, f32)),
       {Tensor(i32, {0}), Tensor(f32, {0})}},
      {"fractions",
       {},
       OP(b.arange(0.1, 1000, 0.15, f64)),
       {tabulate(f64, {6666},
                 [](const Ints& i) { return 0.1 + 0.15 * static_cast<double>(i[0]); })},
       {0, 1e-15}},
  };
  for (const DType t : {boolean, f16, f32, f64, u8, i8, i32, i64}) {
    const Tensor x = random.uniform({3, 17}, 0, 3).cast(t);
    table.push_back({"constant", {}, OP(b.constant(x)), {x}});
  }
  for (const DType t : {f32, f64, i32, i64}) {
    table.push_back({"arange",
                     {},
                     OP(b.arange(40, -10, -3, t)),
                     {tabulate(t, {17}, [](const Ints& i) { return 40 - 3 * i[0]; })}});
    const Tensor ids = random.integers({3, 5}, -1, 17, t == i64 ? i64 : i32);
    table.push_back(
        {"one_hot",
         {ids, tensor_of(t, {1}, {7}), tensor_of(t, {}, {-2})},
         OP(b.one_hot(in[0], in[1], in[2], 17, -1, t), b.one_hot(in[0], in[1], in[2], 17, 1, t)),
         {tabulate(t, {3, 5, 17},
                   [&](const Ints& i) {
                     return scalar_at(ids, {i[0], i[1]}).integer() == i[2] ? 7 : -2;
                   }),
          tabulate(t, {3, 17, 5}, [&](const Ints& i) {
            return scalar_at(ids, {i[0], i[2]}).integer() == i[1] ? 7 : -2;
          })}});
  }
  check(table);
  EXPECT_THAT([] { NetBuilder().arange(0, 1, 0, f32); }, throws<ShapeError>("step is 0"));
}

/// Kolmogorov's distance from a distribution function, times the root of the count. True samples
/// exceed 1.95 once in a thousand.
double distance(const Tensor& sample, const std::function<double(double)>& distribution) {
  Reals sorted = reals_of(sample);
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  double worst = 0, seen = 0;
  for (const double x : sorted) worst = std::max(worst, std::abs(distribution(x) - ++seen / count));
  return worst * std::sqrt(count);
}

/// In standard errors, for samples of mean 0 and variance 1.
double correlation(const Reals& a, const Reals& b, int shift) {
  return std::inner_product(a.begin() + shift, a.end(), b.begin(), 0.0) / std::sqrt(a.size());
}

TEST(RandomConformance, FollowsItsDistribution) {
  for (const auto& [real, whole] : {std::pair(f32, i32), std::pair(f64, i64)}) {
    NetBuilder b;
    const Shape shape = {101, 199};
    const Tensors out = compile(b.build({{"uniform", b.uniform_random(shape, -2, 6, 1, real)},
                                         {"normal", b.gaussian_random(shape, 3, 2, 2, real)},
                                         {"whole", b.randint(shape, -2, 5, 3, whole)}}),
                                options())
                            .run({});
    EXPECT_EQ(out.at("uniform").dtype(), real);
    EXPECT_EQ(out.at("normal").dtype(), real);
    EXPECT_EQ(out.at("whole").dtype(), whole);
    EXPECT_LT(distance(out.at("uniform"), [](double x) { return (x + 2) / 8; }), 1.95);
    EXPECT_LT(
        distance(out.at("normal"), [](double x) { return std::erfc((3 - x) / std::sqrt(8)) / 2; }),
        1.95);
    std::map<double, int> counts;
    for (const double x : reals_of(out.at("whole"))) ++counts[x];
    EXPECT_EQ(counts.size(), 7);
    for (int x = -2; x < 5; ++x) EXPECT_NEAR(counts[x], 101 * 199 / 7.0, 200);  // Four deviations.
  }
}

TEST(RandomConformance, DependsOnTheSeedAndThePositionAlone) {
  NetBuilder b;
  const auto normal = [&](int64_t count, int64_t seed) {
    return b.gaussian_random({count}, 0, 1, seed);
  };
  const Model model =
      compile(b.build({{"a", normal(9001, 1)},
                       {"short", normal(17, 1)},
                       {"b", normal(9001, 2)},
                       {"c", normal(9001, 0)},
                       {"d", normal(9001, 0)},
                       {"half", b.uniform_random({9001}, 1, 2, 1, bf16)},
                       {"diagonal", b.uniform_random({3, 4}, 0, 1, 1, f32, 3, 4, 5)}}),
              options());
  const Tensors out = model.run({});
  const auto of = [&](const char* name) { return reals_of(out.at(name)); };
  const Reals a = of("a");
  EXPECT_EQ(a, reals_of(model.run({}).at("a")));
  EXPECT_TRUE(close(out.at("short"), Reals(a.begin(), a.begin() + 17)));
  for (const double z : {correlation(a, a, 1), correlation(a, of("b"), 0),
                         correlation(a, of("b"), 1), correlation(of("c"), of("d"), 0)})
    EXPECT_LT(std::abs(z), 4);
  EXPECT_THAT(of("half"), testing::Each(testing::AllOf(testing::Ge(1), testing::Lt(2))));
  for (int n = 0; n < 12; ++n) EXPECT_EQ(of("diagonal")[n] == 5, n % 5 == 0) << n;
}

TEST(Random, RefusesEmptyRanges) {
  NetBuilder b;
  EXPECT_THAT([&] { b.randint({2}, 3, 3); }, throws<ShapeError>("[3, 3)"));
  EXPECT_THAT([&] { b.randint({2}, 0, 300, 1, u8); }, throws<ShapeError>("uint8"));
  EXPECT_THAT([&] { b.uniform_random({2}, 1, 0); }, throws<ShapeError>("[1, 0)"));
  EXPECT_THAT([&] { b.uniform_random({2, 2}, 0, 1, 1, f32, 3, 1); },
              throws<ShapeError>("diagonal"));
  EXPECT_THAT([&] { b.gaussian_random({2}, 0, 1, 1, i32); }, throws<ShapeError>("must be a float"));
}

}  // namespace
}  // namespace cinter::test
