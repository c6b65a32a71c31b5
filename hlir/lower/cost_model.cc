#include "hlir/lower/cost_model.h"

#include <bit>
#include <cmath>

#include "hlir/lower/iteration.h"

namespace cinter::hlir {
namespace {

using lang::Axis;
using lang::Expr;
using lang::ScalarOp;
using lang::Stage;

constexpr int kMaxRows = 8;
constexpr int kMaxVectors = 8;

/// What is left of an open size after strides and windows is typical too.
double typical(const Index& size) {
  const bool is_open = !lang::upper_bound(size).constant();
  return std::max(lang::estimate(size, kTypicalSize), is_open ? kTypicalSize : 1);
}

bool is_function(const Expr& expr) {
  const auto* op = lang::as<ScalarOp>(expr);
  return op != nullptr && *op >= ScalarOp::sqrt && *op < ScalarOp::select;
}

int count_nodes(const Stage& stage, bool (*test)(const Expr&)) {
  int count = 0;
  for_each_node(stage.expressions(),
                [&](const Expr& expr, std::span<const Axis>) { count += test(expr) ? 1 : 0; });
  return count;
}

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

/// The loop along which a load that is strided in `lanes` is contiguous, and so can be transposed.
std::optional<size_t> transposed_loop(const Stage& stage, size_t fixed, const lang::Load& load,
                                      const Axis& lanes) {
  const auto is_long = [](const Axis& axis) {
    return typical(axis.extent()) >= lang::kTransposedRows;
  };
  const Index address = load.address();
  const auto stride = lang::stride_along(address, lanes);
  if (!stride || stride == 0 || stride == 1 || !is_long(lanes) || !stage.order.empty())
    return std::nullopt;
  for (size_t depth = fixed; depth < stage.loops.size(); ++depth) {
    const Axis& axis = stage.loops[depth].axis;
    if (is_long(axis) && lang::stride_along(address, axis) == 1) return depth;
  }
  return std::nullopt;
}

/// Iterations that write the same element cannot share a vector.
bool may_fill_lanes(const Stage& stage, const Axis& axis) {
  return stage.order.empty() || contains(stage.stores[0].indices, axis);
}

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
  double cost = static_cast<double>(whole) * strip(tile_rows);
  for (int bit = 1; bit < tile_rows; bit *= 2)
    cost += ((rows % tile_rows) & bit) != 0 ? strip(bit) : 0;
  return cost;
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

int count_reductions(const Stage& stage) {
  return count_nodes(stage, [](const Expr& x) { return lang::as<lang::Reduction>(x) != nullptr; });
}

double reuse_of(const Stage& stage, const lang::Load& load) {
  const Index address = load.address();
  double reuse = 1;
  for (const lang::Loop& loop : stage.loops) {
    if (!loop.is_time && !mentions(address, loop.axis)) reuse *= typical(loop.axis.extent());
  }
  return reuse;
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
  const bool reduces = std::ranges::any_of(
      reads_of(stage), [](const lang::Read& read) { return !read.around.empty(); });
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
  reduces ? shape_tile(stage, fixed, tiling) : shape_map(stage, fixed, tiling);
  return tiling;
}

void CostModel::shape_map(const Stage& stage, size_t fixed, Tiling& tiling) const {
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
    if (module_.constant_in(read.load.buffer) != nullptr) continue;
    tiling.rows = transposed_loop(stage, fixed, read.load, lanes);
    if (!tiling.rows) continue;
    tiling.row_count = lang::kTransposedRows;
    return;
  }
  if (count_nodes(stage, is_function) > 0 &&
      !lang::provably_nonnegative(kMaxVectors * tiling.width - lanes.extent())) {
    tiling.vectors = lang::interleaved_vectors(target_.vector_registers);
  }
}

void CostModel::shape_tile(const Stage& stage, size_t fixed, Tiling& tiling) const {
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
      if (registers > target_.vector_registers || (rows == 1 && reductions * vectors > 12))
        continue;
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
                         static_cast<double>(is_aligned ? target_.l1_bytes : target_.l2_bytes / 4);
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
