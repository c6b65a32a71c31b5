#include "hlir/graph/graph.h"

#include <memory_resource>
#include <unordered_set>

#include "hlir/tracing/trace.h"

namespace cinter {
namespace {

const hlir::Type& stored_type(const Value& value) {
  if (!value) fail<ShapeError>("a required operand is absent");
  return value.node()->types[value.result()];
}

}  // namespace

DType Value::dtype() const { return stored_type(*this).dtype; }
const Shape& Value::shape() const { return stored_type(*this).shape; }
std::string Value::str() const { return *this ? stored_type(*this).str() : "nothing"; }

const Dim& Value::dim(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) fail<ShapeError>("{} has no axis {}", *this, axis);
  return shape()[axis < 0 ? axis + rank() : axis];
}

namespace hlir {
namespace {

thread_local int64_t serials = 0;

/// Those of a scan, a branch or a loop.
std::vector<std::shared_ptr<const Graph>> bodies_of(const Op& op) {
  if (const auto* scan = std::get_if<Scan>(&op)) return {scan->body};
  return region_in(op) != nullptr ? region_in(op)->bodies : decltype(Region::bodies){};
}

bool follows_from_constants(const Op& op, const Values& operands) {
  const auto is_static = [](const Value& x) { return !x || x.node()->is_static; };
  return !std::holds_alternative<Input>(op) && region_in(op) == nullptr &&
         std::ranges::all_of(operands, is_static) &&
         std::ranges::none_of(indices_in(op), lang::is_computed);
}

/// The nodes that `roots` need, with those of each effect before the next.
std::vector<NodePtr> after_effects(const Values& effects, const Values& roots) {
  if (effects.empty()) return nodes_behind(roots);
  std::vector<NodePtr> order;
  std::unordered_set<const Node*> seen;
  const auto add = [&](const Values& values) {
    const auto is_seen = [&](const Value& x) { return seen.contains(x.node().get()); };
    for (NodePtr& node : nodes_behind(values, is_seen)) {
      seen.insert(node.get());
      order.push_back(std::move(node));
    }
  };
  for (const Value& effect : effects) add({effect});
  add(roots);
  return order;
}

void print(const Graph& graph, const std::string& indent, std::string& text) {
  std::unordered_map<Value, std::string> names{{Value(), "_"}};
  const auto name_of = [&](const Value& value) { return names.at(value); };
  Values first = graph.inputs;
  append(first, graph.effects);
  for (const NodePtr& node : after_effects(first, graph.output_values())) {
    const Values results = results_of(node);
    for (const Value& result : results) names.emplace(result, fmt::format("%{}", names.size() - 1));
    const auto operands = transformed(node->operands, name_of);
    const bool has_name = node->origin && !node->origin->name.empty();
    text += fmt::format("{}{} = {}{} : {}{}\n", indent, join(transformed(results, name_of)),
                        describe(node->op), operands.empty() ? "" : " (" + join(operands) + ")",
                        join(node->types), has_name ? "  # " + node->origin->name : "");
    for (const auto& body : bodies_of(node->op)) print(*body, indent + "    ", text);
  }
  for (const auto& [name, value] : graph.outputs) {
    text += fmt::format("{}output \"{}\" = {}\n", indent, name, name_of(value));
  }
}

std::vector<NodePtr> operands_first(const Values& roots,
                                    const std::function<bool(const Value&)>& known) {
  std::vector<NodePtr> order;
  // In one block, because a long graph's walk is bound by cache misses.
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_set<const Node*> seen(&arena);
  std::vector<std::pair<NodePtr, size_t>> path;
  const auto enter = [&](const Value& value) {
    if (!value || (known && known(value))) return;
    if (seen.insert(value.node().get()).second) path.emplace_back(value.node(), 0);
  };
  for (const Value& root : roots) {
    for (enter(root); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < node->operands.size()) {
        enter(node->operands[next++]);
      } else {
        order.push_back(std::move(node));
        path.pop_back();
      }
    }
  }
  return order;
}

void verify_types(const Graph& graph, const std::vector<NodePtr>& nodes) {
  for (const NodePtr& node : nodes) {
    CINTER_ASSERT(infer(node->op, node->operands) == node->types);
    if (std::holds_alternative<Input>(node->op) && !contains(graph.inputs, Value(node))) {
      fail<ShapeError>("{} does not belong to this graph", describe(node->op));
    }
    for (const auto& body : bodies_of(node->op)) verify_types(*body, body->nodes());
  }
}

}  // namespace

std::string Origin::str() const {
  return name.empty() ? op : fmt::format("node \"{}\" ({})", name, op);
}

Node::Node(Op op, Values operands, std::vector<Type> types, std::shared_ptr<const Origin> origin)
    : op(std::move(op)),
      operands(std::move(operands)),
      types(std::move(types)),
      origin(std::move(origin)),
      serial(serials++),
      is_static(follows_from_constants(this->op, this->operands)) {}

int64_t Node::next_serial() { return serials; }

