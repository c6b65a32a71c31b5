#include "hlir/ops/gradients.h"

#include <numbers>
#include <unordered_set>
#include <utility>

#include "hlir/graph/rewrite.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/reduction.h"

namespace cinter::hlir {
namespace {

bool is_differentiable(const Value& x) { return x && is_float(x.dtype()); }
Value zeros_like(const Value& x) { return zeros(x.shape(), x.dtype()); }

/// Each element's row-major position.
Value positions_in(const Shape& shape) {
  return iota(shape, [&](const Indices& at) { return flatten(shape, at); });
}

/// The share of `g` for the operand `x` of `y = op(x)`. Absent if it is zero.
Value unary_rule(ScalarOp op, const Value& x, const Value& y, const Value& g) {
  using enum ScalarOp;
  switch (op) {
    case neg: return -g;
    case abs: return hlir::select(x > 0, g, hlir::select(x < 0, -g, 0));
    case sqrt: return g / (2 * y);
    case cbrt: return g / (3 * y * y);
    case exp: return g * y;
    case expm1: return g * hlir::exp(x);
    case log: return g / x;
    case log1p: return g / (1 + x);
    case log2: return g / (x * std::numbers::ln2);
    case log10: return g / (x * std::numbers::ln10);
    case sigmoid: return g * y * hlir::sigmoid(-x);
    case erf: return g * (2 * std::numbers::inv_sqrtpi) * hlir::exp(-(x * x));
    case sin: return g * map(cos, {x});
    case cos: return -g * map(sin, {x});
    case tan: return g * (1 + y * y);
    case asin: return g / hlir::sqrt((1 - x) * (1 + x));
    case acos: return -g / hlir::sqrt((1 - x) * (1 + x));
    case atan: return g / (1 + x * x);
    case sinh: return g * map(cosh, {x});
    case cosh: return g * map(sinh, {x});
    case tanh: return g * (1 - y) * (1 + y);
    case asinh: return g / hlir::sqrt(x * x + 1);
    case acosh: return g / hlir::sqrt((x - 1) * (x + 1));
    case atanh: return g / ((1 - x) * (1 + x));
    case cast: return hlir::cast(g, x.dtype());
    case bitcast: fail<UnsupportedError>("a bitcast has no gradient");
    default: return {};  // The roundings are constant in pieces.
  }
}

Values binary_rule(ScalarOp op, const Value& a, const Value& b, const Value& y, const Value& g) {
  const auto either = [&](const Value& first) {
    return Values{select(first, g, 0), select(first, 0, g)};
  };
  switch (op) {
    case ScalarOp::add: return {g, g};
    case ScalarOp::sub: return {g, -g};
    case ScalarOp::mul: return {g * b, g * a};
    case ScalarOp::div: return {g / b, -(g / b) * y};
    case ScalarOp::rem: return {g, -g * map(ScalarOp::rint, {(a - y) / b})};
    // A tie goes to the second operand, so relu has the slope 0 at 0.
    case ScalarOp::min: return either(a < b);
    case ScalarOp::max: return either(a > b);
    case ScalarOp::pow:
      return {select(equal(b, 0), 0, g * b * map(op, {a, b - 1})),
              select(equal(a, 0), 0, g * y * log(a))};
    default:
      CINTER_ASSERT(op == ScalarOp::atan2);
      return {g * b / (a * a + b * b), -g * a / (a * a + b * b)};
  }
}

/// The gradient of a view that only transposes and broadcasts x, as a sum. Absent for other views.
Value sum_over_broadcast(const IndexMap& view, const Value& x, const Value& g) {
  const Indices at = coordinates(view.domain);
  Indices kept;
  Ints spread;
  for (int64_t d = 0; d < std::ssize(at); ++d) {
    if (at[d] != 0 && std::ranges::count(view.indices, at[d]) == 1) {
      kept.push_back(at[d]);
    } else {
      spread.push_back(d);
    }
  }
  for (int d = 0; d < x.rank(); ++d) {
    if (x.dim(d) == 1 && view.indices[d] == 0) continue;
    if (!contains(kept, view.indices[d])) return {};
    if (view.domain[std::ranges::find(at, view.indices[d]) - at.begin()] != x.dim(d)) return {};
  }
  return reindex(reduce(Combine::sum, g, spread), x.shape(), [&](const Indices& position) {
    return transformed(kept, [&](const Index& coordinate) {
      return position[std::ranges::find(view.indices, coordinate) - view.indices.begin()];
    });
  });
}

/// For each operand of the node of `y`, its share of `g`. Absent or left off where it is zero.
struct Rules {
  const Values& in;
  Value y, g;

