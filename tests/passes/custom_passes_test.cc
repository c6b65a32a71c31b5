#include "frontend/cache/key.h"
#include "tests/support/op_table.h"
#include "tests/support/paddle_writer.h"

namespace cinter::test {
namespace {

using enum DType;
using Names = std::vector<std::string>;
using testing::HasSubstr;

/// leaky_relu(-x) with a slope of -1 -> abs(x).
Rewrite fold_into_abs(const Value& root, Matcher& graph) {
  const auto outer = graph.match(root, "leaky_relu");
  const auto inner = outer ? graph.match(outer->at(0), "neg") : std::nullopt;
  if (!outer || !inner) return NoMatch{};
  NetBuilder& b = graph.builder();
  if (!graph.does_the_same(root, b.leaky_relu(outer->at(0), -1))) return Declined{"another slope"};
  if (!graph.has_one_reader(outer->at(0))) return Declined{"it is read again"};
  return b.abs(inner->at(0));
}

const CustomPass kToAbs{"to_abs", 3, fold_into_abs};

Program leaky(double slope, bool is_read_again = false) {
  NetBuilder b;
  const Value negative = b.negative(b.create_input(f32, {"n"}, "x"));
  return b.build({{"y", b.leaky_relu(negative, slope)},
                  {"z", is_read_again ? negative : b.fill_constant({}, 0)}});
}

Options with(const CustomPass& pass) { return {.custom_passes = {pass}}; }

TEST(CustomPasses, FireAndSaySo) {
  const Model model = compile(leaky(-1), with(kToAbs));
  EXPECT_EQ(model.ops(), Names{"abs"});
  EXPECT_TRUE(close(model.run({{"x", floats({2}, {-2, 3})}}).at("y"), Reals{2, 3}));
  EXPECT_THAT(explain(leaky(-1), with(kToAbs)),
              HasSubstr("to_abs (version 3) fired at leaky_relu"));
}

TEST(CustomPasses, Decline) {
  EXPECT_THAT(explain(leaky(0.5), with(kToAbs)),
              HasSubstr("declined at leaky_relu: another slope"));
  EXPECT_THAT(explain(leaky(-1, true), with(kToAbs)), HasSubstr("it is read again"));
}

TEST(CustomPasses, AreSelectedByName) {
  Options options = with(kToAbs);
  options.passes = Names{"fc_fuse_pass"};
  EXPECT_EQ(compile(leaky(-1), options).ops(), (Names{"negative", "leaky_relu"}));
  options.passes = Names{"to_abs"};
  EXPECT_EQ(compile(leaky(-1), options).ops(), Names{"abs"});
  options.custom_passes.push_back(kToAbs);
  EXPECT_THAT([&] { compile(leaky(-1), options); }, throws<InputError>("already a pass named"));
}

TEST(CustomPasses, SeeConstantsAndRespectAFilesVersions) {
  const auto drop_ones = [](const Value& root, Matcher& graph) -> Rewrite {
    const auto factors = graph.match(root, "mul");
    const auto constant = factors ? graph.constant(factors->at(1)) : std::nullopt;
    if (!factors || !constant || graph.number(factors->at(1))) return NoMatch{};
    return close(*constant, Reals(4, 1)) ? Rewrite(factors->at(0)) : NoMatch{};
  };
  PaddleWriter model;
  model.input("x", f32, {2, 2})
      .parameter("ones", floats({2}, {1, 1}))
      .op("elementwise_mul", {{"X", {"x"}}, {"Y", {"ones"}}}, {{"Out", {"y"}}})
      .output("y");
  const Options options = with({"drop_ones", 1, drop_ones, {{"elementwise_mul", 1}}});
  EXPECT_THAT(explain(model.read(), options), HasSubstr("fired"));
  EXPECT_THAT(explain(model.op_version("elementwise_mul", 2).read(), options),
              HasSubstr("the model has version 2 of elementwise_mul"));
}

TEST(CustomPasses, TheCacheTellsTheirVersionsApart) {
  const auto key = [](const Options& options) {
    return cache::key_of(leaky(-1).source(), options);
  };
  EXPECT_EQ(key(with(kToAbs)), key(with(kToAbs)));
  EXPECT_NE(key(with(kToAbs)), key({}));
  EXPECT_NE(key(with(kToAbs)), key(with({"to_abs", 4, fold_into_abs})));
}

TEST(CustomPasses, ABadReplacementIsAnErrorThatNamesThePass) {
  const auto replacing_by = [](const std::function<Value(NetBuilder&, const Value&)>& make) {
    const auto pattern = [make](const Value& root, Matcher& graph) -> Rewrite {
      return graph.match(root, "neg") ? Rewrite(make(graph.builder(), root)) : NoMatch{};
    };
    return [pattern] { explain(leaky(-1), with({"bad", 1, pattern})); };
  };
  EXPECT_THAT(replacing_by([](NetBuilder& b, const Value& x) { return b.cast(x, i32); }),
              throws<ShapeError>("bad (version 1): it replaces float32[n] by int32[n]"));
  EXPECT_THAT(replacing_by([](NetBuilder&, const Value&) { return Value(); }),
              throws<ShapeError>("has no value"));
  EXPECT_THAT(replacing_by([](NetBuilder& b, const Value& x) {
                return b.create_input(f32, x.shape(), "more");
              }),
              throws<UnsupportedError>("adds an input"));
  EXPECT_THAT([] { explain(leaky(-1), with({"empty", 1, nullptr})); },
              throws<InputError>("a name and a pattern"));
}

}  // namespace
}  // namespace cinter::test
