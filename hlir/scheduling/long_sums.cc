#include "hlir/scheduling/long_sums.h"

#include "hlir/scheduling/apply.h"
#include "hlir/scheduling/iteration.h"
#include "hlir/scheduling/prefetch.h"
#include "lang/commands/definitions.h"

namespace cinter::hlir {
namespace {

Expr sum_in(const Stage& stage) {
  std::vector<Expr> sums;
  for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis>) {
    if (lang::as<lang::Reduction>(expr) != nullptr) sums.push_back(expr);
  });
  return sums.at(0);
}

/// The terms of the one sum, or 0 if the stage is of another kind.
int64_t count_terms(const Plan& plan, const Site& site) {
  const Stage& stage = site.stage;
  if (site.fixed > 0 || stage.loops.size() != 2 || !plan.tiling.tiers || plan.dot != nullptr ||
      stage.combine || count_reductions(stage) != 1 || !has_contraction(stage) ||
      std::ranges::any_of(plan.packing, &PackedOperand::in_each_run) ||
      typical(site.axis(plan.tiling.tiers).extent()) < kTypicalSize) {
    return 0;
  }
  const Expr sum = sum_in(stage);
  const Shape terms = indices_in(sum);
  const auto is_matrix = [&](const Expr& factor) {
    return mentions(factor, stage.loops[0].axis) != mentions(factor, stage.loops[1].axis);
  };
  const bool fits = terms.size() == 1 && sum.dtype() == DType::f32 &&
                    std::ranges::all_of(operands_of(operands_of(sum)[0]), is_matrix);
  return fits ? terms[0].constant().value_or(0) : 0;
}

}  // namespace

int64_t terms_per_block(const Plan& plan, const Site& site, const runtime::Target& target) {
  const int64_t terms = count_terms(plan, site);
  const int64_t fitting = target.l1_bytes / (plan.tiling.columns() * size_of(DType::f32));
  const int64_t blocks = terms / std::max(fitting, kCosts.fewest_terms_per_block);
  return blocks < 2 ? 0 : ceil_div(terms, blocks);
}

lang::Nest sum_in_blocks(const Stage& stage, const Plan& plan, const Site& site) {
  const Tiling& tiling = plan.tiling;
  const Axis row = site.axis(tiling.tiers), column = site.axis(tiling.lanes);
  const Expr whole_sum = sum_in(stage);
  const Axis term = lang::as<lang::Reduction>(whole_sum)->axes[0];
  std::vector<Expr> factors = operands_of(operands_of(whole_sum)[0]);
  if (mentions(factors[1], row)) std::swap(factors[0], factors[1]);

  const int64_t height = round_up(kCosts.rows_per_block, tiling.height);
  // A single tile of rows reuses nothing, and reads its panels faster in one piece.
  const Index is_few = min(max(tiling.height + 1 - row.extent(), 0), 1);
  const Index length = tiling.terms_per_block + is_few * (term.extent() - tiling.terms_per_block);
  const Axis band("band", lang::ceil_div(row.extent(), height));
  const Axis block("block", lang::ceil_div(term.extent(), length));
  const Axis r(row.str(), min(height, row.extent() - band * height));
  const Axis k(term.str(), min(length, term.extent() - block * length));
  lang::Substitution within;
  within.bind(row, band * height + r).bind(term, block * length + k);

  const Buffer sums = lang::make_buffer("sums", DType::f32, {height, column.extent()});
  const Buffer rows =
      lang::make_buffer("rows", DType::f32, {min(height, lang::upper_bound(row.extent())), length});
  const Expr partial = sums.at({r, column});
  Stage finish = stage;
  rebuild_values(finish, [&](const Expr& expr, std::span<const Expr>) {
    return expr.node() == whole_sum.node() ? std::optional(partial) : std::nullopt;
  });
  finish.loops = lang::loops_over(std::array{band, r, column});
  finish.substitute(within);
  const std::array<Stage, 4> steps = {
      Stage{finish.loops, {{sums, {r, column}, 0.0F}}},
      Stage{lang::loops_over(std::array{band, block, r, k}), {{rows, {r, k}, within(factors[0])}}},
      Stage{.loops = lang::loops_over(std::array{band, block, r, column}),
            .stores = {{sums, {r, column}, sum({k}, rows.at({r, k}) * within(factors[1]))}},
            .order = {block},
            .combine = lang::Combine::sum},
      finish};

  lang::Nest nest;
  for (Stage step : steps) {
    const size_t fixed = step.loops.size() - 2;
    lang::unshare_loops(step, fixed);
    Plan own{{.lanes = fixed + 1, .width = tiling.width}};
    if (step.combine) {
      own.tiling = {fixed + 1, false, tiling.width, tiling.vectors, fixed, tiling.height};
      prefetch_next_panel(step, own.tiling);
    }
    const Buffer result = step.stores[0].buffer;
    lang::Schedule schedule({result.name(), {{std::move(step)}}});
    const std::vector<Axis> outer = build_tile(schedule, result, fixed, own);
    if (plan.parallel) run_in_parallel(schedule, result, std::span(outer).first(1));
    append(nest.stages, schedule.definitions().nest.stages);
  }
  return nest;
}

}  // namespace cinter::hlir
