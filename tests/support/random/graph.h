// Seeded graphs over all the operators, for comparing generated code with the interpreter.
#pragma once

#include <set>

#include "frontend/compile/source.h"
#include "tests/support/support.h"

namespace cinter::test {

constexpr size_t kFewestSteps = 5, kMostSteps = 30;

/// Each step has a seed of its own, so that dropping one leaves a similar graph.
struct Recipe {
  uint64_t seed;
  std::vector<uint64_t> steps;

  static Recipe draw(uint64_t seed);
};

/// Drops the last steps at once, and then others one by one, as long as it still fails.
Recipe shrink(const Recipe& whole, const std::function<bool(const Recipe&)>& fails);

struct RandomGraph {
  frontend::Source source;
  hlir::Graph graph;
  /// With different open sizes. The graph serves the first, and its guards may refuse the others.
  std::vector<Tensors> samples;
  /// The outputs in which nothing may be rounded differently.
  std::set<std::string> exact_outputs;
  /// The kinds of the steps that found operands. The others are left out.
  std::vector<std::string> kinds;
};

/// Throws if a loop or a branch gives other results for the first sample than it does unrolled.
RandomGraph build(const Recipe& recipe);

testing::AssertionResult matches(const Tensor& got, const Tensor& expected, bool is_exact);

/// All that a step may be.
std::vector<std::string> kind_names();

}  // namespace cinter::test
