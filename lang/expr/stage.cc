#include "lang/expr/stage.h"

namespace cinter::lang {

bool Stage::writes(const Buffer& buffer) const {
  return std::ranges::any_of(stores, [&](const Store& store) { return store.buffer == buffer; });
}

std::optional<size_t> Stage::depth_of(const Index& axis) const {
  for (size_t depth = 0; depth < loops.size(); ++depth) {
    if (loops[depth].axis == axis) return depth;
  }
  return std::nullopt;
}

std::vector<Expr> Stage::expressions() const {
  std::vector<Expr> all;
  for (const Store& store : stores) {
    all.push_back(store.value);
    append(all, store.indices);
  }
  for (const Loop& loop : loops) {
    all.emplace_back(loop.axis.extent());
    for (const Let& let : loop.lets) all.emplace_back(let.value);
  }
  append(all, guards);
  return all;
}

void Stage::substitute(Substitution& substitution) {
  for (Loop& loop : loops) {
    loop.axis = loop.axis.with_extent(substitution(loop.axis.extent()));
    for (Let& let : loop.lets) let.value = substitution(let.value);
  }
  for (Store& store : stores) {
    store.indices = substitution(store.indices);
    store.value = substitution(store.value);
  }
  for (Load& element : prefetches) element.indices = substitution(element.indices);
  guards = substitution(guards);
  std::erase_if(guards, provably_nonnegative);
  order = substitution(order);
}

std::vector<Loop> loops_over(std::span<const Axis> axes) {
  return transformed(axes, [](const Axis& axis) { return Loop{axis}; });
}

std::vector<Index> as_indices(std::span<const Axis> axes) { return {axes.begin(), axes.end()}; }

std::vector<Axis> axes_over(const Shape& shape) {
  constexpr std::string_view kNames = "ijlmnopq";  // k is for reductions.
  std::vector<Axis> axes;
  for (const Dim& dim : shape) {
    const size_t n = axes.size();
    axes.emplace_back(n < kNames.size() ? std::string(1, kNames[n]) : fmt::format("i{}", n), dim);
  }
  return axes;
}

std::vector<Read> reads_of(const Stage& stage) {
  std::vector<Read> found;
  for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis> around) {
    if (const auto* load = as<Load>(expr)) found.push_back({*load, {around.begin(), around.end()}});
  });
  return found;
}

bool reads(const Stage& stage, const Buffer& buffer) {
  return std::ranges::any_of(reads_of(stage),
                             [&](const Read& read) { return read.load.buffer == buffer; });
}

size_t shared_loops(std::span<const Stage> stages, size_t first, size_t last) {
  if (first > last) std::swap(first, last);
  const std::vector<Loop>& loops = stages[first].loops;
  size_t shared = loops.size();
  for (size_t s = first + 1; s <= last; ++s) {
    const auto differ =
        std::ranges::mismatch(loops, stages[s].loops, {}, &Loop::axis, &Loop::axis).in1;
    shared = std::min<size_t>(shared, differ - loops.begin());
  }
  return shared;
}

bool is_function(const Expr& expr) {
  const auto* op = as<ScalarOp>(expr);
  return op != nullptr && is_costly(*op);
}

bool unpacks(const Expr& expr) {
  bool found = false;
  for_each_node({&expr, 1}, [&](const Expr& each, std::span<const Axis>) {
    found = found || (is_op(each, ScalarOp::shr) && is_op(operands_of(each)[0], ScalarOp::cast));
  });
  return found;
}

int lanes_of(const Stage& stage, int vector_bytes) {
  // One instruction narrows two vectors.
  const bool only_narrows = stage.stores.size() == 1 &&
                            is_op(stage.stores[0].value, ScalarOp::narrow) &&
                            as<Load>(operands_of(stage.stores[0].value)[0]) != nullptr;
  int64_t widest = only_narrows ? 2 : 4;
  for (const Store& store : stage.stores) widest = std::max(widest, size_of(store.buffer.dtype()));
  return static_cast<int>(vector_bytes / widest);
}

}  // namespace cinter::lang
