// `--streams`. The given inputs are the streams' `initial`, and the others have made-up samples.
#include "frontend/cli/commands.h"
#include "frontend/export/c_source.h"
#include "frontend/run/ties.h"

namespace cinter::cli {
namespace {

std::set<std::string> settings_of(const exporting::StreamSetup& setup) {
  std::set<std::string> names;
  for (const auto& [name, tensor] : setup.initial) names.insert(name);
  for (const auto& [output, input] : setup.ties) names.erase(input);
  return names;
}

}  // namespace

exporting::StreamSetup set_up_streams(const Program& program, const Arguments& arguments) {
  if (!arguments.offsets.empty()) throw UsageError("the frames of streams have no offsets");
  exporting::StreamSetup setup{
      arguments.ties,
      frontend::initial_state(program.inputs(), program.defaults(), program.output_names(),
                              arguments.ties, gather_inputs(program, arguments, false)),
      gather_inputs(program, arguments, true)};
  for (auto& [name, start] : setup.initial) {
    Tensor& sample = setup.sample.try_emplace(name, start).first->second;
    // The zeros of a state follow `--shape`.
    if (start.shape() != sample.shape()) start = Tensor(start.dtype(), sample.shape());
    sample = start;
  }
  const std::set<std::string> shared = settings_of(setup);
  for (auto& [name, tensor] : setup.sample) {
    if (!shared.contains(name)) tensor = hlir::as_stack(tensor);
  }
  return setup;
}

frontend::Lowered lower_streams(const Program& program, const Arguments& arguments,
                                const exporting::StreamSetup& setup) {
  const Program stacked = frontend::stacked(program, {settings_of(setup), true});
  return frontend::lower(stacked.source(), arguments.options, setup.sample);
}

}  // namespace cinter::cli
