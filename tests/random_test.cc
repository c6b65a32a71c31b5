// Random graphs and random schedules. $CINTER_RANDOM_CASES and $CINTER_RANDOM_SEED, the number of
// the first case, make a longer run or repeat one case.
#include <cstdlib>

#include "cinter/lang.h"
#include "frontend/pipeline.h"
#include "tests/support/random_graph.h"

namespace cinter::test {
namespace {

void for_each_case(int64_t usual_count, const std::function<void(uint64_t seed)>& check) {
  const auto setting = [](const char* name, int64_t usual) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoll(text) : usual;
  };
  const int64_t first = setting("CINTER_RANDOM_SEED", 0);
  for (int64_t seed = first; seed < first + setting("CINTER_RANDOM_CASES", usual_count); ++seed) {
    SCOPED_TRACE(fmt::format("CINTER_RANDOM_SEED={}", seed));
    check(seed);
  }
}

Options draw_options(uint64_t seed) {
  Random random(seed + 1);
  Options drawn = options();
  drawn.threads = static_cast<int>(random.integer(1, 3));
  drawn.isa =
      std::min(std::array{Isa::portable, Isa::avx2, Isa::avx512, Isa::avx512}[random.integer(0, 3)],
               runtime::host_isa());
  drawn.gemm = static_cast<Gemm>(random.integer(0, 2));
  if (random.integer(0, 3) == 0) drawn.passes.emplace();
  return drawn;
}

/// What is wrong with the generated code for this recipe, if anything.
std::optional<std::string> find_fault(const Recipe& recipe) {
  try {
    const RandomGraph graph = build(recipe);
    const Tensors expected = frontend::interpret(graph.program.source(), graph.inputs);
    for (const auto& [name, got] :
         compile(graph.program, draw_options(recipe.seed)).run(graph.inputs)) {
      const auto verdict = close(got, expected.at(name), 2e-4, 2e-4);
      if (!verdict) return fmt::format("{}: {}", name, verdict.message());
    }
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

Recipe shrink(Recipe recipe) {
  for (size_t n = recipe.steps.size(); n-- > 0;) {
    Recipe smaller = recipe;
    smaller.steps.erase(smaller.steps.begin() + static_cast<ptrdiff_t>(n));
    if (find_fault(smaller)) recipe = smaller;
  }
  return recipe;
}

std::string describe(const Recipe& recipe) {
  const RandomGraph graph = build(recipe);
  hlir::Trace trace(graph.inputs);
  const hlir::Trace::Scope scope(trace);
  const std::vector<hlir::Output> outputs = graph.program.source().trace();
  const Options with = draw_options(recipe.seed);
  return fmt::format("{} on {} and {}, {}, gemm {}\n{}", join(graph.ops), graph.inputs.at("a"),
                     graph.inputs.at("b"), runtime::name_of(with.isa), static_cast<int>(with.gemm),
                     hlir::Graph{trace.inputs(), outputs});
}

TEST(RandomGraphs, GeneratedCodeMatchesTheInterpreter) {
  std::map<std::string, int> coverage;
  for_each_case(150, [&](uint64_t seed) {
    const Recipe recipe = Recipe::draw(seed);
    if (find_fault(recipe)) {
      const Recipe small = shrink(recipe);
      FAIL() << find_fault(small).value_or("") << "\n" << describe(small);
    }
    for (const std::string& op : build(recipe).ops) ++coverage[op];
  });
  const auto counts = transformed(random_op_names(), [&](const std::string& op) {
    return fmt::format("{} {}", op, coverage[op]);
  });
  std::printf("coverage: %s\n", join(counts).c_str());
}

/// A stencil, a product, a recurrence and a row maximum, one after another.
struct Pipeline {
  lang::Function f{"pipeline"};
  std::vector<lang::Buffer> buffers;

  explicit Pipeline(const Shape& shape) {
    using namespace lang;
    const Axis i("i", shape[0]), j("j", shape[1]), k("k", shape[1]), t("t", shape[0]);
    const auto keep = [&](const Buffer& buffer) { return buffers.emplace_back(buffer); };
    const Buffer x = keep(f.input("x", DType::f32, shape)),
                 w = keep(f.input("w", DType::f32, {shape[1], shape[1]}));
    const Buffer scaled = keep(f.compute("scaled", {i, j}, x(i, j) * 0.5 + 0.1));
    const Buffer blurred = keep(f.compute(
        "blurred", {i, j}, scaled(i, shape[1] - 1 - j) + select(Expr(i) > 0, scaled(i - 1, j), 0)));
    const Buffer product =
        keep(f.reduce("product", {i, j}, Combine::sum, {k}, blurred(i, k) * w(k, j)));
    const Buffer states = keep(f.scan(t, Direction::forward, [&](Step& step) {
      const Buffer h = step.state("h", {j}, 0.5F);
      const Buffer mixed = keep(step.compute("mixed", {j}, sum({k}, h(k) * w(k, j))));
      return step.update(h, {j}, tanh(mixed(j) + product(step.position(), j)));
    }));
    const Buffer largest = keep(f.reduce("largest", {i}, Combine::max, {k}, states(i, k)));
    keep(f.compute("y", {i, j}, states(i, j) - largest(i) + product(i, j)));
  }
};

void apply_random_command(lang::Schedule& s, std::vector<lang::Buffer>& buffers, Random& random,
                          const lang::Buffer& stage) {
  const auto any = [&] { return buffers[random.integer(0, std::ssize(buffers) - 1)]; };
  const std::vector<lang::Axis> loops = s.loops(stage);
  if (loops.empty()) return;
  const int64_t last = std::ssize(loops) - 1, at = random.integer(0, last),
                factor = std::array{1, 2, 3, 8, 16}[random.integer(0, 4)];
  const lang::Axis &loop = loops[at], &next = loops[std::min(at + 1, last)];
  switch (random.integer(0, 12)) {
    case 0: s.split(stage, loop, factor); break;
    case 1: s.tile(stage, loop, next, 1 + factor % 5, factor); break;
    case 2: s.fuse(stage, loop, next); break;
    case 3: s.reorder(stage, {loops[random.integer(0, last)], loop}); break;
    case 4: s.parallel(stage, loop); break;
    case 5: s.unroll(stage, loop); break;
    case 6: s.vectorize(stage, loop); break;
    case 7: s.tensorize(stage, loop, next); break;
    case 8: s.compute_inline(stage); break;
    case 9:
      buffers.push_back(random.integer(0, 1) == 0 ? s.cache_write(stage)
                                                  : s.rfactor(stage, loops[last], factor));
      break;
    case 10: buffers.push_back(s.cache_read(stage, any())); break;
    default: s.compute_at(any(), stage, loop);
  }
}

TEST(RandomSchedules, AreRefusedOrKeepTheResult) {
  int64_t accepted = 0;
  for_each_case(60, [&](uint64_t seed) {
    Random random(seed);
    const int64_t rows = std::array{0, 1, 7, 16, 17}[random.integer(0, 4)],
                  width = std::array{1, 15, 16, 17}[random.integer(0, 3)];
    Pipeline pipeline({random.integer(0, 1) == 0 ? Dim(rows) : "rows",
                       random.integer(0, 1) == 0 ? Dim(width) : "width"});
    const lang::Schedule plain(pipeline.f, {pipeline.buffers.back()});
    lang::Schedule scheduled = plain;
    for (int command = 0; command < 60; ++command) {
      try {
        const lang::Buffer stage =
            pipeline.buffers[random.integer(2, std::ssize(pipeline.buffers) - 1)];
        apply_random_command(scheduled, pipeline.buffers, random, stage);
        ++accepted;
      } catch (const ScheduleError&) {
        continue;
      }
    }
    const Tensors inputs = {{"x", random.normal({rows, width})},
                            {"w", random.weight({width, width})}};
    const auto run = [&](const lang::Schedule& s) {
      return compile(s, draw_options(seed)).run(inputs).at("y");
    };
    try {
      EXPECT_TRUE(close(run(scheduled), run(plain), 1e-4)) << scheduled.str();
    } catch (const Error& error) {
      ADD_FAILURE() << error.what() << "\n" << scheduled.str();
    }
  });
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace cinter::test
