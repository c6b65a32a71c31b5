// Operators that users write as tensor expressions.
#include <cmath>

#include "cinter/custom_op.h"
#include "frontend/cache/key.h"
#include "runtime/support.h"
#include "tests/support/op_table.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using enum DType;
using lang::Axis, lang::Buffer, lang::Expr, lang::Function, lang::Schedule;
using Buffers = std::vector<Buffer>;
using Names = std::vector<std::string>;

/// The mean of each element and its left neighbour, which is 0 at the edge.
CustomOp smooth(int64_t piece = 0) {
  return {"smooth", [=](Function& f, const Buffers& in) {
            const Axis i("i", in[0].shape()[0]), j("j", in[0].shape()[1]);
            const Expr left = select(Expr(j) > 0, in[0](i, j - 1), 0);
            const Buffer y = f.compute("y", {i, j}, (left + in[0](i, j)) / 2);
            Schedule s(f, {y});
            if (piece != 0) s.vectorize(y, s.split(y, j, piece).second);
            return s;
          }};
}

Tensor smoothed(const Tensor& x) {
  return tabulate(x.dtype(), x.shape(), [&](const Ints& i) {
    return (at(x, i) + (i[1] > 0 ? at(x, {i[0], i[1] - 1}) : 0)) / 2;
  });
}

/// Each row over its length, and those lengths.
CustomOp normalise(bool is_scheduled) {
  return {"normalise", [=](Function& f, const Buffers& in) {
            const Buffer& x = in[0];
            const Axis i("i", x.shape()[0]), j("j", x.shape()[1]), k("k", x.shape()[1]);
            const Buffer length = f.compute("length", {i}, sqrt(sum({k}, x(i, k) * x(i, k))));
            const Buffer y = f.compute("y", {i, j}, x(i, j) / length(i));
            Schedule s(f, {y, length});
            if (!is_scheduled) return s;
            s.vectorize(length, k);
            s.parallel(y, i);
            return s;
          }};
}

CustomOp product(bool is_scheduled) {
  return {"product", [=](Function& f, const Buffers& in) {
            const Axis i("i", in[0].shape()[0]), j("j", in[1].shape()[1]), k("k", in[1].shape()[0]);
            const Buffer y = f.compute("y", {i, j}, sum({k}, in[0](i, k) * in[1](k, j)));
            Schedule s(f, {y});
            if (!is_scheduled) return s;
            const auto [rows, columns, tiers, lanes] = s.tile(y, i, j, 4, 16);
            s.tensorize(y, tiers, lanes);
            s.parallel(y, rows);
            return s;
          }};
}

/// `x[2 * ids[i] + 1]`.
CustomOp odd_entry(bool is_scheduled) {
  return {"odd_entry", [=](Function& f, const Buffers& in) {
            const Axis i("i", in[1].shape()[0]);
            const Buffer y = f.compute("y", {i}, in[0](2 * checked_index(in[1](i), 99) + 1));
            Schedule s(f, {y});
            if (is_scheduled) s.split(y, i, 2);
            return s;
          }};
}

size_t count_steps(const Program& program) {
  const std::string summary = explain(program);
  return std::stoul(summary.substr(summary.find(", in ") + 5));
}

TEST(CustomOpConformance, GivesTheSameWithAndWithoutItsSchedule) {
  Random random;
  const Tensor x = random.normal({7, 21}), w = random.normal({21, 35});
  const Tensor lengths = tabulate(f32, {7}, [&](const Ints& i) {
    double squares = 0;
    for (int64_t k = 0; k < 21; ++k) squares += std::pow(at(x, {i[0], k}), 2);
    return std::sqrt(squares);
  });
  const Tensor units =
      tabulate(f32, x.shape(), [&](const Ints& i) { return at(x, i) / at(lengths, {i[0]}); });
  std::vector<OpCase> table;
  for (const bool own : {false, true}) {
    const CustomOp means = smooth(own ? 8 : 0);
    append(table,
           std::vector<OpCase>{
               {"smooth", {x}, OP(b.custom(means, in)), {smoothed(x)}},
               {"twice", {x}, OP(b.custom(means, b.custom(means, in))), {smoothed(smoothed(x))}},
               {"of constants", {}, OP(b.custom(means, {b.constant(x)})), {smoothed(x)}},
               {"normalise", {x}, OP(b.custom(normalise(own), in)), {units, lengths}},
               {"product",
                {x, w},
                OP(b.custom(product(own), in)),
                {reference_product(x, w).cast(f32)},
                {1e-5}},
               {"odd_entry",
                {floats({6}, {0, 1, 2, 3, 4, 5}), Tensor::from({3}, Ints{2, 0, 1})},
                OP(b.custom(odd_entry(own), in)),
                {floats({3}, {5, 1, 3})}}});
  }
  check(table);
}

