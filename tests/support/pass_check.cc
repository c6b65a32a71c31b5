#include "tests/support/pass_check.h"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

#include "frontend/compile/passes.h"
#include "frontend/compile/source.h"
#include "hlir/passes/patterns.h"
#include "hlir/passes/simplify.h"

namespace cinter::test {

testing::AssertionResult fuses_to(const Names& ops, const Names& passes, const Program& program,
                                  const Tensors& inputs, const Tensors& expected) {
  Options chosen = options();
  chosen.passes = passes;
  const Model model = compile(program, chosen);
  const Tensors fused = model.run(inputs);
  if (model.ops() != ops) return testing::AssertionFailure() << "the ops are " << join(model.ops());
  chosen.passes = Names{};
  const Tensors unfused = compile(program, chosen).run(inputs);
  for (const auto& [name, got] : fused) {
    if (auto same = close(got, unfused.at(name)); !same)
      return same << " (\"" << name << "\", fused against unfused)";
    if (got.offsets() != unfused.at(name).offsets())
      return testing::AssertionFailure() << "the offsets of \"" << name << "\" changed";
  }
  for (const auto& [name, reference] : expected) {
    for (const Tensors* results : {&fused, &unfused}) {
      if (auto same = close(results->at(name), reference); !same)
        return same << " (\"" << name << "\", against float64)";
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult declines(const std::string& reason, const Names& passes,
                                  const Program& program) {
  hlir::Trace trace;
  const hlir::Trace::Scope scope(trace);
  const std::vector<hlir::Output> outputs = program.source().trace();
  const hlir::Graph before = hlir::fold_constants({trace.inputs(), outputs});
  std::vector<hlir::PassEvent> events;
  const hlir::Graph after = run_pattern_passes(
      before, frontend::selected_passes({.passes = passes}), program.source().op_versions, events);
  if (after.output_values() != before.output_values())
    return testing::AssertionFailure() << "the ops became " << join(op_names(after));
  const std::string given =
      join(transformed(events, std::mem_fn(&hlir::PassEvent::declined_because)));
  if (given.empty() != reason.empty() || given.find(reason) == std::string::npos)
    return testing::AssertionFailure() << "the reasons are: " << given;
  return testing::AssertionSuccess();
}

int64_t draw(int64_t low, int64_t high) {
  // At its full size from the start, or the first draws would all be small.
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

void for_drawn_programs(int count, const std::function<testing::AssertionResult()>& property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = count;
  const auto testable = [&] {
    if (const auto outcome = property(); !outcome) RC_FAIL(outcome.message());
  };
  rc::detail::TestListenerAdapter quiet;
  const auto result =
      rc::detail::checkTestable(testable, rc::detail::TestMetadata{}, parameters, quiet);
  std::ostringstream report;
  printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

}  // namespace cinter::test
