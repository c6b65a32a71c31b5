#include "frontend/onnx/import.h"

#include "frontend/onnx/node.h"
#include "hlir/ops/shape.h"

namespace cinter::onnx {
namespace {

using formats::OnnxFunction;
using formats::OnnxGraph;
using formats::OnnxModel;
using formats::OnnxNode;
using frontend::Gaps;

/// Functions may call themselves, or each call two more, so tracing needs bounds of its own.
constexpr int kMaxNesting = 64;
constexpr int64_t kMaxCalledNodes = 200'000;

const OnnxFunction* function_for(const OnnxNode& node, const OnnxModel& model) {
  const auto found = std::ranges::find_if(model.functions, [&](const OnnxFunction& function) {
    return std::tie(function.name, function.domain, function.overload) ==
           std::tie(node.op, node.domain, node.overload);
  });
  return found != model.functions.end() ? &*found : nullptr;
}

int64_t opset_in(const formats::OnnxOpsets& opsets, int64_t fallback) {
  return opsets.contains("") ? opsets.at("") : fallback;
}

/// Finds what is missing without tracing, which would stop at the first unknown shape.
class GapFinder {
 public:
  explicit GapFinder(const OnnxModel& model) : model_(model) {}

  Gaps find() && {
    for (const std::string& what : model_.unsupported) gaps_.add(what);
    visit(model_.opsets, model_.graph);
    for (size_t n = 0; n < called_.size(); ++n) visit(called_[n]->opsets, called_[n]->body);
    return std::move(gaps_);
  }

 private:
  void visit(const formats::OnnxOpsets& opsets, const OnnxGraph& graph) {
    const int64_t opset = opset_in(opsets, kNewestOpset);
    if (opset < kOldestOpset || opset > kNewestOpset)
      gaps_.add(fmt::format("opset {}; cinter reads {} to {}", opset, kOldestOpset, kNewestOpset));
    for (const OnnxNode& node : graph.nodes) {
      if (const OnnxFunction* function = function_for(node, model_)) {
        if (!contains(called_, function)) called_.push_back(function);
      } else {
        check(node);
      }
      for (const auto& [name, value] : node.attributes.all()) {
        if (const auto* inner = std::get_if<std::shared_ptr<const OnnxGraph>>(&value))
          visit({}, **inner);
      }
    }
  }

  void check(const OnnxNode& node) {
    const auto row = operators().find(node.op);
    if (!node.domain.empty() || row == operators().end()) {
      const std::string prefix = node.domain.empty() ? "" : node.domain + ".";
      return gaps_.add(fmt::format("the op {}{}", prefix, node.op), node.name);
    }
    const auto check_name = [&](const std::string& name) {
      if (!frontend::has_word(row->second.attributes, name))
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
  std::vector<const OnnxFunction*> called_;
  Gaps gaps_;
};

/// What all graphs of one trace share.
struct Tracing {
  const OnnxModel& model;
  Gaps gaps;
  int64_t called_nodes = 0;
};

/// A value was needed that an unsupported node would have given. That gap is already noted.
struct Skipped {};

/// The values of one graph, which also sees those of the graphs around it.
class Scope {
 public:
  explicit Scope(Tracing& tracing)
      : tracing_(tracing), opset_(opset_in(tracing.model.opsets, kNewestOpset)) {}

  /// A function's arguments may be absent, or too few.
  void trace(const OnnxGraph& graph, const Values& arguments) {
    for (size_t n = 0; n < graph.inputs.size(); ++n)
      values_[graph.inputs[n].name] = n < arguments.size() ? arguments[n] : Value();
    for (const auto& [name, tensor] : graph.initializers) values_[name] = hlir::constant(tensor);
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
    const hlir::Origin origin{node.op, node.name};
    const hlir::OriginScope scope(origin);
    Values results;
    try {
      results = run(node);
    } catch (const Skipped&) {
      results.clear();
    } catch (const UnsupportedError& error) {
      tracing_.gaps.add(fmt::format("{}: {}", node.op, error.what()), node.name);
    } catch (const hlir::NeedsSample&) {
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
    Values results = function != nullptr ? call(*function, inputs, attributes)
                                         : operators().at(node.op).import(OpNode(
                                               std::move(attributes), inputs, node.outputs.size(),
                                               opset_, std::bind_front(&Scope::trace_inner, this)));
    for (size_t n = results.size(); n < node.outputs.size(); ++n) {
      if (!node.outputs[n].empty()) fail<UnsupportedError>("output {}", n);
    }
    return results;
  }

  Scope nested(const OnnxGraph& graph) const {
    if (depth_ == kMaxNesting)
      fail<UnsupportedError>("graphs and functions nested more than {} deep", kMaxNesting);
    tracing_.called_nodes += std::ssize(graph.nodes);
    if (tracing_.called_nodes > kMaxCalledNodes)
      fail<UnsupportedError>("graphs and functions that unfold to over {} nodes", kMaxCalledNodes);
    Scope scope(tracing_);
    scope.depth_ = depth_ + 1;
    return scope;
  }

  Values trace_inner(const OnnxGraph& graph, const Values& arguments) const {
    if (arguments.size() != graph.inputs.size())
      fail<ShapeError>("the graph takes {} inputs, not {}", graph.inputs.size(), arguments.size());
    Scope scope = nested(graph);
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
    Scope scope = nested(function.body);
    scope.opset_ = opset_in(function.opsets, opset_);
    scope.given_ = function.defaults;
    for (const auto& [name, value] : attributes.all()) scope.given_.set(name, value);
    scope.trace(function.body, arguments);
    return scope.find(function.body.outputs);
  }

  Tracing& tracing_;
  int64_t opset_;
  const Scope* outer_ = nullptr;
  int depth_ = 0;
  /// The attributes of the call that this graph belongs to.
  formats::Attributes given_;
  /// Unset for the results of a node that is unsupported.
  std::unordered_map<std::string, std::optional<Value>> values_;
};

Value declare(const formats::OnnxInput& input) {
  hlir::Trace& trace = hlir::Trace::current();
  if (input.shape) return trace.input(input.name, {input.dtype.value(), *input.shape});
  const Tensor* sample = trace.sample_of(input.name);
  if (sample == nullptr) fail<hlir::NeedsSample>("input \"{}\" declares no rank", input.name);
  Shape shape;
  for (int d = 0; d < sample->rank(); ++d) shape.emplace_back(fmt::format("{}.{}", input.name, d));
  return trace.input(input.name, {input.dtype.value(), shape});
}

}  // namespace

frontend::Source import(OnnxModel model, std::vector<std::string> outputs) {
  GapFinder(model).find().report();
  frontend::Source source{.outputs = outputs.empty() ? model.graph.outputs : std::move(outputs),
                          .adapts = true};
  for (const formats::OnnxInput& input : model.graph.inputs) {
    if (!input.dtype) fail<FileError>("input \"{}\" has no type", input.name);
    source.inputs.push_back({input.name, *input.dtype, input.shape.value_or(Shape{})});
  }
  source.trace = [model = std::move(model), names = source.outputs] {
    Tracing tracing{model};
    Scope scope(tracing);
    scope.trace(model.graph, transformed(model.graph.inputs, declare));
    tracing.gaps.report();
    const Values values = scope.find(names);
    std::vector<hlir::Output> results;
    for (size_t n = 0; n < names.size(); ++n) results.push_back({names[n], values[n]});
    return results;
  };
  return source;
}

}  // namespace cinter::onnx
