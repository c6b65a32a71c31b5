// A register tile from its reductions to its stores.
#include <bit>

#include "backends/llvm/evaluator.h"

namespace cinter::backends {
namespace {

using lang::Expr;

/// From this many instructions for a vector on, an epilogue is worth a loop over the tiers.
constexpr int kLongEpilogue = 4;

struct Epilogue {
  int operations = 0;
  bool has_functions = false;

  explicit Epilogue(std::span<const Expr> values) {
    for_each_node(values, [&](const Expr& expr, std::span<const lang::Axis> around) {
      operations += around.empty() && lang::as<lang::ScalarOp>(expr) != nullptr ? 1 : 0;
      has_functions = has_functions || (around.empty() && is_function(expr));
    });
  }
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
  sort_prefetches(tile.prefetches, values);
  const Epilogue epilogue(values);
  // Functions are long chains, of which several must overlap.
  const int64_t at_once =
      epilogue.has_functions
          ? std::max<int64_t>(lang::interleaved_vectors(b_.target().vector_registers()) /
                                  std::max<int64_t>(std::ssize(vectors_), 1),
                              1)
          : 1;
  const bool is_long = (epilogue.has_functions || epilogue.operations >= kLongEpilogue) &&
                       tier_count_ > 2 * at_once && !outermost_reductions(values).empty();
  if (tile.tiers && (is_long || !tile.tiers->count.constant())) {
    run_in_two_steps(tile, outermost_reductions(values), at_once);
  } else {
    reduce_within(values, points());
    finish(tile);
  }
  sort_prefetches({}, {});
  tier_ = lane_ = std::nullopt;
  vectors_.clear();
  reduction_width_ = 1;
}

void Evaluator::sort_prefetches(std::span<const lang::Load> all, std::span<const Expr> values) {
  prefetches_.clear();
  step_prefetches_.clear();
  for (const lang::Load& element : all) {
    const auto moves_it = [&](const Expr& reduction) {
      return std::ranges::any_of(
          lang::as<lang::Reduction>(reduction)->axes,
          [&](const Index& axis) { return lang::mentions(element.indices, axis); });
    };
    const std::vector<Expr> reductions = outermost_reductions(values);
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

void Evaluator::finish(const lang::Tile& tile) {
  const auto positions = transformed(tile.stores, [](const lang::Store& s) { return s.address(); });
  const std::vector<Point> all = points();
  const size_t together = lang::interleaved_vectors(b_.target().vector_registers());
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
                                 int64_t at_once) {
  const lang::Tile::Tiers& tiers = tile.tiers.value();
  Value* first = index_of(tiers.variable, {});
  Value* count = index_of(tiers.count, {});
  Value* zero = b_.integer(0);
  std::map<std::pair<size_t, int>, std::pair<llvm::Type*, Value*>> parked;
  const auto outer = std::exchange(scopes_, {});  // They know tiers by their old numbers.

  using Visit = std::function<void(const Expr&, Point, Value* slot, llvm::Type* type)>;
  const auto in_steps = [&](Value* begin, Value* end, int64_t step,
                            const std::function<void(Value*)>& body) {
    b_.loop(begin, end, step, [&](Value* from) {
      const Scope scope(*this);
      tier_count_ = step;
      bind(tiers.variable, b_.CreateAdd(from, first));
      body(from);
    });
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
  const auto cover = [&](int64_t step, const std::function<void(Value*)>& body) {
    const bool divides = tiers.most % step == 0 && tiers.tail && *tiers.tail % step == 0;
    Value* whole = divides ? count : b_.CreateAnd(count, b_.integer(-step));
    if (step > 1) in_steps(zero, whole, step, body);
    if (step == 1 || !divides) in_steps(step > 1 ? whole : zero, count, 1, body);
  };

  const auto sum_all = [&](int64_t height) {
    in_steps(zero, b_.integer(height), height, sum_and_park);
  };
  b_.when(
      b_.CreateICmpEQ(count, b_.integer(tiers.most)), [&] { sum_all(tiers.most); },
      // A single tier would wait for its loads, and two do not. A corner is too rare for that.
      [&] {
        tiers.tail.value_or(0) > 0 ? sum_all(*tiers.tail)
                                   : cover(tiers.most > 2 && !is_edge() ? 2 : 1, sum_and_park);
      });
  cover(static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(at_once, tiers.most))),
        fetch_and_finish);
  scopes_ = outer;
}

}  // namespace cinter::backends
