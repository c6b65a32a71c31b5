#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "cinter/tune.h"
#include "frontend/cli/commands.h"
#include "frontend/compile/settings.h"
#include "runtime/support.h"

namespace cinter::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

void add_setting(CLI::App& command, Options& options, const std::string& name,
                 const std::string& form, const std::string& help) {
  const auto set = [&options, name](const std::string& value) {
    try {
      frontend::Settings settings{options};
      settings.set(name, value);
      options = settings.options;
    } catch (const InputError& error) {
      throw UsageError(error.what());
    }
  };
  command.add_option_function<std::string>("--" + name, set, help)->type_name(form);
}

void add_assignments(CLI::App& command, const std::string& flag, std::vector<std::string>& target,
                     const std::string& form, const std::string& help) {
  command.add_option(flag, target, help)->type_name(form)->allow_extra_args(false);
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help,
                      Arguments& arguments, void (*action)(const Arguments&)) {
  CLI::App& command = *app.add_subcommand(name, help);
  Options& options = arguments.options;
  command
      .add_option(
          "model", arguments.model,
          "An .onnx file, or a Paddle folder, __model__, .pdmodel or .json; - for standard input")
      ->required();
  add_assignments(command, "--input", arguments.inputs, "NAME=FILE",
                  "A .npy file or an ONNX .pb tensor");
  add_assignments(command, "--lod", arguments.offsets, "NAME=0,3,7",
                  "The sequence offsets of a ragged input");
  if (name != "run")
    add_assignments(command, "--shape", arguments.shapes, "NAME=2x3",
                    "The shape of an input that is made up");
  command.add_option("--params", arguments.params, "Paddle's combined parameter file");
  command.add_option("--threads", options.threads, "Default: the CPUs that the process may use")
      ->check(CLI::Range(1, 4096));
  add_setting(command, options, "isa",
              "native|portable|avx2|avx2_vnni|avx512|avx512_vnni|avx512_bf16",
              "The instructions to generate");
  add_setting(command, options, "precision", "f32|bf16|f16|int8",
              "How layers with weights compute. Inputs and outputs keep their types");
  add_setting(command, options, "tuning", "FILE", "The precisions and plans that `tune` chose");
  add_setting(command, options, "gemm", "auto|jit|onednn", "Who computes large matrix products");
  add_setting(command, options, "passes", "A,B", "Run only these pattern passes, or none");
  add_setting(command, options, "seed", "N", "Draw the same random numbers in every process");
  command.add_flag("--flush-denormals", options.flush_denormals,
                   "Treat denormal floats as zero during a run");
  command.add_flag_callback(
      "--no-winograd", [&options] { options.winograd = false; },
      "Compute every convolution directly");
  command.add_flag_callback(
      "--no-cache", [&options] { options.cache = false; }, "Neither read nor fill the cache");
  command.callback([&arguments, action] {
    if (arguments.model == "-")
      arguments.piped_model.emplace(std::istreambuf_iterator<char>(std::cin),
                                    std::istreambuf_iterator<char>());
    if (const auto note = note_on_plans(arguments.options)) fmt::print(stderr, "note: {}\n", *note);
    action(arguments);
  });
  return command;
}

void add_streams(CLI::App& command, Arguments& arguments) {
  auto* streams =
      command.add_flag("--streams", arguments.streams, "Advance many streams in one call");
  const auto tie = [&arguments](const std::vector<std::string>& assignments) {
    for (const std::string& each : assignments) {
      if (!arguments.ties.insert(split_assignment(each)).second)
        fail<UsageError>("output \"{}\" is tied twice", split_assignment(each).first);
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--tie", tie, "An output that becomes an input of the next frame")
      ->type_name("OUTPUT=INPUT")
      ->allow_extra_args(false)
      ->needs(streams);
}

void add_commands(CLI::App& app, Arguments& arguments) {
  CLI::App& running = add_command(app, "run", "Run a model", arguments, run);
  add_assignments(running, "--output", arguments.outputs, "NAME=FILE.npy",
                  "Write an output or an inner tensor");
  running.add_option("--output-dir", arguments.output_dir, "Write every output into this folder");

  CLI::App& timing = add_command(app, "bench", "Time whole runs after a warm-up", arguments, bench);
  timing.add_option("--seconds", arguments.seconds, "How long to measure")
      ->check(CLI::Range(0.0, 86400.0));
  timing.add_flag("--profile", arguments.options.profile, "List the time of each kernel");
  timing.add_flag("--json", arguments.json, "Print one JSON object");

  CLI::App& explaining =
      add_command(app, "explain", "Show the fusions and the kernels", arguments, explain);
  auto* stage =
      explaining.add_option("--stage", arguments.stage, "Print the model in this form")
          ->check(CLI::IsMember({"graph", "fused", "primitives", "plan", "loops", "llvm", "asm"}));
  auto* dot =
      explaining.add_flag("--dot", arguments.dot, "Draw the kernels for Graphviz")->excludes(stage);
  explaining.add_flag("--json", arguments.json, "Print one JSON object")->excludes(stage, dot);
  add_streams(explaining, arguments);

  add_command(app, "check", "Compare with the reference interpreter", arguments, check)
      .add_option("--tolerance", arguments.tolerance,
                  "Absolute plus relative. Default: 1e-3, or 5e-2 in fewer bits")
      ->check(CLI::NonNegativeNumber);

  CLI::App& tuning =
      add_command(app, "tune", "Choose a precision for each layer, and a plan for each kernel",
                  arguments, tune);
  tuning.add_option("--output", arguments.output, "The tuning file to write")->required();
  tuning
      .add_option("--samples", arguments.samples,
                  "A folder of .npz files, each with one run's inputs")
      ->type_name("DIR");
  tuning
      .add_option("--max-error", arguments.max_error,
                  "The relative L2 distance from float32 that outputs may have. Default: 0")
      ->check(CLI::NonNegativeNumber);
  tuning
      .add_option("--seconds", arguments.tuning_seconds,
                  "How long to time other plans for the kernels. Default: 0")
      ->check(CLI::Range(0.0, 86400.0));

  CLI::App& exporting =
      add_command(app, "export", "Write a C library that stands alone", arguments, export_library);
  exporting.add_option("--name", arguments.name, "Of the files, and the start of every symbol")
      ->required();
  exporting.add_option("--output-dir", arguments.output_dir, "Gets N.h, libN.a and libN.so")
      ->required();
  add_streams(exporting, arguments);
}

}  // namespace

int main(int argc, const char* const* argv) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is then an error like any other.
  CLI::App app("Compiles ONNX and Paddle models for this CPU, and runs them.", "cinter");
  app.set_version_flag("--version", "cinter " CINTER_VERSION);
  app.require_subcommand(1);
  Arguments arguments;
  arguments.options.progress = true;
  add_commands(app, arguments);
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cinter: %s\n", error.what());
    return dynamic_cast<const UsageError*>(&error) != nullptr ? kWrongUsage : kFailure;
  }
}

}  // namespace cinter::cli
