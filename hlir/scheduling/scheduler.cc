#include "hlir/scheduling/scheduler.h"

#include <bit>
#include <numeric>

#include "hlir/scheduling/apply.h"
#include "hlir/scheduling/candidates.h"
#include "hlir/scheduling/iteration.h"
#include "hlir/scheduling/prefetch.h"
#include "lang/commands/definitions.h"

namespace cinter::hlir {
namespace {

using lang::Schedule;

/// Returns the buffers that are left, in order.
std::vector<Buffer> inline_cheap_stages(Schedule& schedule) {
  std::vector<Buffer> left;
  while (left.size() < schedule.definitions().nest.stages.size()) {
    const std::vector<Stage>& stages = schedule.definitions().nest.stages;
    const Stage& stage = stages[left.size()];
    const Buffer buffer = stage.stores[0].buffer;
    if (&stage != &stages.back() && is_cheaper_than_a_pass(stage)) {
      schedule.compute_inline(buffer);
    } else {
      left.push_back(buffer);
    }
  }
  return left;
}

/// A short fibre is one chain of latencies, and with several their chains overlap.
int64_t fibres_per_block(std::span<const Buffer> buffers, size_t outer_dims, double l1_bytes,
                         double most) {
  for (const Buffer& buffer : buffers) {
    const Index elements = lang::product(std::span(buffer.shape()).subspan(outer_dims));
    const double bytes = sizeof(float) * std::max(lang::estimate(elements, kCosts.open_fibre), 1.0);
    most = std::min(most, kCosts.fibres_in_l1 * l1_bytes / bytes);
  }
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most)));
}

}  // namespace

void Work::add(const Work& more) {
  append(nest.stages, more.nest.stages);
  append(nest.locals, more.nest.locals);
  append(decisions, more.decisions);
  cycles = cycles + more.cycles;
}

Decision Scheduler::decide(Site site) const {
  for (const lang::Read& read : reads_of(site.stage)) {
    if (places_.constant_in(read.load.buffer) != nullptr)
      site.constants.push_back(read.load.buffer);
  }
  if (const auto tuned = plans_.empty() ? plans_.end() : plans_.find(subject_of(site));
      tuned != plans_.end()) {
    for (Plan& plan : alternatives(site, target_)) {
      if (describe(plan, site) == tuned->second) return {std::move(site), std::move(plan)};
    }
  }
  Plan plan = candidates(site, target_, 1).front();
  return {std::move(site), std::move(plan)};
}

std::vector<int> Scheduler::layout_for(Stage stage) const {
  split_divided_loops(stage, 0);
  const Decision best = decide({.stage = stage, .may_pack = false, .any_layout = true});
  const std::vector<Index>& subscripts = stage.stores[0].indices;
  std::vector<int> order(subscripts.size());
  std::iota(order.begin(), order.end(), 0);
  if (const auto lanes = best.plan.tiling.lanes) {
    std::ranges::stable_partition(order, [&](int dim) {
      return lang::stride_along(subscripts[dim], best.site.axis(lanes)) != 1;
    });
  }
  return order;
}

Work Scheduler::schedule(Site site) const {
  simplify_iteration(site.stage, site.fixed);
  const Decision best = decide(std::move(site));
  return {apply(best.plan, best.site, places_),
          shared_work(best.site.stage, best.site.fixed, best.plan.tiling),
          {best}};
}

bool Scheduler::reduces_fibres(Stage stage) const {
  if (!reads_in_reduction(stage)) return false;
  simplify_reductions(stage);
  return decide({.stage = std::move(stage), .may_pack = false}).plan.tiling.vector_reductions;
}

Work Scheduler::schedule_by_fibres(std::vector<Stage> stages, size_t outer_dims) const {
  std::ranges::for_each(stages, simplify_reductions);
  const Buffer result = stages.back().stores[0].buffer;
  Schedule schedule({result.name(), {std::move(stages)}});
  const std::vector<Buffer> buffers = inline_cheap_stages(schedule);
  std::vector<Axis> outer = schedule.loops(result);
  while (outer.size() > outer_dims) outer.pop_back();
  const int64_t block =
      fibres_per_block(buffers, outer_dims, static_cast<double>(target_.l1_bytes), lanes());
  if (block > 1 && outer.back().extent() != 1)
    outer.back() = schedule.split(result, outer.back(), block).first;
  for (size_t n = buffers.size() - 1; n-- > 0;)
    schedule.compute_at(buffers[n], result, outer.back());

  lang::Definitions placed = schedule.definitions();
  Work work;
  std::vector<double> shares;
  for (const Stage& stage : placed.nest.stages) {
    work.decisions.push_back(decide({.stage = stage, .fixed = outer_dims, .may_pack = false}));
    const Index own = shared_work(stage, 0, work.decisions.back().plan.tiling);
    shares.push_back(lang::estimate(own, kTypicalSize));
    work.cycles = work.cycles + own;
  }
  prefetch_next_iteration(placed.nest, outer_dims,
                          std::ranges::max_element(shares) - shares.begin());
  schedule = Schedule(placed);
  for (const Buffer& buffer : buffers)
    build_tile(schedule, buffer, outer_dims, work.decisions[placed.stage_of(buffer)].plan);
  if (threads_for(work.cycles) != 1) run_in_parallel(schedule, result, outer);
  work.nest = schedule.definitions().nest;
  return work;
}

}  // namespace cinter::hlir
