#include <cstring>
#include <map>

#include "hlir/graph/rewrite.h"
#include "hlir/passes/simplify.h"
#include "hlir/tracing/trace.h"

namespace cinter::hlir {
namespace {

/// Larger constants are compared by address, since equal weights are rare.
constexpr int64_t kMaxComparedBytes = 256;

/// Gives every distinct node a number, so that a key can stand for a whole subgraph.
class Numbering {
 public:
  /// Equal for nodes that compute the same. The operands must have been numbered.
  std::string key_of(const NodePtr& node) {
    std::string key = attributes_of(node);
    for (const Value& x : node->operands) {
      key += x ? fmt::format(" {}.{}", numbers_.at(x.node()), x.result()) : " _";
    }
    return key;
  }

  void number(const NodePtr& node) { numbers_.emplace(node, numbers_.size()); }

 private:
  static std::string exact(const Index& index) {
    return lang::print(index, [](const lang::Atom& atom) -> std::optional<std::string> {
      if (atom->kind != lang::AtomNode::Kind::symbol) return std::nullopt;
      return fmt::format("#{}", static_cast<int64_t>(atom->id));
    });
  }

  static std::string attributes_of(const NodePtr& node) {
    const Value first(node);
    if (as<Input>(first) || as<Named>(first))
      return fmt::format("{}", static_cast<const void*>(node.get()));
    if (as<Range>(first) != nullptr) return "range";
    if (const auto* scan = as<Scan>(first)) return describe(node->op) + key_of_body(*scan);
    std::string key =
        describe(node->op) + join(node->types) + join(transformed(indices_in(node->op), exact));
    if (const auto* source = as<Constant>(first)) {
      const Tensor& tensor = source->tensor;
      key += tensor.bytes() > kMaxComparedBytes
                 ? fmt::format("{}", tensor.data())
                 : std::string(static_cast<const char*>(tensor.data()), tensor.bytes());
    }
    return key;
  }

  /// A body is closed, and its sizes come from the operands, so its text says all.
  static std::string key_of_body(const Scan& scan) {
    Numbering inner;
    std::string key = join(transformed(Indices{scan.batch, scan.steps, scan.rows}, exact));
    for (const Value& parameter : scan.body->inputs) inner.number(parameter.node());
    for (const NodePtr& node : scan.body->nodes()) {
      if (std::holds_alternative<Input>(node->op)) continue;
      key += describe(node->op) + join(node->types);
      for (const Value& x : node->operands) key += fmt::format(" {}", inner.numbers_.at(x.node()));
      inner.number(node);
    }
    for (const Value& x : scan.body->output_values())
      key += fmt::format(";{}", inner.numbers_.at(x.node()));
    return fmt::format("{} {} {}", scan.sequences, scan.states, key);
  }

  std::map<NodePtr, size_t> numbers_;
};

}  // namespace

Graph share_common_subexpressions(Graph graph) {
  Numbering numbering;
  std::unordered_map<std::string, NodePtr> first_with;
  // Two ranges over the same count define the same size, under two symbols.
  lang::Substitution same_sizes;
  return rewrite(std::move(graph), [&](NodePtr node) {
    if (!same_sizes.empty() && !std::holds_alternative<Input>(node->op)) {
      node = make_all(substitute(node->op, same_sizes), node->operands)[0].node();
    }
    const NodePtr& first = first_with.emplace(numbering.key_of(node), node).first->second;
    numbering.number(first);
    if (const auto* range = std::get_if<Range>(&node->op); range != nullptr && first != node) {
      same_sizes.bind(range->size, std::get<Range>(first->op).size);
    }
    return results_of(first);
  });
}

}  // namespace cinter::hlir
