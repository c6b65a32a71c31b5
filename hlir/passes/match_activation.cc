// Recognises an activation that a model spells out. Exporters order and group the same formula in
// many ways, so the ops are multiplied out into one normal form, and that is compared.
#include <cmath>
#include <limits>
#include <numbers>

#include "hlir/ops/linear.h"
#include "hlir/ops/math.h"
#include "hlir/passes/match.h"

namespace cinter::hlir {
namespace {

enum class Function { exp, erf, sigmoid, softplus, tanh };

struct Term;
/// A sum of terms that differ in more than their coefficient.
using Formula = std::vector<Term>;

/// `coefficient * x^power * function(argument)`, where the last factor is optional.
struct Term {
  double coefficient = 1;
  int power = 0;
  std::optional<Function> function = std::nullopt;
  Formula argument = {};
};

bool same(const Formula& a, const Formula& b, double tolerance);

bool alike(const Term& a, const Term& b, double tolerance) {
  return a.power == b.power && a.function == b.function && same(a.argument, b.argument, tolerance);
}

bool same(const Formula& a, const Formula& b, double tolerance) {
  return std::ranges::is_permutation(a, b, [&](const Term& s, const Term& t) {
    return alike(s, t, tolerance) &&
           std::abs(s.coefficient - t.coefficient) <= tolerance * std::abs(t.coefficient);
  });
}

/// Floats do not cancel or scale as real numbers do, so like terms never merge, and coefficients
/// stay far from where rounding or overflow would show.
std::optional<Formula> sum(Formula total, const Formula& more) {
  constexpr double kLargest = 1e3;
  for (const Term& term : more) {
    const double size = std::abs(term.coefficient);
    const auto merges = [&](const Term& other) { return alike(term, other, 0); };
    if (!(size >= 1 / kLargest && size <= kLargest) || std::ranges::any_of(total, merges))
      return std::nullopt;
    total.push_back(term);
  }
  return total;
}

std::optional<Formula> product(const Formula& a, const Formula& b) {
  Formula terms;
  for (const Term& s : a) {
    for (const Term& t : b) {
      if (s.function && t.function) return std::nullopt;
      Term& both = terms.emplace_back(s.function ? s : t);
      both.coefficient = s.coefficient * t.coefficient;
      both.power = s.power + t.power;
    }
  }
  return sum({}, terms);
}

Formula number(double value) { return {{value}}; }
Formula call(Function function, Formula argument) {
  return {{1, 0, function, std::move(argument)}};
}

Formula negated(Formula formula) {
  for (Term& term : formula) term.coefficient = -term.coefficient;
  return formula;
}

std::optional<double> as_number(const Formula& formula) {
  if (formula.size() != 1 || !alike(formula[0], {}, 0)) return std::nullopt;
  return formula[0].coefficient;
}

/// The u of 1 + exp(u).
std::optional<Formula> exponent_beside_one(const Formula& formula) {
  for (const Term& term : formula) {
    if (same(formula, {{1}, {1, 0, Function::exp, term.argument}}, 0)) return term.argument;
  }
  return std::nullopt;
}

std::optional<Formula> result_of_op(ScalarOp op, const Formula& a, const Formula& b) {
  switch (op) {
    case ScalarOp::add: return sum(a, b);
    case ScalarOp::sub: return sum(a, negated(b));
    case ScalarOp::neg: return negated(a);
    case ScalarOp::mul: return product(a, b);
    case ScalarOp::div:
      if (const auto divisor = as_number(b)) return product(a, number(1 / *divisor));
      if (const auto u = exponent_beside_one(b))
        return product(a, call(Function::sigmoid, negated(*u)));
      return std::nullopt;
    case ScalarOp::pow: {
      auto square = product(a, a);
      if (as_number(b) == 2) return square;
      return as_number(b) == 3 && square ? product(*square, a) : std::nullopt;
    }
    case ScalarOp::log:
    case ScalarOp::log1p: {
      const auto whole = op == ScalarOp::log ? a : sum(a, number(1));
      const auto u = whole ? exponent_beside_one(*whole) : std::nullopt;
      return u ? std::optional(call(Function::softplus, *u)) : std::nullopt;
    }
    case ScalarOp::exp: return call(Function::exp, a);
    case ScalarOp::erf: return call(Function::erf, a);
    case ScalarOp::sigmoid: return call(Function::sigmoid, a);
    case ScalarOp::tanh: return call(Function::tanh, a);
    default: return std::nullopt;
  }
}

std::optional<Formula> result_of_op(const Activation& activation, const Formula& a) {
  if (activation == Activation::sigmoid()) return call(Function::sigmoid, a);
  if (activation == Activation::softplus()) return call(Function::softplus, a);
  if (activation == Activation::tanh()) return call(Function::tanh, a);
  return std::nullopt;
}

/// Reads elementwise ops as a formula in x, the result of one fc.
class Reader {
 public:
  std::optional<Formula> read(const Value& value) {
    if (const auto known = uniform_value(value)) return sum({}, number(known->real()));
    ++edges_[value];
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    constexpr size_t kMaxOps = 24;  // The longest spelling of GELU has about 10.
    if (edges_.size() > kMaxOps) return std::nullopt;
    auto formula = read_op(value);
    return known_[value] = std::move(formula);
  }

