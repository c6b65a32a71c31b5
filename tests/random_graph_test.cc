// Generated code against the interpreter, on random graphs. docs/testing.md says how to run more.
#include <cstdlib>

#include "hlir/reference/interpreter.h"
#include "tests/support/random/cases.h"
#include "tests/support/random/graph.h"

namespace cinter::test {
namespace {

struct Verdict {
  /// Empty if there is none.
  std::string fault;
  /// How many samples gave outputs to compare. The others failed a guard or a check.
  int compared = 0;
  std::vector<std::string> kinds;
};

/// Of the graph as it was built, so no pass has a part in it. Nothing if a check fails.
std::optional<Tensors> reference(const RandomGraph& drawn, const Tensors& inputs) {
  try {
    return frontend::interpret(drawn.source, inputs);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Returns whether there were outputs, and throws if they are wrong.
bool compare(const RandomGraph& drawn, GuardedModel& model, const Tensors& inputs) {
  std::vector<Tensors> runs;
  try {
    for (const Side side : {Side::front, Side::back}) {
      const auto outputs = model.run(inputs, side);
      if (!outputs) return false;
      runs.push_back(*outputs);
    }
  } catch (const InputError& error) {
    // Which splits may meet is for random_ragged_test.cc to say.
    const bool splits_meet = std::string_view(error.what()).starts_with("the rows of inputs");
    if (!splits_meet && reference(drawn, inputs)) throw;
    return false;
  }
  const auto expected = reference(drawn, inputs);
  if (!expected) throw Error("only the interpreter fails a check");
  for (const Tensors& outputs : runs) {
    for (const auto& [name, right] : *expected) {
      const auto verdict = matches(outputs.at(name), right, drawn.exact_outputs.contains(name));
      if (!verdict) fail<Error>("{}: {}", name, verdict.message());
    }
  }
  return true;
}

Verdict judge(const Recipe& recipe) {
  const Configuration configuration = Configuration::draw(recipe.seed);
  Verdict verdict;
  std::string where = "building";
  try {
    const RandomGraph drawn = build(recipe);
    verdict.kinds = drawn.kinds;
    where = "compiling";
    frontend::Lowered lowered;
    try {
      lowered = configuration.lower(drawn.source);
    } catch (const InputError&) {
      if (reference(drawn, drawn.samples[0])) throw;
      return {};  // A check of constants fails this early.
    } catch (const UnsupportedError& error) {
      if (!std::string_view(error.what()).starts_with("data decides the size")) throw;
      return {};
    }
    GuardedModel model = configuration.compile(std::move(lowered));
    for (size_t n = 0; n < drawn.samples.size(); ++n) {
      where = fmt::format("sample {}", n);
      verdict.compared += compare(drawn, model, drawn.samples[n]) ? 1 : 0;
    }
  } catch (const std::exception& error) {
    verdict.fault = fmt::format("{}: {}", where, error.what());
  }
  return verdict;
}

std::string describe(const Recipe& recipe, bool with_loops) {
  const Configuration configuration = Configuration::draw(recipe.seed);
  std::string text = configuration.str() + "\n";
  try {
    const RandomGraph drawn = build(recipe);
    for (const Tensors& sample : drawn.samples) {
      for (const char* name : {"a", "b", "c"})
        text +=
            fmt::format("{}: {} by [{}]. ", name, sample.at(name), join(sample.at(name).offsets()));
      text += "\n";
    }
    text += fmt::format("{}\n{}", join(drawn.kinds), drawn.graph);
    if (!with_loops) return text;
    return text + join(configuration.lower(drawn.source).module.kernels, "\n");
  } catch (const std::exception&) {
    return text;
  }
}

TEST(RandomGraphs, GeneratedCodeMatchesTheInterpreter) {
  constexpr int64_t kUsualCount = 150;
  const char* count = std::getenv("CINTER_RANDOM_CASES");
  const bool is_repeat = count != nullptr && std::stoll(count) == 1;
  const auto dies = [](const Recipe& recipe) { return crashes([&] { judge(recipe); }); };
  const auto errs = [](const Recipe& recipe) { return !judge(recipe).fault.empty(); };
  std::map<std::string, int> coverage;
  int64_t cases = 0, samples = 0;
  for_each_case(kUsualCount, [&](uint64_t seed) {
    const Recipe recipe = Recipe::draw(seed);
    if (is_repeat && dies(recipe)) {
      ADD_FAILURE() << "a crash\n" << describe(shrink(recipe, dies), true);
      return true;
    }
    const Verdict verdict = judge(recipe);
    if (!verdict.fault.empty()) {
      const Recipe small = shrink(recipe, errs);
      ADD_FAILURE() << verdict.fault << "\nshrunk: " << judge(small).fault << "\n"
                    << describe(small, is_repeat);
      return true;
    }
    if (verdict.compared == 0 || verdict.kinds.size() < kFewestSteps) return false;
    for (const std::string& kind : verdict.kinds) ++coverage[kind];
    samples += verdict.compared;
    ++cases;
    return true;
  });
  const auto counts = transformed(kind_names(), [&](const std::string& kind) {
    EXPECT_TRUE(coverage[kind] > 0 || cases < kUsualCount) << "no graph has a " << kind;
    return fmt::format("{} {}", kind, coverage[kind]);
  });
  std::printf("%s\n", fmt::format("{} samples; coverage: {}", samples, join(counts)).c_str());
}

}  // namespace
}  // namespace cinter::test
