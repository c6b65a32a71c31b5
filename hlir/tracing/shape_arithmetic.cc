#include "hlir/tracing/shape_arithmetic.h"

#include <cmath>

#include "hlir/reference/interpreter.h"
#include "hlir/tracing/trace.h"

namespace cinter::hlir {
namespace {

using Operands = std::vector<SymbolicTensor>;

/// Up to here, no integer is rounded on its way into or through a float32.
constexpr int64_t kLargestExact = (1 << 24) - 1;

SymbolicTensor known(const Indices& indices) {
  return transformed(indices, [](const Index& index) { return Element{index}; });
}

std::optional<Ints> constants(const SymbolicTensor& elements) {
  const auto indices = indices_of(elements);
  return indices ? constant_shape(*indices) : std::nullopt;
}

/// Runs the node of `x` alone, on these integers. The interpreter also moves symbolic elements, as
/// their numbers in a table.
Ints run(const Value& x, const std::vector<Ints>& operands, size_t as_int64 = 0) {
  Values leaves;
  for (const Ints& elements : operands) {
    const Value& original = operand(x, leaves.size());
    const Tensor tensor = Tensor::from(constant_shape(original.shape()).value(), elements);
    leaves.push_back(
        make(Constant{leaves.size() < as_int64 ? tensor : tensor.cast(original.dtype())}, {}));
  }
  const Tensor result = Interpreter().evaluate({make(x.node()->op, leaves)})[0];
  Ints elements;
  for (int64_t n = 0; n < result.size(); ++n) elements.push_back(result.at(n).integer());
  return elements;
}

SymbolicTensor iota(const IndexMap& map) {
  const Ints shape = constant_shape(map.domain).value();
  SymbolicTensor elements;
  for (int64_t n = 0; n < lang::offset_of(lang::product(map.domain)); ++n) {
    Indices at(shape.size());
    int64_t rest = n;
    for (size_t d = shape.size(); d-- > 0; rest /= shape[d]) at[d] = rest % shape[d];
    elements.push_back({map.apply(at)[0]});
  }
  return elements;
}

/// For ops that only move the elements of their first `moved` operands.
SymbolicTensor move(const Value& x, const Operands& operands, size_t moved) {
  SymbolicTensor table;
  std::vector<Ints> numbers;
  for (const SymbolicTensor& elements : operands) {
    const bool is_moved = numbers.size() < moved;
    if (!is_moved && !constants(elements)) return {};
    Ints& own = numbers.emplace_back();
    for (const Element& element : elements) {
      own.push_back(is_moved ? std::ssize(table) : lang::offset_of(*element.index));
      table.push_back(element);
    }
  }
  return transformed(run(x, numbers, moved), [&](int64_t n) { return table[n]; });
}

/// A guess about a computed size could not be put right, so those take a proof.
std::optional<Index> is_at_most(const Index& a, const Index& b, bool likely = true) {
  if (!lang::is_computed(b - a)) return decide_at_most(a, b, likely);
  if (lang::provably_nonnegative(b - a)) return 1;
  return lang::provably_less(b, a) ? std::optional<Index>(0) : std::nullopt;
}

std::optional<Index> differ(const Index& a, const Index& b) {
  if (!lang::is_computed(b - a)) return !decide_equal(a, b, false);
  const bool are_apart = lang::provably_less(a, b) || lang::provably_less(b, a);
  return are_apart ? std::optional<Index>(1) : std::nullopt;
}

std::optional<Index> converted(const Index& a, DType to) {
  if (to == DType::boolean) return differ(a, 0);
  if (is_float(to)) return a;
  if (a.constant()) return Scalar(lang::offset_of(a)).cast(to).integer();
  // A model that keeps a size in 32 bits does not expect it to wrap.
  if (to == DType::i32 && (lang::is_computed(a) || decide_at_most(a, INT32_MAX))) return a;
  return to == DType::i64 ? std::optional(a) : std::nullopt;
}

std::optional<Index> apply(const Map& op, const Index& a, const Index& b) {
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
      if (is_at_most(0, a) != 1 || is_at_most(1, b) != 1) return std::nullopt;
      return op.op == ScalarOp::div ? a / b : a % b;
    case ScalarOp::eq:
      if (const auto different = differ(a, b)) return 1 - *different;
      return std::nullopt;
    case ScalarOp::ne: return differ(a, b);
    case ScalarOp::le: return is_at_most(a, b, !b.constant());
    case ScalarOp::lt: return is_at_most(a + 1, b, !b.constant());
    case ScalarOp::cast: return converted(a, op.dtype);
    case ScalarOp::floor:
    case ScalarOp::ceil:
    case ScalarOp::trunc: return a;
    default: return std::nullopt;
  }
}

SymbolicTensor map(const Value& x, const Operands& operands) {
  const Map& op = *as<Map>(x);
  const bool widens =
      op.op == ScalarOp::cast && op.dtype == DType::i64 && is_signed_integer(operand(x, 0).dtype());
  SymbolicTensor elements;
  for (size_t n = 0; n < operands[0].size(); ++n) {
    const Element& a = operands.front()[n];
    const Element& b = operands.back()[n];
    if (op.op == ScalarOp::select) {
      elements.push_back(!a.index ? Element() : a.index != 0 ? operands[1][n] : b);
    } else {
      elements.push_back(a.index && b.index ? Element{apply(op, *a.index, *b.index)}
                         : widens           ? a
                                            : Element());
    }
  }
  return elements;
}

SymbolicTensor reduce(const Value& x, const SymbolicTensor& elements) {
  if (element_count(x) != 1 || elements.empty() || !indices_of(elements)) return {};
  const Map step{op_of(as<Reduce>(x)->combine), x.dtype()};
  std::optional<Index> total = elements[0].index;
  for (size_t n = 1; n < elements.size() && total; ++n)
    total = apply(step, *total, *elements[n].index);
  return {{total}};
}

/// Whether it rounds a quotient of floats, as exporters do to divide sizes.
bool rounds_a_quotient(const Value& x) {
  const bool rounds = is_map(x, ScalarOp::floor) || is_map(x, ScalarOp::ceil) ||
                      (is_map(x, ScalarOp::cast) && is_signed_integer(x.dtype()));
  return rounds && is_map(operand(x, 0), ScalarOp::div) && is_float(operand(x, 0).dtype());
}

/// The division's own rounding cannot reach the next integer while its operands are exact.
SymbolicTensor rounded_quotient(const Value& x, const Operands& operands) {
  SymbolicTensor elements(operands[0].size());
  for (size_t n = 0; n < elements.size(); ++n) {
    const int sign = operands[1][n].index.value().constant().value_or(1) < 0 ? -1 : 1;
    const Index a = sign * operands[0][n].index.value(), b = sign * operands[1][n].index.value();
    if (is_at_most(1, b) != 1) continue;
    // A cast rounds toward zero.
    if (is_map(x, ScalarOp::cast) && is_at_most(0, a, sign > 0) != 1) continue;
    elements[n].index =
        converted(is_map(x, ScalarOp::ceil) ? lang::ceil_div(a, b) : a / b, x.dtype());
  }
  return elements;
}

/// Whether a float is a whole number if its operands are. Exporters count in floats too.
bool stays_whole(const Value& x) {
  if (x.dtype() != DType::f32 && x.dtype() != DType::f64) return false;
  if (const auto* op = as<Constant>(x)) {
    for (int64_t n = 0; n < op->tensor.size(); ++n) {
      const double number = op->tensor.at(n).real();
      if (number != std::floor(number) || std::abs(number) > kLargestExact) return false;
    }
    return true;
  }
  using enum ScalarOp;
  constexpr std::array kOps = {cast, add, sub, mul, neg, min, max, floor, ceil, trunc};
  return as<Reindex>(x) || as<Concat>(x) || (as<Map>(x) && contains(kOps, as<Map>(x)->op));
}

bool is_exact(const Element& element) {
  return element.index && is_at_most(lang::upper_bound(*element.index), kLargestExact) == 1 &&
         is_at_most(lang::upper_bound(-*element.index), kLargestExact) == 1;
}

/// Empty if nothing is known.
SymbolicTensor compute(const Value& x, const Operands& operands) {
  if (const auto* op = as<Iota>(x)) return iota(op->map);
  if (mentions_open_size(x.node()->op)) return {};
  if (rounds_a_quotient(x)) return rounded_quotient(x, operands);
  if (std::ranges::all_of(operands, [](const auto& each) { return constants(each).has_value(); })) {
    const Ints numbers =
        run(x, transformed(operands, [](const auto& each) { return *constants(each); }));
    return known({numbers.begin(), numbers.end()});
  }
  if (as<Map>(x) != nullptr) return map(x, operands);
  if (as<Reduce>(x) != nullptr) return reduce(x, operands[0]);
  if (as<Concat>(x) != nullptr) return move(x, operands, operands.size());
  if (as<Reindex>(x) != nullptr || as<Gather>(x) != nullptr) return move(x, operands, 1);
  return {};
}

}  // namespace

