#include "frontend/onnx/import.h"

#include "frontend/onnx/node.h"
#include "hlir/ops/shape.h"

namespace cinter::onnx {
namespace {

using formats::OnnxGraph;
using formats::OnnxModel;
using formats::OnnxNode;
using frontend::Gaps;

void find_gaps(const OnnxGraph& graph, Gaps& gaps) {
  for (const OnnxNode& node : graph.nodes) {
    const auto row = operators().find(node.op);
    if (!node.domain.empty() || row == operators().end()) {
      gaps.add(fmt::format("the op {}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op),
               node.name);
    }
    for (const auto& [name, value] : node.attributes.all()) {
      if (node.domain.empty() && row != operators().end() &&
          !frontend::has_word(row->second.attributes, name)) {
        gaps.add(fmt::format("the attribute \"{}\" of {}", name, node.op), node.name);
      }
      if (const auto* inner = std::get_if<std::shared_ptr<const OnnxGraph>>(&value))
        find_gaps(**inner, gaps);
    }
  }
}

/// The values of one graph, which also sees those of the graphs around it.
class Scope {
 public:
  Scope(int64_t opset, const Scope* outer) : opset_(opset), outer_(outer) {}

  Values trace(const OnnxGraph& graph, const Values& arguments,
               const std::vector<std::string>& wanted) {
    if (arguments.size() != graph.inputs.size()) {
      fail<ShapeError>("the graph takes {} inputs, not {}", graph.inputs.size(), arguments.size());
    }
    for (size_t n = 0; n < arguments.size(); ++n) values_[graph.inputs[n].name] = arguments[n];
    for (const auto& [name, tensor] : graph.initializers) values_[name] = hlir::constant(tensor);
    for (const OnnxNode& node : graph.nodes) add(node);
    gaps_.report();
    return transformed(wanted, [&](const std::string& name) { return find(name); });
  }

 private:
  /// Absent if it comes from a node that is unsupported.
  Value find(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    if (outer_ == nullptr) fail<InputError>("the model has no tensor named \"{}\"", name);
    return outer_->find(name);
  }

  void add(const OnnxNode& node) {
    const hlir::Origin origin{node.op, node.name};
    const hlir::OriginScope scope(origin);
    Values results(node.outputs.size());
    try {
      const Values inputs = transformed(node.inputs, [&](const std::string& name) {
        return name.empty() ? Value() : find(name);
      });
      if (std::ranges::count(inputs, Value()) == std::ranges::count(node.inputs, ""))
        results = run(node, inputs);
    } catch (const UnsupportedError& error) {
      gaps_.add(fmt::format("{}: {}", node.op, error.what()), node.name);
    } catch (const hlir::NeedsSample&) {
      throw;
    } catch (const Error&) {
      rethrow_in(origin.str());
    }
    for (size_t n = 0; n < std::min(results.size(), node.outputs.size()); ++n)
      values_[node.outputs[n]] = results[n];
  }

  Values run(const OnnxNode& node, const Values& inputs) const {
    const auto tracer = [this](const OnnxGraph& graph, const Values& arguments) {
      return Scope(opset_, this).trace(graph, arguments, graph.outputs);
    };
    Values results = operators().at(node.op).import(
        OpNode(node.attributes, inputs, node.outputs.size(), opset_, tracer));
    for (size_t n = results.size(); n < node.outputs.size(); ++n) {
      if (!node.outputs[n].empty()) fail<UnsupportedError>("output {}", n);
    }
    return results;
  }

  int64_t opset_;
  const Scope* outer_;
  std::unordered_map<std::string, Value> values_;
  Gaps gaps_;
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
  Gaps gaps;
  const int64_t opset = model.opsets.contains("") ? model.opsets.at("") : kNewestOpset;
  if (opset < kOldestOpset || opset > kNewestOpset) {
    gaps.add(fmt::format("opset {}; cinter reads {} to {}", opset, kOldestOpset, kNewestOpset));
  }
  for (const std::string& what : model.unsupported) gaps.add(what);
  find_gaps(model.graph, gaps);
  gaps.report();

  frontend::Source source{.outputs = outputs.empty() ? model.graph.outputs : std::move(outputs),
                          .adapts = true};
  for (const formats::OnnxInput& input : model.graph.inputs) {
    if (!input.dtype) fail<FileError>("input \"{}\" has no type", input.name);
    source.inputs.push_back({input.name, *input.dtype, input.shape.value_or(Shape{})});
  }
  source.trace = [model = std::move(model), opset, names = source.outputs] {
    const Values values =
        Scope(opset, nullptr).trace(model.graph, transformed(model.graph.inputs, declare), names);
    std::vector<hlir::Output> results;
    for (size_t n = 0; n < names.size(); ++n) results.push_back({names[n], values[n]});
    return results;
  };
  return source;
}

}  // namespace cinter::onnx
