// Small cases of the faults that random graphs have found in loops, branches and computed sizes.
#include "frontend/compile/source.h"
#include "hlir/control/control.h"
#include "hlir/ops/decoding.h"
#include "hlir/tracing/computed_sizes.h"
#include "hlir/tracing/known_values.h"
#include "tests/support/generated.h"

namespace cinter::test {
namespace {

/// Of one int64 scalar, for what NetBuilder cannot say.
Model model_of(const std::function<Value(const Value& n)>& function) {
  const auto trace = [function] {
    const Value n = hlir::Trace::current().input("n", {DType::i64, {}});
    return std::vector<hlir::Output>{{"y", function(n)}};
  };
  const frontend::Source source{"model", {{"n", DType::i64, {}}}, {"y"}, trace, false};
  return compile(Program(std::make_shared<frontend::Source>(source)), options());
}

Tensor result_for(const Model& model, int64_t n) {
  return model.run({{"n", Tensor::scalar(n)}}).at("y");
}

/// Adds `x[at]` up `trips` times.
Program repeated_lookup(const std::function<Value(NetBuilder&)>& make_position) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {2}, "x");
  const Value trips = hlir::size_value(net.create_input(DType::f32, {"trips"}, "steps").dim(0));
  const Value at = make_position(net);
  const Value one = net.fill_constant({1}, int64_t{1});
  const Values last =
      net.while_loop([&](const Values& now) { return net.less_than(now[0], trips); },
                     [&](const Values& now) {
                       return Values{net.add(now[0], one), net.add(now[1], net.gather(x, at))};
                     },
                     {net.fill_constant({1}, int64_t{0}), net.fill_constant({1}, 0.0F)});
  return net.build({{"y", last[1]}});
}

TEST(ControlRegressions, AComputedSizeMayFollowFromTheLengthOfTheBestPaths) {
  const Model model = model_of([](const Value& n) {
    const Value paths =
        hlir::viterbi_decode(hlir::zeros({1, 5, 2}, DType::f32), hlir::zeros({2, 2}, DType::f32),
                             hlir::reshape(n, {1}), false)
            .tags;
    return hlir::iota({hlir::named_size(paths.dim(1) + hlir::element_of(n, 0))});
  });
  EXPECT_EQ(result_for(model, 3).shape(), Ints{6});
}

TEST(ControlRegressions, ALoopThatDoesNotRunChecksNothing) {
  const Model model = compile(
      repeated_lookup([](NetBuilder& net) { return net.create_input(DType::i64, {1}, "at"); }),
      options());
  const auto run = [&](int64_t trips, int64_t at) {
    return model
        .run({{"x", floats({2}, {3, 5})},
              {"steps", Tensor(DType::f32, {trips})},
              {"at", Tensor::from<int64_t>({1}, {at})}})
        .at("y");
  };
  EXPECT_TRUE(close(run(0, 7), Reals{0}));
  EXPECT_TRUE(close(run(3, 1), Reals{15}));
  EXPECT_THAT([&] { run(1, 7); }, throws<InputError>("index 7 is outside"));
}

TEST(ControlRegressions, ACheckThatConstantsPassLeavesALoopAScan) {
  const Program program =
      repeated_lookup([](NetBuilder& net) { return net.fill_constant({1}, int64_t{1}); });
  EXPECT_THAT(steps_of(program), testing::Contains(is_scan()));
}

TEST(ControlRegressions, ALoopReadsAnOptionalThatStartsWithoutAValue) {
  using namespace hlir;
  const auto or_one = [](const Value& optional) {
    return branch(
        has_value(optional), [&] { return Values{held_value(optional)}; },
        [] { return Values{size_value(1)}; }, Refusals::thrown)[0];
  };
  const auto doubled = [&](const Dim&, const Values& now) {
    return Iteration{{}, {or_one(now[0]) * 2}};
  };
  const Model model = model_of([&](const Value& n) {
    return or_one(loop({{}, {none()}}, computed_sizes(n)[0], doubled)[0]);
  });
  EXPECT_TRUE(close(result_for(model, 0), Reals{1}));
  EXPECT_TRUE(close(result_for(model, 3), Reals{8}));
}

TEST(ControlRegressions, AComputedSizeBesideASizeOf0InAReshape) {
  using namespace hlir;
  const Model model = model_of([](const Value& n) {
    const Value empty = zeros({0}, DType::f32);
    return reshape(empty, resolve_reshape(empty, {computed_indices(n)[0], 0}, false));
  });
  EXPECT_EQ(result_for(model, 3).shape(), (Ints{3, 0}));
  EXPECT_THAT([&] { result_for(model, -1); }, throws<InputError>("-1 is ambiguous"));
}

}  // namespace
}  // namespace cinter::test
