#include "lang/expr/expr.h"

#include <bit>
#include <unordered_set>

namespace cinter::lang {
namespace {

Expr make(decltype(ExprNode::what) what, std::vector<Expr> operands, DType dtype) {
  auto node = std::make_shared<ExprNode>(ExprNode{std::move(what), std::move(operands), dtype});
  Expr expr(node);
  node->hash = std::visit(
      Overloaded{
          [](const Scalar& value) { return std::bit_cast<uint64_t>(value.real()); },
          [](const Load& load) -> uint64_t { return std::hash<std::string>{}(load.buffer.name()); },
          [](ScalarOp op) { return static_cast<uint64_t>(op); },
          [](const auto&) { return uint64_t{0}; }},
      node->what);
  for (const Expr& operand : node->operands) {
    merge_ids(node->symbols, operand.node()->symbols);
    node->hash = hash_combine(node->hash, operand.node()->hash);
  }
  for (const Index& index : indices_in(expr)) {
    merge_ids(node->symbols, symbols_in(index));
    node->hash = hash_combine(node->hash, hash_of(index));
  }
  if (const auto* reduction = as<Reduction>(expr)) {
    for (const Axis& axis : reduction->axes) std::erase(node->symbols, id_of(axis));
  }
  return expr;
}

std::optional<Index> index_value(const Expr& expr) {
  if (const auto* index = as<Index>(expr)) return *index;
  const auto* literal = as<Scalar>(expr);
  // Larger literals may wrap in an expression, but would overflow an index.
  const bool small = literal != nullptr && expr.dtype() == DType::i64 &&
                     literal->integer() == static_cast<int32_t>(literal->integer());
  return small ? std::optional<Index>(literal->integer()) : std::nullopt;
}

/// Arithmetic on indices stays an index, so that strides can still be read from it.
std::optional<Expr> fold_indices(ScalarOp op, const Index& a, const Index& b) {
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::min: return min(a, b);
    case ScalarOp::max: return max(a, b);
    case ScalarOp::lt:
    case ScalarOp::le: {
      const Index margin = b - a - (op == ScalarOp::lt ? 1 : 0);
      if (provably_nonnegative(margin)) return true;
      return provably_less(margin, 0) ? std::optional<Expr>(false) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

/// A plain number takes the dtype of the other operand, if no fraction is lost.
void adapt(Expr& literal, const Expr& other) {
  const auto* value = as<Scalar>(literal);
  if (value == nullptr || (is_float(literal.dtype()) && !is_float(other.dtype()))) return;
  literal = Expr(value->cast(other.dtype()));
}

Expr binary(ScalarOp op, Expr a, Expr b) {
  adapt(b, a);
  adapt(a, b);
  return apply(op, {a, b});
}

class NodeWalker {
 public:
  explicit NodeWalker(const ExprVisitor& visit) : visit_(visit) {}

  void walk(const Expr& expr) {
    if (!seen_.insert(expr.node().get()).second) return;
    visit_(expr, around_);
    const size_t depth = around_.size();
    if (const auto* reduction = as<Reduction>(expr)) append(around_, reduction->axes);
    for_each_atom(indices_in(expr), [&](const Atom& atom) {
      if (atom->data) walk(Expr(atom->data));
    });
    for (const Expr& operand : operands_of(expr)) walk(operand);
    while (around_.size() > depth) around_.pop_back();
  }

 private:
  const ExprVisitor& visit_;
  std::unordered_set<const ExprNode*> seen_;
  std::vector<Axis> around_;
};

}  // namespace

Axis::Axis(std::string name, Index extent)
    : Index(variable(std::move(name), upper_bound(extent))), extent_(std::move(extent)) {
  if (extent_.constant().value_or(0) < 0) {
    fail<ShapeError>("axis {} has the negative extent {}", str(), extent_);
  }
}

Axis Axis::with_extent(Index extent) const {
  Axis result = *this;
  result.extent_ = std::move(extent);
  return result;
}

Expr::Expr(Scalar value) : Expr(make(value, {}, value.dtype())) {}

Expr::Expr(const Index& index)
    : Expr(index.constant() ? Expr(offset_of(index)) : make(index, {}, DType::i64)) {}

DType Expr::dtype() const { return node_->dtype; }

Expr Buffer::at(const std::vector<Index>& indices) const {
  if (leading_.size() + indices.size() != shape().size()) {
    fail<ShapeError>("{} takes {} indices, not {}", name(), shape().size() - leading_.size(),
                     indices.size());
  }
  Load load{Buffer(node_), leading_};
  append(load.indices, indices);
  return make(std::move(load), {}, dtype());
}

bool is_op(const Expr& expr, ScalarOp op) {
  const auto* found = as<ScalarOp>(expr);
  return found != nullptr && *found == op;
}

Expr apply(ScalarOp op, std::vector<Expr> operands, DType cast_to) {
  const DType dtype =
      result_of(op, transformed(operands, [](const Expr& x) { return x.dtype(); }), cast_to);
  const Expr& first = operands.front();
  if (op >= ScalarOp::cast && first.dtype() == dtype) return first;
  if (op == ScalarOp::select && as<Scalar>(first) != nullptr)
    return operands[as<Scalar>(first)->integer() != 0 ? 1 : 2];
  if (std::ranges::all_of(operands, [](const Expr& x) { return as<Scalar>(x) != nullptr; })) {
    const auto values = transformed(operands, [](const Expr& x) { return *as<Scalar>(x); });
    return Expr(evaluate(op, values, dtype));
  }
  if (const auto a = index_value(first), b = index_value(operands.back()); a && b) {
    if (auto folded = fold_indices(op, *a, *b)) return *folded;
  }
  return make(op, std::move(operands), dtype);
}

Expr check(const Expr& value, Check bounds) {
  const Expr wide = cast(value, DType::i64);
  if (const auto index = index_value(wide)) {
    if (provably_nonnegative(*index - bounds.low) && provably_nonnegative(bounds.high - *index))
      return wide;
  }
  return make(std::move(bounds), {wide}, DType::i64);
}

Index as_index(const Expr& value, std::optional<Index> limit) {
  const Expr wide = cast(value, DType::i64);
  if (const auto* index = as<Index>(wide)) return *index;
  if (const auto* literal = as<Scalar>(wide)) return literal->integer();
  if (limit) limit = upper_bound(*limit);
  return index_of(std::make_shared<AtomNode>(AtomNode{.kind = AtomNode::Kind::data,
                                                      .data = wide.node(),
                                                      .limit = std::move(limit),
                                                      .symbols = wide.node()->symbols,
                                                      .hash = wide.node()->hash}));
}

Index checked_index(const Expr& value, const Index& limit) {
  if (!is_integer(value.dtype())) fail<ShapeError>("the index {} is not an integer", value);
  const std::string message = fmt::format("index {{}} is outside [0, {})", limit);
  return as_index(check(value, {0, limit - 1, message}), limit);
}

Expr reduce(Combine combine, std::vector<Axis> axes, const Expr& body) {
  result_of(op_of(combine), std::array{body.dtype(), body.dtype()}, body.dtype());
  if (axes.empty()) return body;
  return make(Reduction{combine, std::move(axes)}, {body}, body.dtype());
}

bool same_expr(const Expr& a, const Expr& b) {
  const ExprNode& x = *a.node();
  const ExprNode& y = *b.node();
  if (&x == &y) return true;
  if (x.hash != y.hash || x.dtype != y.dtype || x.what.index() != y.what.index()) return false;
  const bool same_kind = std::visit(
      Overloaded{[&](const Scalar& value) { return value == *as<Scalar>(b); },
                 [&](const Load& load) { return load.buffer == as<Load>(b)->buffer; },
                 [&](ScalarOp op) { return is_op(b, op); },
                 [&](const Reduction& reduction) {
                   const Reduction& other = *as<Reduction>(b);
                   return reduction.combine == other.combine && reduction.axes == other.axes;
                 },
                 [](const auto&) { return true; }},
      x.what);
  return same_kind && indices_in(a) == indices_in(b) &&
         std::ranges::equal(x.operands, y.operands, same_expr);
}

bool mentions(const Expr& expr, const Index& symbol) {
  return std::ranges::binary_search(expr.node()->symbols, id_of(symbol));
}

Shape extents_of(const std::vector<Axis>& axes) {
  return transformed(axes, [](const Axis& axis) { return axis.extent(); });
}

std::vector<Index> indices_in(const Expr& expr) {
  using Indices = std::vector<Index>;
  return std::visit(
      Overloaded{[](const Index& index) { return Indices{index}; },
                 [](const Load& load) { return load.indices; },
                 [](const Reduction& reduction) { return extents_of(reduction.axes); },
                 [](const Check& bounds) { return Indices{bounds.low, bounds.high}; },
                 [](const auto&) { return Indices{}; }},
      expr.node()->what);
}

int count_nodes(std::span<const Expr> roots, bool (*test)(const Expr&)) {
  int count = 0;
  for_each_node(roots, [&](const Expr& x, std::span<const Axis>) { count += test(x) ? 1 : 0; });
  return count;
}

void for_each_node(std::span<const Expr> roots, const ExprVisitor& visit) {
  NodeWalker walker(visit);
  for (const Expr& root : roots) walker.walk(root);
}

Expr operator+(const Expr& a, const Expr& b) { return binary(ScalarOp::add, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return binary(ScalarOp::sub, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return binary(ScalarOp::mul, a, b); }
Expr operator/(const Expr& a, const Expr& b) { return binary(ScalarOp::div, a, b); }
Expr operator-(const Expr& x) { return apply(ScalarOp::neg, {x}); }
Expr operator<(const Expr& a, const Expr& b) { return binary(ScalarOp::lt, a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return binary(ScalarOp::le, a, b); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr equal(const Expr& a, const Expr& b) { return binary(ScalarOp::eq, a, b); }
Expr operator&&(const Expr& a, const Expr& b) { return binary(ScalarOp::bit_and, a, b); }
Expr operator||(const Expr& a, const Expr& b) { return binary(ScalarOp::bit_or, a, b); }
Expr operator!(const Expr& x) { return apply(ScalarOp::bit_not, {cast(x, DType::boolean)}); }
Expr minimum(const Expr& a, const Expr& b) { return binary(ScalarOp::min, a, b); }
Expr maximum(const Expr& a, const Expr& b) { return binary(ScalarOp::max, a, b); }
Expr abs(const Expr& x) { return apply(ScalarOp::abs, {x}); }
Expr sqrt(const Expr& x) { return apply(ScalarOp::sqrt, {x}); }
Expr exp(const Expr& x) { return apply(ScalarOp::exp, {x}); }
Expr log(const Expr& x) { return apply(ScalarOp::log, {x}); }
Expr tanh(const Expr& x) { return apply(ScalarOp::tanh, {x}); }
Expr sigmoid(const Expr& x) { return apply(ScalarOp::sigmoid, {x}); }
Expr erf(const Expr& x) { return apply(ScalarOp::erf, {x}); }
Expr cast(const Expr& x, DType to) { return apply(ScalarOp::cast, {x}, to); }

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  std::vector operands = {condition, then, otherwise};
  adapt(operands[2], operands[1]);
  adapt(operands[1], operands[2]);
  return apply(ScalarOp::select, std::move(operands));
}

}  // namespace cinter::lang
