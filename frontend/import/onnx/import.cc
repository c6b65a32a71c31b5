#include "frontend/import/onnx/import.h"

#include "frontend/formats/limits.h"
#include "frontend/import/onnx/node.h"
#include "hlir/control/lists.h"

namespace cinter::onnx {
namespace {

using formats::OnnxFunction;
using formats::OnnxGraph;
using formats::OnnxModel;
using formats::OnnxNode;
using frontend::Gaps;

const OnnxFunction* function_for(const OnnxNode& node, const OnnxModel& model) {
  const auto found = model.functions.find({node.domain, node.op, node.overload});
  return found != model.functions.end() ? &found->second : nullptr;
}

std::string full_name(const OnnxNode& node) {
  return node.domain.empty() ? node.op : node.domain + "." + node.op;
}

std::vector<const OnnxGraph*> graphs_in(const formats::Attributes& attributes) {
  std::vector<const OnnxGraph*> graphs;
  for (const auto& [name, value] : attributes.all()) {
    if (const auto* graph = std::get_if<std::shared_ptr<const OnnxGraph>>(&value))
      graphs.push_back(graph->get());
  }
  return graphs;
}

int64_t opset_in(const formats::OnnxOpsets& opsets, int64_t fallback) {
  return opsets.contains("") ? opsets.at("") : fallback;
}

/// Whether it is older than the oldest opset, but has only operators that meant the same before.
bool is_timeless(const OnnxModel& model) {
  constexpr std::string_view kUnchanged =
      "Constant Conv ConvTranspose DepthToSpace Flatten Gather GlobalAveragePool GlobalMaxPool "
      "Identity LogSoftmax LRN MatMul MaxPool Not Shape Slice Softmax Softplus Softsign Squeeze "
      "Transpose Unsqueeze";
  return opset_in(model.opsets, kNewestOpset) < kOldestOpset &&
         std::ranges::all_of(
             model.graph.nodes,
             [&](const OnnxNode& node) { return frontend::has_word(kUnchanged, full_name(node)); });
}

/// Finds what is missing without tracing, which would stop at the first unknown shape. It also
/// bounds the trace, since functions may call themselves, or each call two more.
class GapFinder {
 public:
  explicit GapFinder(const OnnxModel& model) : model_(model) {}

  Gaps find() && {
    for (const std::string& what : model_.unsupported) gaps_.add(what);
    for (const formats::OnnxInput& input : model_.graph.inputs) {
      if (input.is_container)
        gaps_.add(fmt::format("input \"{}\": a sequence, map or optional", input.name));
    }
    if (!is_timeless(model_)) check(model_.opsets);
    visit(model_.graph, 0);
    return std::move(gaps_);
  }

 private:
  /// Of a graph with all its calls unfolded.
  struct Extent {
    int64_t nodes = 0;
    int levels = 0;
  };

  Extent visit(const OnnxGraph& graph, int depth) {
    const auto known = extents_.find(&graph);
    if (depth + (known != extents_.end() ? known->second.levels : 0) > formats::kMaxNesting) {
      fail<UnsupportedError>("its graphs and functions are nested more than {} deep",
                             formats::kMaxNesting);
    }
    if (known != extents_.end()) return known->second;
    Extent extent{std::ssize(graph.nodes)};
    for (const OnnxNode& node : graph.nodes) {
      for (const OnnxGraph* inner : check(node)) {
        const Extent more = visit(*inner, depth + 1);
        extent = {extent.nodes + more.nodes, std::max(extent.levels, more.levels + 1)};
      }
      formats::require_few_nodes(extent.nodes);
    }
    return extents_[&graph] = extent;
  }

  void check(const formats::OnnxOpsets& opsets) {
    const int64_t opset = opset_in(opsets, kNewestOpset);
    if (opset < kOldestOpset || opset > kNewestOpset)
      gaps_.add(fmt::format("opset {}; cinter reads {} to {}", opset, kOldestOpset, kNewestOpset));
  }

