#include "lang/loops/tile.h"

#include <bit>

namespace cinter::lang {
namespace {

/// A longer vector loop stays a loop, since its values would no longer fit the registers.
constexpr int64_t kMaxUnrolledVectors = 8;
constexpr int64_t kMaxUnrolledNodes = 48;

Block branch(const Expr& condition, Block then, Block otherwise = {}) {
  if (const auto* known = as<Scalar>(condition)) return known->integer() != 0 ? then : otherwise;
  return {{If{condition, std::move(then), std::move(otherwise)}}};
}

/// `available` modulo `extent`, if that is the same at every point.
std::optional<int64_t> constant_remainder(const Index& available, const Index& extent) {
  return extent.constant() && extent != 0 ? (available % extent).constant() : std::nullopt;
}

/// The tiers and lanes of a tile pass over a reduction together, so they must agree on its length.
bool decides_a_reduction_length(const Stage& stage, const Index& axis) {
  bool decides = false;
  for_each_node(stage.expressions(), [&](const Expr&, std::span<const Axis> around) {
    for (const Axis& k : around) decides = decides || mentions(k.extent(), axis);
  });
  return decides;
}

int64_t count_nodes(const Tile& tile, bool (*test)(const Expr&)) {
  return lang::count_nodes(transformed(tile.stores, [](const Store& store) { return store.value; }),
                           test);
}

bool reduces(const Tile& tile) {
  return count_nodes(tile, [](const Expr& x) { return as<Reduction>(x) != nullptr; }) > 0;
}

bool has_strided_access(const Tile& tile, const Index& lanes) {
  bool found = false;
  const auto note = [&](const Index& address) {
    const auto stride = stride_along(address, lanes);
    found = found || (stride != 0 && stride != 1);
  };
  for (const Store& store : tile.stores) {
    note(store.address());
    for_each_node({&store.value, 1}, [&](const Expr& expr, std::span<const Axis>) {
      if (const auto* load = as<Load>(expr)) note(load->address());
    });
  }
  return found;
}

/// Vectors side by side share loads in a reduction, and hide the latency of a function. Otherwise
/// they only spare a loop's counting, which a long body does not notice.
int64_t most_vectors(const Tile& tile) {
  if (reduces(tile) || count_nodes(tile, is_function) > 0) return kMaxUnrolledVectors;
  const int64_t nodes = count_nodes(tile, [](const Expr& x) { return as<Scalar>(x) == nullptr; });
  return std::clamp<int64_t>(kMaxUnrolledNodes / (nodes + 1), 1, kMaxUnrolledVectors);
}

}  // namespace

TiledStage::TiledStage(Stage stage, size_t shared, int vector_bytes)
    : stage_(std::move(stage)), width_(lanes_of(stage_, vector_bytes)) {
  take_tile_loops();
  if (stage_.combine) absorb_reduction_loops(shared);
}

void TiledStage::take_tile_loops() {
  while (!stage_.loops.empty() && stage_.loops.back().in_tile()) {
    const Loop loop = stage_.loops.back();
    if (decides_a_reduction_length(stage_, loop.axis)) return;
    Side side{loop, loop.axis.extent(), std::nullopt};
    std::vector<Index> guards;
    int cuts = 0;
    for (const Index& guard : stage_.guards) {
      const auto [slope, rest] = factor_out(guard, atom_of(loop.axis));
      guards.push_back(rest);
      if (!mentions(guard, loop.axis)) continue;
      // Only a guard that cuts off the end of this one side can become a count.
      if (slope.constant().value_or(0) >= 0 || mentions(rest, loop.axis)) return;
      const Index available = rest / -slope + 1;
      side.count = min(side.count, available);
      side.tail = ++cuts == 1 ? constant_remainder(available, loop.axis.extent()) : std::nullopt;
    }
    const auto counts_on = [&](const Side& inner) { return mentions(inner.count, loop.axis); };
    if (std::ranges::any_of(sides_, counts_on)) return;
    stage_.guards = std::move(guards);
    std::erase_if(stage_.guards, provably_nonnegative);
    stage_.loops.pop_back();
    sides_.insert(sides_.begin(), std::move(side));
  }
}

/// Reduction loops right around the tile keep their accumulators in registers.
void TiledStage::absorb_reduction_loops(size_t shared) {
  Store& store = stage_.stores.front();
  std::vector<Axis> axes;
  std::vector<Index> extents;
  while (stage_.loops.size() > shared) {
    Axis axis = stage_.loops.back().axis;
    const auto uses_axis = [&](const Index& index) { return mentions(index, axis); };
    if (std::ranges::any_of(store.indices, uses_axis)) break;
    if (std::ranges::any_of(sides_, uses_axis, &Side::count)) break;
    std::vector<Index> guards;
    bool absorbable = true;
    for (const Index& guard : stage_.guards) {
      const auto [slope, rest] = factor_out(guard, atom_of(axis));
      guards.push_back(rest);
      if (!uses_axis(guard)) continue;
      absorbable = absorbable && slope == -1 && !uses_axis(rest);
      axis = axis.with_extent(min(axis.extent(), rest + 1));
    }
    if (!absorbable) break;
    stage_.guards = std::move(guards);
    extents.push_back(stage_.loops.back().axis.extent());
    stage_.loops.pop_back();
    axes.insert(axes.begin(), axis);
  }
  // An empty loop must still skip the store: if it spans the result too, no element is there.
  const auto absorbed = [&](const Atom& atom) { return contains(axes, index_of(atom)); };
  for (const Index& extent : extents) {
    const auto range = bounds_of(extent - 1, absorbed);
    if (range && !provably_nonnegative(range->high)) stage_.guards.push_back(range->high);
  }
  const Expr partial = reduce(*stage_.combine, std::move(axes), store.value);
  store.value = apply(op_of(*stage_.combine), {store.buffer.at(store.indices), partial});
}

Block TiledStage::instantiate(Substitution& at) const {
  Stage instance{.loops = {}, .stores = stage_.stores, .prefetches = stage_.prefetches};
  instance.substitute(at);
  std::vector<Side> sides = sides_;
  for (Side& side : sides) side.count = at(side.count);
  return cover(sides, {.width = width_,
                       .vector_reductions = stage_.vector_reductions,
                       .stores = std::move(instance.stores),
                       .prefetches = std::move(instance.prefetches)});
}

Block TiledStage::cover(std::span<const Side> sides, const Tile& tile) const {
  if (sides.empty()) return {{tile}};
  return sides[0].loop.kind == LoopKind::vector ? cover_lanes(sides[0], tile)
                                                : cover_tiers(sides, tile);
}

Block TiledStage::cover_tiers(std::span<const Side> sides, const Tile& tile) const {
  const Side& side = sides[0];
  const auto with = [&](Tile::Tiers tiers) {
    Tile part = tile;
    part.tiers = std::move(tiers);
    return part.tiers->most > 0 ? cover(sides.subspan(1), part) : Block{};
  };
  const auto tiers = [&](const Index& first, int64_t count) {
    return with({side.loop.axis, first, count, count});
  };
  if (const auto count = side.count.constant()) return tiers(0, *count);
  const int64_t full = side.loop.axis.extent().constant().value();
  // The back end has a short way through the reductions for a short count, and one epilogue.
  if (reduces(tile)) return with({side.loop.axis, 0, side.count, full, side.tail});
  const Index tier = variable(side.loop.axis.str() + ".tier");
  return branch(Expr(side.count) >= full, tiers(0, full),
                side.tail
                    ? tiers(0, *side.tail)
                    : Block{{For{.variable = tier, .end = side.count, .body = tiers(tier, 1)}}});
}

Block TiledStage::cover_lanes(const Side& side, const Tile& tile) const {
  const auto lanes = [&](const Index& first, const Index& count) {
    Tile part = tile;
    part.lanes = {side.loop.axis, first, count};
    // A narrower vector needs no mask, and a load can take its value straight from a store.
    if (const auto known = count.constant()) {
      if (*known <= 0) return Block{};
      part.width = std::min(width_, static_cast<int>(std::bit_ceil<uint64_t>(*known)));
    }
    return Block{{part}};
  };
  const Index v = variable(side.loop.axis.str() + ".vector");
  // A gather under an open mask is a branch for each lane, and more code than all the rest.
  const auto one_by_one = [&](const Index& first) {
    return Block{{For{.variable = v, .begin = first, .end = side.count, .body = lanes(v, 1)}}};
  };
  const bool is_strided = !reduces(tile) && has_strided_access(tile, side.loop.axis);
  const auto long_loop = [&] {
    const Index vectors = side.count / width_;
    const Index rest = side.count % width_;
    Block block = {{For{.variable = v, .end = vectors, .body = lanes(v * width_, width_)}}};
    append(block, is_strided && !rest.constant()
                      ? one_by_one(vectors * width_)
                      : branch(Expr(rest) > 0, lanes(vectors * width_, rest)));
    return block;
  };
  const auto all_masked = [&] {
    return Block{{For{.variable = v,
                      .end = ceil_div(side.count, width_),
                      .body = lanes(v * width_, min(side.count - v * width_, width_))}}};
  };
  const auto is_short = [&, most = most_vectors(tile)](const Index& count) {
    return count.constant() && offset_of(count) <= most * width_;
  };
  const Index& full = side.loop.axis.extent();
  if (is_short(side.count)) return lanes(0, side.count);
  if (!is_short(full)) return long_loop();
  return branch(Expr(side.count) >= Expr(full), lanes(0, full),
                side.tail    ? lanes(0, *side.tail)
                : is_strided ? one_by_one(0)
                             : all_masked());
}

}  // namespace cinter::lang
