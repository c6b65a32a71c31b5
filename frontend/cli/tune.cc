#include "cinter/tune.h"

#include "frontend/cli/commands.h"
#include "frontend/compile/settings.h"
#include "runtime/support.h"

namespace cinter::cli {

void tune(const Arguments& arguments) {
  if (arguments.options.precision != Precision::f32 || arguments.options.tuning)
    throw UsageError("tune chooses the precisions, so it takes neither --precision nor --tuning");
  const Program program = read_model(arguments);
  const std::vector<Tensors> samples = gather_samples(program, arguments);
  if (samples.empty() && arguments.max_error > 0)
    throw UsageError("--max-error needs real inputs; give them with --input or --samples");
  const TuneResult result = cinter::tune(program, samples, arguments.max_error, arguments.options);
  write_tuning(result.tuning, arguments.output);
  for (const auto& [layer, precision] : result.tuning.precisions)
    fmt::print("{:5} {}\n", frontend::name_of(precision), layer);
  fmt::print("error {:.3g}% on {} sample{}, speed-up {:.2f}x over float32\n", 100 * result.error,
             samples.size(), samples.size() == 1 ? "" : "s", result.speed_up);
}

}  // namespace cinter::cli
