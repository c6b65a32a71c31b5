// Pass tests: a program, the ops that must be left, and float64 results to hold both forms to.
#pragma once

#include <functional>

#include "tests/support/support.h"

namespace cinter::test {

using Names = std::vector<std::string>;

/// Compiles with just these passes. The ops that are left must be `ops`, and the results must be
/// within (1e-5, 1e-5) of those without any pass. Both must be as near to each of `expected`.
testing::AssertionResult fuses_to(const Names& ops, const Names& passes, const Program& program,
                                  const Tensors& inputs, const Tensors& expected);

/// Without compiling: the passes must leave the ops as they are, and `cinter explain` must give a
/// reason that contains `reason`. An empty reason stands for no near match at all.
testing::AssertionResult declines(const std::string& reason, const Names& passes,
                                  const Program& program);

/// A number in [low, high], inside `for_drawn_programs`.
int64_t draw(int64_t low, int64_t high);

/// Runs `property` on `count` reproducible draws, and shrinks one that fails.
void for_drawn_programs(int count, const std::function<testing::AssertionResult()>& property);

}  // namespace cinter::test
