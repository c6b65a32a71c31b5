// A register tile from its reductions to its stores.
#include <bit>

#include "backends/llvm/evaluator.h"

namespace cinter::backends {
namespace {

using lang::Expr;

/// From this many instructions for a vector on, an epilogue is worth a loop over the tiers.
constexpr int kLongEpilogue = 4;

int64_t power_within(int64_t count) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(count, 1)));
}

struct Epilogue {
  int operations = 0;
  bool has_functions = false;

  explicit Epilogue(std::span<const Expr> values) {
    for_each_node(values, [&](const Expr& expr, std::span<const lang::Axis> around) {
      operations += around.empty() && lang::as<lang::ScalarOp>(expr) != nullptr ? 1 : 0;
      has_functions = has_functions || (around.empty() && is_function(expr));
    });
  }

  bool is_long() const { return has_functions || operations >= kLongEpilogue; }
};

}  // namespace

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
  tier_count_ = tile.tiers ? tile.tiers->most : 1;
  reduction_width_ = tile.vector_reductions && !lane_ ? tile.width : 1;

  const auto values = transformed(tile.stores, [](const lang::Store& s) { return s.value; });
  const std::vector<Expr> reductions = outermost_reductions(values);
  sort_prefetches(tile.prefetches, reductions);
  const Epilogue epilogue(values);
  const int64_t at_once =
      epilogue.has_functions ? overlapping(tile) / std::max<int64_t>(std::ssize(vectors_), 1) : 1;
  const auto in_one_step = [&] {
    const Scope own(*this);
    reduce_within(values, points());
    finish(tile);
  };
  const auto in_two_steps = [&](bool may_be_full) {
    run_in_two_steps(tile, reductions, power_within(at_once), may_be_full);
  };
  // A tile may be short even without `reductions`, which leaves out those inside subscripts.
  if (!tile.tiers || (reductions.empty() && tile.tiers->count == tier_count_)) {
    in_one_step();
  } else if (epilogue.is_long() && tier_count_ > std::max<int64_t>(at_once, 2)) {
    in_two_steps(true);
  } else {
    b_.when(b_.CreateICmpEQ(index_of(tile.tiers->count, {}), b_.integer(tier_count_)), in_one_step,
            [&] { in_two_steps(false); });
  }
  prefetches_.clear();
  step_prefetches_.clear();
  tier_ = lane_ = std::nullopt;
  vectors_.clear();
  reduction_width_ = 1;
}

void Evaluator::sort_prefetches(std::span<const lang::Load> all, std::span<const Expr> reductions) {
  for (const lang::Load& element : all) {
    const auto moves_it = [&](const Expr& reduction) {
      return std::ranges::any_of(
          lang::as<lang::Reduction>(reduction)->axes,
          [&](const Index& axis) { return lang::mentions(element.indices, axis); });
    };
    const auto owner = std::ranges::find_if(reductions, moves_it);
    owner == reductions.end() ? prefetches_.push_back(element)
                              : step_prefetches_.push_back({*owner, element});
  }
}

std::vector<Evaluator::Point> Evaluator::points() const {
  std::vector<Point> all;
  for (int tier = 0; tier < tier_count_; ++tier) {
    for (int v = 0; v < std::max<int>(1, static_cast<int>(vectors_.size())); ++v)
      all.push_back({tier, v});
  }
  return all;
}

/// Functions are long chains, of which several must overlap. A cell, with its several stores, has
/// some of its own, and needs the registers.
int Evaluator::overlapping(const lang::Tile& tile) const {
  const int fitting = lang::interleaved_vectors(b_.target().vector_registers());
  const bool has_room = tile.tiers || vectors_.size() == lang::kChains;
  return has_room && tile.stores.size() == 1 ? lang::kChains : fitting;
}