  /// Returns the graphs that the node holds or calls.
  std::vector<const OnnxGraph*> check(const OnnxNode& node) {
    const OnnxFunction* function = function_for(node, model_);
    if (function == nullptr) {
      check_operator(node);
      return graphs_in(node.attributes);
    }
    check(function->opsets);
    if (!graphs_in(node.attributes).empty() || !graphs_in(function->defaults).empty())
      gaps_.add("a graph as an attribute of a function", node.name);
    return {&function->body};
  }

  void check_operator(const OnnxNode& node) {
    const auto entry = operators().find(full_name(node));
    if (entry == operators().end()) return gaps_.add("the op " + full_name(node), node.name);
    const auto check_name = [&](const std::string& name) {
      if (!frontend::has_word(entry->second.attributes, name))
        gaps_.add(fmt::format("the attribute \"{}\" of {}", name, node.op), node.name);
    };
    for (const auto& [name, source] : node.references) check_name(name);
    for (const auto& [name, value] : node.attributes.all()) {
      check_name(name);
      if (const auto* unreadable = std::get_if<formats::Unreadable>(&value))
        gaps_.add(unreadable->what, node.name);
      if (const auto* code = std::get_if<int64_t>(&value); code != nullptr && name == "to") {
        try {
          formats::onnx_dtype(*code);
        } catch (const UnsupportedError& error) {
          gaps_.add(error.what(), node.name);
        }
      }
    }
  }

  const OnnxModel& model_;
  std::unordered_map<const OnnxGraph*, Extent> extents_;
  Gaps gaps_;
};

/// What all graphs of one trace share.
struct Tracing {
  const OnnxModel& model;
  Gaps gaps;
};

/// A value was needed that an unsupported node would have given. That gap is already noted.
struct Skipped {};

/// The values of one graph, which also sees those of the graphs around it.
class Scope {
 public:
  explicit Scope(Tracing& tracing)
      : tracing_(tracing), opset_(opset_in(tracing.model.opsets, kNewestOpset)) {}

  /// Gives an initializer of the graph to come another value.
  void replace_default(const std::string& name, Value value) { values_[name] = std::move(value); }

  /// A function's arguments may be absent, or too few.
  void trace(const OnnxGraph& graph, const Values& arguments) {
    for (size_t n = 0; n < graph.inputs.size(); ++n)
      values_[graph.inputs[n].name] = n < arguments.size() ? arguments[n] : Value();
    for (const auto& [name, tensor] : graph.initializers) values_.emplace(name, constant(tensor));
    for (const OnnxNode& node : graph.nodes) add(node);
  }

  Values find(const std::vector<std::string>& names) const {
    return transformed(names, [&](const std::string& name) { return find(name); });
  }

 private:
  Value find(const std::string& name) const {
    if (name.empty()) return {};
    if (const auto found = values_.find(name); found != values_.end())
      return found->second ? *found->second : throw Skipped{};
    if (outer_ == nullptr) fail<InputError>("the model has no tensor named \"{}\"", name);
    return outer_->find(name);
  }

  void add(const OnnxNode& node) {
    const Origin origin{node.op, node.name};
    const OriginScope scope(origin);
    Values results;
    try {
      results = run(node);
    } catch (const Skipped&) {
      results.clear();
    } catch (const UnsupportedError& error) {
      tracing_.gaps.add(fmt::format("{}: {}", node.op, error.what()), node.name);
    } catch (const NeedsSample&) {
      throw;
    } catch (const Error&) {
      rethrow_in(origin.str());
    }
    for (size_t n = 0; n < node.outputs.size(); ++n)
      values_[node.outputs[n]] = n < results.size() ? std::optional(results[n]) : std::nullopt;
  }

  Values run(const OnnxNode& node) const {
    const Values inputs = find(node.inputs);
    formats::Attributes attributes = node.attributes;
    for (const auto& [name, source] : node.references) {
      if (given_.has(source)) attributes.set(name, given_.all().at(source));
    }
    const OnnxFunction* function = function_for(node, tracing_.model);
    if (function == nullptr && !operators().at(full_name(node)).takes_lists &&
        !std::ranges::all_of(inputs, is_tensor)) {
      throw ShapeError("it takes tensors, not sequences or optionals");
    }
    Values results = function != nullptr
                         ? call(*function, inputs, attributes)
                         : operators()
                               .at(full_name(node))
                               .import(OpNode(std::move(attributes), inputs, node.outputs.size(),
                                              opset_, std::bind_front(&Scope::trace_inner, this)));
    for (size_t n = results.size(); n < node.outputs.size(); ++n) {
      if (!node.outputs[n].empty()) fail<UnsupportedError>("output {}", n);
    }
    return results;
  }

