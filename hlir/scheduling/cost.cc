#include "hlir/scheduling/cost.h"

#include <bit>
#include <cmath>

#include "hlir/scheduling/iteration.h"

namespace cinter::hlir {
namespace {

using lang::Axis;
using lang::Expr;
using lang::ScalarOp;
using lang::Stage;

int op_cost(const Expr& expr) {
  const auto* op = lang::as<ScalarOp>(expr);
  if (op == nullptr) return lang::as<lang::Check>(expr) != nullptr ? 4 : 0;
  return is_function(expr) ? 12 : *op == ScalarOp::div ? 6 : 1;
}

/// The mean number of lanes that are in use along an extent.
double lanes_used(const Index& extent, int width) {
  if (!extent.constant()) return extent % width == 0 ? width : 0.85 * width;
  return typical(extent) / std::ceil(typical(extent) / width);
}

/// The cost of a vector whose elements lie `stride` apart. Near ones can be shuffled into place.
double strided_cost(const std::optional<Index>& stride, int width, bool is_store,
                    const runtime::Target& target) {
  const int64_t step = stride ? std::abs(stride->constant().value_or(INT32_MAX)) : INT32_MAX;
  if (stride == 1 || step == 0) return 1;
  if (!is_store) return step <= lang::kMaxShuffledStride ? 3 : 2.0 * width;
  const bool shuffles = step <= lang::kMaxShuffledStride && target.isa >= Isa::avx512;
  return 3.0 * static_cast<double>(shuffles ? step : width);
}

/// Iterations that write the same element cannot share a vector.
bool may_fill_lanes(const Stage& stage, const Axis& axis) {
  return stage.order.empty() || contains(stage.stores[0].indices, axis);
}

}  // namespace

bool is_cheaper_than_a_pass(const Stage& stage) {
  int cost = 0;
  for_each_node(stage.expressions(),
                [&](const Expr& expr, std::span<const Axis>) { cost += op_cost(expr); });
  int full_operands = 0;
  for (const lang::Read& read : reads_of(stage)) {
    const auto stride = lang::stride_along(read.load.address(), stage.loops.back().axis);
    if (!read.around.empty() || (stride != 0 && stride != 1)) return false;
    full_operands += reuse_of(stage, read.load) == 1 ? 1 : 0;
  }
  return cost <= 1 && full_operands <= 1;
}

double CostModel::load_cost(const Stage& stage, size_t fixed, const lang::Load& load,
                            const Axis& lanes, int width, bool in_reduction) const {
  const auto stride = lang::stride_along(load.address(), lanes);
  const double cost = strided_cost(stride, width, false, target_);
  if (stride && module_.constant_in(load.buffer) != nullptr) return 1;  // It will be packed.
  if (transposed_loop(stage, fixed, load, lanes) && count_reductions(stage) == 0)
    return std::min(cost, width / 2.0);
  const double reuse = reuse_of(stage, load);
  const bool may_copy = in_reduction && has_contraction(stage) &&
                        std::ranges::none_of(stage.loops, &lang::Loop::is_time);
  if (!may_copy || reuse < kReuseWorthACopy || stride == 0) return cost;
  // A constant is packed once, aligned and in the order of its use, so it is the better vector.
  return 1.25 + (cost - 1) / reuse;
}

/// With no `lanes`, each innermost reduction has its last axis in the lanes.
double CostModel::cost_per_point(const Stage& stage, size_t fixed, const Axis* lanes, int width,
                                 bool any_layout) const {
  double total = 0;
  for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis> around) {
    const Axis* axis = lanes != nullptr || around.empty() ? lanes : &around.back();
    double cost = op_cost(expr);
    if (const auto* load = lang::as<lang::Load>(expr)) {
      cost = axis != nullptr ? load_cost(stage, fixed, *load, *axis, width, !around.empty()) : 1;
    } else if (lanes == nullptr && lang::as<lang::Reduction>(expr) != nullptr) {
      cost = 8;  // Combining the lanes.
    }
    for (const Axis& k : around) cost *= typical(k.extent());
    total += axis != nullptr ? cost / lanes_used(axis->extent(), width) : cost;
  });
  for (const lang::Store& store : stage.stores) {
    if (lanes == nullptr) {
      total += 1;
      continue;
    }
    const double cost =
        strided_cost(lang::stride_along(store.address(), *lanes), width, true, target_);
    const bool can_be_inner =
        any_layout && std::ranges::any_of(store.indices, [&](const Index& index) {
          return lang::stride_along(index, *lanes) == 1;
        });
    // Row-major wins a tie, since readers are likelier to want it.
    total += (can_be_inner ? std::min(cost, 1.5) : cost) / lanes_used(lanes->extent(), width);
  }
  return total;
}

Tiling CostModel::choose(const Stage& stage, size_t fixed, bool any_layout) const {
  Tiling tiling{.width = lanes_of(stage, target_.vector_bytes)};
  const bool reduces = reads_in_reduction(stage);
  double best = cost_per_point(stage, fixed, nullptr, 1, any_layout);
  if (reduces) {
    // Without a register tile, a contraction loads both operands of every product.
    const double cost = cost_per_point(stage, fixed, nullptr, tiling.width, any_layout) *
                        (has_contraction(stage) ? 2 : 1);
    tiling.vector_reductions = cost < best;
    best = std::min(best, cost);
  }
  for (size_t depth = fixed; depth < stage.loops.size(); ++depth) {
    const Axis& axis = stage.loops[depth].axis;
    if (axis.extent() == 1 || !may_fill_lanes(stage, axis)) continue;
    if (const double cost = cost_per_point(stage, fixed, &axis, tiling.width, any_layout);
        cost <= best) {
      best = cost;
      tiling.lanes = depth;
      tiling.vector_reductions = false;
    }
  }
  if (!tiling.lanes || !stage.order.empty()) return tiling;
  reduces ? shape_reduction_tile(stage, fixed, target_, tiling)
          : shape_map_tile(stage, fixed, target_, module_, tiling);
  return tiling;
}

/// A short row is one chain of latencies, and with several their chains overlap. The block's few
/// buffers, and the next one's, must stay in L1 (see the `softmax` benchmark).
int64_t CostModel::rows_per_block(double row_length) const {
  const double fitting = static_cast<double>(target_.l1_bytes) / 8 / sizeof(float) / row_length;
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::min<double>(fitting, target_.vector_bytes / 4.0))));
}

Index CostModel::cycles(const Stage& stage, size_t fixed, const Tiling& tiling) const {
  Index per_point = 2 * std::ssize(stage.stores);
  const bool contracts = has_contraction(stage);
  for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis> around) {
    const bool is_load = lang::as<lang::Load>(expr) != nullptr;
    Index cost = is_load ? (contracts && !around.empty() ? 0 : 2) : op_cost(expr);
    for (const Axis& k : around) cost = cost * lang::upper_bound(k.extent());
    per_point = per_point + cost;
  });
  Index points = 1;
  for (size_t depth = fixed; depth < stage.loops.size(); ++depth) {
    Index extent = lang::upper_bound(stage.loops[depth].axis.extent());
    if (depth == tiling.lanes) extent = lang::ceil_div(extent, tiling.width);
    if (contracts && depth == tiling.rows) extent = extent + 1;  // Loading the weights.
    points = points * extent;
  }
  if (contracts && !tiling.rows) points = points * 2;
  if (tiling.vector_reductions) per_point = per_point / tiling.width + 8;
  // Other stages mostly move data, which a second thread would drag from core to core.
  return points * (contracts ? per_point : per_point / 2);
}

}  // namespace cinter::hlir
