#include "hlir/scheduling/tiling.h"

#include <cmath>

#include "hlir/scheduling/measures.h"

namespace cinter::hlir {
namespace {

using lang::Axis;
using lang::Stage;

constexpr int kMaxRows = 8;
constexpr int kMaxVectors = 8;

/// The cycles of one step of a reduction, over `rows` by `columns` vectors in such tiles. Each tile
/// is bound by its multiply-adds or by its loads, of which a vector from L2 takes three cycles.
double step_cost(int reductions, int tile_rows, int tile_vectors, int64_t rows, int64_t columns) {
  const auto tile = [&](int64_t r, int64_t v) {
    const auto loads = static_cast<double>(reductions * v);
    const auto height = static_cast<double>(r);
    return v == 0 ? 0 : std::max(loads * height, 3 * loads + height) + (loads + height) / 4 + 1;
  };
  const auto strip = [&](int64_t r) {
    const int64_t whole = columns / tile_vectors;
    return static_cast<double>(whole) * tile(r, tile_vectors) + tile(r, columns % tile_vectors);
  };
  const int64_t whole = rows / tile_rows;
  const int64_t rest = rows % tile_rows;
  return static_cast<double>(whole) * strip(tile_rows) + (rest > 0 ? strip(rest) : 0);
}

/// Threads share out panels, so those should come in equal halves. A short last one also doubles
/// the code. From six vectors on, a row is worth sharing (see the `threads` benchmarks).
double unevenness(int64_t columns, int vectors) {
  const int64_t larger_half = std::min(ceil_div(ceil_div(columns, vectors), 2) * vectors, columns);
  const double excess =
      columns < 6 ? 0 : 2 * static_cast<double>(larger_half) / static_cast<double>(columns) - 1;
  return 1 + excess / 4 + (columns % vectors != 0 ? 0.04 : 0);
}

/// Of the vector operands of a stage's reductions, along the whole of `lanes`.
double panel_bytes(const Stage& stage, const Axis& lanes) {
  double total = 0;
  for (const lang::Read& read : reads_of(stage)) {
    if (read.around.empty() || !mentions(read.load.address(), lanes)) continue;
    Index bytes = lanes.extent() * size_of(read.load.buffer.dtype());
    for (const Axis& k : read.around) bytes = bytes * k.extent();
    total += bytes.constant() ? typical(bytes) : INFINITY;
  }
  return total;
}

/// The loop that the vector operands do not depend on: a constant one of some length if there is
/// one, since an open size is often a batch of one.
std::optional<size_t> choose_rows(const Stage& stage, size_t fixed, const Axis& lanes) {
  std::optional<size_t> best;
  double best_length = 1;
  const std::vector<lang::Read> reads = reads_of(stage);
  for (size_t depth = fixed; depth < stage.loops.size(); ++depth) {
    const Axis& axis = stage.loops[depth].axis;
    const bool shares = std::ranges::any_of(reads, [&](const lang::Read& read) {
      const Index address = read.load.address();
      return !read.around.empty() && mentions(address, lanes) && !mentions(address, axis);
    });
    const double length = axis.extent().constant() ? std::min(typical(axis.extent()), 16.0) : 3.5;
    if (shares && length >= best_length) {
      best = depth;
      best_length = length;
    }
  }
  return best;
}

}  // namespace

void shape_reduction_tile(const Stage& stage, size_t fixed, const runtime::Target& target,
                          Tiling& tiling) {
  const Axis& lanes = stage.loops[tiling.lanes.value()].axis;
  const int reductions = count_reductions(stage);
  tiling.rows = choose_rows(stage, fixed, lanes);
  const Index height = tiling.rows ? stage.loops[*tiling.rows].axis.extent() : 1;
  const auto columns = static_cast<int64_t>(std::ceil(typical(lanes.extent()) / tiling.width));
  double best = INFINITY;
  for (int vectors = 1; vectors <= std::min<int64_t>(columns, kMaxVectors); ++vectors) {
    for (int rows = 1; rows <= std::min<double>(typical(height), kMaxRows); ++rows) {
      // The accumulators, the vectors that the rows share, and one broadcast.
      const int registers = reductions * vectors * (rows > 1 ? rows + 1 : 1) + 1;
      if (registers > target.vector_registers || (rows == 1 && reductions * vectors > 12)) continue;
      const auto per_row = [&](int64_t count) {
        return step_cost(reductions, rows, vectors, count, columns) / static_cast<double>(count);
      };
      double cost = height.constant() ? per_row(std::max<int64_t>(lang::offset_of(height), 1))
                                      : per_row(1) / 4 + per_row(840);
      cost *= unevenness(columns, vectors);
      if (cost < best) {
        best = cost;
        tiling.vectors = vectors;
        tiling.row_count = rows;
      }
    }
  }
  if (tiling.row_count == 1) tiling.rows.reset();
  // Threads that divide the panels of an unaligned row would both write the line between them.
  const bool is_aligned = lanes.extent() % tiling.width == 0;
  tiling.panels_inside =
      tiling.rows && panel_bytes(stage, lanes) <=
                         static_cast<double>(is_aligned ? target.l1_bytes : target.l2_bytes / 4);
}

void shape_map_tile(const Stage& stage, size_t fixed, const runtime::Target& target,
                    const lang::ModuleBuilder& module, Tiling& tiling) {
  const Axis& lanes = stage.loops[tiling.lanes.value()].axis;
  // A short axis inside the lanes, such as that of a complex number, is written in one go.
  for (size_t depth = fixed; depth < stage.loops.size(); ++depth) {
    const Axis& axis = stage.loops[depth].axis;
    const int64_t extent = axis.extent().constant().value_or(0);
    if (depth == tiling.lanes || extent < 2 || extent > lang::kMaxShuffledStride ||
        lang::stride_along(stage.stores[0].address(), axis) != 1) {
      continue;
    }
    tiling.rows = depth;
    tiling.row_count = static_cast<int>(extent);
    return;
  }
  for (const lang::Read& read : reads_of(stage)) {
    if (module.constant_in(read.load.buffer) != nullptr) continue;
    tiling.rows = transposed_loop(stage, fixed, read.load, lanes);
    if (!tiling.rows) continue;
    tiling.row_count = lang::kTransposedTiers;
    return;
  }
  if (count_functions(stage) > 0 &&
      !lang::provably_nonnegative(kMaxVectors * tiling.width - lanes.extent())) {
    tiling.vectors = lang::interleaved_vectors(target.vector_registers);
  }
}

}  // namespace cinter::hlir