  Values operator()(const Map& op) const {
    if (op.op == ScalarOp::select) return {{}, select(in[0], g, 0), select(in[0], 0, g)};
    if (in.size() == 1) return {unary_rule(op.op, in[0], y, g)};
    return binary_rule(op.op, in[0], in[1], y, g);
  }

  Values operator()(const Reindex& op) const {
    if (const Value sum = sum_over_broadcast(op.map, in[0], g)) return {sum};
    if (keeps_order(y)) return {reshape(g, in[0].shape())};
    return (*this)(Gather{op.map});
  }

  Values operator()(const Gather& op) const {
    return {
        scatter(zeros_like(in[0]), g, {in.begin() + 1, in.end()}, {op.map, Combine::sum, false})};
  }

  Values operator()(const Concat& op) const {
    Index start;
    return transformed(in, [&](const Value& part) {
      const Dim& length = part.dim(op.axis);
      return narrow(g, op.axis, std::exchange(start, start + length), length);
    });
  }

  Values operator()(const Scatter& op) const {
    const Values positions(in.begin() + 2, in.end());
    const auto read = [&](const Value& whole) {
      Values operands = {whole};
      append(operands, positions);
      return positions.empty() ? make(Reindex{op.map}, operands) : make(Gather{op.map}, operands);
    };
    if (op.combine == Combine::sum) return {g, read(g)};
    if (op.combine == Combine::product)
      fail<UnsupportedError>("a scatter that multiplies has no gradient yet");
    // Each place credits the last update that equals its result, or else what it held before.
    const Value number = positions_in(op.map.domain);
    const Value claim = op.combine ? select(equal(in[1], read(y)), number, -1) : number;
    const Value winner =
        scatter(full(y.shape(), int64_t{-1}), claim, positions, {op.map, Combine::max, op.unique});
    return {select(winner < 0, g, 0), select(equal(read(winner), number), read(g), 0)};
  }

  Values operator()(const Reduce& op) const {
    const Value& x = in[0];
    const Ints axes(op.axes.begin(), op.axes.end());
    const Value each = broadcast_to(unsqueeze(g, axes), x.shape());
    if (op.combine == Combine::sum) return {each};
    if (op.combine == Combine::product) {
      // The product of the others, without dividing by zero.
      const Value is_zero = equal(x, 0);
      const Value factor = select(is_zero, 1, x);
      const Value count = cast(is_zero, DType::i64);
      const Value others_zero = reduce(Combine::sum, count, axes, true) > count;
      return {select(others_zero, 0, each * reduce(op.combine, factor, axes, true) / factor)};
    }
    const Value number = positions_in(x.shape());
    const Value claim = select(equal(x, unsqueeze(y, axes)), number, INT64_MAX);
    return {select(equal(number, reduce(Combine::min, claim, axes, true)), each, 0)};
  }

  Values operator()(const Contraction& op) const {
    return {factor_rule(in[0], op.left, in[1], op.right, op.result),
            factor_rule(in[1], op.right, in[0], op.left, op.result)};
  }

  template <class Other>
  Values operator()(const Other&) const {
    fail<UnsupportedError>("there is no gradient through {} yet",
                           as<Scan>(y) != nullptr ? "a scan" : describe(y.node()->op));
  }