std::optional<Indices> indices_of(const std::optional<SymbolicTensor>& elements) {
  const auto is_known = [](const Element& element) { return element.index.has_value(); };
  if (!elements || !std::ranges::all_of(*elements, is_known)) return std::nullopt;
  return transformed(*elements, [](const Element& element) { return *element.index; });
}

void ShapeArithmetic::bind(const Value& x, const Indices& elements) { known_[x] = known(elements); }

/// With a stack of its own, since a chain of shape arithmetic may be of any length.
std::optional<SymbolicTensor> ShapeArithmetic::evaluate(const Value& root) {
  if (is_float(root.dtype())) return std::nullopt;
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

/// Records what is known of `x`, or else returns a value that has to be settled first.
Value ShapeArithmetic::settle(const Value& x) {
  if (!constant_shape(x.shape()) || element_count(x).constant() > kMaxElements ||
      (is_float(x.dtype()) && !stays_whole(x))) {
    known_[x] = std::nullopt;
    return {};
  }
  const auto record = [&](SymbolicTensor elements) {
    elements.resize(lang::offset_of(element_count(x)));
    for (int64_t n = 0; n < std::ssize(elements); ++n) {
      Element& element = elements[n];
      // Each further node could double an intricate index.
      if (element.index ? is_intricate({*element.index}) : !element.source) element = {{}, x, n};
    }
    const bool is_sound = !is_float(x.dtype()) || std::ranges::all_of(elements, is_exact);
    known_[x] = is_sound ? std::optional(std::move(elements)) : std::nullopt;
    return Value();
  };
  if (const auto* op = as<Named>(x)) {
    Value& expanded = expansions_[x];
    if (!expanded) expanded = op->op->expand(x.node()->operands)[x.result()];
    return known_.contains(expanded) ? record(known_.at(expanded).value()) : expanded;
  }
  if (as<Input>(x) || as<Define>(x) || region_of(x) || x.node()->types.size() > 1)
    return record({});
  // `for t in range(n)` picks each t from a tensor whose length is open.
  if (const auto* numbers = as<Reindex>(x) != nullptr ? as<Iota>(operand(x, 0)) : nullptr) {
    return record(iota({x.shape(), [&](const Indices& at) {
                          return numbers->map.apply(as<Reindex>(x)->map.apply(at));
                        }}));
  }
  const Values& sources = (rounds_a_quotient(x) ? operand(x, 0) : x).node()->operands;
  for (const Value& each : sources) {
    if (!known_.contains(each)) return each;
    if (!known_.at(each)) return record({});
  }
  return record(compute(x, transformed(sources, [&](const Value& y) { return *known_.at(y); })));
}

}  // namespace cinter::hlir
