// Small cases of the faults that random graphs and random schedules have found.
#include "cinter/lang.h"
#include "frontend/compile/source.h"
#include "hlir/ops/elementwise.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/scan.h"
#include "hlir/ops/shape.h"
#include "tests/support/generated.h"

namespace cinter::test {
namespace {

Tensor result_of(const NetBuilder& net, const Value& y, const Tensors& inputs,
                 const Options& with = options()) {
  return compile(net.build({{"y", y}}), with).run(inputs).at("y");
}

TEST(Regressions, AMeanInsideAVarianceInTheStepOfAScan) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", 2}, "x");
  const auto step = [&](const Values& inputs, const Values& states) {
    const Value total = net.add(states[0], inputs[0]);
    const Value centred = net.subtract(total, net.reduce_mean(total, {1}, true));
    const Value variance = net.reduce_mean(net.multiply(centred, centred), {1}, true);
    return NetBuilder::StepResults{{total}, {net.add(centred, variance)}};
  };
  const Value y = net.scan({x}, {net.fill_constant({1, 2}, 0.0F)}, step).outputs[0];
  EXPECT_TRUE(close(result_of(net, y, {{"x", floats({2, 2}, {1, 3, 0, 4})}}), Reals{0, 2, 6, 12}));
}

TEST(Regressions, ARecurrenceWithNoHiddenUnit) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {2, 0}, "x");
  const Value y = net.gru(x, net.constant(Tensor(DType::f32, {0, 0})));
  const Tensor got = result_of(net, y, {{"x", Tensor(DType::f32, {2, 0})}}, {.gemm = Gemm::onednn});
  EXPECT_EQ(got.shape(), (Ints{2, 0}));
}

TEST(Regressions, AConstantOfASizeThatDataDecides) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {1, 3, 2}, "x"),
              length = net.create_input(DType::i64, {1}, "length");
  const Value tags = net.viterbi_decode(x, net.fill_constant({2, 2}, 0.0F), length, false)[1];
  const Value ones = net.fill_constant(tags.shape(), int64_t{1});
  const Value y = net.concat({net.concat({ones, ones}), tags});
  const Tensors inputs = {{"x", floats({1, 3, 2}, {0, 1, 1, 0, 0, 1})},
                          {"length", Tensor::from<int64_t>({1}, {2})}};
  EXPECT_TRUE(close(result_of(net, y, inputs), Reals{1, 1, 1, 1, 1, 0}));
  EXPECT_TRUE(close(result_of(net, ones, inputs), Reals{1, 1}));
}

TEST(Regressions, KernelsThatDifferOnlyInASizeTheyDoNotUse) {
  NetBuilder net;
  const auto first_of = [&](const Value& x) { return net.slice(x, {1}, {0}, {1}, {}, {1}); };
  const Value a = net.create_input(DType::f32, {1, 3}, "a"),
              b = net.create_input(DType::f32, {1, "n"}, "b");
  const Tensors got = compile(net.build({{"p", first_of(a)}, {"q", first_of(b)}}), options())
                          .run({{"a", floats({1, 3}, {1, 2, 3})}, {"b", floats({1, 2}, {4, 5})}});
  EXPECT_TRUE(close(got.at("p"), Reals{1}));
  EXPECT_TRUE(close(got.at("q"), Reals{4}));
}

TEST(Regressions, KernelsThatDifferOnlyInTheLimitOfASize) {
  NetBuilder net;
  std::vector<std::pair<std::string, Value>> outputs;
  Tensors inputs;
  for (const int64_t steps : {3, 40}) {
    const std::string name = std::to_string(steps);
    const Value length = net.create_input(DType::i64, {1}, name);
    const Value tags = net.viterbi_decode(net.fill_constant({1, steps, 2}, 0.0F),
                                          net.fill_constant({2, 2}, 0.0F), length, false)[1];
    outputs.emplace_back(name, net.scale(tags, 1, 7));
    inputs[name] = Tensor::from<int64_t>({1}, {steps});
  }
  const Tensors got = compile(net.build(outputs), options()).run(inputs);
  EXPECT_TRUE(close(got.at("3"), Reals(3, 7)));
  EXPECT_TRUE(close(got.at("40"), Reals(40, 7)));
}

TEST(Regressions, AProductFromOneDnnThatIsAddedInPlace) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {2, 2}, "x");
  const Value rows = net.constant(Tensor::from<int64_t>({2}, {0, 1}));
  const Value y = net.scatter_add(net.concat({x, x}), net.matmul(x, x), rows);
  const auto steps = steps_of(net.build({{"y", y}}), {.gemm = Gemm::onednn});
  EXPECT_THAT(steps, testing::Contains("oneDNN"));
  EXPECT_THAT(steps.back(), testing::Not(testing::HasSubstr("concat"))) << "it makes a copy";
  EXPECT_TRUE(
      close(result_of(net, y, {{"x", floats({2, 2}, {1, 2, 3, 4})}}, {.gemm = Gemm::onednn}),
            Reals{8, 12, 18, 26, 1, 2, 3, 4}));
}

