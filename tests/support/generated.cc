#include "tests/support/generated.h"

#include <future>
#include <set>

#include "frontend/compile/pipeline.h"
#include "runtime/routines/gemm_call.h"

namespace cinter::test {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> living_threads() {
  // A listing can miss threads while others end.
  for (std::set<fs::path> before;;) {
    std::set<fs::path> now(fs::directory_iterator("/proc/self/task"), {});
    if (now == before) return now;
    before = std::move(now);
  }
}

}  // namespace

std::vector<std::string> steps_of(const Program& program, const Options& with) {
  const lang::Module module = frontend::lower(program.source(), with).module;
  return transformed(module.calls, [&](const lang::Call& call) -> std::string {
    if (const auto* what = std::get_if<lang::CallKernel>(&call.what))
      return module.kernels[what->kernel].str();
    const auto* routine = std::get_if<lang::CallRoutine>(&call.what);
    return routine != nullptr && routine->symbol == runtime::kGemmSymbol ? "oneDNN" : "runtime";
  });
}

testing::AssertionResult gets_a_team_of(int size, const std::function<void()>& work) {
  const auto count_team = [&] {
    const std::set<fs::path> before = living_threads();
    work();
    const auto is_new = [&](const fs::path& thread) { return !before.contains(thread); };
    return 1 + std::ranges::count_if(living_threads(), is_new);
  };
  const int64_t team = std::async(std::launch::async, count_team).get();
  if (team >= size) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it ran on " << team << " of " << size << " threads";
}

}  // namespace cinter::test
