#include "hlir/scheduling/apply.h"

#include "hlir/scheduling/long_sums.h"
#include "hlir/scheduling/packing.h"
#include "hlir/scheduling/prefetch.h"
#include "lang/commands/definitions.h"

namespace cinter::hlir {
namespace {

using lang::Schedule;

/// A copy into panels is most often a transposition, which takes a few tiers at a time.
void schedule_copy(Schedule& schedule, const Stage& stage, bool parallel) {
  const Buffer& copy = stage.stores[0].buffer;
  std::vector<Axis> loops = schedule.loops(copy);
  const Axis column = loops.back();
  loops.pop_back();
  const Index source = reads_of(stage)[0].load.address();
  if (lang::stride_along(source, stage.loops.back().axis) == 1 &&
      copy.node()->strides.back() == 1) {
    schedule.vectorize(copy, column);
  } else {
    const auto [strips, tiers] = schedule.split(copy, loops.back(), lang::kTransposedTiers);
    schedule.tensorize(copy, tiers, column);
    loops.back() = strips;
  }
  if (parallel) run_in_parallel(schedule, copy, loops);
}

}  // namespace

lang::Nest apply(const Plan& plan, const Site& site, Places& places) {
  lang::Nest nest = pack_operands(plan, site, places);
  std::vector<Stage>& stages = nest.stages;
  if (plan.tiling.terms_per_block != 0) return sum_in_blocks(stages.back(), plan, site);
  if (plan.prefetches) prefetch_next_panel(stages.back(), plan.tiling);
  const Buffer result = stages.back().stores[0].buffer;
  Schedule schedule({result.name(), nest});
  const std::vector<Axis> outer = build_tile(schedule, result, site.fixed, plan);
  if (plan.parallel) run_in_parallel(schedule, result, outer);
  for (const Stage& copy : std::span(stages).first(stages.size() - 1)) {
    const bool is_local = contains(nest.locals, copy.stores[0].buffer);
    schedule_copy(schedule, copy, !is_local && (plan.parallel || site.band));
  }
  return schedule.definitions().nest;
}

std::vector<Axis> build_tile(Schedule& schedule, const Buffer& buffer, size_t fixed,
                             const Plan& plan) {
  const Tiling& tiling = plan.tiling;
  const Stage stage = schedule.definitions().nest.stages[schedule.definitions().stage_of(buffer)];
  const std::vector<Axis> loops = schedule.loops(buffer);
  const std::vector<lang::Read> reads = reads_of(stage);
  std::vector<Axis> outer, panels, shared;
  for (size_t depth = fixed; depth < stage.loops.size(); ++depth) {
    if (depth == tiling.lanes || depth == tiling.tiers) continue;
    // Loops that reuse the weights go inside the loop over their panels, which then stay in cache.
    const auto reuses = [&](const lang::Read& read) {
      return is_shared_along(read, stage.loops[*tiling.lanes].axis, stage.loops[depth].axis);
    };
    const bool goes_inside =
        tiling.lanes && has_contraction(stage) && std::ranges::any_of(reads, reuses);
    (goes_inside ? shared : outer).push_back(loops[depth]);
  }
  if (tiling.vector_reductions) {
    const auto is_reduced = [](const lang::Read& read) { return !read.around.empty(); };
    schedule.vectorize(buffer, std::ranges::find_if(reads, is_reduced)->around.back());
  }
  if (!tiling.lanes) return outer;

  Axis lanes = loops[*tiling.lanes];
  const bool in_tiles = reads_in_reduction(stage) || tiling.tiers || tiling.vectors > 1;
  const int64_t piece = in_tiles ? tiling.columns() : kCosts.elements_per_piece;
  if ((in_tiles || plan.parallel) && !lang::provably_nonnegative(piece - lanes.extent())) {
    const auto [pieces, within] = schedule.split(buffer, lanes, piece);
    panels.push_back(pieces);
    lanes = within;
  }
  std::vector<Axis> tile = {lanes};
  if (tiling.tiers) {
    const auto [strips, tiers] = schedule.split(buffer, loops[*tiling.tiers], tiling.height);
    shared.push_back(strips);
    tile.insert(tile.begin(), tiers);
  }
  append(outer, tiling.panels_inside ? shared : panels);
  append(outer, tiling.panels_inside ? panels : shared);
  std::vector<Axis> order = outer;
  append(order, tile);
  schedule.reorder(buffer, order);
  tiling.tiers ? schedule.tensorize(buffer, tile[0], lanes) : schedule.vectorize(buffer, lanes);
  return outer;
}

void run_in_parallel(Schedule& schedule, const Buffer& buffer, std::span<const Axis> loops) {
  Index iterations = 1;
  for (const Axis& loop : loops) {
    if (iterations.constant().value_or(0) >= kCosts.enough_iterations) break;
    schedule.parallel(buffer, loop);
    iterations = iterations * loop.extent();
  }
}

}  // namespace cinter::hlir