TEST(CustomOpConformance, HasAGradient) {
  Random random;
  const Tensor x = random.normal({3, 5}, 1, f64), w = random.normal({5, 2}, 1, f64);
  check_gradients({{"smooth", {x}, OP(b.custom(smooth(4), in))},
                   {"normalise", {x}, OP(b.custom(normalise(true), in)[0])},
                   {"product", {x, w}, OP(b.custom(product(false), in))}});
}

TEST(CustomOps, FuseWithTheirNeighbours) {
  Random random;
  const Tensor x = random.normal({21, 9}), w = random.normal({21, 35}), bias = random.normal({35});
  const Tensor rows = tabulate(f32, {9, 21}, [&](const Ints& i) { return at(x, {i[1], i[0]}); });
  Reals expected = reals_of(reference_product(rows, w, bias));
  for (double& each : expected) each = std::tanh(each);
  for (const bool is_scheduled : {false, true}) {
    NetBuilder b;
    const Value turned = b.transpose(b.create_input(f32, {21, "n"}, "x"), {1, 0});
    const Value sums = b.custom(product(is_scheduled), {turned, b.constant(w)})[0];
    const Program program = b.build({{"y", b.tanh(b.add(sums, b.constant(bias)))}});
    const Model model = compile(program);
    EXPECT_EQ(model.ops(), (Names{"transpose", "product", "add", "tanh"}));
    EXPECT_EQ(count_steps(program), 1);
    EXPECT_TRUE(close(model.run({{"x", x}}).at("y"), expected));
    EXPECT_EQ(explain(program, {}, "loops").find(".packed") == std::string::npos, is_scheduled);
  }
}

TEST(CustomOps, OwnLoopsComputeOnlyWhatTheyNeedOnce) {
  const CustomOp negate{"negate", [](Function& f, const Buffers& in) {
                          const Axis i("i", in[0].shape()[0]), j("j", in[0].shape()[1]);
                          const Buffer y = f.compute("y", {i, j}, -in[0](i, j));
                          Schedule s(f, {y});
                          s.reorder(y, {j, i});
                          return s;
                        }};
  NetBuilder b;
  const Value x = b.abs(b.create_input(f32, {2, 2}, "x")), y = b.custom(negate, {x})[0];
  const auto gives = [&](const Value& result, size_t steps, const Reals& expected) {
    const Program program = b.build({{"y", result}});
    EXPECT_EQ(count_steps(program), steps);
    EXPECT_TRUE(
        close(compile(program).run({{"x", floats({2, 2}, {1, -2, 3, -4})}}).at("y"), expected));
  };
  gives(b.scale(y, 2), 1, {-2, -4, -6, -8});
  gives(b.add(y, b.transpose(y, {1, 0})), 2, {-2, -5, -5, -8});
  gives(b.custom(smooth(2), {x})[0], 2, {0.5, 1.5, 1.5, 3.5});
}

