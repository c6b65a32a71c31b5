#include "lang/commands/definitions.h"

namespace cinter::lang {

size_t Definitions::stage_of(const Buffer& buffer) const {
  for (const auto& [whole, window] : windows) {
    if (whole == buffer) return stage_of(window);
  }
  for (size_t s = nest.stages.size(); s-- > 0;)
    if (nest.stages[s].writes(buffer)) return s;
  refuse(buffer, "no stage of {} computes it", name);
}

size_t Definitions::depth_of(size_t stage, const Index& handle) const {
  const std::vector<Loop>& loops = nest.stages[stage].loops;
  for (size_t depth = loops.size(); depth-- > 0;) {
    if (loops[depth].handle == handle) return depth;
  }
  refuse(nest.stages[stage].stores.front().buffer, "there is no loop {}; the loops are: {}", handle,
         join(transformed(loops, [](const Loop& loop) { return loop.handle; })));
}

void unshare_loops(Stage& stage, size_t depth) {
  Substitution renaming;
  for (Loop& loop : std::span(stage.loops).subspan(depth)) {
    const Axis own(loop.axis.str(), renaming(loop.axis.extent()));
    renaming.bind(loop.axis, own);
    loop.axis = own;
  }
  stage.substitute(renaming);
}

Stage pointwise_stage(const Buffer& buffer, const std::vector<Axis>& axes, const Expr& value) {
  Stage stage{loops_over(axes), {{buffer, as_indices(axes), value}}};
  unshare_loops(stage, 0);
  return stage;
}

Buffer step_buffer(const BufferNode& one_step, const Index& steps, int64_t window) {
  BufferNode node = one_step;
  node.shape.insert(node.shape.begin(), steps);
  node.strides.insert(node.strides.begin(), node.elements);
  node.elements = node.elements * window;
  node.window = window;
  return make_buffer(std::move(node));
}

const Reduction* whole_reduction(const Stage& stage) {
  const bool plain = stage.stores.size() == 1 && !stage.combine && stage.order.empty();
  return plain ? as<Reduction>(stage.stores[0].value) : nullptr;
}

std::optional<Axis> axis_inside_itself(const Stage& stage) {
  std::optional<Axis> found;
  const auto search = [&](std::span<const Expr> roots, const std::vector<Index>& outer) {
    for_each_node(roots, [&](const Expr& expr, std::span<const Axis>) {
      const auto* reduction = as<Reduction>(expr);
      if (reduction == nullptr) return;
      for (const Axis& axis : reduction->axes) {
        if (contains(outer, axis) || std::ranges::count(reduction->axes, axis) > 1) found = axis;
      }
    });
  };
  const std::vector<Expr> all = stage.expressions();
  search(all, transformed(stage.loops, [](const Loop& loop) { return loop.handle; }));
  for_each_node(all, [&](const Expr& expr, std::span<const Axis>) {
    if (const auto* outer = as<Reduction>(expr)) search(operands_of(expr), as_indices(outer->axes));
  });
  return found;
}

}  // namespace cinter::lang
