#include "hlir/scheduling/candidates.h"

#include "hlir/scheduling/cost.h"
#include "hlir/scheduling/packing.h"

namespace cinter::hlir {
namespace {

std::string describe(const Plan& plan, const Site& site, const runtime::Target& target) {
  const Tiling& tiling = plan.tiling;
  std::string text = tiling.vector_reductions ? "vectors along the reductions" : "no vectors";
  if (tiling.lanes) {
    text = fmt::format(
        "vectors along {0}, tile {1}{2} {0}", site.axis(tiling.lanes),
        tiling.tiers ? fmt::format("{} {} x ", tiling.height, site.axis(tiling.tiers)) : "",
        tiling.columns());
  }
  if (tiling.panels_inside) text += ", panels inside";
  const std::vector<lang::Read> reads = reads_of(site.stage);
  for (const PackedOperand& operand : plan.packing) {
    text += fmt::format(", packs {}{}", reads[operand.read].load.buffer.name(),
                        operand.in_each_run ? " in each run" : "");
  }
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
  for (auto entry = by_cost.begin(); entry != by_cost.end() && plans.size() < most; ++entry) {
    Plan& plan = plans.emplace_back(Plan{entry->second});
    plan_operands(plan, site, target);
    plan.parallel =
        site.cycles_per_thread && site.stage.order.empty() &&
        threads_for(shared_work(site.stage, site.fixed, plan.tiling), *site.cycles_per_thread) != 1;
  }
  return plans;
}

std::string explain(const Decision& decision, const runtime::Target& target) {
  const auto& [site, plan] = decision;
  const auto loops = transformed(site.stage.loops, [](const lang::Loop& loop) {
    return fmt::format("{} < {}", loop.axis, lang::upper_bound(loop.axis.extent()));
  });
  std::vector<Plan> others = candidates(site, target, 2);
  std::erase_if(others, [&](const Plan& other) { return other.tiling == decision.plan.tiling; });
  return fmt::format("  {}[{}]\n    plan: {}\n    runner-up: {}\n", site.stage.name(), join(loops),
                     describe(plan, site, target),
                     others.empty() ? "none" : describe(others[0], site, target));
}

}  // namespace cinter::hlir
