#include "cinter/lang.h"

#include "frontend/compile/pipeline.h"
#include "hlir/lowering/scan.h"
#include "lang/commands/definitions.h"
#include "lang/index/tabulate.h"
#include "lang/isl/dependences.h"
#include "tests/support/generated.h"
#include "tests/support/reference.h"

namespace cinter::lang {
namespace {

using test::close;
using test::Random;
using test::Reals;
using test::throws;
using testing::HasSubstr;

TEST(Isl, IsTheSystemsAndNotLlvmsCopy) { EXPECT_THAT(isl_version_in_use(), HasSubstr("GMP")); }

TEST(Index, SplittingAndJoiningCancels) {
  const Index width("width");
  const Axis row("row", "rows"), column("column", width);
  const Index position = row * width + column;
  EXPECT_EQ(position / width, row);
  EXPECT_EQ(position % width, column);
  const Axis flat("flat", 60);
  EXPECT_EQ(flat / 12 * 12 + flat % 12 / 4 * 4 + flat % 4, flat);
  EXPECT_EQ(min(flat, 59), flat);
  EXPECT_THAT([] { Index(INT64_MAX) * 2; }, throws<ShapeError>("overflows"));
}

// Builds each expression twice: symbolically, and as plain integers at some points.
TEST(Index, SimplificationKeepsEveryValue) {
  using Pair = std::pair<Index, test::Ints>;
  constexpr int64_t kPoints = 200;
  Random random;
  Grid grid;
  grid.add_axis(Axis("point", kPoints), kPoints);
  std::vector<Pair> leaves;
  const auto add_leaf = [&](const Index& symbol, const std::optional<Index>& limit) {
    const test::Ints limits = grid.tabulate(limit.value_or(1));
    const auto values = transformed(limits, [&](int64_t end) {
      return limit ? random.integer(0, end - 1) : random.integer(symbol == "z" ? 0 : 1, 9);
    });
    grid.add_table(symbol, leaves.emplace_back(symbol, values).second);
  };
  const Index m("m"), n("n");
  for (const Index& size : {m, n, Index("z")}) add_leaf(size, std::nullopt);
  for (const Index& limit : {Index(5), Index(12), m, n, m * n, 2 * m + 1, (n + 2) / 3})
    add_leaf(variable(fmt::format("v{}", leaves.size()), limit), limit);
  const Shape open_factors = {m, n, m * n, 2 * m, m + 1, 2 * m + 1, (n + 2) / 3, min(m, 4)};

  const std::function<Pair(int)> draw = [&](int depth) -> Pair {
    if (depth == 0) {
      const Index number = random.integer(-9, 9);
      if (random.integer(0, 3) == 0) return {number, grid.tabulate(number)};
      return leaves[random.integer(0, std::ssize(leaves) - 1)];
    }
    auto [x, values] = draw(depth - 1);
    const auto [y, others] = draw(static_cast<int>(random.integer(0, depth - 1)));
    const int64_t op = random.integer(0, 6);
    const Index factor = random.integer(0, 1) == 0
                             ? random.integer(1, 12)
                             : open_factors[random.integer(0, std::ssize(open_factors) - 1)];
    const test::Ints factors = grid.tabulate(factor);
    for (size_t at = 0; at < values.size(); ++at) {
      const int64_t u = values[at], v = others[at], f = factors[at], rest = (u % f + f) % f;
      values[at] = std::array{u + v, u - v,          u * f + v,     (u - rest) / f,
                              rest,  std::min(u, v), std::max(u, v)}[op];
    }
    return {op == 0   ? x + y
            : op == 1 ? x - y
            : op == 2 ? x * factor + y
            : op == 3 ? x / factor
            : op == 4 ? x % factor
            : op == 5 ? min(x, y)
                      : max(x, y),
            values};
  };
  for (int round = 0; round < 1500; ++round) {
    const auto [index, values] = draw(2 + round % 3);
    ASSERT_EQ(grid.tabulate(index), values) << index.str();
    ASSERT_GE(std::ranges::min(grid.tabulate(upper_bound(index) - index)), 0) << index.str();
    if (provably_nonnegative(index)) {
      ASSERT_GE(std::ranges::min(values), 0) << index.str();
    }
  }
}

struct Matmul {
  Function f{"matmul"};
  Axis i{"i", "M"}, j{"j", "N"}, k{"k", "K"};
  Buffer a = f.input("A", DType::f32, {"M", "K"});
  Buffer b = f.input("B", DType::f32, {"K", "N"});
  Buffer c = f.reduce("C", {i, j}, Combine::sum, {k}, a(i, k) * b(k, j));
  Schedule s{f, {c}};

