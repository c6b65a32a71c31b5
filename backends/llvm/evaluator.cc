#include "backends/llvm/evaluator.h"

#include <bit>

#include "backends/llvm/ops.h"

namespace cinter::backends {

using lang::Expr;

void Evaluator::bind(const Index& symbol, Value* value, int64_t offset) {
  const auto* known = llvm::dyn_cast_or_null<llvm::ConstantInt>(value);
  if (value != nullptr && known == nullptr) innermost_ = value;
  const Sum sum =
      known != nullptr ? Sum{nullptr, known->getSExtValue() + offset} : Sum{value, offset};
  symbols_[lang::id_of(symbol)] = {sum, sum.value != nullptr ? ++bindings_ : 0};
}

void Evaluator::bind(const lang::Buffer& buffer, Value* pointer, int64_t origin) {
  buffers_[buffer.node().get()] = {pointer, -origin};
}

Value* Evaluator::evaluate(const Expr& expr) {
  const Scope scope(*this);
  return value_of(expr, {});
}

Evaluator::Point Evaluator::distinct(const Expr& expr, Point point) const {
  return {tier_ && mentions(expr, *tier_) ? point.tier : 0,
          lane_ && mentions(expr, *lane_) ? point.vector : 0};
}

Value* Evaluator::known(const Expr& expr, Point point) const {
  const Key key{expr.node(), distinct(expr, point)};
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(key); found != scope.end()) return found->second;
  }
  return nullptr;
}

Value* Evaluator::value_of(const Expr& expr, Point point) {
  if (Value* value = known(expr, point)) return value;
  Value* value = compute(expr, point);
  scopes_.back()[{expr.node(), distinct(expr, point)}] = value;
  return value;
}

Value* Evaluator::compute(const Expr& expr, Point point) {
  const auto& operands = operands_of(expr);
  return std::visit(
      Overloaded{[&](const Scalar& value) { return b_.constant(value); },
                 [&](const Index& index) { return index_of(index, point); },
                 [&](const lang::Load&) { return load_element(expr, point); },
                 [&](lang::ScalarOp op) {
                   auto values =
                       transformed(operands, [&](const Expr& x) { return value_of(x, point); });
                   return emit_op(b_, op, std::move(values), operands.back().dtype(), expr.dtype());
                 },
                 [&](const lang::Reduction&) {  // One that a subscript holds.
                   reduce_together({&expr, 1}, {&point, 1});
                   return known(expr, point);
                 },
                 [&](const lang::Check& bounds) {
                   return checked(bounds, value_of(operands[0], point), point);
                 }},
      expr.node()->what);
}

Value* Evaluator::load_element(const Expr& expr, Point point) {
  const lang::Load& element = *lang::as<lang::Load>(expr);
  const Index position = element.address();
  const auto stride = lane_ ? lang::stride_along(position, *lane_) : std::nullopt;
  ActiveLanes lanes = lanes_at(point);
  if (element.buffer.node()->padded && stride == 1) lanes = {lanes.width, lanes.width};
  constexpr int kTiers = lang::kTransposedTiers;
  const bool transposes =
      tier_ && stride && stride != 0 && stride != 1 && point.tier % kTiers == 0 &&
      point.tier + kTiers <= tier_count_ && lanes.count && lanes.width >= kTiers &&
      lang::stride_along(position, *tier_) == 1 && !lang::mentions(*stride, *tier_);
  const Address address = address_of(element.buffer, position, point);
  if (!transposes) return load(b_, address, lanes);
  const IrValues tiers = load_transposed(b_, address, lanes);
  for (int n = 1; n < kTiers; ++n)
    scopes_.back()[{expr.node(), {point.tier + n, point.vector}}] = tiers[n];
  return tiers[0];
}