  const Value& x() const { return x_; }

  /// Whether anything that was read, but for `root`, has a reader elsewhere.
  bool is_shared(const Value& root, const Uses& uses) const {
    return std::ranges::any_of(edges_, [&](const auto& entry) {
      return entry.first != root && uses.count(entry.first) != entry.second;
    });
  }

 private:
  std::optional<Formula> read_op(const Value& value) {
    if (named<Fc>(value) != nullptr && !x_) {
      x_ = value;
      return Formula{{1, 1}};
    }
    const auto* map = as<Map>(value);
    const auto* activate = named<Activate>(value);
    if (map == nullptr && activate == nullptr) return std::nullopt;
    std::vector<Formula> operands;
    for (const Value& each : value.node()->operands) {
      auto formula = read(each);
      if (!formula) return std::nullopt;
      operands.push_back(std::move(*formula));
    }
    return map != nullptr ? result_of_op(map->op, operands.front(), operands.back())
                          : result_of_op(activate->activation, operands.front());
  }

  Value x_;
  std::unordered_map<Value, std::optional<Formula>> known_;
  /// How often the formula reads each value.
  std::unordered_map<Value, int> edges_;
};

std::optional<Activation> recognise(const Formula& formula, double tolerance) {
  constexpr double kCubic = 0.044715;
  constexpr double kRoot = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Term half_x = {0.5, 1};
  const double beta = formula[0].argument.empty() ? 1 : formula[0].argument[0].coefficient;
  const std::pair<Activation, Formula> known[] = {
      {Activation::mish(), {{1, 1, Function::tanh, call(Function::softplus, {{1, 1}})}}},
      {Activation::swish(beta), {{1, 1, Function::sigmoid, {{beta, 1}}}}},
      {Activation::gelu(), {half_x, {0.5, 1, Function::erf, {{1 / std::numbers::sqrt2, 1}}}}},
      {Activation::gelu(true),
       {half_x, {0.5, 1, Function::tanh, {{kRoot, 1}, {kRoot * kCubic, 3}}}}},
  };
  for (const auto& [activation, definition] : known) {
    if (same(formula, definition, tolerance)) return activation;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ActivatedFc> match_activated_fc(const Value& root, const Uses& uses) {
  if (const auto* op = named<Activate>(root); op != nullptr && named<Fc>(operand(root, 0)))
    return ActivatedFc{operand(root, 0), op->activation, !uses.is_single(operand(root, 0))};
  if (as<Map>(root) == nullptr || !is_float(root.dtype())) return std::nullopt;
  Reader reader;
  const auto formula = reader.read(root);
  if (!formula) return std::nullopt;
  // A constant may be off by the few roundings that it took to write it down, and no more.
  const double epsilon = root.dtype() == DType::f64 ? std::numeric_limits<double>::epsilon()
                                                    : std::numeric_limits<float>::epsilon();
  const auto activation = recognise(*formula, 4 * epsilon);
  if (!activation) return std::nullopt;
  return ActivatedFc{reader.x(), *activation, reader.is_shared(root, uses)};
}

}  // namespace cinter::hlir