  /// `loops` is a regular expression for what the commands must have done.
  void expect_right(const std::string& loops) const {
    EXPECT_THAT(s.str(), testing::ContainsRegex(loops));
    const Model model = compile(s, test::options());
    Random random;
    for (const auto [m, n, inner] : {std::array<int64_t, 3>{1, 1, 1},
                                     {13, 17, 33},
                                     {16, 64, 15},
                                     {2, 3, 0},
                                     {0, 3, 2},
                                     {31, 70, 9}}) {
      const Tensor x = random.normal({m, inner}), y = random.weight({inner, n});
      EXPECT_TRUE(close(model.run({{"A", x}, {"B", y}}).at("C"), test::reference_product(x, y)))
          << s.str();
    }
  }
};

TEST(ScheduleConformance, Unscheduled) { Matmul().expect_right("for i .*for j .*sum\\(k < K"); }

TEST(ScheduleConformance, RegisterTilesInParallel) {
  Matmul m;
  const auto [io, jo, ii, ji] = m.s.tile(m.c, m.i, m.j, 6, 32);
  m.s.tensorize(m.c, ii, ji);
  m.s.parallel(m.c, m.s.fuse(m.c, io, jo));
  m.expect_right("parallel for i.outer.j.outer .*tile 6 [a-z ]+ i.inner from 0, 32 lanes");
}

TEST(ScheduleConformance, BlockedReduction) {
  Matmul m;
  const auto [io, jo, ii, ji] = m.s.tile(m.c, m.i, m.j, 4, 16);
  const auto [ko, ki] = m.s.split(m.c, m.k, 8);
  m.s.reorder(m.c, {ko, io, jo, ki, ii, ji});
  m.s.tensorize(m.c, ii, ji);
  m.s.parallel(m.c, io);
  m.expect_right("for k.outer .*parallel for i.outer .*tile 4 .*sum\\(k.inner");
}

TEST(ScheduleConformance, UnrolledWithTheReductionInLanes) {
  Matmul m;
  m.s.unroll(m.c, m.s.split(m.c, m.i, 3).second);
  m.s.vectorize(m.c, m.k);
  m.expect_right("unrolled for i.inner .*reductions in lanes");
}

TEST(ScheduleConformance, FactoredReduction) {
  Matmul m;
  const Buffer partial = m.s.rfactor(m.c, m.k, 4);
  m.s.parallel(partial, m.s.loops(partial)[0]);
  m.s.vectorize(m.c, m.j);
  m.expect_right("parallel for k.*lanes of j .*sum.*C\\[");
}

TEST(ScheduleConformance, CachesInsideAParallelLoop) {
  Matmul m;
  const Buffer sums = m.s.cache_write(m.c);
  const Buffer panel = m.s.cache_read(sums, m.b);
  const auto [jo, ji] = m.s.split(m.c, m.j, 8);
  m.s.reorder(m.c, {jo, m.i, ji});
  m.s.compute_at(sums, m.c, m.i);
  m.s.compute_at(panel, m.c, jo);
  m.s.vectorize(sums, m.j);
  m.s.parallel(m.c, jo);
  m.expect_right("parallel for j.outer .*= B\\[.*for i .*lanes of j.*sum.*C\\[");
}

TEST(ScheduleConformance, AReductionsLoopMayHoldAnotherStage) {
  Matmul m;
  const Buffer element = m.s.cache_read(m.c, m.a);
  const Axis k = m.s.split(m.c, m.k, 4).second;
  m.s.compute_at(element, m.c, k);
  m.expect_right("for k.inner .*= A\\[.*C\\[");
}

TEST(Function, RefusesToReadAnEmptyBuffer) {
  Function f("pad");
  const Index rows("rows"), n("n");
  const Axis i("i", rows), j("j", n + 1);
  const Buffer x = f.input("x", DType::f32, {rows, n});
  const Buffer y = f.compute("y", {i, j}, select(Expr(j) > 0, x(i, j - 1), 0));
  const Model model = compile(Schedule(f, {y}));
  const auto padded = [&](const Tensor& input) { return model.run({{"x", input}}).at("y"); };
  EXPECT_TRUE(close(padded(test::floats({1, 2}, {3, 4})), Reals{0, 3, 4}));
  EXPECT_TRUE(close(padded(Tensor(DType::f32, {0, 0})), Tensor(DType::f32, {0, 1})));
  EXPECT_THAT([&] { padded(Tensor(DType::f32, {2, 0})); },
              test::throws<InputError>("y reads x, which is empty"));
}

TEST(ScheduleConformance, StencilRecomputesItsWindowOrIsInlined) {
  Function f("blur");
  const Index n("n");
  const Axis i("i", n);
  const Buffer x = f.input("x", DType::f32, {n});
  const Buffer squares = f.compute("squares", {i}, x(i) * x(i));
  const Buffer y = f.compute("y", {i}, squares(i) + select(Expr(i) > 0, squares(i - 1), 0));
  const Tensor input = Random().normal({37});
  Reals expected = test::reals_of(input);
  for (size_t at = expected.size(); at-- > 0;)
    expected[at] = std::pow(expected[at], 2) + (at > 0 ? std::pow(expected[at - 1], 2) : 0);

  Schedule windowed(f, {y}), inlined(f, {y});
  const auto [outer, inner] = windowed.split(y, i, 8);
  windowed.compute_at(squares, y, outer);
  windowed.vectorize(y, inner);
  windowed.parallel(y, outer);
  inlined.compute_inline(squares);
  inlined.vectorize(y, i);
  EXPECT_THAT(windowed.str(), testing::ContainsRegex("parallel for i.outer .*= \\(x\\[.*y\\["));
  EXPECT_THAT(inlined.str(), testing::Not(HasSubstr("squares")));
  for (const Schedule& s : {windowed, inlined}) {
    EXPECT_TRUE(close(compile(s, test::options()).run({{"x", input}}).at("y"), expected))
        << s.str();
  }
}

struct Recurrence {
  Function f{"rnn"};
  Axis t{"t", "T"}, j{"j", 21}, k{"k", 21};
  Buffer x = f.input("x", DType::f32, {"T", 21});
  Buffer w = f.input("w", DType::f32, {21, 21});
  Buffer h = f.scan(t, Direction::reverse, [&](Step& step) {
    const Buffer state = step.state("h", {j}, 0.0F);
    const Buffer product = step.compute("product", {j}, sum({k}, state(k) * w(k, j)));
    return step.update(state, {j}, tanh(product(j) + x(step.position(), j)));
  });
  Schedule s{f, {h}};
};

TEST(ScheduleConformance, ScanSharesEachStepAmongThreads) {
  Recurrence r;
  const auto [outer, inner] = r.s.split(r.h, r.j, 8);
  r.s.vectorize(r.h, inner);
  r.s.parallel(r.h, outer);
  EXPECT_THAT(r.s.str(), testing::ContainsRegex("for t .*parallel for j.outer"));
  Random random;
  const Tensor x = random.normal({6, 21}), w = random.weight({21, 21});
  Reals state(21), expected(x.size());
  for (int64_t t = 6; t-- > 0;) {
    state = test::reals_of(test::reference_product(Tensor::from({1, 21}, state), w));
    for (int64_t j = 0; j < 21; ++j)
      expected[t * 21 + j] = state[j] = std::tanh(state[j] + x.at(t * 21 + j).real());
  }
  Context context(compile(r.s, test::options()));
  context.set_threads(3);
  Tensors outputs;
  EXPECT_TRUE(test::gets_a_team_of(3, [&] { context.run({{"x", x}, {"w", w}}, outputs); }));
  EXPECT_TRUE(close(outputs.at("h"), expected));
}

TEST(Schedule, AnIllegalCommandNamesTheDependenceAndChangesNothing) {
  Recurrence r;
  const std::string before = r.s.str();
  EXPECT_THAT([&] { r.s.parallel(r.h, r.t); },
              throws<ScheduleError>("reads h[t, k]; loops that can: j"));
  const auto [outer, inner] = Schedule(r.s).split(r.h, r.t, 2);
  EXPECT_THAT([&] { r.s.unroll(r.h, inner); }, throws<ScheduleError>("there is no loop t.inner"));
  EXPECT_THAT([&] { r.s.reorder(r.h, {r.j, r.t}); }, throws<ScheduleError>("holds other stages"));
  EXPECT_EQ(r.s.str(), before);
  const auto [to, ti] = r.s.split(r.h, r.t, 2);
  EXPECT_THAT([&] { r.s.reorder(r.h, {ti, to}); }, throws<ScheduleError>("reverse a dependence"));

  Matmul m;
  EXPECT_THAT([&] { m.s.parallel(m.c, m.k); },
              throws<ScheduleError>("C[i, j] is updated in order"));
  EXPECT_THAT([&] { m.s.vectorize(m.c, m.i); }, throws<ScheduleError>("must be innermost"));
  EXPECT_THAT([&] { m.s.unroll(m.c, m.i); }, throws<ScheduleError>("not a constant"));
  EXPECT_THAT([&] { m.s.compute_inline(m.c); }, throws<ScheduleError>("output"));
}

TEST(Schedule, TheBuiltInGrusTimeLoopCannotRunInParallel) {
  Random random;
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", 48}, "x");
  const Program program = net.build({{"y", net.gru(x, net.constant(random.weight({16, 48})))}});
  const hlir::Graph graph = frontend::lower(program.source(), {}).primitives;
  const auto nodes = graph.nodes();
  const hlir::NodePtr scan = *std::ranges::find_if(
      nodes, [](const auto& node) { return hlir::as<hlir::Scan>(Value(node)); });

  hlir::Places places;
  hlir::Elements elements(places);
  for (const Value& each : scan->operands)
    elements.provide(each, make_buffer("operand", each.dtype(), each.shape()));
  const Buffer y = make_buffer("y", DType::f32, scan->types[1].shape);
  Schedule schedule(
      {"gru", lower_scan(scan, {std::nullopt, y}, elements, places, {{}, places}).work.nest});
  const Axis time = schedule.loops(y)[0];
  EXPECT_THAT([&] { schedule.parallel(y, time); },
              testing::AllOf(throws<ScheduleError>("cannot run loop t in parallel"),
                             throws("reads h0[t, ")));
}

TEST(Function, BadDefinitionsAndReadsAreErrors) {
  Function f("f");
  const Axis i("i", "n"), stray("stray", 3);
  const Buffer x = f.input("x", DType::f32, {"n"});
  EXPECT_THAT([&] { f.compute("y", {i}, x(stray)); }, throws<ShapeError>("stray is neither"));
  EXPECT_THAT([&] { x(i, i); }, throws<ShapeError>("takes 1 indices"));
  EXPECT_THAT([&] { x(i) + Expr(i); }, throws<ShapeError>("dtypes differ"));
  const Model shifted = compile(Schedule(f, {f.compute("y", {i}, x(i + 1))}));
  EXPECT_THAT([&] { shifted.run({{"x", Tensor(DType::f32, {3})}}); },
              throws<InputError>("subscript 0 of x is 3"));
}

}  // namespace
}  // namespace cinter::lang