Value* Evaluator::checked(const lang::Check& bounds, Value* value, Point point) {
  std::array values = {value, index_of(bounds.low, point), index_of(bounds.high, point)};
  b_.align_lanes(values);
  const auto [x, low, high] = values;
  Value* outside = b_.CreateOr(b_.CreateICmpSLT(x, low), b_.CreateICmpSGT(x, high));
  const int width = Builder::lanes_in(x);
  if (width > 1) {
    if (Value* mask = lanes_at(point).mask) outside = b_.CreateAnd(outside, mask);
    outside = b_.CreateBitCast(outside, b_.getIntNTy(width));
  }
  b_.when(b_.CreateIsNotNull(outside), [&] {
    Value* culprit = values[0];
    if (width > 1) {
      Value* lane = b_.CreateBinaryIntrinsic(Intrinsic::cttz, outside, b_.getTrue());
      culprit = b_.CreateExtractElement(culprit, b_.CreateZExt(lane, b_.getInt64Ty()));
    }
    b_.call_external("cinter_fault", b_.getVoidTy(),
                     {frame_, b_.integer(b_.number_check(bounds.message)), culprit})
        ->addFnAttr(llvm::Attribute::Cold);
  });
  return b_.smax(b_.smin(x, high), low);
}

Evaluator::Sum Evaluator::atom_of(const lang::Atom& atom, Point point, bool lane_zero) {
  using Kind = lang::AtomNode::Kind;
  if (atom->kind == Kind::data) return {value_of(Expr(atom->data), point)};
  if (atom->kind == Kind::symbol) {
    const auto found = symbols_.find(atom->id);
    if (found == symbols_.end()) fail<ShapeError>("no input decides the size {}", atom->name);
    Sum sum = found->second.value;
    if (tier_ && atom->id == lang::id_of(*tier_)) sum.offset += point.tier;
    if (!lane_ || atom->id != lang::id_of(*lane_)) return sum;
    const int width = lanes_at(point).width;
    sum.offset += int64_t{point.vector} * width;
    if (lane_zero) return sum;
    return {b_.CreateAdd(b_.spread(total(sum), width), b_.ramp(width, b_.getInt64Ty()))};
  }
  const Index self = lang::index_of(atom);
  const Expr& node = compounds_.try_emplace(atom->hash, self).first->second;
  if (*lang::as<Index>(node) != self || (lane_ && mentions(node, *lane_)))
    return {compound(atom, point, lane_zero)};
  if (Value* value = known(node, point)) return {value};
  Value* value = compound(atom, point, lane_zero);
  return {scopes_.back()[{node.node(), distinct(node, point)}] = value};
}

Value* Evaluator::compound(const lang::Atom& atom, Point point, bool lane_zero) {
  using Kind = lang::AtomNode::Kind;
  std::array operands = {index_of(atom->a, point, lane_zero), index_of(atom->b, point, lane_zero)};
  b_.align_lanes(operands);
  auto [x, y] = operands;
  if (atom->kind != Kind::quotient) return atom->kind == Kind::min ? b_.smin(x, y) : b_.smax(x, y);
  const auto divisor = atom->b.constant();
  if (divisor && std::has_single_bit<uint64_t>(*divisor)) {
    return b_.CreateAShr(x, std::countr_zero<uint64_t>(*divisor));
  }
  // An open divisor is 0 when a tensor is empty. Nothing uses the result then, but it must not
  // trap.
  if (!divisor) y = b_.smax(y, llvm::ConstantInt::get(y->getType(), 1));
  if (atom->nonnegative) return b_.CreateUDiv(x, y);
  Value* sign = b_.CreateAShr(x, 63);  // floor(x / y) is ~(~x / y) below zero.
  return b_.CreateXor(b_.CreateUDiv(b_.CreateXor(x, sign), y), sign);
}

Evaluator::Sum Evaluator::sum_of(const Index& index, Point point, bool lane_zero) {
  llvm::SmallVector<Product, 8> products;
  for (const lang::Term& term : lang::terms_of(index)) {
    Product& product = products.emplace_back(Product{term.coefficient, {}});
    for (const lang::Atom& atom : term.factors) {
      int64_t serial = 0;
      for (const lang::SymbolId id : atom->symbols) {
        if (const auto found = symbols_.find(id); found != symbols_.end())
          serial = std::max(serial, found->second.serial);
      }
      const auto later = std::ranges::find_if(
          product.factors, [&](const auto& factor) { return factor.first > serial; });
      product.factors.insert(later, {serial, &atom});
    }
  }
  Sum sum = sum_of({products.data(), products.size()}, point, lane_zero);
  sum.offset += lang::offset_of(index);
  return sum;
}

