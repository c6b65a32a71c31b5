#include "frontend/compile/pipeline.h"

#include "backends/onednn/gemm.h"
#include "frontend/compile/passes.h"
#include "frontend/compile/progress.h"
#include "frontend/tune/identity.h"
#include "hlir/graph/rewrite.h"
#include "hlir/lowering/lower.h"
#include "hlir/ops/custom.h"
#include "hlir/passes/precision.h"
#include "hlir/passes/quantized/passes.h"
#include "hlir/passes/simplify.h"
#include "hlir/passes/streams.h"
#include "hlir/passes/winograd/winograd.h"
#include "hlir/reference/interpreter.h"
#include "hlir/tracing/computed_sizes.h"
#include "hlir/tracing/splits.h"

namespace cinter::frontend {
namespace {

using hlir::Graph;
using hlir::Input;

Graph fuse(const Graph& graph, const Source& source, const Options& options,
           std::vector<hlir::PassEvent>& events) {
  const std::vector<hlir::PatternPass> passes = selected_passes(options);
  return in_all_bodies(graph, [&](Graph body) {
    return hlir::fold_constants(hlir::run_pattern_passes(hlir::fold_constants(std::move(body)),
                                                         passes, source.op_versions, events));
  });
}

using Passes = std::vector<std::function<Graph(Graph)>>;

Graph run_passes(Graph graph, const Passes& passes) {
  for (const auto& pass : passes) {
    const Values before = graph.roots();
    graph = in_all_bodies(std::move(graph), pass);
    if (graph.roots() != before) verify(graph);
  }
  return graph;
}

Graph to_primitives(Graph graph, const Options& options,
                    const std::function<void(const hlir::Layer&)>& note = nullptr) {
  const runtime::Target target = runtime::Target::of(options);
  const auto precision_of = [&](const hlir::Layer& layer) {
    if (note) note(layer);
    const bool is_tuned = options.tuning && options.tuning->precisions.contains(layer.name);
    return is_tuned ? options.tuning->precisions.at(layer.name) : options.precision;
  };
  const auto set_precisions = [&](Graph f32) {
    if (options.precision == Precision::f32 && !options.tuning) return f32;
    return hlir::set_precisions(std::move(f32), target, precision_of);
  };
  const Passes passes = {
      [](Graph named) {
        return hlir::expand_named(std::move(named), [](const hlir::NodePtr& node) {
          return hlir::scheduled_op(Value(node)) == nullptr;
        });
      },
      hlir::keep_float32_between_ops,
      hlir::hoist_from_scans,
      [&](Graph unfolded) { return hlir::keep_quantized(std::move(unfolded), target); },
      hlir::fold_constants,
      hlir::inline_single_steps,
      hlir::simplify_index_maps,
      hlir::fold_products_into_tables,
      set_precisions,
      hlir::fold_constants,
      hlir::share_common_subexpressions,
      hlir::skip_round_trips,
  };
  return hlir::update_inputs_directly(run_passes(std::move(graph), passes));
}

/// After the precisions, so that each stream computes what it would alone.
Graph stack_streams(Graph graph, const hlir::Stacking& stacking, lang::Substitution& settled) {
  // An operator's own schedule has no loop over streams.
  graph = run_passes(std::move(graph),
                     {[](Graph named) { return hlir::expand_named(std::move(named)); }});
  graph = hlir::for_each_stream(std::move(graph), stacking, settled);
  verify(graph);
  return run_passes(std::move(graph), {hlir::inline_single_steps, hlir::simplify_index_maps});
}

Graph choose_algorithms(Graph graph, const Options& options) {
  const auto use_winograd = [&](Graph direct) {
    return options.winograd && options.gemm != Gemm::onednn
               ? hlir::use_winograd(std::move(direct), runtime::Target::of(options))
               : direct;
  };
  return run_passes(std::move(graph), {use_winograd, hlir::store_only_padded});
}

/// Those that were timed on another kind of machine say nothing about this one.
hlir::TunedPlans plans_for(const Options& options) {
  return options.tuning && options.tuning->machine == machine_of(options) ? options.tuning->plans
                                                                          : hlir::TunedPlans{};
}

/// Stacked streams have no offsets.
void describe_interface(const hlir::Trace& trace, bool is_stacked, Lowered& lowered) {
  const Graph& graph = is_stacked ? lowered.primitives : lowered.imported;
  runtime::Signature& signature = lowered.signature;
  std::map<std::string, size_t> numbers;
  const auto numbered = [&](const hlir::Split& split) {
    return transformed(split, [&](const std::string& name) { return numbers.at(name); });
  };
  for (const Value& input : graph.inputs) {
    const Input& op = *hlir::as<Input>(input);
    if (numbers.emplace(op.name, numbers.size()).second) signature.inputs.push_back(op.name);
    declare_parameter({numbers[op.name], op.part, input.dtype(), {}, numbered(op.split)},
                      op.part == Input::Part::offsets ? Shape{input.dim(0) - 1} : input.shape(),
                      lowered.module, signature);
  }
  hlir::SplitFinder splits(trace);
  for (const auto& [name, x] : graph.outputs)
    signature.results.push_back({name, x.dtype(), x.shape().size(),
                                 numbered(is_stacked ? hlir::Split() : splits.split_of({x}))});
  if (!is_stacked) signature.meetings = transformed(splits.meetings(graph), numbered);
  signature.blocks = lowered.module.blocks;
  signature.is_random = std::ranges::any_of(lowered.module.calls, [](const lang::Call& call) {
    return lang::mentions(call.integers, lang::run_seed());
  });
}

}  // namespace

Traced trace(const Source& source, const Tensors& sample, const hlir::Trace::Fixed& fixed) {
  Progress::enter("building the graph");
  const std::optional<hlir::Stacking>& stacking = source.stacking;
  Traced traced{hlir::Trace(stacking ? stacking->first_of(sample) : sample, fixed)};
  if (stacking && stacking->fixes_sizes) traced.trace.fix_sizes();
  const hlir::Trace::Scope scope(traced.trace);
  traced.graph = hlir::graph_of(source.trace());
  verify(traced.graph);
  return traced;
}

Lowered lower(const Source& source, const Options& options, Traced traced,
              const std::optional<runtime::Target>& other) {
  require_own_tuning(source, options);
  hlir::Trace& trace = traced.trace;
  const hlir::Trace::Scope scope(trace);
  Lowered lowered{.imported = std::move(traced.graph)};
  Progress::enter("rewriting the graph");
  lowered.fused = fuse(lowered.imported, source, options, lowered.events);
  verify(lowered.fused);
  Graph graph = to_primitives(lowered.fused, options);
  lang::Substitution settled;
  if (source.stacking) graph = stack_streams(std::move(graph), *source.stacking, settled);
  lowered.primitives = choose_algorithms(std::move(graph), options);
  Progress::enter("scheduling loops");
  const runtime::Target target = other.value_or(runtime::Target::of(options));
  auto [module, decisions] =
      hlir::lower(lowered.primitives, target,
                  {options.gemm, backends::onednn_abilities,
                   options.isa == Isa::native && target.has(runtime::kAvx512Vnni)},
                  plans_for(options));
  lowered.module = std::move(module);
  lowered.decisions = std::move(decisions);
  lowered.module.guards = trace.guards();
  for (lang::Guard& guard : lowered.module.guards) guard.value = settled(guard.value);
  lowered.pinned = trace.pinned();
  describe_interface(trace, source.stacking.has_value(), lowered);
  if (source.stacking && lowered.signature.is_random)
    throw UnsupportedError("each stream draws random numbers of its own");
  return lowered;
}

std::vector<hlir::Layer> layers_of(const Source& source, const Options& options,
                                   const Tensors& sample) {
  Traced traced = trace(source, source.adapts ? sample : Tensors());
  const hlir::Trace::Scope scope(traced.trace);
  std::vector<hlir::PassEvent> events;
  std::vector<hlir::Layer> layers;
  to_primitives(fuse(traced.graph, source, options, events), options,
                [&](const hlir::Layer& layer) {
                  if (std::ranges::count(layers, layer.name, &hlir::Layer::name) == 0)
                    layers.push_back(layer);
                });
  return layers;
}

void declare_parameter(runtime::Parameter parameter, const Shape& shape, lang::Module& module,
                       runtime::Signature& signature) {
  for (const Dim& dim : shape) {
    if (!dim.constant() && !contains(module.sizes, dim)) {
      module.sizes.push_back(dim);
      signature.sizes.push_back(dim.str());
    }
    const int64_t number = std::ranges::find(module.sizes, dim) - module.sizes.begin();
    parameter.shape.push_back({dim.constant().value_or(number), !dim.constant()});
  }
  signature.parameters.push_back(std::move(parameter));
}

backends::CodegenOptions codegen_options(const Options& options) {
  return {.target = runtime::Target::of(options), .profile = options.profile};
}

Artifact generate(const Lowered& lowered, const backends::CodegenOptions& options) {
  Progress::enter("generating code");
  const lang::Module& module = lowered.module;
  backends::ObjectCode code = backends::generate_objects(module, options);
  runtime::Signature signature = lowered.signature;
  signature.checks = std::move(code.checks);
  signature.guards =
      transformed(module.guards, [](const lang::Guard& guard) { return guard.complaint; });
  if (options.profile)
    signature.steps = transformed(module.calls, [](const lang::Call& call) { return call.label; });
  return {std::move(signature), module.constants, std::move(code.objects), op_names(lowered.fused)};
}

std::shared_ptr<const runtime::Executable> link(const Artifact& artifact) {
  return std::make_shared<runtime::Executable>(runtime::Executable{
      artifact.signature, artifact.constants, backends::load_objects(artifact.objects)});
}

Tensors interpret(const Source& source, const Tensors& inputs) {
  Traced traced = trace(source, inputs);
  const hlir::Trace::Scope scope(traced.trace);
  return hlir::interpret(in_all_bodies(traced.graph, hlir::keep_float32_between_ops), inputs);
}

}  // namespace cinter::frontend
