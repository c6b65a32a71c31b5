#include "hlir/scheduling/candidates.h"

#include "hlir/scheduling/cost.h"
#include "hlir/scheduling/long_sums.h"
#include "hlir/scheduling/packing.h"

namespace cinter::hlir {
namespace {

/// More would leave a minute too short for a second look at each.
constexpr size_t kCandidatesToTime = 8;
/// No plan that is estimated at this many times the best has won.
constexpr double kHopeless = 2;

Plan completed(const Tiling& tiling, const Site& site, const runtime::Target& target) {
  Plan plan{tiling};
  plan_operands(plan, site, target);
  plan.parallel =
      site.cycles_per_thread && site.stage.order.empty() &&
      threads_for(shared_work(site.stage, site.fixed, tiling), *site.cycles_per_thread) != 1;
  if (site.fixed > 0 || !tiling.tiers || tiling.panels_inside || !has_contraction(site.stage))
    return plan;
  double weight_bytes = 0, panel_bytes = 0;
  const std::vector<lang::Read> reads = reads_of(site.stage);
  for (const PackedOperand& operand : plan.packing) {
    const auto& [weights, terms] = reads[operand.read];
    if (operand.in_each_run || terms.empty()) continue;
    const int64_t bytes = size_of(weights.buffer.dtype());
    weight_bytes += typical(weights.buffer.node()->elements * bytes);
    panel_bytes += typical(lang::product(extents_of(terms)) * tiling.columns() * bytes);
  }
  const double panel_share = panel_bytes / static_cast<double>(target.l2_bytes);
  if (panel_share >= kCosts.long_panel_in_l2)
    plan.tiling.terms_per_block = terms_per_block(plan, site, target);
  plan.prefetches = count_reductions(site.stage) == 1 && weight_bytes >= kCosts.cold_weight_bytes &&
                    panel_share <= kCosts.prefetched_panel_in_l2;
  return plan;
}

std::string describe(const Tiling& tiling, const Site& site) {
  std::string text = tiling.vector_reductions ? "vectors along the reductions" : "no vectors";
  if (tiling.lanes) {
    text = fmt::format(
        "vectors along {0}, tile {1}{2} {0}", site.axis(tiling.lanes),
        tiling.tiers ? fmt::format("{} {} x ", tiling.height, site.axis(tiling.tiers)) : "",
        tiling.columns());
  }
  if (tiling.panels_inside) text += ", panels inside";
  if (tiling.terms_per_block != 0)
    text += fmt::format(", {} terms at a time", tiling.terms_per_block);
  return text;
}

std::string describe_in_full(const Plan& plan, const Site& site, const runtime::Target& target) {
  const Tiling& tiling = plan.tiling;
  std::string text = describe(tiling, site);
  const std::vector<lang::Read> reads = reads_of(site.stage);
  for (const PackedOperand& operand : plan.packing) {
    text += fmt::format(", packs {}{}", reads[operand.read].load.buffer.name(),
                        operand.in_each_run ? " in each run" : "");
  }
  if (plan.prefetches) text += ", prefetches";
  if (has_contraction(site.stage))
    text += fmt::format(", {}", plan.dot != nullptr ? plan.dot->name : "multiply-add");
  return fmt::format("{}{}, cost {:.4g}", text, plan.parallel ? ", parallel" : "",
                     cost(tiling, site, target));
}

}  // namespace

std::vector<Plan> candidates(const Site& site, const runtime::Target& target, size_t most) {
  std::multimap<double, Tiling> by_cost;
  for (const Tiling& tiling : tilings(site, target, most))
    by_cost.emplace(cost(tiling, site, target), tiling);
  std::vector<Plan> plans;
  for (auto entry = by_cost.begin(); entry != by_cost.end() && plans.size() < most; ++entry)
    plans.push_back(completed(entry->second, site, target));
  return plans;
}

std::vector<Plan> alternatives(const Site& site, const runtime::Target& target) {
  std::vector<Plan> plans = candidates(site, target, kCandidatesToTime);
  const Plan best = plans[0];
  std::erase_if(plans, [&, limit = kHopeless * cost(best.tiling, site, target)](const Plan& plan) {
    return cost(plan.tiling, site, target) > limit;
  });
  std::vector<Plan> turned;
  if (best.parallel) turned.emplace_back(best).parallel = false;
  if (best.tiling.tiers && has_contraction(site.stage) && best.tiling.terms_per_block == 0)
    turned.emplace_back(best).tiling.panels_inside = !best.tiling.panels_inside;
  if (best.prefetches) turned.emplace_back(best).prefetches = false;
  if (const int64_t terms = terms_per_block(best, site, target); terms != 0) {
    Plan& other = turned.emplace_back(best);
    other.tiling.terms_per_block = best.tiling.terms_per_block == 0 ? terms : 0;
    other.prefetches = false;
  }
  plans.insert(plans.begin() + 1, turned.begin(), turned.end());
  return plans;
}

std::string subject_of(const Site& site) {
  const auto extent = [](const Axis& axis) { return lang::upper_bound(axis.extent()).str(); };
  std::string details = fmt::format("{} {}", site.fixed, site.any_layout);
  for_each_node(site.stage.expressions(), [&](const Expr& expr, std::span<const Axis> around) {
    const auto* op = lang::as<ScalarOp>(expr);
    details += fmt::format(" {} {}", expr.dtype(), op != nullptr ? name_of(*op) : "");
    const auto* load = lang::as<lang::Load>(expr);
    if (load == nullptr) return;
    for (const lang::Loop& loop : site.stage.loops) {
      const auto stride = lang::stride_along(load->address(), loop.axis);
      details += fmt::format(" {}", stride.value_or(-1).constant().value_or(-1));
    }
    details += join(transformed(around, extent));
  });
  uint64_t hash = 0;
  for (const char c : details) hash = hash_combine(hash, c);
  const auto extents =
      transformed(site.stage.loops, [&](const lang::Loop& loop) { return extent(loop.axis); });
  return fmt::format("{} #{:08x}", join(extents, " x "), hash >> 32);
}

std::string describe(const Plan& plan, const Site& site) {
  return describe(plan.tiling, site) + (plan.prefetches ? ", prefetches" : "") +
         (plan.parallel ? ", parallel" : "");
}

std::string explain(const Decision& decision, const runtime::Target& target) {
  const auto& [site, plan] = decision;
  const auto loops = transformed(site.stage.loops, [](const lang::Loop& loop) {
    return fmt::format("{} < {}", loop.axis, lang::upper_bound(loop.axis.extent()));
  });
  std::vector<Plan> others = candidates(site, target, 2);
  std::erase_if(others, [&](const Plan& other) {
    return describe(other, decision.site) == describe(decision.plan, decision.site);
  });
  return fmt::format("  {}[{}]\n    plan: {}\n    runner-up: {}\n", site.stage.name(), join(loops),
                     describe_in_full(plan, site, target),
                     others.empty() ? "none" : describe_in_full(others[0], site, target));
}

}  // namespace cinter::hlir