  Value factor_rule(const Value& x, const std::string& labels, const Value& other,
                    const std::string& other_labels, const std::string& result) const {
    std::string seen;  // A label that only x has is summed, so the gradient is constant along it.
    for (const char label : labels) {
      if (std::ranges::count(labels, label) > 1)
        fail<UnsupportedError>("a product over a diagonal has no gradient yet");
      if (contains(other_labels + result, label)) seen += label;
    }
    const Value sum = cast(contract(g, result, widen(other), other_labels, seen), x.dtype());
    return reindex(sum, x.shape(), [&](const Indices& at) {
      return transformed(seen, [&](char label) { return at[labels.find(label)]; });
    });
  }
};

/// Whether the integers `x` are the order of something that varies.
bool is_order_of(const Value& x, const std::unordered_set<Value>& varies) {
  const Value& source = behind_views(x);
  return as<Sort>(source) != nullptr && varies.contains(operand(source, 0));
}

/// `seeds` has an entry for each result of the node, which is absent if nothing came back to it.
Values shares_of(const NodePtr& node, const Values& seeds) {
  if (const auto* named = std::get_if<Named>(&node->op)) {
    return pull_back([&](const Values& operands) { return named->op->expand(operands); },
                     node->operands, seeds);
  }
  return std::visit(Rules{node->operands, Value(node), seeds[0]}, node->op);
}

/// The values among `nodes` that change with `inputs`.
std::unordered_set<Value> varying(const std::vector<NodePtr>& nodes, const Values& inputs) {
  std::unordered_set<Value> found(inputs.begin(), inputs.end());
  for (const NodePtr& node : nodes) {
    if (std::ranges::none_of(node->operands, [&](const Value& x) { return found.contains(x); }))
      continue;
    for (const Value& result : results_of(node)) {
      if (is_differentiable(result)) found.insert(result);
    }
  }
  return found;
}

Values propagate(const Values& outputs, const Values& inputs, const Values& seeds) {
  const std::vector<NodePtr> nodes = nodes_behind(outputs);
  const std::unordered_set<Value> varies = varying(nodes, inputs);
  std::unordered_map<Value, Value> totals;
  const auto credit = [&](const Value& x, const Value& share) {
    if (!share || !varies.contains(x)) return;
    CINTER_ASSERT(type_of(share) == type_of(x));
    Value& total = totals[x];
    total = total ? total + share : share;
  };
  for (size_t n = 0; n < outputs.size(); ++n) credit(outputs[n], seeds[n]);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Values& operands = (*node)->operands;
    const Values arrived =
        transformed(results_of(*node), [&](const Value& y) { return totals[y]; });
    if (arrived == Values(arrived.size()) ||
        std::ranges::none_of(operands, [&](const Value& x) { return varies.contains(x); })) {
      continue;
    }
    try {
      if (std::ranges::any_of(operands, [&](const Value& x) { return is_order_of(x, varies); }))
        fail<UnsupportedError>("there is no gradient through a sort yet");
      const Values shares = shares_of(*node, arrived);
      for (size_t n = 0; n < shares.size(); ++n) credit(operands[n], shares[n]);
    } catch (const UnsupportedError&) {
      if ((*node)->origin == OriginScope::current() || !(*node)->origin) throw;
      rethrow_in((*node)->origin->str());
    }
  }
  return transformed(inputs, [&](const Value& x) { return totals[x] ? totals[x] : zeros_like(x); });
}

/// Views of views are composed, so another way to what `view` shows may or may not have led through
/// it.
void require_only_way(const Value& view, const Values& outputs) {
  const Value& shown = operand(view, 0);
  const auto reads_it = [&](const NodePtr& node) { return contains(node->operands, shown); };
  if (contains(outputs, shown) ||
      std::ranges::any_of(nodes_behind(outputs, [&](const Value& x) { return x == view; }),
                          reads_it)) {
    fail<UnsupportedError>(
        "{} is a view, such as a reshape or a fill, of a value that is also read another way; ask "
        "for that value",
        view);
  }
}

Value fitted_seed(const Value& seed, const Value& output) {
  require_float(seed, "a seed");
  return cast(conform(seed, output.shape(), "a seed"), output.dtype());
}

}  // namespace

Values gradients(const Values& outputs, const Values& inputs, const Values& seeds) {
  if (!seeds.empty() && seeds.size() != outputs.size())
    fail<ShapeError>("there are {} seeds for {} outputs", seeds.size(), outputs.size());
  for (const Value& x : inputs) {
    require_float(x, "a gradient");
    if (as<Reindex>(x) != nullptr) require_only_way(x, outputs);
  }
  Values starts;
  for (const Value& y : outputs) {
    require_float(y, "a gradient");
    starts.push_back(seeds.empty() ? full(y.shape(), Scalar(1).cast(y.dtype()))
                                   : fitted_seed(seeds[starts.size()], y));
  }
  Values found = propagate(outputs, inputs, starts);
  for (size_t n = 0; n < found.size(); ++n) found[n] = with_rows_of(found[n], inputs[n]);
  return found;
}

Values pull_back(const std::function<Values(const Values&)>& function, const Values& operands,
                 const Values& seeds) {
  // Stand-ins keep the operands apart, even if two are the same or one is a view of another.
  Values given = operands;
  Values stand_ins;
  std::unordered_map<Value, Value> originals;
  for (Value& x : given) {
    if (!is_differentiable(x)) continue;
    stand_ins.push_back(make(Input{"", type_of(x)}, {}));
    originals[stand_ins.back()] = std::exchange(x, stand_ins.back());
  }
  const Values outputs = function(given);
  Values starts;
  for (const Value& seed : seeds)
    starts.push_back(seed ? fitted_seed(seed, outputs.at(starts.size())) : seed);
  const Values found = replace(propagate(outputs, stand_ins, starts), std::move(originals));
  auto next = found.begin();
  return transformed(operands,
                     [&](const Value& x) { return is_differentiable(x) ? *next++ : Value(); });
}

}  // namespace cinter::hlir