// Frees a chain link by link, since recursion would exhaust the stack on a long one.
Node::~Node() {
  thread_local Values* waiting = nullptr;
  if (waiting != nullptr) {
    std::ranges::move(operands, std::back_inserter(*waiting));
    return;
  }
  waiting = &operands;
  while (!operands.empty()) {
    const Value last = std::move(operands.back());
    operands.pop_back();
  }
  waiting = nullptr;
}

Values make_all(Op op, Values operands) {
  std::vector<Type> types = infer(op, operands);
  return results_of(std::make_shared<Node>(std::move(op), std::move(operands), std::move(types),
                                           OriginScope::current()));
}

Value make(Op op, Values operands) { return make_all(std::move(op), std::move(operands)).at(0); }

Values results_of(const NodePtr& node) {
  Values results;
  for (size_t n = 0; n < node->types.size(); ++n) results.emplace_back(node, n);
  return results;
}

Type type_of(const Value& value) { return stored_type(value); }

Dim element_count(const Value& value) { return lang::product(value.shape()); }

std::optional<Ints> constant_shape(const Shape& shape) {
  if (!std::ranges::all_of(shape, [](const Dim& dim) { return dim.constant().has_value(); }))
    return std::nullopt;
  return transformed(shape, lang::offset_of);
}

bool is_map(const Value& value, ScalarOp op) {
  const auto* map = as<Map>(value);
  return map != nullptr && map->op == op;
}

const Value& behind_views(const Value& value) {
  const Value* source = &value;
  while (as<Reindex>(*source) != nullptr) source = &operand(*source, 0);
  return *source;
}

bool is_constant(const Value& value) { return as<Constant>(behind_views(value)) != nullptr; }

std::optional<Scalar> uniform_value(const Value& value) {
  const auto* source = as<Constant>(behind_views(value));
  if (source == nullptr || source->tensor.size() != 1) return std::nullopt;
  return source->tensor.at(0);
}

bool keeps_order(const Value& view) {
  const auto* reindex = as<Reindex>(view);
  if (reindex == nullptr || element_count(view) != element_count(operand(view, 0))) return false;
  return flatten(operand(view, 0).shape(), reindex->map.indices) ==
         flatten(view.shape(), coordinates(view.shape()));
}

Values Graph::output_values() const {
  return transformed(outputs, [](const Output& output) { return output.value; });
}

Values Graph::roots() const {
  Values all = effects;
  append(all, output_values());
  return all;
}

std::vector<NodePtr> Graph::nodes() const { return after_effects(effects, output_values()); }

std::string Graph::str() const {
  std::string text;
  print(*this, "", text);
  return text;
}

std::vector<NodePtr> nodes_behind(const Values& roots,
                                  const std::function<bool(const Value&)>& known) {
  std::vector<NodePtr> order = operands_first(roots, known);
  // A value can have the size that a range defines without reading it, as a constant that is
  // broadcast does. So the ranges come as early as they can, the oldest first.
  Values ranges;
  for (const NodePtr& node : order) {
    if (std::holds_alternative<Range>(node->op)) ranges.emplace_back(node);
  }
  if (ranges.empty()) return order;
  std::ranges::sort(ranges, {}, [](const Value& range) { return lang::id_of(range.dim(0)); });
  append(ranges, roots);
  return operands_first(ranges, known);
}

std::unordered_map<Value, int> count_uses(const Graph& graph) {
  std::unordered_map<Value, int> uses;
  for (const NodePtr& node : graph.nodes()) {
    for (const Value& value : node->operands) ++uses[value];
  }
  for (const Output& output : graph.outputs) ++uses[output.value];
  return uses;
}

void verify(const Graph& graph) {
  const std::vector<NodePtr> nodes = graph.nodes();
  verify_types(graph, nodes);
  Indices defined;
  const auto require_defined = [&](const lang::Atom& atom) {
    if (atom->kind == lang::AtomNode::Kind::symbol && atom->limit &&
        kind_of(atom->id) != lang::SymbolKind::computed_size &&
        !contains(defined, lang::index_of(atom))) {
      fail<UnsupportedError>("data decides the size {}, through a value that no output needs",
                             atom->name);
    }
  };
  for (const NodePtr& node : nodes) {
    if (const auto* range = std::get_if<Range>(&node->op)) defined.push_back(range->size);
    lang::for_each_atom(node->types[0].shape, require_defined);
  }
}

std::vector<std::string> op_names(const Graph& graph) {
  const std::vector<NodePtr> nodes = operands_first(graph.roots(), nullptr);
  std::unordered_set<const Origin*> listed{nullptr};
  for (const NodePtr& node : nodes) {
    if (std::holds_alternative<Named>(node->op)) listed.insert(node->origin.get());
  }
  std::vector<std::string> names;
  for (const NodePtr& node : nodes) {
    if (const auto* op = std::get_if<Named>(&node->op)) {
      names.push_back(op->op->name());
    } else if (!std::holds_alternative<Input>(node->op) && !is_constant(Value(node)) &&
               listed.insert(node->origin.get()).second) {
      names.push_back(node->origin->op);
    }
  }
  return names;
}

}  // namespace hlir
}  // namespace cinter
