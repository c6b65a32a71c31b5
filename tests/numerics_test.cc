// The values at which numerical code commonly goes wrong.
#include <cfenv>
#include <cstring>

#include "runtime/support.h"
#include "tests/support/generated.h"
#include "tests/support/op_table.h"

namespace cinter::test {
namespace {

using enum DType;

/// With the pattern passes and without.
std::vector<Model> both_ways(const Program& program) {
  Options plain = options();
  plain.passes.emplace();
  return {compile(program, options()), compile(program, plain)};
}

/// The work must be large enough to be shared.
Tensors run_on(const Model& model, const Tensors& inputs, int threads) {
  Context context(model);
  context.set_threads(threads);
  Tensors outputs;
  const auto run = [&] { context.run(inputs, outputs); };
  if (threads == 1) {
    run();
  } else {
    EXPECT_TRUE(gets_a_team_of(2, run));
  }
  return outputs;
}

struct Points {
  Activation activation;
  Reals inputs, expected;
  Tolerance tolerance = {1e-38, 1e-6};
};

/// Checks each activation on constants, and as the tail of a layer that puts each input in every
/// lane and on every thread.
void check_everywhere(const std::vector<Points>& table) {
  constexpr int64_t kColumns = 17, kRepeats = 2000;
  NetBuilder b;
  std::vector<std::pair<std::string, Value>> outputs;
  Tensors inputs;
  for (size_t n = 0; n < table.size(); ++n) {
    const Tensor points = floats({std::ssize(table[n].inputs), 1}, table[n].inputs);
    const std::string name = std::to_string(n);
    std::vector<float> repeated;
    for (int64_t k = 0; k < kRepeats; ++k) append(repeated, points.values<float>());
    inputs[name] = Tensor::from({std::ssize(repeated), 1}, repeated);
    const Value layer = b.fc(b.create_input(f32, {-1, 1}, name),
                             b.constant(floats({1, kColumns}, Reals(kColumns, 1))));
    outputs.emplace_back(name, b.activation(layer, table[n].activation));
    outputs.emplace_back(name + " folded", b.activation(b.constant(points), table[n].activation));
  }
  for (const Model& model : both_ways(b.build(outputs))) {
    const Tensors got = run_on(model, inputs, 3);
    for (size_t n = 0; n < table.size(); ++n) {
      const auto& [activation, points, expected, tolerance] = table[n];
      SCOPED_TRACE(fmt::format("{} of {}", activation.name(), join(points)));
      const auto [absolute, relative] = tolerance;
      EXPECT_TRUE(close(got.at(fmt::format("{} folded", n)), expected, absolute, relative));
      Reals rows;
      for (const double value : expected) append(rows, Reals(kColumns, value));
      const std::span all = got.at(std::to_string(n)).values<float>();
      EXPECT_TRUE(close(floats({std::ssize(rows)}, {all.begin(), all.begin() + std::ssize(rows)}),
                        rows, absolute, relative));
      const std::span later = all.subspan(rows.size());
      EXPECT_EQ(std::memcmp(all.data(), later.data(), later.size_bytes()), 0);
    }
  }
}

TEST(NumericsConformance, ActivationsSaturateKeepSmallValuesAndPassNan) {
  using A = Activation;
  const Reals far = {50, 100, 1e30, INFINITY, -20, -100, NAN};
  check_everywhere({
      {A::softplus(), far, {50, 100, 1e30, INFINITY, 2.061154e-9, 0, NAN}},
      {A::mish(), far, {50, 100, 1e30, INFINITY, -4.122307e-8, 0, NAN}},
      {A::tanh(), {100, -100, 1e-6, NAN}, {1, -1, 1e-6, NAN}},
      {A::sigmoid(), {100, -100, NAN}, {1, 0, NAN}},
      {A::gelu(true), {10.5, 15, -13.25, 1, NAN}, {10.5, 15, 0, 0.841192, NAN}},
      {A::gelu(), {10.5, -15, 1, NAN}, {10.5, 0, 0.841345, NAN}},
      {A::relu(), {-INFINITY, INFINITY, 1e-40, NAN}, {0, INFINITY, 1e-40F, NAN}, {0, 0}},
      {A::relu6(), {7, NAN}, {6, NAN}},
      {A::clip(-1, 1), {-7, NAN}, {-1, NAN}},
      {A::leaky_relu(0.5), {-4, NAN}, {-2, NAN}},
      {A::hard_sigmoid(), {9, NAN}, {1, NAN}},
      {A::hard_swish(), {9, -9, NAN}, {9, 0, NAN}},
      {A::swish(), {100, -100, NAN}, {100, 0, NAN}},
  });
}

TEST(NumericsConformance, SoftplusIsNeverNegative) {
  NetBuilder b;
  const Value y = b.reduce_min(b.softplus(b.create_input(f32, {"n"}, "x")));
  const Tensors x = {{"x", Random().uniform({10'000}, -120, 0)}};
  EXPECT_GE(compile(b.build({{"y", y}}), options()).run(x).at("y").at(0).real(), 0);
}

TEST(NumericsConformance, NanWinsAMaximumAndAMinimumFromAnyLane) {
  constexpr int64_t kSize = 35;
  // The last row and column have none.
  const Tensor x = tabulate(f32, {kSize, kSize}, [](const Ints& i) {
    return i[0] == i[1] && i[0] < kSize - 1 ? NAN : 1.0;
  });
  const Tensor lines =
      tabulate(f32, {kSize}, [](const Ints& i) { return i[0] < kSize - 1 ? NAN : 1.0; });
  const Tensor ones = floats(x.shape(), Reals(x.size(), 1)), nan = floats({}, {NAN});
  const Tensor few = floats({3}, {1, NAN, 2});
  check({
      {"of two",
       {x, ones},
       OP(b.max(in[0], in[1]), b.max(in[1], in[0]), b.min(in[0], in[1]), b.min(in[1], in[0])),
       {x, x, x, x}},
      {"along an axis",
       {x},
       OP(b.reduce_max(in[0], {0}), b.reduce_max(in[0], {1}), b.reduce_min(in[0], {0}),
          b.reduce_min(in[0], {1})),
       {lines, lines, lines, lines}},
      {"of all", {few}, OP(b.reduce_max(in[0]), b.reduce_max(b.constant(few))), {nan, nan}},
  });
}

TEST(NumericsConformance, UnusedLanesHaveNoEffect) {
  NetBuilder b;
  const Value x = b.create_input(f32, {"n"}, "x");
  const Model open = compile(b.build({{"max", b.reduce_max(b.scale(x, 1, -5))},
                                      {"min", b.reduce_min(b.scale(x, 1, 5))},
                                      {"sum", b.reduce_sum(b.exp(x))},
                                      {"product", b.reduce_prod(b.exp(x))}}),
                             options());
  std::vector<OpCase> fixed;
  for (const int64_t n : {1, 13, 15, 16, 17, 33}) {
    const Tensors expected = {{"max", floats({}, {-5})},
                              {"min", floats({}, {5})},
                              {"sum", floats({}, {static_cast<double>(n)})},
                              {"product", floats({}, {1})}};
    for (const auto& [name, got] : open.run({{"x", Tensor(f32, {n})}}))
      EXPECT_TRUE(close(got, expected.at(name), 0, 0)) << name << " of " << n;
    fixed.push_back({"reductions",
                     {Tensor(f32, {n})},
                     OP(b.reduce_max(b.scale(in[0], 1, -5)), b.reduce_min(b.scale(in[0], 1, 5)),
                        b.reduce_sum(b.exp(in[0]))),
                     {expected.at("max"), expected.at("min"), expected.at("sum")}});
  }
  const Tensor ones = floats({1, 17}, Reals(17, 1));
  fixed.push_back({"an update in place",
                   {Tensor(f32, {1, 17}), ones, Tensor(i64, {1})},
                   OP(b.scatter_add(b.abs(in[0]), in[1], in[2])),
                   {ones}});
  check(fixed);
}

// A running float32 sum of ones stops at 2^24, and a bfloat16 one at 256.
TEST(NumericsConformance, LongSumsDoNotStall) {
  constexpr int64_t kCount = 1 << 25;
  NetBuilder b;
  const Value x = b.create_input(f32, {"n"}, "x"), column = b.reshape(x, {-1, 1});
  const Value narrow = b.reduce_sum(b.create_input(bf16, {1024}, "narrow"));
  const Program program =
      b.build({{"mean", b.reduce_mean(x)},
               {"columns", b.reduce_mean(b.broadcast_to(column, {x.dim(0), 16}), {0})},
               {"two axes", b.reduce_mean(b.reduce_mean(b.reshape(x, {2, 1, -1}), {0, 2}))},
               {"product", b.scale(b.matmul(column, column, true), 1.0 / kCount)},
               {"narrow", b.scale(b.cast(narrow, f32), 1.0 / 1024)}});
  Tensors inputs = {{"x", Tensor(f32, {kCount})},
                    {"narrow", floats({1024}, Reals(1024, 1)).cast(bf16)}};
  std::ranges::fill(inputs["x"].values<float>(), 1);
  for (const auto& [name, got] : compile(program, options()).run(inputs))
    EXPECT_TRUE(close(got, Reals(got.size(), 1), 0, 0)) << name;
}

TEST(NumericsConformance, IntegerDivisionNeverTraps) {
  std::vector<OpCase> table;
  for (const auto& [dtype, smallest] :
       {std::pair<DType, int64_t>(i32, INT32_MIN), {i64, INT64_MIN}, {i8, INT8_MIN}}) {
    const auto all = [&, dtype = dtype](int64_t value) {
      return Tensor::from({17}, Ints(17, value)).cast(dtype);
    };
    const Tensor x = all(smallest), y = all(-1);
    const auto divisions = [](NetBuilder& b, const Value& p, const Value& q) {
      return Values{b.divide(p, q), b.floor_divide(p, q), b.mod(p, q)};
    };
    const std::vector expected = {x, x, all(0)};
    table.push_back({"inputs", {x, y}, OP(divisions(b, in[0], in[1])), expected});
    table.push_back({"by a number",
                     {x},
                     OP(divisions(b, in[0], b.fill_constant({}, -1, in[0].dtype()))),
                     expected});
    table.push_back({"folded", {}, OP(divisions(b, b.constant(x), b.constant(y))), expected});
  }
  check(table);

  NetBuilder b;
  const Value x = b.create_input(i32, {2}, "x"), zero = b.fill_constant({2}, 0, i32);
  const Value some = b.constant(Tensor::from({2}, std::vector{5, 0}));
  for (const Value& y :
       {b.divide(x, zero), b.mod(x, some), b.divide(zero, zero), b.floor_divide(some, some)}) {
    EXPECT_THAT([&] { compile(b.build({{"y", y}}), options()).run({{"x", Tensor(i32, {2})}}); },
                throws("division by zero"));
  }
}

TEST(NumericsConformance, DenormalsAreKeptOnEveryThreadAndTheCallersModeStays) {
  constexpr int64_t kRows = 1 << 16;
  NetBuilder b;
  const Value y =
      b.fc(b.create_input(f32, {"rows", 2}, "x"), b.constant(floats({2, 16}, Reals(32, 0x1p-133))));
  const Model model = compile(b.build({{"y", y}}), options());
  const Tensors inputs = {{"x", floats({kRows, 2}, Reals(2 * kRows, 1))}};
  std::fesetround(FE_UPWARD);
  const Tensor got = run_on(model, inputs, 1).at("y");
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(mode, FE_UPWARD);
  for (const Tensor& each : {got, run_on(model, inputs, 3).at("y")})
    EXPECT_EQ(std::ranges::count(each.values<float>(), 0x1p-132F), each.size());
}

}  // namespace
}  // namespace cinter::test
