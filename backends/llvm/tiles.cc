// A register tile from its reductions to its stores.
#include "backends/llvm/evaluator.h"

namespace cinter::backends {

using lang::Expr;

void Evaluator::run(const lang::Tile& tile) {
  const Scope scope(*this);
  if (tile.tiers) bind(tile.tiers->variable, index_of(tile.tiers->first, {}));
  if (tile.lanes) bind(tile.lanes->variable, index_of(tile.lanes->first, {}));
  if (tile.lanes && tile.width > 1) {
    Value* count = index_of(tile.lanes->count, {});
    for (int64_t done = 0; done < tile.lanes->count.constant().value_or(1); done += tile.width) {
      Value* left = done == 0 ? count : b_.CreateSub(count, b_.integer(done));
      vectors_.push_back(ActiveLanes::first(b_, tile.width, left));
    }
    lane_ = tile.lanes->variable;
  }
  if (tile.tiers) tier_ = tile.tiers->variable;
  tier_count_ = tile.tiers ? tile.tiers->count : 1;
  reduction_width_ = tile.vector_reductions && !lane_ ? tile.width : 1;

  const auto values = transformed(tile.stores, [](const lang::Store& s) { return s.value; });
  reduce_within(values, points());
  const int64_t tiers = tile.stores.size() > 1 ? tiers_per_epilogue(values) : tier_count_;
  tiers < tier_count_ ? finish_in_loop(tile, outermost_reductions(values), tiers) : finish(tile);
  tier_ = lane_ = std::nullopt;
  vectors_.clear();
  reduction_width_ = 1;
}

std::vector<Evaluator::Point> Evaluator::points() const {
  std::vector<Point> all;
  for (int tier = 0; tier < tier_count_; ++tier) {
    for (int v = 0; v < std::max<int>(1, static_cast<int>(vectors_.size())); ++v)
      all.push_back({tier, v});
  }
  return all;
}

void Evaluator::finish(const lang::Tile& tile) {
  const auto positions = transformed(tile.stores, [](const lang::Store& s) { return s.address(); });
  const std::vector<Point> all = points();
  const size_t together = lang::interleaved_vectors(b_.target().vector_registers());
  for (size_t first = 0; first < all.size(); first += together) {
    const auto group = std::span(all).subspan(first, std::min(together, all.size() - first));
    b_.interleave(group.size(), [&](size_t n) {
      for (const lang::Store& each : tile.stores) value_of(each.value, group[n]);
    });
    for (const Point point : group) {
      for (const lang::Load& element : tile.prefetches) {
        const Address ahead = address_of(element.buffer, element.address(), point);
        if (ahead.stride != nullptr) prefetch(b_, ahead.pointer);
      }
      for (size_t s = 0; s < tile.stores.size(); ++s) {
        const lang::Store& each = tile.stores[s];
        store(b_, value_of(each.value, point), address_of(each.buffer, positions[s], point),
              lanes_at(point));
      }
    }
  }
}

/// The activations of a recurrent cell, with its several stores, would be most of a model's code
/// and compile time. So they are repeated only as far as they overlap, if that saves several
/// copies.
int64_t Evaluator::tiers_per_epilogue(std::span<const Expr> values) const {
  bool is_long = false;
  for_each_node(values, [&](const Expr& expr, std::span<const lang::Axis> around) {
    is_long = is_long || (around.empty() && is_function(expr));
  });
  if (!is_long || !lane_ || outermost_reductions(values).empty()) return tier_count_;
  int64_t tiers = std::max<int64_t>(
      lang::interleaved_vectors(b_.target().vector_registers()) / std::ssize(vectors_), 1);
  while (tier_count_ % tiers != 0) --tiers;
  return tier_count_ > 2 * tiers ? tiers : tier_count_;
}

/// The accumulators wait on the stack.
void Evaluator::finish_in_loop(const lang::Tile& tile, std::span<const Expr> reductions,
                               int64_t tiers) {
  const int64_t all_tiers = std::exchange(tier_count_, tiers);
  std::map<Key, std::pair<llvm::Type*, Value*>> parked;
  for (const Expr& reduction : reductions) {
    for (const Point point : points()) {
      const Key key{reduction.node(), distinct(reduction, point)};
      if (parked.contains(key)) continue;
      llvm::Type* type = known(reduction, point)->getType();
      Value* array = b_.stack_array(type, all_tiers / tiers);
      parked[key] = {type, array};
      for (int64_t n = 0; n < all_tiers / tiers; ++n) {
        const Point from{point.tier + static_cast<int>(n * tiers), point.vector};
        b_.CreateStore(known(reduction, from), b_.CreateGEP(type, array, b_.integer(n)));
      }
    }
  }
  const Index tier = tier_.value();
  Value* first = index_of(tier, {});
  const auto outer = std::exchange(scopes_, {});  // They know tiers by their old numbers.
  b_.loop(b_.integer(0), b_.integer(all_tiers / tiers), 1, [&](Value* n) {
    const Scope scope(*this);
    bind(tier, b_.CreateAdd(first, b_.CreateMul(n, b_.integer(tiers))));
    for (const Expr& reduction : reductions) {
      for (const Point point : points()) {
        const Key key{reduction.node(), distinct(reduction, point)};
        const auto [type, array] = parked.at(key);
        scopes_.back()[key] = b_.CreateLoad(type, b_.CreateGEP(type, array, n));
      }
    }
    finish(tile);
  });
  scopes_ = outer;
}

}  // namespace cinter::backends