/// By Horner's rule, from the outermost loop inward. A stride is then computed once for a kernel,
/// and each loop adds one product to what the loops around it have found.
Evaluator::Sum Evaluator::sum_of(std::span<Product> products, Point point, bool lane_zero) {
  const auto combine = [&](llvm::Instruction::BinaryOps op, Value* x, Value* y) {
    if (x == nullptr || y == nullptr) return x != nullptr ? x : y;
    std::array operands = {x, y};
    b_.align_lanes(operands);
    return b_.CreateBinOp(op, operands[0], operands[1]);
  };
  const auto scaled = [&](const Sum& x, int64_t factor) -> Sum {
    if (x.value == nullptr || factor == 0) return {nullptr, x.offset * factor};
    return {factor == 1 ? x.value : combine(llvm::Instruction::Mul, x.value, b_.integer(factor)),
            x.offset * factor};
  };
  std::ranges::stable_sort(products, {}, [](const Product& each) {
    return each.factors.empty() ? -1 : each.factors.back().first;
  });
  Sum sum;
  for (; !products.empty() && products[0].factors.empty(); products = products.subspan(1))
    sum.offset += products[0].coefficient;
  while (!products.empty()) {
    const lang::Atom& atom = *products[0].factors.back().second;
    const auto others = std::ranges::stable_partition(products, [&](const Product& each) {
      return lang::same_atom(*each.factors.back().second, atom);
    });
    const auto sharing = products.first(products.size() - others.size());
    products = products.subspan(sharing.size());
    for (Product& each : sharing) each.factors.pop_back();
    const Sum slope = sum_of(sharing, point, lane_zero);
    const Sum factor = atom_of(atom, point, lane_zero);
    const Sum term = slope.value == nullptr ? scaled(factor, slope.offset)
                     : factor.value == nullptr
                         ? scaled(slope, factor.offset)
                         : Sum{combine(llvm::Instruction::Mul, total(slope), total(factor))};
    sum = {combine(llvm::Instruction::Add, sum.value, term.value), sum.offset + term.offset};
  }
  return sum;
}

Value* Evaluator::total(const Sum& sum) {
  if (sum.value == nullptr) return b_.integer(sum.offset);
  if (sum.offset == 0) return sum.value;
  return b_.CreateAdd(sum.value, llvm::ConstantInt::getSigned(sum.value->getType(), sum.offset));
}

Value* Evaluator::index_of(const Index& index, Point point, bool lane_zero) {
  return total(sum_of(index, point, lane_zero));
}

Address Evaluator::address_of(const lang::Buffer& buffer, const Index& position, Point point) {
  const std::optional<Index> stride = lane_ ? lang::stride_along(position, *lane_) : Index(0);
  llvm::Type* element = b_.memory_type(buffer.dtype());
  auto [pointer, displacement] = buffers_.at(buffer.node().get());
  // What the innermost loop leaves alone comes first, so that LLVM can hoist it as one pointer.
  const auto moves = [&](lang::SymbolId id) {
    const auto bound = symbols_.find(id);
    return innermost_ != nullptr && bound != symbols_.end() &&
           bound->second.value.value == innermost_;
  };
  Index moving;
  for (const lang::Term& term : lang::terms_of(position)) {
    if (std::ranges::any_of(lang::symbols_in(lang::index_of(term)), moves))
      moving = moving + lang::index_of(term);
  }
  for (const Index& part : {position - moving, moving}) {
    const Sum sum = sum_of(part, point, stride.has_value());
    if (sum.value != nullptr) pointer = b_.CreateGEP(element, pointer, sum.value);
    displacement += sum.offset;
  }
  if (displacement != 0) pointer = b_.CreateGEP(element, pointer, b_.integer(displacement));
  if (stride) return {buffer.dtype(), pointer, index_of(*stride, point)};
  return {buffer.dtype(), b_.spread(pointer, lanes_at(point).width), nullptr};
}

ActiveLanes Evaluator::lanes_at(Point point) const {
  return lane_ ? vectors_[point.vector] : ActiveLanes{};
}

}  // namespace cinter::backends
