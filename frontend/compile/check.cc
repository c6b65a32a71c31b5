#include "frontend/compile/check.h"

#include <cmath>
#include <numeric>

#include "frontend/compile/pipeline.h"
#include "hlir/graph/rewrite.h"
#include "hlir/passes/precision.h"
#include "hlir/reference/interpreter.h"

namespace cinter::frontend {
namespace {

using Difference = std::optional<std::string>;

bool agree(const Scalar& got, const Scalar& expected, double tolerance) {
  if (!is_float(got.dtype())) return got == expected;
  const double x = got.real();
  const double y = expected.real();
  if (!std::isfinite(y)) return x == y || (std::isnan(x) && std::isnan(y));
  return std::abs(x - y) <= tolerance * (1 + std::abs(y));
}

Difference compare(const Tensor& got, const Tensor& expected, double tolerance) {
  if (got.shape() != expected.shape()) return fmt::format("it is {}, not {}", got, expected);
  int64_t first = 0;
  int64_t count = 0;
  for (int64_t n = 0; n < got.size(); ++n) {
    if (!agree(got.at(n), expected.at(n), tolerance) && count++ == 0) first = n;
  }
  if (count == 0) return std::nullopt;
  return fmt::format("{} of the {} elements of {} differ; element {} is {}, not {}", count,
                     got.size(), got, first, got.at(first), expected.at(first));
}

/// Finds the first bad node by compiling ever better chosen beginnings of the graph. Fetching every
/// value at once would be quicker, but would undo the fusions that may be at fault.
class Search {
 public:
  Search(const Program& program, const Options& options, const Tensors& inputs, double tolerance,
         hlir::Graph graph)
      : program_(program),
        options_(options),
        inputs_(inputs),
        tolerance_(tolerance),
        graph_(std::move(graph)) {
    options_.cache = false;
    reference_.bind(graph_, inputs);
    reference_.run(graph_);
  }

  Difference run(const Tensors& got) {
    for (const auto& [name, value] : graph_.outputs) {
      if (const auto how = compare(got.at(name), reference_.evaluate({value})[0], tolerance_)) {
        return fmt::format("output \"{}\" is not what the reference computes: {}\n{}", name, *how,
                           locate());
      }
    }
    return std::nullopt;
  }

 private:
  /// The values among the first `length` nodes that a later node or an output reads.
  Values live_after(size_t length) const {
    std::unordered_map<Value, int> uses = count_uses(graph_);
    Values live;
    for (const hlir::NodePtr& node : std::span(nodes_).first(length)) {
      for (const Value& operand : node->operands) --uses[operand];
    }
    for (const hlir::NodePtr& node : std::span(nodes_).first(length)) {
      for (const Value& value : results_of(node)) {
        if (uses[value] > 0 && node->origin && !hlir::is_constant(value)) live.push_back(value);
      }
    }
    return live;
  }

  Difference try_beginning(size_t length) {
    const Values live = live_after(length);
    if (live.empty()) return std::nullopt;
    Source part{.name = program_.source().name,
                .inputs = program_.inputs(),
                .adapts = false,
                .defaults = program_.defaults()};
    std::vector<hlir::Output> outputs;
    for (const Value& value : live) {
      outputs.push_back({part.outputs.emplace_back(std::to_string(outputs.size())), value});
    }
    part.trace = [outputs, recorded = hlir::Trace::current()] {
      hlir::Trace::current() = recorded;
      return outputs;
    };
    const Tensors got = compile(Program(std::make_shared<Source>(part)), options_).run(inputs_);
    for (const auto& [name, value] : outputs) {
      if (const auto how = compare(got.at(name), reference_.evaluate({value})[0], tolerance_)) {
        return fmt::format("the first to differ is {}: {}", *value.node()->origin, *how);
      }
    }
    return std::nullopt;
  }

  std::string locate() {
    nodes_ = graph_.nodes();
    std::string finding = "no single node differs";
    for (size_t good = 0, bad = nodes_.size() + 1; bad - good > 1;) {
      const size_t middle = std::midpoint(good, bad);
      const Difference difference = try_beginning(middle);
      (difference ? bad : good) = middle;
      finding = difference.value_or(finding);
    }
    return finding;
  }

  const Program& program_;
  Options options_;
  const Tensors& inputs_;
  double tolerance_;
  hlir::Graph graph_;
  std::vector<hlir::NodePtr> nodes_;
  hlir::Interpreter reference_;
};

}  // namespace

Difference find_difference(const Program& program, const Options& given, const Tensors& inputs,
                           double tolerance) {
  Options options = given;
  options.seed = 0;  // The interpreter's.
  const Tensors got = compile(program, options).run(inputs);
  Traced traced = trace(program.source(), inputs);
  const hlir::Trace::Scope scope(traced.trace);
  return Search(program, options, inputs, tolerance,
                in_all_bodies(traced.graph, hlir::keep_float32_between_ops))
      .run(got);
}

}  // namespace cinter::frontend
