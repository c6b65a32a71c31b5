// `Precision::int8`.
#include "tests/support/integer_paths.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

Options in_int8() {
  Options with = options();
  with.precision = Precision::int8;
  return with;
}

/// Far from float32's error, and within what the docs promise.
auto is_rounded_to_8_bits() { return testing::AllOf(testing::Gt(1e-3), testing::Lt(0.025)); }

Program product_program(const Tensor& weight, bool rectifies = false) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", weight.shape()[0]}, "x");
  return net.build({{"y", net.matmul(rectifies ? net.relu(x) : x, net.constant(weight))}});
}

/// The scheme of docs/quantisation.md, in plain loops.
Tensor as_documented(const Tensor& x, const Tensor& weight, bool rectifies) {
  const int64_t terms = weight.shape()[0], columns = weight.shape()[1];
  Tensor y(DType::f32, {x.shape()[0], columns});
  for (int64_t n = 0; n < y.size(); ++n) {
    const auto a = [&](int64_t k) {
      return std::max(x.values<float>()[n / columns * terms + k], rectifies ? 0 : -INFINITY);
    };
    const auto w = [&](int64_t k) { return weight.at(k * columns + n % columns).real(); };
    float row_peak = 0;
    double column_peak = 0;
    for (int64_t k = 0; k < terms; ++k) {
      row_peak = std::max(row_peak, std::abs(a(k)));
      column_peak =
          std::max({column_peak, std::abs(w(k)), k % 2 == 1 ? std::abs(w(k) + w(k - 1)) : 0});
    }
    const float row_scale = row_peak * static_cast<float>(1.0 / (rectifies ? 255 : 127));
    const double column_scale = column_peak / 127;
    int64_t sum = 0;
    for (int64_t k = 0; k < terms; ++k)
      sum += std::lrint(a(k) * (1 / row_scale)) * std::lrint(w(k) / column_scale);
    y.set(n, static_cast<float>(sum) * static_cast<float>(column_scale) * row_scale);
  }
  return y;
}

TEST(Int8, EveryPathGivesTheBitsOfPlainLoops) {
  Random random;
  for (const auto& [terms, columns, rectifies] :
       {std::tuple(16, 8, false), {53, 101, false}, {130, 37, true}}) {
    const Tensor weight = random.weight({terms, columns}), x = random.normal({13, terms});
    const Program program = product_program(weight, rectifies);
    for (const auto& [name, with] : integer_paths(Precision::int8)) {
      EXPECT_TRUE(close(compile(program, with).run({{"x", x}}).at("y"),
                        as_documented(x, weight, rectifies), 0, 0))
          << name << ", " << terms << " terms";
      EXPECT_EQ(instructions_in(program, with) == "pmaddwd", name == "portable") << name;
    }
  }
}

TEST(Int8, SpecialRowsHaveTheirStatedResultsAndTouchNoOther) {
  constexpr int64_t kTerms = 48, kColumns = 20;
  enum Row { kPlain, kNan, kInfinite, kZero, kOutlier, kTiny, kHuge, kRows };
  Random random;
  const Tensor weight = random.weight({kTerms, kColumns});
  Tensor x = random.normal({kRows, kTerms});
  const Tensor ordinary = x.clone();
  x.set(kNan * kTerms + 5, NAN);
  x.set(kInfinite * kTerms + 47, -INFINITY);
  x.set(kOutlier * kTerms + 9, 1e20);
  for (int64_t k = 0; k < kTerms; ++k) {
    x.set(kZero * kTerms + k, 0);
    x.set(kTiny * kTerms + k, x.at(k).real() * 1e-30);
    x.set(kHuge * kTerms + k, x.at(k).real() * 3e37);
  }
  const auto row = [](const Tensor& of, int64_t n) {
    const Reals all = reals_of(of);
    return Tensor::from({kColumns},
                        Reals(all.begin() + n * kColumns, all.begin() + (n + 1) * kColumns));
  };
  const Tensor exact = reference_product(x, weight);
  for (const auto& [name, with] : integer_paths(Precision::int8)) {
    const Model model = compile(product_program(weight), with);
    const Tensor y = model.run({{"x", x}}).at("y");
    EXPECT_TRUE(close(row(y, kPlain), row(model.run({{"x", ordinary}}).at("y"), kPlain), 0, 0))
        << name;
    for (const Row each : {kNan, kInfinite})
      EXPECT_TRUE(close(row(y, each), Reals(kColumns, NAN))) << name;
    EXPECT_TRUE(close(row(y, kZero), Reals(kColumns, 0), 0, 0)) << name;
    for (const Row each : {kOutlier, kTiny, kHuge})
      EXPECT_THAT(relative_distance(row(y, each), row(exact, each)), is_rounded_to_8_bits())
          << name;
  }
}

TEST(Int8, NoDepthOverflows) {
  // 255 * 63 * this is past 2^31.
  constexpr int64_t kTerms = 150'001;
  const Tensor weight = floats({kTerms, 8}, Reals(kTerms * 8, 2)),
               x = floats({1, kTerms}, Reals(kTerms, 3));
  const Program program = product_program(weight, true);
  EXPECT_TRUE(
      close(compile(program, in_int8()).run({{"x", x}}).at("y"), Reals(8, 6.0 * kTerms), 0, 0.01));
  EXPECT_NE(instructions_in(program, in_int8()), "");
}

