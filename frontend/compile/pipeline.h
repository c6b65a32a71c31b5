// The road from a source to an executable.
#pragma once

#include "backends/llvm/codegen.h"
#include "cinter/lang/schedule.h"
#include "frontend/compile/source.h"
#include "hlir/passes/patterns.h"
#include "hlir/passes/precision.h"
#include "hlir/scheduling/plan.h"

namespace cinter::frontend {

/// A program's graph as it was built, and what was learned on the way.
struct Traced {
  hlir::Trace trace;
  hlir::Graph graph;
};

/// Throws `hlir::NeedsSample` if `sample` is empty and the graph depends on one.
Traced trace(const Source& source, const Tensors& sample, const hlir::Trace::Fixed& fixed = {});

/// Every form that a program takes before code generation.
struct Lowered {
  hlir::Graph imported;
  /// After the pattern passes.
  hlir::Graph fused;
  hlir::Graph primitives;
  std::vector<hlir::PassEvent> events;
  /// The sample's inputs that its premises read.
  Tensors pinned;
  lang::Module module;
  /// For each of its calls.
  std::vector<std::vector<hlir::Decision>> decisions;
  /// All of it but the checks, which code generation numbers.
  runtime::Signature signature;
};

/// By default, for the target that the options name.
Lowered lower(const Source& source, const Options& options, Traced traced,
              const std::optional<runtime::Target>& other = std::nullopt);
inline Lowered lower(const Source& source, const Options& options, const Tensors& sample = {}) {
  return lower(source, options, trace(source, sample));
}
/// Those that can have a precision of their own, in order. The options must have a tuning.
std::vector<hlir::Layer> layers_of(const Source& source, const Options& options,
                                   const Tensors& sample);

/// Fills in only the module and the signature.
Lowered lower(const lang::Schedule& schedule, const Options& options);

/// Adds a parameter to the signature, and the open sizes in `shape` to both.
void declare_parameter(runtime::Parameter parameter, const Shape& shape, lang::Module& module,
                       runtime::Signature& signature);

backends::CodegenOptions codegen_options(const Options& options);

/// A compiled variant as plain data, which the JIT, the cache and export share.
struct Artifact {
  runtime::Signature signature;
  std::vector<Tensor> constants;
  std::vector<std::string> objects;
  /// After the pattern passes.
  std::vector<std::string> ops;
};

Artifact generate(const Lowered& lowered, const backends::CodegenOptions& options);

/// Links the code into this process.
std::shared_ptr<const runtime::Executable> link(const Artifact& artifact);

/// What the reference interpreter computes for the graph as it was built, before any optimisation.
Tensors interpret(const Source& source, const Tensors& inputs);

}  // namespace cinter::frontend