TEST(Regressions, ARoutineFeedsAScanThatRunsAcrossItsBatch) {
  using namespace hlir;
  constexpr int64_t kSteps = 2, kBatch = 16;
  const auto trace = [] {
    const Value x = Trace::current().input("x", {DType::f32, {kSteps * kBatch, 2}});
    const auto add = [](const StepInputs& step) {
      return StepResults{{step.states[0] + step.inputs[0]}};
    };
    const Value sums = scan(Sequences::dense(kSteps, kBatch), {Direction::forward},
                            {argsort(x, 1, true)}, {zeros({kBatch, 2}, DType::i64)}, add)
                           .states[0];
    return std::vector<Output>{{"y", sums}};
  };
  const Program program(std::make_shared<frontend::Source>(
      frontend::Source{"sums", {{"x", DType::f32, {kSteps * kBatch, 2}}}, {"y"}, trace, false}));
  Reals expected;
  for (int64_t b = 0; b < kBatch; ++b) append(expected, Reals{0, kSteps});
  EXPECT_THAT(steps_of(program), testing::Contains(testing::ContainsRegex("for t in.*lanes of i")));
  const Tensor ties(DType::f32, {kSteps * kBatch, 2});
  EXPECT_TRUE(close(compile(program, options()).run({{"x", ties}}).at("y"), expected));
}

TEST(Regressions, AReductionInsideAnotherOverTheSameAxisIsRefused) {
  using namespace lang;
  Function f("f");
  const Axis i("i", 2), k("k", 2);
  const Buffer x = f.input("x", DType::f32, {2, 2});
  EXPECT_THAT([&] { f.compute("a", {i}, sum({k}, x(i, k) * sum({k}, x(k, i)))); },
              throws<ShapeError>("the axis k appears twice"));
  EXPECT_THAT([&] { f.compute("b", {i}, sum({i}, x(i, 0))); },
              throws<ShapeError>("the axis i appears twice"));
  const Buffer rows = f.compute("rows", {i}, sum({k}, x(i, k)));
  const Buffer y = f.compute("y", {i}, sum({k}, x(i, k) * rows(k)));
  Schedule s(f, {y});
  EXPECT_THAT([&] { s.compute_inline(rows); }, throws<ScheduleError>("give them an axis each"));
  EXPECT_TRUE(close(compile(s).run({{"x", floats({2, 2}, {1, 2, 3, 4})}}).at("y"), Reals{17, 37}));
}

TEST(Regressions, AWindowThatALoopOfOneIterationReads) {
  using namespace lang;
  Function f("f");
  const Axis j("j", 4);
  const Buffer x = f.input("x", DType::f32, {4});
  const Buffer twice = f.compute("twice", {j}, x(j) * 2);
  const Buffer y = f.compute("y", {j}, twice(j / 3));
  Schedule s(f, {y});
  s.compute_at(twice, y, s.split(y, j, 1).first);
  EXPECT_TRUE(
      close(compile(s).run({{"x", floats({4}, {1, -2, 3, -4})}}).at("y"), Reals{2, 2, 2, -4}));
}

TEST(Regressions, AnEmptyResultWhoseLoopsAreFusedIsNotTouched) {
  using namespace lang;
  for (const bool with_reduction : {false, true}) {
    Function f("f");
    const Axis i("i", 0), j("j", "n"), k("k", "n");
    const Buffer x = f.input("x", DType::f32, {0, "n"}), w = f.input("w", DType::f32, {"n", "n"});
    const Buffer y = f.reduce("y", {i, j}, Combine::sum, {k}, x(i, k) * w(k, j));
    Schedule s(f, {y});
    const Axis points = s.fuse(y, i, j);
    if (with_reduction) s.fuse(y, points, k);
    if (!with_reduction) s.split(y, k, 2);
    EXPECT_THAT(s.str(), testing::Not(testing::ContainsRegex(R"(y(\.flat)?\[)")));
  }
}

TEST(Regressions, AnExtentThatNamesALoopWhichIslLeavesOut) {
  using namespace lang;
  Function f("f");
  const Axis i("i", 1), k("k", "n");
  const Buffer x = f.input("x", DType::f32, {"n"});
  const Buffer y = f.reduce("y", {i}, Combine::sum, {k}, x(k));
  Schedule s(f, {y});
  const Buffer partial = s.rfactor(y, k, 4);
  const std::vector<Axis> loops = s.loops(partial);
  s.tile(partial, loops[1], loops[2], 4, 3);
  s.split(partial, s.split(partial, loops[0], 1).second, 3);
  EXPECT_TRUE(
      close(compile(s).run({{"x", floats({6}, {1, -2, 4, -8, 16, -32})}}).at("y"), Reals{-21}));
}

TEST(Regressions, AShortTileWhoseOnlyReductionIsInASubscript) {
  using namespace lang;
  Function f("f");
  const Axis i("i", 5), j("j", 8), k("k", 2);
  const Buffer ids = f.input("ids", DType::i64, {2}), x = f.input("x", DType::f32, {3, 8});
  const Index row = checked_index(reduce(Combine::min, {k}, ids(k)), 3);
  const Buffer y = f.compute("y", {i, j}, x(row, j) + cast(i, DType::f32));
  Schedule s(f, {y});
  s.tensorize(y, s.split(y, i, 4).second, j);
  Tensor memory(DType::f32, {8, 8});
  Tensors outputs = {{"y", Tensor::view(DType::f32, {5, 8}, memory.data())}};
  compile(s).run({{"ids", Tensor::from({2}, Ints{2, 1})}, {"x", Tensor(DType::f32, {3, 8})}},
                 outputs);
  Reals expected(64);
  for (int n = 0; n < 5; ++n) std::fill_n(expected.begin() + 8L * n, 8, n);
  EXPECT_TRUE(close(memory, expected));
}

}  // namespace
}  // namespace cinter::test