TEST(Int8, LeavesSmallLayersAndWeightsThatAreNotFiniteInFloat32) {
  Random random;
  Tensor infinite = random.weight({32, 16});
  infinite.set(3, INFINITY);
  for (const Tensor& weight : {random.weight({15, 64}), random.weight({64, 7}), infinite}) {
    const Tensor x = random.normal({3, weight.shape()[0]});
    EXPECT_TRUE(close(compile(product_program(weight), in_int8()).run({{"x", x}}).at("y"),
                      reference_product(x, weight)));
  }
}

struct Gru {
  static constexpr int64_t kHidden = 50;
  Random random;
  Tensor wx = random.weight({kHidden, 3 * kHidden}), wh = random.weight({kHidden, 3 * kHidden});

  Program program() const {
    NetBuilder net;
    const Value x = net.create_input(DType::f32, {"rows", kHidden}, "x");
    return net.build({{"y", net.fusion_gru(x, net.constant(wx), net.constant(in_two_blocks(wh)))}});
  }
};

TEST(Int8, ARaggedGruStaysNearFloat64AndDoesNotDrift) {
  Gru gru;
  Tensor x = gru.random.normal({400, Gru::kHidden});
  x.set_offsets({0, 3, 3, 20, 31, 38, 50, 400});
  const Tensor exact = ReferenceGru{gru.wh}.run(reference_product(x, gru.wx), x.offsets());
  for (auto [name, with] : integer_paths(Precision::int8)) {
    with.threads = 3;
    EXPECT_THAT(relative_distance(compile(gru.program(), with).run({{"x", x}}).at("y"), exact),
                is_rounded_to_8_bits())
        << name;
  }
}

TEST(Int8, ANaNLastsToTheEndOfItsOwnSequence) {
  Gru gru;
  Tensor x = gru.random.normal({9, Gru::kHidden});
  x.set_offsets({0, 5, 9});
  const Model model = compile(gru.program(), in_int8());
  Tensor expected = model.run({{"x", x}}).at("y");
  x.set(2 * Gru::kHidden, NAN);
  for (int64_t n = 2 * Gru::kHidden; n < 5 * Gru::kHidden; ++n) expected.set(n, NAN);
  EXPECT_TRUE(close(model.run({{"x", x}}).at("y"), expected, 0, 0));
}

/// The float32 results of these layers have oracles of their own, in tests/ops.
void expect_in_int8(const Program& program, const Tensors& inputs, bool multiplies = true) {
  const Tensor exact = compile(program, options()).run(inputs).at("y");
  for (const auto& [name, with] : integer_paths(Precision::int8)) {
    EXPECT_THAT(relative_distance(compile(program, with).run(inputs).at("y"), exact),
                is_rounded_to_8_bits())
        << name;
    EXPECT_EQ(!instructions_in(program, with).empty(), multiplies) << name;
  }
}

TEST(Int8, ServesLstmMultiGruAndAUsersOwnCell) {
  constexpr int64_t kWidth = 24;
  Random random;
  NetBuilder net;
  const auto weight = [&](const Ints& shape) { return net.constant(random.normal(shape, 0.2)); };
  const Value x = net.create_input(DType::f32, {"rows", kWidth}, "x");
  const Tensors inputs = {{"x", random.normal({12, kWidth})}};
  const Value steps = net.reshape(x, {-1, 2, kWidth});
  expect_in_int8(net.build({{"y", net.lstm(steps, {weight({4 * kWidth, kWidth}),
                                                   weight({4 * kWidth, kWidth})})[0]}}),
                 inputs);
  const auto both = [&] {
    return Values{weight({kWidth, 3 * kWidth}), weight({kWidth, 3 * kWidth})};
  };
  expect_in_int8(net.build({{"y", net.multi_gru(x, both(), both())}}), inputs);
  const auto step = [&](const Values& in, const Values& states) {
    const Value h = net.tanh(net.add(net.matmul(in[0], weight({kWidth, kWidth})),
                                     net.matmul(states[0], weight({kWidth, kWidth}))));
    return NetBuilder::StepResults{{h}, {h}};
  };
  expect_in_int8(net.build({{"y", net.scan({x}, {weight({1, kWidth})}, step).outputs[0]}}), inputs);
}

TEST(Int8, ServesConvolutionsAndEmbeddings) {
  Random random;
  for (const auto& [channels, taps] : {std::pair<int64_t, int64_t>{16, 3}, {18, 3}, {20, 1}}) {
    NetBuilder net;
    const Value x = net.create_input(DType::f32, {"n", channels, "h", "w"}, "x");
    const Value y = net.conv2d(x, net.constant(random.normal({24, channels, taps, taps})), {1, 1},
                               {taps / 2, taps / 2});
    expect_in_int8(net.build({{"y", y}}), {{"x", random.normal({2, channels, 5, 6})}});
  }
  NetBuilder net;
  const Value ids = net.create_input(DType::i64, {"n"}, "x");
  expect_in_int8(
      net.build({{"y", net.lookup_table_v2(net.constant(random.normal({50, 21})), ids)}}),
      {{"x", random.integers({30}, 0, 49)}}, false);
}

}  // namespace
}  // namespace cinter::test
