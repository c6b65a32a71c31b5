#include "hlir/tracing/known_values.h"

#include "hlir/graph/rewrite.h"
#include "hlir/ops/elementwise.h"
#include "hlir/passes/precision.h"
#include "hlir/reference/interpreter.h"

namespace cinter::hlir {
namespace {

constexpr int64_t kMaxElements = 256;
constexpr int64_t kMaxSteps = 1 << 20;

/// Runs shape arithmetic on indices. The interpreter moves the elements, as numbers in a table.
class SymbolicEvaluator {
 public:
  void bind(const Value& x, Indices elements) { known_[x] = std::move(elements); }

  /// With a stack of its own, since a chain of shape arithmetic may be of any length.
  std::optional<Indices> evaluate(const Value& root) {
    for (Values pending = {root}; !pending.empty();) {
      const Value x = pending.back();
      if (const Value needed = known_.contains(x) ? Value() : settle(x)) {
        pending.push_back(needed);
      } else {
        pending.pop_back();
      }
    }
    return known_.at(root);
  }

 private:
  /// Records what is known of `x`, or else returns a value that has to be settled first.
  Value settle(const Value& x) {
    const auto record = [&](std::optional<Indices> elements) {
      known_[x] = std::move(elements);
      return Value();
    };
    if (is_float(x.dtype()) || !constant_shape(x.shape()) ||
        element_count(x).constant() > kMaxElements)
      return record(std::nullopt);
    if (const auto* op = as<Named>(x)) {
      Value& expanded = expansions_[x];
      if (!expanded) expanded = op->op->expand(x.node()->operands)[x.result()];
      return known_.contains(expanded) ? record(known_.at(expanded)) : expanded;
    }
    for (const Value& each : x.node()->operands) {
      if (!known_.contains(each)) return each;
      if (!known_.at(each)) return record(std::nullopt);
    }
    auto elements = compute(
        x, transformed(x.node()->operands, [&](const Value& each) { return *known_.at(each); }));
    // Each further node could double such an element, so it is specialised instead.
    const auto is_long = [](const Index& element) { return is_intricate({element}); };
    return record(elements && std::ranges::any_of(*elements, is_long) ? std::nullopt : elements);
  }

  static std::optional<Ints> constants(const Indices& elements) { return constant_shape(elements); }

  static Indices elements_of(const Tensor& tensor) {
    Indices elements;
    for (int64_t n = 0; n < tensor.size(); ++n) elements.emplace_back(tensor.at(n).integer());
    return elements;
  }

  /// Runs the node of `x` alone, on these integers.
  static Tensor run(const Value& x, const std::vector<Ints>& operands, size_t as_int64 = 0) {
    Values leaves;
    for (const Ints& elements : operands) {
      const Value& original = operand(x, leaves.size());
      const Tensor tensor = Tensor::from(constant_shape(original.shape()).value(), elements);
      leaves.push_back(
          make(Constant{leaves.size() < as_int64 ? tensor : tensor.cast(original.dtype())}, {}));
    }
    return Interpreter().evaluate({make(x.node()->op, leaves)})[0];
  }

  static std::optional<Indices> compute(const Value& x, const std::vector<Indices>& operands) {
    if (as<Input>(x) != nullptr || x.node()->types.size() > 1) return std::nullopt;
    if (const auto* op = as<Iota>(x)) return iota(op->map);
    if (mentions_open_size(x.node()->op)) return std::nullopt;
    if (std::ranges::all_of(operands,
                            [](const Indices& each) { return constants(each).has_value(); })) {
      return elements_of(
          run(x, transformed(operands, [](const Indices& each) { return *constants(each); })));
    }
    if (const auto* op = as<Map>(x)) return map(*op, operands);
    if (const auto* op = as<Reduce>(x)) return reduce(op->combine, x, operands[0]);
    if (as<Concat>(x) != nullptr) return move(x, operands, operands.size());
    if (as<Reindex>(x) != nullptr || as<Gather>(x) != nullptr) return move(x, operands, 1);
    return std::nullopt;
  }

  static Indices iota(const IndexMap& map) {
    const Ints shape = constant_shape(map.domain).value();
    Indices elements;
    for (int64_t n = 0; n < lang::offset_of(lang::product(map.domain)); ++n) {
      Indices at(shape.size());
      int64_t rest = n;
      for (size_t d = shape.size(); d-- > 0; rest /= shape[d]) at[d] = rest % shape[d];
      elements.push_back(map.apply(at)[0]);
    }
    return elements;
  }

  /// For ops that only move the elements of their first `moved` operands.
  static std::optional<Indices> move(const Value& x, const std::vector<Indices>& operands,
                                     size_t moved) {
    Indices table;
    std::vector<Ints> numbers;
    for (const Indices& elements : operands) {
      const bool is_moved = numbers.size() < moved;
      if (!is_moved && !constants(elements)) return std::nullopt;
      Ints& own = numbers.emplace_back();
      for (const Index& element : elements) {
        own.push_back(is_moved ? std::ssize(table) : lang::offset_of(element));
        table.push_back(element);
      }
    }
    const Tensor picks = run(x, numbers, moved);
    return transformed(picks.values<int64_t>(), [&](int64_t n) { return table[n]; });
  }

  static std::optional<Indices> reduce(Combine combine, const Value& x, const Indices& elements) {
    if (element_count(x) != 1 || elements.empty()) return std::nullopt;
    std::optional<Index> total = elements[0];
    for (size_t n = 1; n < elements.size() && total; ++n)
      total = apply({op_of(combine), x.dtype()}, {*total, elements[n]});
    return total ? std::optional(Indices{*total}) : std::nullopt;
  }

