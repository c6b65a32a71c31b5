#include "hlir/scheduling/scheduler.h"

#include <numeric>

#include "hlir/scheduling/iteration.h"
#include "hlir/scheduling/measures.h"
#include "hlir/scheduling/packing.h"
#include "hlir/scheduling/prefetch.h"
#include "lang/commands/definitions.h"

namespace cinter::hlir {
namespace {

using lang::Axis;
using lang::Buffer;
using lang::Schedule;
using lang::Stage;

/// Parallel loops of this many iterations divide evenly enough, so no more join them.
constexpr int64_t kEnoughIterations = 64;
/// A long elementwise loop is shared among threads in pieces of this many elements.
constexpr int64_t kElementsPerPiece = 2048;

bool worth_threads(const Index& cycles, int64_t cycles_per_thread) {
  return threads_for(cycles, cycles_per_thread) != 1;
}

void run_in_parallel(Schedule& schedule, const Buffer& stage, std::span<const Axis> loops) {
  Index iterations = 1;
  for (const Axis& loop : loops) {
    if (iterations.constant().value_or(0) >= kEnoughIterations) break;
    schedule.parallel(stage, loop);
    iterations = iterations * loop.extent();
  }
}

void vectorize_reductions(Schedule& schedule, const Buffer& stage) {
  const lang::Definitions& definitions = schedule.definitions();
  for (const lang::Read& read : reads_of(definitions.nest.stages[definitions.stage_of(stage)])) {
    if (!read.around.empty()) return schedule.vectorize(stage, read.around.back());
  }
}

/// Builds the tile, and returns the loops around it, outermost first.
std::vector<Axis> apply(Schedule& schedule, const Buffer& buffer, size_t fixed,
                        const Tiling& tiling, bool in_pieces) {
  const Stage stage = schedule.definitions().nest.stages[schedule.definitions().stage_of(buffer)];
  const std::vector<Axis> loops = schedule.loops(buffer);
  const std::vector<lang::Read> reads = reads_of(stage);
  std::vector<Axis> outer, panels, shared;
  for (size_t depth = fixed; depth < stage.loops.size(); ++depth) {
    if (depth == tiling.lanes || depth == tiling.rows) continue;
    // Loops that reuse the weights go inside the loop over their panels, which then stay in cache.
    const bool reuses = tiling.lanes && std::ranges::any_of(reads, [&](const lang::Read& read) {
                          const Index address = read.load.address();
                          return has_contraction(stage) && !read.around.empty() &&
                                 mentions(address, stage.loops[*tiling.lanes].axis) &&
                                 !mentions(address, stage.loops[depth].axis);
                        });
    (reuses ? shared : outer).push_back(loops[depth]);
  }
  if (tiling.vector_reductions) vectorize_reductions(schedule, buffer);
  if (!tiling.lanes) return outer;

  Axis lanes = loops[*tiling.lanes];
  const bool in_tiles = reads_in_reduction(stage) || tiling.rows || tiling.vectors > 1;
  const int64_t piece = in_tiles ? tiling.columns() : kElementsPerPiece;
  if ((in_tiles || in_pieces) && !lang::provably_nonnegative(piece - lanes.extent())) {
    const auto [pieces, within] = schedule.split(buffer, lanes, piece);
    panels.push_back(pieces);
    lanes = within;
  }
  std::vector<Axis> tile = {lanes};
  if (tiling.rows) {
    const auto [strips, rows] = schedule.split(buffer, loops[*tiling.rows], tiling.row_count);
    shared.push_back(strips);
    tile.insert(tile.begin(), rows);
  }
  append(outer, tiling.panels_inside ? shared : panels);
  append(outer, tiling.panels_inside ? panels : shared);
  std::vector<Axis> order = outer;
  append(order, tile);
  schedule.reorder(buffer, order);
  tiling.rows ? schedule.tensorize(buffer, tile[0], lanes) : schedule.vectorize(buffer, lanes);
  return outer;
}

/// A copy into panels is most often a transposition, which takes a few rows at a time.
void schedule_copy(Schedule& schedule, const Buffer& copy, bool parallel) {
  std::vector<Axis> loops = schedule.loops(copy);
  const Axis column = loops.back();
  loops.pop_back();
  const auto [strips, rows] = schedule.split(copy, loops.back(), lang::kTransposedTiers);
  schedule.tensorize(copy, rows, column);
  loops.back() = strips;
  if (parallel) run_in_parallel(schedule, copy, loops);
}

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

}  // namespace

void Work::add(Work more) {
  append(nest.stages, more.nest.stages);
  append(nest.locals, more.nest.locals);
  cycles = cycles + more.cycles;
}

Index threads_for(const Index& cycles, int64_t cycles_per_thread) {
  return max(cycles / cycles_per_thread, 1);
}

std::vector<int> Scheduler::layout_for(Stage stage) const {
  split_divided_loops(stage, 0);
  const std::vector<Index>& subscripts = stage.stores[0].indices;
  std::vector<int> order(subscripts.size());
  std::iota(order.begin(), order.end(), 0);
  if (const auto lanes = costs_.choose(stage, 0, true).lanes) {
    std::ranges::stable_partition(order, [&](int dim) {
      return lang::stride_along(subscripts[dim], stage.loops[*lanes].axis) != 1;
    });
  }
  return order;
}

Work Scheduler::schedule(Stage stage, size_t fixed,
                         std::optional<int64_t> cycles_per_thread) const {
  simplify_iteration(stage, fixed);
  const Tiling tiling = costs_.choose(stage, fixed);
  const Index cycles = costs_.cycles(stage, fixed, tiling);
  const bool parallel =
      stage.order.empty() && cycles_per_thread && worth_threads(cycles, *cycles_per_thread);
  const Buffer buffer = stage.stores[0].buffer;
  if (bf16_pairs_ && tiling.lanes) pair_products(stage, stage.loops[*tiling.lanes].axis);
  lang::Nest nest{pack_operands(stage, tiling, module_, fixed == 0)};
  const auto copies =
      transformed(nest.stages, [](const Stage& copy) { return copy.stores[0].buffer; });
  nest.stages.push_back(std::move(stage));

  Schedule schedule({buffer.name(), std::move(nest)});
  const std::vector<Axis> outer = apply(schedule, buffer, fixed, tiling, parallel);
  if (parallel) run_in_parallel(schedule, buffer, outer);
  for (const Buffer& copy : copies) schedule_copy(schedule, copy, parallel);
  return {schedule.definitions().nest, cycles};
}

bool Scheduler::reduces_rows(Stage stage) const {
  if (!reads_in_reduction(stage)) return false;
  simplify_reductions(stage);
  return costs_.choose(stage, 0).vector_reductions;
}

Work Scheduler::schedule_by_rows(std::vector<Stage> stages, size_t row_dims) const {
  std::ranges::for_each(stages, simplify_reductions);
  const Buffer result = stages.back().stores[0].buffer;
  Schedule schedule({result.name(), {std::move(stages)}});
  const std::vector<Buffer> buffers = inline_cheap_stages(schedule);
  std::vector<Axis> rows = schedule.loops(result);
  while (rows.size() > row_dims) rows.pop_back();
  double row_length = 1;
  for (const Buffer& buffer : buffers) {
    row_length = std::max(row_length,
                          lang::estimate(lang::product(std::span(buffer.shape()).subspan(row_dims)),
                                         kTypicalSize * 8));
  }
  const int64_t block = costs_.rows_per_block(row_length);
  if (block > 1 && rows.back().extent() != 1) {
    rows.back() = schedule.split(result, rows.back(), block).first;
  }
  for (size_t n = buffers.size() - 1; n-- > 0;)
    schedule.compute_at(buffers[n], result, rows.back());

  lang::Definitions placed = schedule.definitions();
  std::vector<Tiling> tilings;
  std::vector<double> shares;
  Index cycles;
  for (const Stage& stage : placed.nest.stages) {
    const Index own = costs_.cycles(stage, 0, tilings.emplace_back(costs_.choose(stage, row_dims)));
    shares.push_back(lang::estimate(own, kTypicalSize));
    cycles = cycles + own;
  }
  prefetch_next_iteration(placed.nest, row_dims, std::ranges::max_element(shares) - shares.begin());
  schedule = Schedule(placed);
  for (const Buffer& buffer : buffers)
    apply(schedule, buffer, row_dims, tilings[placed.stage_of(buffer)], false);
  if (worth_threads(cycles, kCyclesPerThread)) run_in_parallel(schedule, result, rows);
  return {schedule.definitions().nest, cycles};
}

}  // namespace cinter::hlir
