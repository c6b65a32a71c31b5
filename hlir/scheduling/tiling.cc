#include <cmath>

#include "hlir/scheduling/candidates.h"
#include "hlir/scheduling/packing.h"
#include "hlir/tracing/stacking.h"
#include "runtime/call/stream_blocks.h"

namespace cinter::hlir {
namespace {

constexpr int kMaxHeight = 8;
constexpr int kMaxVectors = 8;
/// Of a single tier, which needs no register for shared vectors.
constexpr int kMaxAccumulators = 12;
/// A long batch that every height divides.
constexpr int64_t kLongBatch = 840;

/// What a tile does in each step of its reductions, whatever its size.
struct Step {
  int reductions;
  /// For each accumulator.
  int multiplies = 1;
  double overhead = kCosts.loop_overhead;
  /// The operations on each vector that it loads, and the registers that it needs for itself.
  int widening = 0, scratch_registers = 0;
};

/// Sums of integers have so few steps that the wait for a tile's activations counts.
Step step_of(const Stage& stage, const lang::DotInstruction* integers) {
  Step step{count_reductions(stage)};
  if (lang::unpacks(stage.stores[0].value) && has_contraction(stage)) {
    step.widening = kCosts.unpacking;
    step.scratch_registers = kCosts.unpacking_registers;
  }
  if (integers == nullptr) return step;
  step.scratch_registers = integers->scratch_registers;
  step.multiplies = integers->multiplies;
  double terms = 1;
  for (const lang::Read& read : reads_of(stage))
    terms = std::max(terms, typical(lang::product(extents_of(read.around))));
  step.overhead +=
      kCosts.function_latency * std::min(count_functions(stage), 2) * integers->group / terms;
  return step;
}

/// One step of the reductions, over `length` by `columns` vectors in such tiles. Each tile is bound
/// by its multiply-adds or by its loads.
double step_cost(const Step& step, const Tiling& tiling, int64_t length, int64_t columns) {
  const auto tile = [&](int64_t tiers, int64_t vectors) {
    const auto loads = static_cast<double>(step.reductions * vectors);
    const auto height = static_cast<double>(tiers);
    if (vectors == 0 || tiers == 0) return 0.0;
    return std::max(loads * (height * step.multiplies + step.widening),
                    kCosts.load_from_l2 * loads + height) +
           kCosts.issuing_a_load * (loads + height) + step.overhead;
  };
  const auto strip = [&](int64_t tiers) {
    const int64_t whole = columns / tiling.vectors;
    return static_cast<double>(whole) * tile(tiers, tiling.vectors) +
           tile(tiers, columns % tiling.vectors);
  };
  const int64_t whole = length / tiling.height;
  return (static_cast<double>(whole) * strip(tiling.height) + strip(length % tiling.height)) /
         static_cast<double>(length);
}

double unevenness(int64_t columns, int vectors) {
  const int64_t larger_half = std::min(ceil_div(ceil_div(columns, vectors), 2) * vectors, columns);
  const double excess = 2 * static_cast<double>(larger_half) / static_cast<double>(columns) - 1;
  return 1 + (columns < kCosts.shared_vectors ? 0 : kCosts.uneven_halves * excess) +
         (columns % vectors != 0 ? kCosts.short_panel : 0);
}

/// Whether the vector operands of the reductions stay in cache along the whole of `lanes`.
bool panels_fit(const Stage& stage, const Axis& lanes, int width, const runtime::Target& target) {
  double total = 0;
  for (const lang::Read& read : reads_of(stage)) {
    if (read.around.empty() || !mentions(read.load.address(), lanes)) continue;
    Index bytes = lanes.extent() * size_of(read.load.buffer.dtype());
    for (const Axis& k : read.around) bytes = bytes * k.extent();
    total += bytes.constant() ? typical(bytes) : INFINITY;
  }
  // Each panel would otherwise take a pass over the input, for a few of the channels in a line.
  if (is_depthwise(stage)) return total <= static_cast<double>(target.l2_bytes);
  // Threads that divide the panels of an unaligned loop would both write the line between them.
  return total <= (lanes.extent() % width == 0
                       ? static_cast<double>(target.l1_bytes)
                       : kCosts.panels_in_l2 * static_cast<double>(target.l2_bytes));
}

/// The longest loop that the vector operands do not depend on.
std::optional<size_t> sharing_loop(const Site& site, const Axis& lanes) {
  std::optional<size_t> best;
  double best_length = 1;
  const std::vector<lang::Read> reads = reads_of(site.stage);
  for (size_t depth = site.fixed; depth < site.stage.loops.size(); ++depth) {
    const Index& extent = site.axis(depth).extent();
    const double length = extent.constant()        ? std::min(typical(extent), kCosts.ample_tiers)
                          : counts_streams(extent) ? kCosts.stream_tiers
                                                   : kCosts.open_tiers;
    const auto shares = [&](const lang::Read& read) {
      return is_shared_along(read, lanes, site.axis(depth));
    };
    if (length >= best_length && std::ranges::any_of(reads, shares)) {
      best = depth;
      best_length = length;
    }
  }
  return best;
}

/// Every tile that fits the registers, the best first.
std::vector<Tiling> reduction_tiles(const Site& site, const runtime::Target& target, Tiling tile) {
  const Axis& lanes = site.axis(tile.lanes);
  const std::optional<size_t> tiers = sharing_loop(site, lanes);
  const Index length = tiers ? site.axis(tiers).extent() : 1;
  const double tallest = std::min<double>(typical(length), kMaxHeight);
  const auto columns = static_cast<int64_t>(std::ceil(typical(lanes.extent()) / tile.width));
  const bool fit = tiers && panels_fit(site.stage, lanes, tile.width, target);
  const Step step = step_of(site.stage, integer_dot(site, tile, target));
  const int registers = target.vector_registers() - step.scratch_registers;
  std::vector<Tiling> all;
  for (tile.vectors = 1; tile.vectors <= std::min<int64_t>(columns, kMaxVectors); ++tile.vectors) {
    for (tile.height = 1; tile.height <= tallest; ++tile.height) {
      // The accumulators, the vectors that the tiers share, and one broadcast.
      const int loads = step.reductions * tile.vectors;
      const bool spills =
          tile.height == 1 ? loads > kMaxAccumulators : loads * (tile.height + 1) >= registers;
      if ((spills && !all.empty()) || (site.band && kCosts.rows_per_granule % tile.height != 0))
        continue;
      const auto over = [&](int64_t count) { return step_cost(step, tile, count, columns); };
      tile.tiers = tile.height > 1 ? tiers : std::nullopt;
      tile.panels_inside = tile.tiers && fit;
      tile.slowdown =
          (length.constant()        ? over(std::max<int64_t>(lang::offset_of(length), 1))
           : counts_streams(length) ? over(runtime::kStreamsInBlock)
                                    : kCosts.batch_of_one * over(1) + over(kLongBatch)) *
          unevenness(columns, tile.vectors);
      all.push_back(tile);
    }
  }
  std::ranges::stable_sort(all, {}, &Tiling::slowdown);
  const double best = all.front().slowdown;
  for (Tiling& each : all) each.slowdown /= best;
  return all;
}

Tiling map_tile(const Site& site, const runtime::Target& target, Tiling tile) {
  const Stage& stage = site.stage;
  const Axis& lanes = site.axis(tile.lanes);
  // A short axis inside the lanes, such as that of a complex number, is written in one go.
  for (size_t depth = site.fixed; depth < stage.loops.size(); ++depth) {
    const int64_t extent = site.axis(depth).extent().constant().value_or(0);
    if (depth == tile.lanes || extent < 2 || extent > lang::kMaxShuffledStride ||
        lang::stride_along(stage.stores[0].address(), site.axis(depth)) != 1) {
      continue;
    }
    tile.tiers = depth;
    tile.height = static_cast<int>(extent);
    return tile;
  }
  for (const lang::Read& read : reads_of(stage)) {
    if (contains(site.constants, read.load.buffer)) continue;
    tile.tiers = transposed_loop(stage, site.fixed, read.load, lanes);
    if (!tile.tiers) continue;
    tile.height = lang::kTransposedTiers;
    return tile;
  }
  if (count_functions(stage) == 0 && count_divisions(stage) < 2) return tile;
  // A step finds its operands in L1, and waits for nothing but its functions.
  if (is_step(stage) && stage.stores.size() == 1 &&
      lang::provably_nonnegative(lanes.extent() - lang::kChains * tile.width)) {
    tile.vectors = lang::kChains;
  } else if (!lang::provably_nonnegative(kMaxVectors * tile.width - lanes.extent())) {
    tile.vectors = lang::interleaved_vectors(target.vector_registers());
  }
  return tile;
}

}  // namespace

std::vector<Tiling> tilings(const Site& site, const runtime::Target& target, size_t most) {
  const Stage& stage = site.stage;
  const int width = lanes_of(stage, target.vector_bytes());
  const bool reduces = reads_in_reduction(stage);
  std::vector<Tiling> all;
  for (size_t depth = stage.loops.size(); depth-- > site.fixed;) {
    const Tiling along{.lanes = depth, .width = width};
    if (site.axis(depth).extent() == 1 || site.axis(depth).extent() == site.band) continue;
    if (!stage.order.empty()) {
      // Iterations that write the same element cannot share a vector.
      if (contains(stage.stores[0].indices, site.axis(depth))) all.push_back(along);
    } else if (reduces) {
      const std::vector<Tiling> tiles = reduction_tiles(site, target, along);
      append(all, std::span(tiles).first(std::min(most, tiles.size())));
    } else {
      all.push_back(map_tile(site, target, along));
    }
  }
  all.push_back({.width = width});
  if (reduces) all.push_back({.vector_reductions = true, .width = width});
  return all;
}

}  // namespace cinter::hlir