TEST(CustomOps, WorkInStepsLoopsAndStreams) {
  const Tensor x = floats({2, 2}, {4, 8, -4, 0});
  const CustomOp op = smooth(2);
  NetBuilder b;
  const Value in = b.create_input(f32, {"rows", 2}, "x"), once = b.custom(op, {in})[0];
  const auto step = [&](const Values& rows, const Values& states) -> NetBuilder::StepResults {
    return {b.custom(op, {b.add(rows[0], states[0])}), {}};
  };
  const auto is_large = [&](const Values& v) {
    return b.greater_than(b.reduce_max(v[0]), b.fill_constant({}, 4, f32));
  };
  const Value picked = b.gather(in, b.reshape(b.nonzero(b.reduce_min(b.relu(in), {1})), {-1}));
  const Tensors got =
      compile(
          b.build({{"scan", b.scan({in}, {b.fill_constant({1, 2}, 0, f32)}, step).states[0]},
                   {"loop", b.while_loop(is_large, [&](const Values& v) { return b.custom(op, v); },
                                         {in})[0]},
                   {"picked", b.custom(op, {picked})[0]}}))
          .run({{"x", x}});
  EXPECT_TRUE(close(got.at("scan"), Reals{-1, 2}));
  EXPECT_TRUE(close(got.at("loop"), smoothed(smoothed(x))));
  EXPECT_TRUE(close(got.at("picked"), Reals{2, 6}));

  Streams streams(compile(b.build({{"y", once}})), 2, {});
  EXPECT_TRUE(close(streams.run({{"x", x.reshaped({2, 1, 2})}}).at("y"), reals_of(smoothed(x))));
}

TEST(CustomOps, LeaveTheirNeighboursFreeToUseLowerPrecisions) {
  Random random;
  const Tensor x = random.normal({3, 64}), w = random.weight({64, 32});
  NetBuilder b;
  const Value y = b.custom(smooth(8), {b.matmul(input_like(b, x, "x"), b.constant(w))})[0];
  for (const Precision precision : {Precision::bf16, Precision::int8}) {
    const Model model = compile(b.build({{"y", y}}), {.precision = precision});
    EXPECT_TRUE(close(model.run({{"x", x}}).at("y"), smoothed(reference_product(x, w)), 0.05));
  }
}

TEST(CustomOps, AnotherScheduleIsAnotherEntryOfTheCache) {
  const auto key = [](int64_t piece) {
    NetBuilder b;
    const Value y = b.custom(smooth(piece), {b.create_input(f32, {2, 32}, "x")})[0];
    return cache::key_of(b.build({{"y", y}}).source(), {});
  };
  EXPECT_EQ(key(8), key(8));
  EXPECT_NE(key(8), key(16));
  EXPECT_NE(key(8), key(0));
}

TEST(CustomOps, SayWhatIsWrong) {
  NetBuilder b;
  const Value x = b.create_input(f32, {4}, "x");
  const auto using_op =
      [&](const std::function<Buffer(Function&, const Buffer&, const Axis&)>& define) {
        return [&b, x, define] {
          b.custom({"mine",
                    [&](Function& f, const Buffers& in) {
                      return Schedule(f, {define(f, in[0], Axis("i", 4))});
                    }},
                   {x});
        };
      };
  EXPECT_THAT([&] { b.custom({}, {x}); }, throws<ShapeError>("a name and a definition"));
  EXPECT_THAT([&] { b.custom(smooth(), {Value()}); }, throws<ShapeError>("smooth: operand 0"));
  EXPECT_THAT(using_op([](Function& f, const Buffer&, const Axis& i) {
                return f.compute("y", {i}, f.input("more", f32, {4})(i));
              }),
              throws<ShapeError>("no more inputs"));
  EXPECT_THAT(using_op([](Function& f, const Buffer& in, const Axis& i) {
                const Axis k("k", i + 1);
                return f.compute("y", {i}, sum({k}, in(k)));
              }),
              throws<UnsupportedError>("mask its terms"));
  EXPECT_THAT(using_op([](Function& f, const Buffer& in, const Axis& i) {
                return f.scan(i, lang::Direction::forward, [&](lang::Step& step) {
                  const Buffer total = step.state("total", {}, 0.0F);
                  return step.update(total, {}, total() + in(step.position()));
                });
              }),
              throws<UnsupportedError>("cannot hold a scan"));
  const Value ids = b.create_input(i64, {1}, "ids");
  for (const bool is_scheduled : {false, true}) {
    const Model model = compile(b.build({{"y", b.custom(odd_entry(is_scheduled), {x, ids})[0]}}));
    EXPECT_THAT([&] { model.run({{"x", Tensor(f32, {4})}, {"ids", Tensor::from({1}, Ints{2})}}); },
                throws<InputError>("is 5, outside [0, 4)"));
  }
}

}  // namespace
}  // namespace cinter::test