void Evaluator::finish(const lang::Tile& tile) {
  const auto positions = transformed(tile.stores, [](const lang::Store& s) { return s.address(); });
  const std::vector<Point> all = points();
  const size_t together = overlapping(tile);
  for (std::span rest(all); !rest.empty();) {
    const auto group = rest.first(rest.size() <= together + 1 ? rest.size() : together);
    rest = rest.subspan(group.size());
    b_.interleave(group.size(), [&](size_t n) {
      for (const lang::Store& each : tile.stores) value_of(each.value, group[n]);
    });
    for (const Point point : group) {
      for (const lang::Load& element : prefetches_) {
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

/// Epilogues would be most of a model's code and compile time, if every tier of every size of tile
/// had its own. So the sums wait on the stack, and one loop finishes as many as there are.
void Evaluator::run_in_two_steps(const lang::Tile& tile, std::span<const Expr> reductions,
                                 int64_t at_once, bool may_be_full) {
  const lang::Tile::Tiers& tiers = tile.tiers.value();
  Value* first = index_of(tiers.variable, {});
  Value* all = index_of(tiers.count, {});
  // An odd tier needs an epilogue of its own anyway. It is often a batch of one, in a recurrence
  // that would wait for the stack.
  const bool spares_odd = at_once > 1 && tiers.most % 2 == 0 && tiers.most > 2 &&
                          !tiers.count.constant() && !tiers.tail;
  Value* count = spares_odd ? b_.CreateAnd(all, b_.integer(-2)) : all;
  Value* zero = b_.integer(0);
  std::map<std::pair<size_t, int>, std::pair<llvm::Type*, Value*>> parked;
  const auto outer = std::exchange(scopes_, {});  // They know tiers by their old numbers.

  using Visit = std::function<void(const Expr&, Point, Value* slot, llvm::Type* type)>;
  const auto in_steps = [&](Value* begin, Value* end, int64_t step, bool repeats,
                            const std::function<void(Value*)>& body) {
    const auto one_step = [&](Value* from) {
      const Scope scope(*this);
      tier_count_ = step;
      bind(tiers.variable, b_.CreateAdd(from, first));
      body(from);
    };
    if (repeats) return b_.loop(begin, end, step, one_step);
    b_.when(b_.CreateICmpSLT(begin, end), [&] { one_step(begin); });
  };
  const auto each_sum = [&](Value* from, const Visit& visit) {
    for (size_t n = 0; n < reductions.size(); ++n) {
      for (const Point point : points()) {
        auto& [type, array] = parked[{n, point.vector}];
        if (array == nullptr) {
          type = known(reductions[n], point)->getType();
          array = b_.stack_array(type, tiers.most);
        }
        Value* slot = b_.CreateGEP(type, b_.CreateGEP(type, array, from), b_.integer(point.tier));
        visit(reductions[n], point, slot, type);
      }
    }
  };
  const auto sum_and_park = [&](Value* from) {
    reduce_within(reductions, points());
    each_sum(from, [&](const Expr& sum, Point point, Value* slot, llvm::Type*) {
      b_.CreateStore(known(sum, point), slot);
    });
  };
  const auto fetch_and_finish = [&](Value* from) {
    each_sum(from, [&](const Expr& sum, Point point, Value* slot, llvm::Type* type) {
      scopes_.back()[{sum.node(), distinct(sum, point)}] = b_.CreateLoad(type, slot);
    });
    finish(tile);
  };
  // Up to `most` tiers, in as many steps of each power of two as fit.
  const auto cover = [&](int64_t largest, int64_t most, const std::function<void(Value*)>& body) {
    Value* begin = zero;
    for (int64_t step = largest; step >= 1; step /= 2) {
      const bool is_last = step == (spares_odd ? 2 : 1) ||
                           (tiers.most % step == 0 && tiers.tail && *tiers.tail % step == 0);
      Value* end = is_last ? count : b_.CreateAnd(count, b_.integer(-step));
      in_steps(std::exchange(begin, end), end, step, step == largest && most >= 2 * step, body);
      if (is_last) break;
    }
  };
  const auto sum_all = [&](int64_t height) {
    in_steps(zero, b_.integer(height), height, false, sum_and_park);
  };
  const auto sum_some = [&] {
    if (tiers.tail.value_or(0) > 0) return sum_all(tiers.tail.value());
    // Few tiers wait for their loads, but a corner is too rare to deserve more code.
    cover(is_edge() && !spares_odd ? 1 : power_within(tiers.most - 1), tiers.most - 1,
          sum_and_park);
  };
  b_.when(
      may_be_full ? b_.CreateICmpEQ(count, b_.integer(tiers.most)) : b_.getFalse(),
      [&] { sum_all(tiers.most); }, sum_some);
  cover(power_within(std::min(at_once, tiers.most)), tiers.most, fetch_and_finish);
  if (spares_odd) {
    in_steps(count, all, 1, false, [&](Value*) {
      reduce_within(reductions, points());
      finish(tile);
    });
  }
  scopes_ = outer;
}

}  // namespace cinter::backends
