#include <chrono>
#include <nlohmann/json.hpp>

#include "frontend/cli/commands.h"
#include "runtime/machine/target.h"
#include "runtime/support.h"

namespace cinter::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The microseconds of each run, sorted.
std::vector<double> time_runs(const std::function<void()>& run, double seconds) {
  constexpr size_t kFewestRuns = 5;
  std::vector<double> times;
  for (const auto start = Clock::now();
       times.size() < kFewestRuns || seconds_since(start) < seconds;) {
    const auto before = Clock::now();
    run();
    times.push_back(seconds_since(before) * 1e6);
  }
  std::ranges::sort(times);
  return times;
}

/// The microseconds of one run, by step.
std::vector<StepTime> per_run(std::vector<StepTime> steps, size_t runs) {
  for (StepTime& step : steps) step.seconds /= static_cast<double>(runs);
  std::ranges::stable_sort(steps, std::greater(), &StepTime::seconds);
  return steps;
}

}  // namespace

void bench(const Arguments& arguments) {
  const auto opened = Clock::now();
  const Program program = read_model(arguments);
  const Model model = compile(program, arguments.options);
  double compile_seconds = seconds_since(opened);

  const Tensors inputs = gather_inputs(program, arguments, true);
  Context context(model);
  Tensors outputs;
  const auto run = [&] { context.run(inputs, outputs); };
  const auto variants = [&] { return model.compilations() + model.cache_hits(); };
  const int before = variants();
  const auto first = Clock::now();
  run();
  if (variants() != before) compile_seconds += seconds_since(first);
  const size_t warm_up = time_runs(run, arguments.seconds / 5).size();
  const std::vector<double> times = time_runs(run, arguments.seconds);

  const auto steps = per_run(context.profile(), 1 + warm_up + times.size());
  nlohmann::ordered_json report = {{"median_us", times[times.size() / 2]},
                                   {"min_us", times.front()},
                                   {"p99_us", times[times.size() * 99 / 100]},
                                   {"runs", times.size()},
                                   {"compile_ms", compile_seconds * 1e3},
                                   {"cached", model.compilations() == 0},
                                   {"threads", context.threads()},
                                   {"isa", runtime::named_set(arguments.options.isa).name},
                                   {"workspace_bytes", context.workspace_bytes()}};
  if (arguments.json) {
    for (const StepTime& step : steps)
      report["profile"].push_back({{"kernel", step.kernel}, {"us", step.seconds * 1e6}});
    return fmt::print("{}\n",
                      report.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
  fmt::print("median {:.1f} us, min {:.1f} us, p99 {:.1f} us over {} runs\n",
             report["median_us"].get<double>(), times.front(), report["p99_us"].get<double>(),
             times.size());
  fmt::print("ready in {:.0f} ms, for {} on up to {} thread{}\n", compile_seconds * 1e3,
             report["isa"].get<std::string>(), context.threads(),
             context.threads() == 1 ? "" : "s");
  for (const StepTime& step : steps)
    fmt::print("{:10.2f} us  {}\n", step.seconds * 1e6, step.kernel);
}

}  // namespace cinter::cli