  static std::optional<Indices> map(const Map& op, const std::vector<Indices>& operands) {
    Indices elements;
    for (size_t n = 0; n < operands[0].size(); ++n) {
      const auto element =
          apply(op, transformed(operands, [&](const Indices& each) { return each[n]; }));
      if (!element) return std::nullopt;
      elements.push_back(*element);
    }
    return elements;
  }

  static std::optional<Index> apply(const Map& op, const Indices& operands) {
    const Index& a = operands.front();
    const Index& b = operands.back();
    switch (op.op) {
      case ScalarOp::add: return a + b;
      case ScalarOp::sub: return a - b;
      case ScalarOp::mul: return a * b;
      case ScalarOp::neg: return -a;
      case ScalarOp::abs: return max(a, -a);
      case ScalarOp::min: return min(a, b);
      case ScalarOp::max: return max(a, b);
      case ScalarOp::div:
      case ScalarOp::rem:
        if (!decide_at_most(0, a) || !decide_at_most(1, b)) return std::nullopt;
        return op.op == ScalarOp::div ? a / b : a % b;
      case ScalarOp::eq: return decide_equal(a, b, false);
      case ScalarOp::ne: return !decide_equal(a, b, false);
      case ScalarOp::le: return decide_at_most(a, b, !b.constant());
      case ScalarOp::lt: return decide_at_most(a + 1, b, !b.constant());
      case ScalarOp::select: return a != 0 ? operands[1] : b;
      case ScalarOp::cast:
        if (op.dtype == DType::boolean) return !decide_equal(a, 0, false);
        if (a.constant()) return Scalar(lang::offset_of(a)).cast(op.dtype).integer();
        if (op.dtype == DType::i32 && decide_at_most(a, INT32_MAX)) return a;
        return op.dtype == DType::i64 ? std::optional(a) : std::nullopt;
      default: return std::nullopt;
    }
  }

  std::unordered_map<Value, std::optional<Indices>> known_;
  std::unordered_map<Value, Value> expansions_;
};

/// Whether an input is likely to be a setting, and not data that changes with every run.
bool is_setting(const Value& input) {
  constexpr int64_t kMaxSettings = 8;
  return contains(Trace::current().inputs(), input) &&
         as<Input>(input)->part == Input::Part::values && !is_float(input.dtype()) &&
         element_count(input).constant().value_or(kMaxElements) <= kMaxSettings;
}

/// As open sizes, a counter needs only a guard, which costs a run nothing.
bool can_be_sizes(const Value& input) {
  const Tensor* sample = Trace::current().sample_of(as<Input>(input)->name);
  bool are_sizes = sample != nullptr && is_signed_integer(input.dtype());
  for (int64_t n = 0; are_sizes && n < sample->size(); ++n)
    are_sizes = sample->at(n).integer() >= -1 && sample->at(n).integer() < INT32_MAX;
  return are_sizes;
}

Values inputs_behind(const Value& x) {
  Values inputs;
  for (const NodePtr& node : nodes_behind({x})) {
    if (std::holds_alternative<Input>(node->op)) inputs.emplace_back(node);
  }
  return inputs;
}

Tensor interpreted(const Value& x, bool is_structural) {
  if (const auto* constant = as<Constant>(x)) return constant->tensor;
  const Value value = keep_float32_between_ops(expand_named({{}, {{"", x}}})).outputs[0].value;
  Tensor answer = Interpreter(kMaxSteps).evaluate({value})[0];
  if (depends_on_data(value)) Trace::current().add_premise({value, answer, is_structural});
  return answer;
}

Ints integers_of(const Tensor& tensor) {
  const Tensor wide = tensor.cast(DType::i64);
  return {wide.values<int64_t>().begin(), wide.values<int64_t>().end()};
}

Indices indices_of(const Value& x, bool is_structural) {
  if (auto elements = symbolic_elements(x)) return std::move(*elements);
  // The premise is on the integers, so it holds no fraction that they lack.
  const Ints values = integers_of(interpreted(cast(x, DType::i64), is_structural));
  return {values.begin(), values.end()};
}

}  // namespace

std::optional<Indices> symbolic_elements(const Value& x) { return SymbolicEvaluator().evaluate(x); }

bool depends_on_data(const Value& x) { return !inputs_behind(x).empty(); }

Tensor known_tensor(const Value& x) {
  const auto elements = as<Constant>(x) == nullptr ? symbolic_elements(x) : std::nullopt;
  if (!elements) return interpreted(x, false);
  return Tensor::from(constant_shape(x.shape()).value(), transformed(*elements, specialise))
      .cast(x.dtype());
}

Ints known_integers(const Value& x) { return integers_of(known_tensor(x)); }
Indices known_indices(const Value& x) { return indices_of(x, false); }
Indices known_sizes(const Value& x) { return indices_of(x, true); }

std::optional<bool> known_condition(const Value& condition) {
  const Values inputs = inputs_behind(condition);
  if (!std::ranges::all_of(inputs, is_setting)) return std::nullopt;
  SymbolicEvaluator evaluator;
  for (const Value& input : inputs) {
    if (can_be_sizes(input)) evaluator.bind(input, Trace::current().sizes_in(input));
  }
  const Value truth = cast(condition, DType::boolean);
  if (const auto elements = evaluator.evaluate(truth)) return specialise(elements->at(0)) != 0;
  return interpreted(truth, true).at(0).integer() != 0;
}

}  // namespace cinter::hlir
