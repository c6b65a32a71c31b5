#include "hlir/scheduling/measures.h"

namespace cinter::hlir {

double typical(const Index& size) {
  const bool is_open = !lang::upper_bound(size).constant();
  return std::max(lang::estimate(size, kTypicalSize), is_open ? kTypicalSize : 1);
}

int count_functions(const Stage& stage) {
  return lang::count_nodes(stage.expressions(), lang::is_function);
}

int count_divisions(const Stage& stage) {
  return lang::count_nodes(stage.expressions(),
                           [](const Expr& x) { return is_op(x, ScalarOp::div); });
}

int count_reductions(const Stage& stage) {
  return lang::count_nodes(stage.expressions(),
                           [](const Expr& x) { return lang::as<lang::Reduction>(x) != nullptr; });
}

bool reads_in_reduction(const Stage& stage) {
  return std::ranges::any_of(reads_of(stage),
                             [](const lang::Read& read) { return !read.around.empty(); });
}

bool is_contraction(const Expr& expr) {
  const auto* reduction = lang::as<lang::Reduction>(expr);
  if (reduction == nullptr || reduction->combine != lang::Combine::sum) return false;
  const Expr& body = operands_of(expr)[0];
  return is_op(body, lang::ScalarOp::mul) &&
         operands_of(body)[0].node()->symbols != operands_of(body)[1].node()->symbols;
}

bool has_contraction(const Stage& stage) {
  return lang::count_nodes(stage.expressions(), is_contraction) > 0;
}

bool has_integer_contraction(const Stage& stage) {
  return lang::count_nodes(stage.expressions(), [](const Expr& x) {
           return x.dtype() == DType::i32 && is_contraction(x);
         }) > 0;
}

bool is_depthwise(const Stage& stage) {
  bool found = false;
  for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis>) {
    if (!is_contraction(expr)) return;
    const std::vector<Expr>& factors = operands_of(operands_of(expr)[0]);
    const auto moves = [&](size_t n) {
      return [&, n](const lang::Loop& loop) {
        return loop.axis.extent() != 1 && mentions(factors[n], loop.axis);
      };
    };
    const auto is_own = [&](const lang::Loop& loop) { return moves(1)(loop) && !moves(0)(loop); };
    found = found || (std::ranges::any_of(stage.loops, moves(1)) &&
                      std::ranges::none_of(stage.loops, is_own));
  });
  return found;
}

bool is_shared_along(const lang::Read& read, const Axis& lanes, const Axis& loop) {
  const Index address = read.load.address();
  return !read.around.empty() && mentions(address, lanes) && !mentions(address, loop);
}

bool is_step(const Stage& stage) { return std::ranges::any_of(stage.loops, &lang::Loop::is_time); }

bool changes_with_time(const Stage& stage, const lang::Load& load) {
  return std::ranges::any_of(stage.loops, [&](const lang::Loop& loop) {
    return loop.is_time && lang::mentions(load.indices, loop.axis);
  });
}

double reuse_of(const Stage& stage, const lang::Load& load) {
  const Index address = load.address();
  double reuse = 1;
  for (const lang::Loop& loop : stage.loops) {
    const bool moves = loop.is_time ? changes_with_time(stage, load) : mentions(address, loop.axis);
    if (!moves) reuse *= typical(loop.axis.extent());
  }
  return reuse;
}

std::optional<size_t> transposed_loop(const Stage& stage, size_t fixed, const lang::Load& load,
                                      const Axis& lanes) {
  const auto is_long = [](const Axis& axis) {
    return typical(axis.extent()) >= lang::kTransposedTiers;
  };
  const Index address = load.address();
  const auto stride = lang::stride_along(address, lanes);
  if (!stride || stride == 0 || stride == 1 || !is_long(lanes) || !stage.order.empty())
    return std::nullopt;
  for (size_t depth = fixed; depth < stage.loops.size(); ++depth) {
    const Axis& axis = stage.loops[depth].axis;
    if (is_long(axis) && lang::stride_along(address, axis) == 1) return depth;
  }
  return std::nullopt;
}

}  // namespace cinter::hlir
