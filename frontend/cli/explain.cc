#include <nlohmann/json.hpp>

#include "frontend/cli/commands.h"
#include "frontend/export/c_source.h"
#include "hlir/scheduling/candidates.h"
#include "runtime/routines/gemm_call.h"
#include "runtime/threads/fork.h"

namespace cinter::cli {
namespace {

using frontend::Lowered;
using lang::Call;
using lang::Module;

struct Step {
  std::string name, backend, label;

  std::string str() const { return fmt::format("{} [{}]: {}", name, backend, label); }
};

Step describe(const Module& module, const Call& call) {
  return std::visit(
      Overloaded{[&](const lang::CallKernel& what) {
                   return Step{module.kernels[what.kernel].name, "jit", call.label};
                 },
                 [&](const lang::CallRoutine& what) {
                   return Step{what.symbol,
                               what.symbol == runtime::kGemmSymbol ? "onednn" : "runtime",
                               call.label};
                 },
                 [&](lang::Control control) {
                   constexpr std::array kNames = {"if", "else", "while", "end"};
                   return Step{kNames.at(static_cast<size_t>(control)), "runtime", call.label};
                 },
                 [&](const lang::SwapBlocks&) { return Step{"swap", "runtime", call.label}; },
                 [&](const auto&) { return Step{"size", "runtime", call.label}; }},
      call.what);
}

std::string summary_text(const Lowered& lowered) {
  std::string text;
  text += fmt::format("fusions:{}\n", lowered.events.empty() ? " none" : "");
  for (const auto& [pass, where, reason] : lowered.events) {
    text += fmt::format("  {} {} at {}{}\n", pass, reason.empty() ? "fired" : "declined", where,
                        reason.empty() ? "" : ": " + reason);
  }
  text += fmt::format("ops: {}\n", join(op_names(lowered.fused)));
  const Module& module = lowered.module;
  text += fmt::format("kernels: {}, in {} steps\n", module.kernels.size(), module.calls.size());
  std::string indent = "  ";
  for (const Call& call : module.calls) {
    using enum lang::Control;
    const auto* control = std::get_if<lang::Control>(&call.what);
    if (control != nullptr && (*control == otherwise || *control == end))
      indent.resize(indent.size() - 2);
    text += fmt::format("{}{}\n", indent, describe(module, call));
    if (!call.reason.empty()) text += fmt::format("{}  because {}\n", indent, call.reason);
    if (control != nullptr && *control != end) indent += "  ";
  }
  for (const lang::Guard& guard : module.guards)
    text += fmt::format("guard: {}\n", guard.complaint);
  for (const auto& entry : lowered.pinned)
    text += fmt::format("specialised for the value of \"{}\"\n", entry.first);
  return text;
}

std::string json_text(const Lowered& lowered) {
  nlohmann::ordered_json report = {{"ops", op_names(lowered.fused)},
                                   {"kernels", nlohmann::json::array()}};
  for (const Call& call : lowered.module.calls) {
    const Step step = describe(lowered.module, call);
    if (step.backend == "runtime") continue;
    report["kernels"].push_back(
        {{"name", step.name}, {"backend", step.backend}, {"computes", step.label}});
  }
  return fmt::format("{}\n", report.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

/// A model's names are data, so that nothing in one ends the string.
std::string dot_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c == '\n' ? "\\n" : c >= 0 && c < ' ' ? " " : std::string(1, c);
  }
  return quoted + '"';
}

/// A node for each kernel, and an edge from the last that wrote a buffer to each that reads it.
std::string dot_text(const Lowered& lowered) {
  std::string text;
  using Kind = lang::Place::Kind;
  const Module& module = lowered.module;
  text += fmt::format("digraph model {{\n  node [shape=box];\n");
  std::map<std::pair<Kind, size_t>, std::string> writers;
  const auto add_port = [&](const std::string& id, const std::string& name) {
    text += fmt::format("  {} [shape=ellipse, label={}];\n", id, dot_string(name));
  };
  for (size_t n = 0; n < lowered.signature.parameters.size(); ++n) {
    add_port(writers[{Kind::input, n}] = fmt::format("input{}", n),
             lowered.signature.inputs[lowered.signature.parameters[n].input]);
  }
  for (size_t c = 0; c < module.calls.size(); ++c) {
    const Call& call = module.calls[c];
    const Step step = describe(module, call);
    text += fmt::format("  step{} [label={}];\n", c, dot_string(step.name + "\n" + step.label));
    for (size_t n = 0; n < call.buffers.size(); ++n) {
      std::string& writer = writers[{call.buffers[n].kind, call.buffers[n].number}];
      bool writes =
          std::holds_alternative<lang::CallRoutine>(call.what) && n + 1 == call.buffers.size();
      if (const auto* what = std::get_if<lang::CallKernel>(&call.what)) {
        const lang::LoopKernel& kernel = module.kernels[what->kernel];
        writes = contains(kernel.written, kernel.parameters.buffers[n]);
      }
      if (writes) writer = fmt::format("step{}", c);
      if (!writes && !writer.empty()) text += fmt::format("  {} -> step{};\n", writer, c);
    }
  }
  for (size_t n = 0; n < lowered.signature.results.size(); ++n) {
    add_port(fmt::format("output{}", n), lowered.signature.results[n].name);
    if (writers.contains({Kind::output, n}))
      text += fmt::format("  {} -> output{};\n", writers[{Kind::output, n}], n);
  }
  return text + "}\n";
}

std::string plans_text(const Lowered& lowered, const runtime::Target& target) {
  std::string text;
  for (size_t n = 0; n < lowered.module.calls.size(); ++n) {
    const Call& call = lowered.module.calls[n];
    text += describe(lowered.module, call).str() + "\n";
    if (const auto* what = std::get_if<lang::CallKernel>(&call.what))
      text += fmt::format("  threads: up to {}\n", what->threads);
    for (const hlir::Decision& decision : lowered.decisions[n]) text += explain(decision, target);
  }
  return text;
}

std::string stage_text(const Lowered& lowered, const Arguments& arguments) {
  if (arguments.stage == "graph") return lowered.imported.str();
  if (arguments.stage == "fused") return lowered.fused.str();
  if (arguments.stage == "primitives") return lowered.primitives.str();
  if (arguments.stage == "plan") return plans_text(lowered, runtime::Target::of(arguments.options));
  if (arguments.stage == "loops") return join(lowered.module.kernels, "\n");
  if (arguments.stage != "llvm" && arguments.stage != "asm")
    fail<InputError>("there is no stage \"{}\"", arguments.stage);
  const auto generate =
      arguments.stage == "llvm" ? backends::generate_ir : backends::generate_assembly;
  return generate(lowered.module, frontend::codegen_options(arguments.options));
}

}  // namespace

Lowered lower(const Program& program, const Arguments& arguments, const hlir::Trace::Fixed& fixed) {
  const auto lower_for = [&](const Tensors& sample) {
    return frontend::lower(program.source(), arguments.options,
                           frontend::trace(program.source(), sample, fixed));
  };
  try {
    // Made-up sizes of 1 would make broadcasts out of what a real run keeps open.
    if (arguments.inputs.empty() && arguments.given.empty() && arguments.shapes.empty() &&
        arguments.offsets.empty())
      return lower_for({});
  } catch (const hlir::NeedsSample&) {
    fmt::print(stderr, "note: the graph depends on its inputs, so these were made up\n");
  }
  return lower_for(gather_inputs(program, arguments, true));
}

std::string explanation(const Program& program, const Arguments& arguments) {
  try {
    const Lowered lowered =
        arguments.streams ? lower_streams(program, arguments, set_up_streams(program, arguments))
                          : lower(program, arguments);
    if (arguments.json) return json_text(lowered);
    if (arguments.dot) return dot_text(lowered);
    return arguments.stage == "summary" ? summary_text(lowered) : stage_text(lowered, arguments);
  } catch (const Error&) {
    rethrow_in(program.source().name);
  }
}

void explain(const Arguments& arguments) {
  fmt::print("{}", explanation(read_model(arguments), arguments));
}

}  // namespace cinter::cli

std::string cinter::explain(const Program& program, const Options& options,
                            const std::string& stage) {
  const runtime::ForkGuard guard;
  return cli::explanation(program, {.options = options, .stage = stage});
}
