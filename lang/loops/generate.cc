// From stages to loops. isl takes milliseconds for the plainest nest, so it gets only those whose
// guards it can turn into bounds.
#include "lang/isl/loops.h"

namespace cinter::lang {
namespace {

/// Whether it is a box, but for guards that hold the position of a division or of data.
bool needs_no_scanning(const TiledStage& stage) {
  const auto is_opaque = [&](const Atom& atom) {
    const bool hides =
        atom->data || (atom->kind == AtomNode::Kind::quotient && !atom->b.constant());
    return hides && std::ranges::any_of(stage.loops(), [&](const Loop& loop) {
             return mentions(index_of(atom), loop.axis);
           });
  };
  return std::ranges::all_of(stage.guards(),
                             [&](const Index& guard) { return any_atom({guard}, is_opaque); });
}

Block statement_of(const TiledStage& stage) {
  Substitution none;
  Block block = stage.instantiate(none);
  for (const Index& guard : stage.guards()) block = {{If{Expr(guard) >= 0, std::move(block), {}}}};
  return block;
}

/// For stages that share `depth` loops.
Block nest_boxes(std::span<const TiledStage> stages, size_t depth) {
  Block block;
  while (!stages.empty()) {
    size_t count = 1;
    if (depth == stages[0].loops().size()) {
      append(block, statement_of(stages[0]));
    } else {
      const Loop& loop = stages[0].loops()[depth];
      while (count < stages.size() && depth < stages[count].loops().size() &&
             stages[count].loops()[depth].axis == loop.axis)
        ++count;
      For outer{.variable = loop.axis,
                .end = loop.axis.extent(),
                .kind = loop.in_tile() ? LoopKind::serial : loop.kind,
                .worker = worker_of(loop),
                .lets = loop.lets,
                .enters = loop.enters,
                .body = nest_boxes(stages.first(count), depth + 1)};
      if (!outer.body.empty() && outer.end != 0) block.push_back({std::move(outer)});
    }
    stages = stages.subspan(count);
  }
  return block;
}

}  // namespace

LoopKernel generate_loops(std::string name, const PreparedNest& nest, int vector_bytes) {
  LoopKernel kernel{std::move(name), nest.parameters};
  const std::vector<Stage>& stages = nest.stages;
  std::vector<TiledStage> tiled;
  bool has_lets = false;
  for (size_t s = 0; s < stages.size(); ++s) {
    const size_t with_previous = s > 0 ? shared_loops(stages, s - 1, s) : 0;
    const size_t with_next = s + 1 < stages.size() ? shared_loops(stages, s, s + 1) : 0;
    tiled.emplace_back(stages[s], std::max(with_previous, with_next), vector_bytes);
    for (const Loop& loop : stages[s].loops) has_lets = has_lets || !loop.lets.empty();
    for (const Store& store : stages[s].stores) kernel.written.push_back(store.buffer);
    for_each_node(stages[s].expressions(), [&](const Expr& expr, std::span<const Axis>) {
      if (const auto* bounds = as<Check>(expr)) kernel.checks.push_back(bounds->message);
    });
  }
  kernel.body = has_lets || std::ranges::all_of(tiled, needs_no_scanning)
                    ? nest_boxes(tiled, 0)
                    : scan_domains(std::move(tiled), kernel.name);
  return kernel;
}

}  // namespace cinter::lang
