#include "hlir/scheduling/cost.h"

#include <cmath>

#include "hlir/scheduling/packing.h"

namespace cinter::hlir {
namespace {

int op_cost(const Expr& expr) {
  const auto* op = lang::as<ScalarOp>(expr);
  if (op == nullptr) return lang::as<lang::Check>(expr) != nullptr ? kCosts.check : 0;
  return is_function(expr) ? kCosts.function : *op == ScalarOp::div ? kCosts.division : 1;
}

/// The mean number of lanes that are in use along an extent.
double lanes_used(const Index& extent, int width) {
  if (!extent.constant()) return extent % width == 0 ? width : kCosts.open_lanes_used * width;
  return typical(extent) / std::ceil(typical(extent) / width);
}

/// How far apart the elements of a vector lie.
int64_t distance(const std::optional<Index>& stride) {
  return stride ? std::abs(stride->constant().value_or(INT32_MAX)) : INT32_MAX;
}

double load_cost(const Site& site, const lang::Load& load, const Axis& lanes, int width,
                 bool in_reduction) {
  const Stage& stage = site.stage;
  const auto stride = lang::stride_along(load.address(), lanes);
  if (stride == 0 || (stride && contains(site.constants, load.buffer))) return 1;
  const double cost = stride == 1                                    ? 1
                      : distance(stride) <= lang::kMaxShuffledStride ? kCosts.shuffled_load
                                                                     : kCosts.gathered_lane * width;
  if (transposed_loop(stage, site.fixed, load, lanes) && count_reductions(stage) == 0)
    return std::min(cost, kCosts.transposed_lane * width);
  const double reuse = reuse_of(stage, load);
  const bool is_factor = in_reduction && has_contraction(stage);
  // No tier shares such a vector, so each product waits for its shuffles.
  if (is_factor && stride != 1 && reuse == 1) return cost * kCosts.untiled_product;
  const bool is_copied =
      is_factor && !changes_with_time(stage, load) && reuse >= kCosts.reuse_worth_a_copy;
  return is_copied ? kCosts.copied_load + (cost - 1) / reuse : cost;
}

double store_cost(const Site& site, const lang::Store& store, const Axis& lanes, int width,
                  const runtime::Target& target) {
  const auto stride = lang::stride_along(store.address(), lanes);
  if (stride == 0 || stride == 1) return 1;
  const auto is_along = [&](const Index& index) { return lang::stride_along(index, lanes) == 1; };
  if (site.any_layout && std::ranges::any_of(store.indices, is_along)) return kCosts.relaid_store;
  const bool shuffles =
      distance(stride) <= lang::kMaxShuffledStride && target.has(runtime::kAvx512);
  return kCosts.scattered_lane * static_cast<double>(shuffles ? distance(stride) : width);
}

/// A vector operand of a dot instruction that is no constant is copied into groups, byte by byte.
double regrouping(const Site& site, const Expr& expr, const Axis& lanes, double terms) {
  const auto* load = lang::as<lang::Load>(expr);
  if (load == nullptr || !mentions(expr, lanes) || contains(site.constants, load->buffer)) return 0;
  return kCosts.gathered_lane * terms / reuse_of(site.stage, *load);
}

}  // namespace

double cost(const Tiling& tiling, const Site& site, const runtime::Target& target) {
  const Axis* lanes = tiling.lanes ? &site.axis(tiling.lanes) : nullptr;
  const int width = tiling.lanes || tiling.vector_reductions ? tiling.width : 1;
  const auto* dot = integer_dot(site, tiling, target);
  double total = 0;
  for_each_node(site.stage.expressions(), [&](const Expr& expr, std::span<const Axis> around) {
    const Axis* axis = lanes != nullptr || around.empty() ? lanes : &around.back();
    double cost = op_cost(expr);
    if (const auto* load = lang::as<lang::Load>(expr)) {
      cost = axis != nullptr ? load_cost(site, *load, *axis, width, !around.empty()) : 1;
    } else if (lanes == nullptr && lang::as<lang::Reduction>(expr) != nullptr) {
      cost = kCosts.combining_lanes;
    }
    double terms = 1;
    for (const Axis& k : around) terms *= typical(k.extent());
    cost *= terms;
    if (dot != nullptr && !around.empty()) {
      cost /= dot->group * kCosts.integer_dot;
      total += regrouping(site, expr, *lanes, terms);
    }
    total += axis != nullptr ? cost / lanes_used(axis->extent(), width) : cost;
  });
  for (const lang::Store& store : site.stage.stores) {
    total += lanes == nullptr ? 1
                              : store_cost(site, store, *lanes, width, target) /
                                    lanes_used(lanes->extent(), width);
  }
  const bool is_untiled = tiling.vector_reductions && has_contraction(site.stage);
  return total * (is_untiled ? kCosts.untiled_product : tiling.slowdown);
}

Index shared_work(const Stage& stage, size_t fixed, const Tiling& tiling) {
  Index per_point = kCosts.access * std::ssize(stage.stores);
  const bool contracts = has_contraction(stage);
  const bool in_integers = contracts && has_integer_contraction(stage);
  for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis> around) {
    const bool is_load = lang::as<lang::Load>(expr) != nullptr;
    Index cost = is_load ? (contracts && !around.empty() ? 0 : kCosts.access) : op_cost(expr);
    for (const Axis& k : around) cost = cost * lang::upper_bound(k.extent());
    per_point = per_point + (in_integers && !around.empty() ? cost / kCosts.integer_terms : cost);
  });
  Index points = 1;
  for (size_t depth = fixed; depth < stage.loops.size(); ++depth) {
    Index extent = lang::upper_bound(stage.loops[depth].axis.extent());
    if (depth == tiling.lanes) extent = lang::ceil_div(extent, tiling.width);
    if (contracts && depth == tiling.tiers) extent = extent + 1;  // Loading the weights.
    points = points * extent;
  }
  if (contracts && !tiling.tiers) points = points * kCosts.untiled_product;
  if (tiling.vector_reductions) per_point = per_point / tiling.width + kCosts.combining_lanes;
  return points * (contracts ? per_point : per_point / kCosts.moving_data);
}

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

}  // namespace cinter::hlir