  Values trace_inner(const OnnxGraph& graph, const Values& arguments) const {
    if (arguments.size() != graph.inputs.size())
      fail<ShapeError>("the graph takes {} inputs, not {}", graph.inputs.size(), arguments.size());
    Scope scope(tracing_);
    scope.opset_ = opset_;
    scope.outer_ = this;
    scope.given_ = given_;
    scope.trace(graph, arguments);
    return scope.find(graph.outputs);
  }

  Values call(const OnnxFunction& function, const Values& arguments,
              const formats::Attributes& attributes) const {
    if (arguments.size() > function.body.inputs.size()) {
      fail<ShapeError>("the function takes {} inputs, not {}", function.body.inputs.size(),
                       arguments.size());
    }
    Scope scope(tracing_);
    scope.opset_ = opset_in(function.opsets, opset_);
    scope.given_ = function.defaults;
    for (const auto& [name, value] : attributes.all()) scope.given_.set(name, value);
    scope.trace(function.body, arguments);
    return scope.find(function.body.outputs);
  }

  Tracing& tracing_;
  int64_t opset_;
  const Scope* outer_ = nullptr;
  /// The attributes of the call that this graph belongs to.
  formats::Attributes given_;
  /// Unset for the results of a node that is unsupported.
  std::unordered_map<std::string, std::optional<Value>> values_;
};

Value declare(const formats::OnnxInput& input) {
  Trace& trace = Trace::current();
  const Tensor* sample = trace.sample_of(input.name);
  // Programs give a vector of one for a scalar, which ONNX Runtime lets pass.
  const bool is_wrapped = input.shape == Shape() && sample != nullptr && sample->size() == 1;
  if (is_wrapped) return trace.input(input.name, {input.dtype.value(), Shape(sample->rank(), 1)});
  if (input.shape) return trace.input(input.name, {input.dtype.value(), *input.shape});
  if (sample == nullptr) fail<NeedsSample>("input \"{}\" declares no rank", input.name);
  Shape shape;
  for (int d = 0; d < sample->rank(); ++d) shape.emplace_back(fmt::format("{}.{}", input.name, d));
  return trace.input(input.name, {input.dtype.value(), shape});
}

}  // namespace

frontend::Source import(OnnxModel model, std::vector<std::string> outputs) {
  GapFinder(model).find().report();
  frontend::Source source{.outputs = outputs.empty() ? model.graph.outputs : std::move(outputs),
                          .adapts = true,
                          .metadata = std::move(model.metadata)};
  for (const formats::OnnxInput& input : model.graph.inputs) {
    if (!input.dtype) fail<FileError>("input \"{}\" has no type", input.name);
    source.inputs.push_back({input.name, *input.dtype, input.shape.value_or(Shape{})});
  }
  for (const auto& [name, input] : model.graph.defaults)
    source.defaults[name] = model.graph.initializers.at(name);
  source.trace = [model = std::move(model), names = source.outputs] {
    Tracing tracing{model};
    Scope scope(tracing);
    const Values inputs = transformed(model.graph.inputs, declare);
    for (const auto& [name, input] : model.graph.defaults) {
      if (Trace::current().sample_of(name) != nullptr) scope.replace_default(name, declare(input));
    }
    scope.trace(model.graph, inputs);
    tracing.gaps.report();
    const Values values = scope.find(names);
    std::vector<Output> results;
    for (size_t n = 0; n < names.size(); ++n) {
      if (!values[n]) fail<FileError>("output \"{}\" has no value", names[n]);
      if (!is_tensor(values[n]))
        fail<UnsupportedError>("output \"{}\" is a sequence or an optional", names[n]);
      results.push_back({names[n], values[n]});
    }
    return results;
  };
  return source;
}

}  // namespace cinter::onnx
