#include "hlir/gradients/rules.h"

#include <numbers>
#include <utility>

#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/reduction.h"

namespace cinter::hlir {
namespace {

/// Numbers the elements that compete for one result, which differ only along these dims.
Value rank_among_rivals(const Shape& shape, const std::function<bool(int)>& competes_along) {
  return iota(shape, [&](Indices at) {
    Shape rivals = shape;
    for (int d = 0; d < std::ssize(shape); ++d) {
      if (!competes_along(d)) std::tie(rivals[d], at[d]) = std::pair(1, 0);
    }
    return flatten(rivals, at);
  });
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

/// `g` is the gradient of `y`, which a primitive has made of `in`.
struct Rules {
  const Values& in;
  Value y, g;

  Values operator()(const Map& op) const {
    if (op.op == ScalarOp::select) return {{}, select(in[0], g, 0), select(in[0], 0, g)};
    if (in.size() == 1) return {unary_rule(op.op, in[0], y, g)};
    return binary_rule(op.op, in[0], in[1], y, g);
  }

  Values operator()(const Reindex& op) const {
    if (keeps_order(y)) return {reshape(g, in[0].shape())};
    if (const Value share = share_of_window(y, g)) return {share};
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
    const Value number = rank_among_rivals(op.map.domain, [&](int d) {
      return !contains(op.map.indices, coordinates(op.map.domain)[d]);
    });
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
    const Value number = rank_among_rivals(x.shape(), [&](int d) { return contains(op.axes, d); });
    const Value claim = select(equal(x, unsqueeze(y, axes)), number, INT64_MAX);
    return {select(equal(number, reduce(Combine::min, claim, axes, true)), each, 0)};
  }

  Values operator()(const Contraction& op) const {
    return {factor_rule(in[0], op.left, in[1], op.right, op.result),
            factor_rule(in[1], op.right, in[0], op.left, op.result)};
  }

  template <class Other>
  Values operator()(const Other&) const {
    fail<UnsupportedError>("there is no gradient through {} yet", describe(y.node()->op));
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

}  // namespace

Values primitive_shares(const NodePtr& node, const Value& g) {
  return std::visit(Rules{node->operands, Value(node), g}, node->op);
}

}  // namespace cinter::hlir
