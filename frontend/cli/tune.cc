#include "cinter/tune.h"

#include "frontend/cli/commands.h"
#include "frontend/compile/settings.h"
#include "runtime/support.h"

namespace cinter::cli {

void tune(const Arguments& arguments) {
  if (arguments.options.precision != Precision::f32 || arguments.options.tuning)
    throw UsageError("tune chooses the precisions, so it takes neither --precision nor --tuning");
  const Program program = read_model(arguments);
  std::vector<Tensors> samples = gather_samples(program, arguments);
  if (samples.empty() && arguments.max_error > 0)
    throw UsageError("--max-error needs real inputs; give them with --input or --samples");
  const TuneResult precisions =
      cinter::tune(program, samples, arguments.max_error, arguments.options);
  const size_t count = samples.size();
  // Time depends on sizes far more than on values, so made-up inputs will do.
  if (arguments.tuning_seconds > 0 && arguments.samples.empty())
    samples = {gather_inputs(program, arguments, true)};
  Options options = arguments.options;
  options.tuning = precisions.tuning;
  const TuneResult plans = tune_plans(program, samples, arguments.tuning_seconds, options);
  write_tuning(plans.tuning, arguments.output);
  for (const auto& [layer, precision] : plans.tuning.precisions)
    fmt::print("{:5} {}\n", frontend::name_of(precision), layer);
  if (arguments.max_error > 0 || arguments.tuning_seconds == 0) {
    fmt::print("error {:.3g}% on {} sample{}, speed-up {:.2f}x over float32\n",
               100 * precisions.error, count, count == 1 ? "" : "s", precisions.speed_up);
  }
  if (arguments.tuning_seconds == 0) return;
  for (const auto& [stage, plan] : plans.tuning.plans) fmt::print("{}: {}\n", stage, plan);
  fmt::print("{} better plan{}, speed-up {:.2f}x over the default\n", plans.tuning.plans.size(),
             plans.tuning.plans.size() == 1 ? "" : "s", plans.speed_up);
}

}  // namespace cinter::cli
