#include "hlir/passes/precision.h"

#include "hlir/ops/scan.h"
#include "lang/expr/dot_instructions.h"

namespace cinter::hlir {
namespace {

bool is_weight(const Value& x) {
  return x.dtype() == DType::f32 && is_constant(x) && !uniform_value(x);
}

class Narrower {
 public:
  explicit Narrower(const runtime::Target& target)
      : dot_(lang::find_dot(target, [](const lang::DotInstruction& dot) {
          return dot.left == DType::bf16 && dot.right == DType::bf16;
        })) {}

  Values operator()(const NodePtr& node) {
    const Value x(node);
    if (const auto* scan = as<Scan>(x)) return in_scan(*scan, node->operands);
    if (const auto* op = as<Contraction>(x)) return in_product(*op, node->operands);
    if (const auto* op = as<Gather>(x);
        op != nullptr && is_weight(operand(x, 0)) && operand(x, 0).rank() > 1) {
      Values operands = node->operands;
      operands[0] = narrowed(operands[0]);
      return {cast(make(*op, operands), DType::f32)};
    }
    return {};
  }

 private:
  /// The same views of one bf16 copy.
  Value narrowed(const Value& weight) {
    if (as<Reindex>(weight) != nullptr)
      return make(weight.node()->op, {narrowed(operand(weight, 0))});
    if (!copies_.contains(weight))
      copies_[weight] = constant(as<Constant>(weight)->tensor.cast(DType::bf16));
    return copies_[weight];
  }

  static Value rounded(const Value& x) {
    const bool narrows_less = as<Reindex>(x) != nullptr &&
                              !lang::provably_less(element_count(x), element_count(operand(x, 0)));
    return narrows_less ? make(x.node()->op, {rounded(operand(x, 0))})
                        : make(Map{ScalarOp::narrow, DType::bf16}, {x});
  }

  Values in_product(const Contraction& op, Values operands) {
    std::string summed;
    std::ranges::copy_if(op.left, std::back_inserter(summed),
                         [&](char label) { return !contains(op.result, label); });
    // More than one summed axis is a convolution, whose weights are small beside its work.
    if (summed.size() != 1 || !contains(op.right, summed[0]) ||
        std::ranges::none_of(operands, is_weight))
      return {};
    for (size_t n = 0; n < 2; ++n) {
      Value& x = operands[n];
      x = is_weight(x) ? narrowed(x) : dot_ != nullptr && x.dtype() == DType::f32 ? rounded(x) : x;
      const auto axis = static_cast<int64_t>((n == 0 ? op.left : op.right).find(summed[0]));
      const int64_t rest = dot_ != nullptr ? (x.dim(axis) % dot_->group).constant().value_or(0) : 0;
      if (rest == 0) continue;
      Shape extra = x.shape();
      extra[axis] = dot_->group - rest;
      x = concat({x, zeros(extra, DType::bf16)}, axis);
    }
    return {make(op, operands)};
  }

  /// Opens the body, so that its products see their weights, and closes it again.
  Values in_scan(const Scan& scan, const Values& operands) {
    const ScanOperands given = ScanOperands::of(scan, operands);
    return close_scan(scan, given, open_step(scan, given, std::ref(*this)));
  }

  const lang::DotInstruction* dot_;
  std::unordered_map<Value, Value> copies_;
};

}  // namespace

Graph store_weights_in_bf16(Graph graph, const runtime::Target& target) {
  return rewrite(std::move(graph), Narrower(target));
}

}  // namespace cinter::hlir
