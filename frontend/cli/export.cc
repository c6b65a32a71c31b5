#include "frontend/export/export.h"

#include "frontend/cli/commands.h"
#include "frontend/compile/progress.h"
#include "frontend/formats/files.h"

namespace cinter::cli {
namespace {

/// A run can switch variants when such an input changes, but a library cannot.
void pin_inputs_that_hold_sizes(frontend::Lowered& lowered, const Program& program,
                                const Arguments& arguments) {
  for (const runtime::Parameter& parameter : lowered.signature.parameters) {
    if (parameter.part != runtime::Parameter::Part::sizes) continue;
    const std::string& name = lowered.signature.inputs[parameter.input];
    lowered.pinned[name] = gather_inputs(program, arguments, true).at(name);
  }
}

std::set<std::string> given_names(const Arguments& arguments) {
  std::set<std::string> names;
  for (const std::string& input : arguments.inputs) names.insert(split_assignment(input).first);
  for (const auto& [name, tensor] : arguments.given) names.insert(name);
  return names;
}

bool is_given(const std::string& name, const Arguments& arguments) {
  return given_names(arguments).contains(name);
}

/// A made-up integer may have led down a branch that the other inputs do not fit.
std::string advice(const Program& program, const Arguments& arguments) {
  std::string text;
  for (const TensorInfo& input : program.inputs()) {
    if (is_float(input.dtype) || is_given(input.name, arguments)) continue;
    text += fmt::format("\ninput \"{0}\" was made up; if its value matters, use --input {0}=FILE",
                        input.name);
  }
  return text;
}

void require_given(const Tensors& pinned, const Arguments& arguments) {
  for (const auto& [name, value] : pinned) {
    if (is_given(name, arguments)) continue;
    fail<InputError>(
        "the value of input \"{0}\" decides a shape or a branch, so the library needs it fixed; "
        "give it with --input {0}=FILE",
        name);
  }
}

exporting::Library make_library(const Program& program, const Arguments& arguments) {
  const std::string& model = program.source().name;
  const frontend::Progress progress(model, arguments.options.progress);
  try {
    if (arguments.streams) {
      const exporting::StreamSetup setup = set_up_streams(program, arguments);
      return exporting::make_library(lower_streams(program, arguments, setup), arguments.options,
                                     arguments.name, setup);
    }
    frontend::Lowered lowered = lower(program, arguments, given_names(arguments));
    pin_inputs_that_hold_sizes(lowered, program, arguments);
    require_given(lowered.pinned, arguments);
    return exporting::make_library(lowered, arguments.options, arguments.name);
  } catch (const ShapeError& error) {
    fail<ShapeError>("{}: {}{}", model, error.what(), advice(program, arguments));
  } catch (const Error&) {
    rethrow_in(model);
  }
}

}  // namespace

void write_library(const Program& program, Arguments arguments) {
  const std::string& name = arguments.name;
  if (!exporting::is_valid_name(name)) {
    fail<UsageError>("--name \"{}\" must be a C identifier that does not start with _ or cinter",
                     name);
  }
  if (arguments.options.gemm == Gemm::onednn)
    throw UsageError("an exported library stands alone, so it cannot have --gemm onednn");
  arguments.options.gemm = Gemm::jit;
  const exporting::Library library = make_library(program, arguments);

  const std::filesystem::path folder = arguments.output_dir;
  std::error_code reported_by_the_write;
  create_directories(folder, reported_by_the_write);
  formats::write_files({{folder / (name + ".h"), library.header},
                        {folder / ("lib" + name + ".a"), library.archive},
                        {folder / ("lib" + name + ".so"), library.shared}});
}

void export_library(const Arguments& arguments) { write_library(read_model(arguments), arguments); }

}  // namespace cinter::cli
