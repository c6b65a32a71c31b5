#include <CLI/CLI.hpp>
#include <csignal>

#include "frontend/cli/commands.h"
#include "runtime/support.h"

namespace cinter::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

template <class Enum>
void add_choice(CLI::App& command, const std::string& flag, Enum& target,
                const std::map<std::string, Enum>& names, const std::string& help) {
  command
      .add_option_function<std::string>(
          flag, [&target, names](const std::string& name) { target = names.at(name); }, help)
      ->check(CLI::IsMember(names));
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
      .add_option("model", arguments.model,
                  "An .onnx file, or a Paddle folder, __model__, .pdmodel or .json")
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
  add_choice(command, "--isa", options.isa,
             {{"native", Isa::native},
              {"portable", Isa::portable},
              {"avx2", Isa::avx2},
              {"avx512", Isa::avx512},
              {"avx512_bf16", Isa::avx512_bf16}},
             "The instructions to generate");
  add_choice(command, "--precision", options.precision,
             {{"f32", Precision::f32}, {"bf16", Precision::bf16}},
             "How weights are stored. Inputs and outputs keep their types");
  add_choice(command, "--gemm", options.gemm,
             {{"auto", Gemm::automatic}, {"jit", Gemm::jit}, {"onednn", Gemm::onednn}},
             "Who computes large matrix products");
  const auto choose_passes = [&options](std::vector<std::string> names) {
    std::erase(names, "none");
    options.passes = std::move(names);
  };
  command
      .add_option_function<std::vector<std::string>>("--passes", choose_passes,
                                                     "Run only these pattern passes, or none")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.callback([&arguments, action] { action(arguments); });
  return command;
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
          ->check(CLI::IsMember({"graph", "fused", "primitives", "loops", "llvm", "asm"}));
  auto* dot =
      explaining.add_flag("--dot", arguments.dot, "Draw the kernels for Graphviz")->excludes(stage);
  explaining.add_flag("--json", arguments.json, "Print one JSON object")->excludes(stage, dot);
}

}  // namespace

int main(int argc, const char* const* argv) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is then an error like any other.
  CLI::App app("Compiles ONNX and Paddle models for this CPU, and runs them.", "cinter");
  app.set_version_flag("--version", "cinter " CINTER_VERSION);
  app.require_subcommand(1);
  Arguments arguments;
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
