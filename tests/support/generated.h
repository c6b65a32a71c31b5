// How a result comes about, for tests that are named after a path: right values do not show it.
#pragma once

#include <functional>

#include "tests/support/support.h"

namespace cinter::test {

/// Each step of a run as text: a kernel's loops, "oneDNN", or "runtime" for another routine.
std::vector<std::string> steps_of(const Program& program, const Options& with = options());

/// Matches a step that holds a time loop.
inline auto is_scan() { return testing::HasSubstr("for t in"); }

/// Calls `work` on a new thread, which has no team yet. Its last team must have at least `size`
/// members. Under clang and ThreadSanitizer, whose teams leave no such trace, any will do.
testing::AssertionResult gets_a_team_of(int size, const std::function<void()>& work);

}  // namespace cinter::test
