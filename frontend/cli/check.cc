#include "frontend/compile/check.h"

#include "frontend/cli/commands.h"
#include "runtime/support.h"

namespace cinter::cli {

void check(const Arguments& arguments) {
  const Program program = read_model(arguments);
  const bool is_coarse = arguments.options.precision != Precision::f32 ||
                         arguments.options.tuning ||
                         std::ranges::any_of(program.inputs(), is_half, &TensorInfo::dtype);
  const double tolerance = arguments.tolerance.value_or(is_coarse ? 5e-2 : 1e-3);
  const Tensors inputs = gather_inputs(program, arguments, true);
  if (const auto difference =
          frontend::find_difference(program, arguments.options, inputs, tolerance)) {
    fail<Error>("{}: {}", arguments.model, *difference);
  }
  fmt::print("every output matches the reference interpreter within {}\n", tolerance);
}

}  // namespace cinter::cli
