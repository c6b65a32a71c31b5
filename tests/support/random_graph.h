// Seeded graphs over the operators, for comparing generated code with the interpreter.
#pragma once

#include <map>

#include "tests/support/support.h"

namespace cinter::test {

/// Each step has a seed of its own, so that dropping one leaves a similar graph.
struct Recipe {
  uint64_t seed;
  std::vector<uint64_t> steps;

  static Recipe draw(uint64_t seed);
};

struct RandomGraph {
  Program program;
  Tensors inputs;
  /// The operators of the steps that fitted their operands. The others are left out.
  std::vector<std::string> ops;
};

RandomGraph build(const Recipe& recipe);

/// All that a step may be.
std::vector<std::string> random_op_names();

}  // namespace cinter::test
