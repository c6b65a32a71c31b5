// The graph: immutable nodes that point at their operands. A pass builds new nodes, and whatever
// the outputs no longer reach is gone, so there is no dead code to remove.
#pragma once

#include "hlir/graph/primitives.h"

template <>
struct std::hash<cinter::Value> {
  size_t operator()(const cinter::Value& value) const {
    return std::hash<const void*>{}(value.node().get()) + value.result();
  }
};

namespace cinter::hlir {

/// The model's node, or the builder's call, that a node came from.
struct Origin {
  std::string op, name;

  /// Such as `node "dec/fc1" (Gemm)`.
  std::string str() const;
};

struct Node {
  Op op;
  Values operands;
  std::vector<Type> types;
  /// Null outside any.
  std::shared_ptr<const Origin> origin;
  /// Nodes that a thread makes later have larger ones.
  int64_t serial;
  /// Whether it follows from constants and the inputs' sizes alone.
  bool is_static;

  /// The serial of this thread's next node.
  static int64_t next_serial();

  Node(Op op, Values operands, std::vector<Type> types, std::shared_ptr<const Origin> origin);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();
};
using NodePtr = std::shared_ptr<const Node>;

/// A new node, with the current origin.
Values make_all(Op op, Values operands);
Value make(Op op, Values operands);
Values results_of(const NodePtr& node);

Type type_of(const Value& value);
Dim element_count(const Value& value);
/// The shape, if it has no open size.
std::optional<Ints> constant_shape(const Shape& shape);

inline const Value& operand(const Value& value, size_t n) { return value.node()->operands.at(n); }

template <class Primitive>
const Primitive* as(const Value& value) {
  return value ? std::get_if<Primitive>(&value.node()->op) : nullptr;
}

bool is_map(const Value& value, ScalarOp op);
inline const Region* region_of(const Value& x) { return region_in(x.node()->op); }
/// Whether it is a step of the run by itself, whose operands must be in memory, and no part of a
/// kernel.
inline bool calls_routine(const Value& x) {
  return as<Sort>(x) || as<Range>(x) || as<Define>(x) || as<Extern>(x) || (x && region_of(x));
}

/// What a chain of views shows.
const Value& behind_views(const Value& value);
/// Whether it is a constant, or a view of one.
bool is_constant(const Value& value);
/// The one value of a constant that has a single element behind its views.
std::optional<Scalar> uniform_value(const Value& value);
/// Whether `view` is a reindex that shows all of its operand, in row-major order.
bool keeps_order(const Value& view);

/// Wraps a struct of attributes that has `name()` and `expand(operands)`.
template <class Attributes>
struct NamedOpOf final : NamedOp {
  explicit NamedOpOf(Attributes attributes) : attributes(std::move(attributes)) {}
  std::string name() const override { return attributes.name(); }
  Values expand(const Values& operands) const override { return {attributes.expand(operands)}; }

  Attributes attributes;
};

template <class Attributes>
Value make_named(Attributes attributes, Values operands) {
  return make(Named{std::make_shared<NamedOpOf<Attributes>>(std::move(attributes))},
              std::move(operands));
}

/// The attributes, if `value` comes from that named op.
template <class Attributes>
const Attributes* named(const Value& value) {
  const auto* op = as<Named>(value);
  const auto* holder = op ? dynamic_cast<const NamedOpOf<Attributes>*>(op->op.get()) : nullptr;
  return holder != nullptr ? &holder->attributes : nullptr;
}

struct Output {
  std::string name;
  Value value;
};

struct Graph {
  Values inputs;
  std::vector<Output> outputs;
  /// The nodes that define computed sizes and check them. Others rely on these without reading
  /// them, so they run first, in this order.
  Values effects = {};

  Values output_values() const;
  /// The effects and then the outputs.
  Values roots() const;
  /// Every node that those need, each after its operands and the effects that it relies on.
  std::vector<NodePtr> nodes() const;
  std::string str() const;
};

/// The nodes that `roots` need, each after its operands, without going past a value that is
/// `known`.
std::vector<NodePtr> nodes_behind(const Values& roots,
                                  const std::function<bool(const Value&)>& known = nullptr);

/// How many operands and outputs each value is.
std::unordered_map<Value, int> count_uses(const Graph& graph);

/// Throws if a node's types are not what its operands give, or an input is not declared.
void verify(const Graph& graph);

/// The model's operators that are left, in order: a named op by its name, the rest by their origin.
std::vector<std::string> op_names(const Graph& graph);

}  // namespace cinter::hlir
