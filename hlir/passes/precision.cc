#include "hlir/passes/precision.h"

#include <cmath>

#include "hlir/ops/scan.h"
#include "hlir/passes/quantized/passes.h"
#include "lang/expr/dot_instructions.h"

namespace cinter::hlir {
namespace {

bool is_weight(const Value& x) {
  return x.dtype() == DType::f32 && is_constant(x) && !uniform_value(x);
}

bool has_weights(const Value& x) {
  if (as<Gather>(x) != nullptr) return is_weight(operand(x, 0)) && operand(x, 0).rank() > 1;
  return as<Contraction>(x) != nullptr && std::ranges::any_of(x.node()->operands, is_weight);
}

/// Stores weights in 16 bits. Where the target has a dot instruction for that, a product's other
/// operand is rounded too, and its inner size is padded to whole groups.
class Narrower {
 public:
  Narrower(DType dtype, const runtime::Target& target)
      : dtype_(dtype), dot_(lang::find_dot(target, [&](const lang::DotInstruction& dot) {
          return dot.left == dtype && dot.right == dtype;
        })) {}

  Values operator()(const NodePtr& node) {
    const Value x(node);
    const auto overflows = [&](const Value& each) { return is_weight(each) && !fits(each); };
    if (std::ranges::any_of(node->operands, overflows)) return {};
    if (const auto* op = as<Contraction>(x)) return in_product(*op, node->operands);
    Values operands = node->operands;
    operands[0] = narrowed(operands[0]);
    return {cast(make(node->op, operands), DType::f32)};
  }

 private:
  bool fits(const Value& weight) const {
    constexpr float kLargestFloat16 = 65504;
    return dtype_ != DType::f16 ||
           std::ranges::none_of(as<Constant>(behind_views(weight))->tensor.values<float>(),
                                [](float w) { return std::abs(w) > kLargestFloat16; });
  }

  /// The same views of one narrow copy.
  Value narrowed(const Value& weight) {
    if (as<Reindex>(weight) != nullptr)
      return make(weight.node()->op, {narrowed(operand(weight, 0))});
    if (!copies_.contains(weight))
      copies_[weight] = constant(as<Constant>(weight)->tensor.cast(dtype_));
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
    if (summed.size() != 1 || !contains(op.right, summed[0])) return {};
    for (size_t n = 0; n < 2; ++n) {
      Value& x = operands[n];
      x = is_weight(x) ? narrowed(x) : dot_ != nullptr && x.dtype() == DType::f32 ? rounded(x) : x;
      const auto axis = static_cast<int64_t>((n == 0 ? op.left : op.right).find(summed[0]));
      const int64_t rest = dot_ != nullptr ? (x.dim(axis) % dot_->group).constant().value_or(0) : 0;
      if (rest == 0) continue;
      Shape extra = x.shape();
      extra[axis] = dot_->group - rest;
      x = concat({x, zeros(extra, dtype_)}, axis);
    }
    return {make(op, operands)};
  }

  DType dtype_;
  const lang::DotInstruction* dot_;
  std::unordered_map<Value, Value> copies_;
};

class Setter {
 public:
  Setter(const runtime::Target& target, const std::function<Precision(const Layer&)>& choose)
      : target_(target),
        choose_(choose),
        to_bf16_(DType::bf16, target),
        to_f16_(DType::f16, target) {}

  Values operator()(const NodePtr& node) {
    const Value x(node);
    if (const auto* scan = as<Scan>(x)) return in_scan(*scan, node);
    if (!has_weights(x)) return {};
    const Precision precision = choose_(layer_of(scan_ ? scan_->origin : node->origin));
    if (precision == Precision::bf16) return to_bf16_(node);
    if (precision == Precision::f16) return to_f16_(node);
    const Value rounded = precision == Precision::int8 ? round_to_int8(x, target_) : Value();
    return rounded ? Values{rounded} : Values{};
  }

 private:
  Layer layer_of(const std::shared_ptr<const Origin>& origin) {
    const Origin known = origin ? *origin : Origin{"layer", ""};
    if (!known.name.empty()) return {known.name, known};
    const size_t number = unnamed_.emplace(origin, unnamed_.size() + 1).first->second;
    return {fmt::format("{} {}", known.op, number), known};
  }

  /// Opens the body, so that its products see their weights, and closes it again.
  Values in_scan(const Scan& scan, const NodePtr& node) {
    const ScanOperands given = ScanOperands::of(scan, node->operands);
    scan_ = node;
    const Values step = open_step(scan, given, std::ref(*this));
    scan_ = nullptr;
    return close_scan(scan, given, step);
  }

  const runtime::Target& target_;
  const std::function<Precision(const Layer&)>& choose_;
  Narrower to_bf16_, to_f16_;
  NodePtr scan_;
  std::map<std::shared_ptr<const Origin>, size_t> unnamed_;
};

}  // namespace

Graph set_precisions(Graph graph, const runtime::Target& target,
                     const std::function<Precision(const Layer&)>& choose) {
  return rewrite(std::move(graph), Setter(target, choose));
}

}  // namespace cinter::hlir
