#include "lang/loops/loop_ir.h"
#include "runtime/tensor/memory.h"

namespace cinter::lang {
namespace {

void drop_single_iterations(Stage& stage) {
  Substitution zeros;
  std::erase_if(stage.loops, [&](const Loop& loop) {
    if (loop.axis.extent() != 1 || !loop.lets.empty()) return false;
    zeros.bind(loop.axis, 0);
    return true;
  });
  if (!zeros.empty()) stage.substitute(zeros);
}

/// The innermost parallel loop that holds every use of `local`.
const Loop* owning_loop(const std::vector<Stage>& stages, const Buffer& local) {
  std::vector<size_t> users;
  for (size_t s = 0; s < stages.size(); ++s) {
    if (stages[s].writes(local) || reads(stages[s], local)) users.push_back(s);
  }
  if (users.size() < 2) return nullptr;
  for (size_t depth = shared_loops(stages, users.front(), users.back()); depth-- > 0;) {
    const Loop& loop = stages[users.front()].loops[depth];
    if (loop.kind == LoopKind::parallel) return &loop;
  }
  return nullptr;
}

void privatise(std::vector<Stage>& stages, const Buffer& local, const Index& worker) {
  BufferNode node = *local.node();
  // Whole cache lines and a page apart, or a core's prefetcher takes those of the next thread.
  constexpr int64_t kPage = 4096;
  const int64_t line = runtime::kAlignment / size_of(node.dtype), gap = kPage / size_of(node.dtype);
  node.shape.push_back(thread_limit());
  node.strides.push_back(ceil_div(node.elements, line) * line + gap);
  node.elements = node.strides.back() * thread_limit() - gap;
  const Buffer copies = make_buffer(std::move(node));
  const auto own = [&](std::vector<Index> indices) {
    indices.push_back(worker);
    return indices;
  };
  Substitution redirect([&](const Load& load) {
    return load.buffer == local ? std::optional(copies.at(own(load.indices))) : std::nullopt;
  });
  for (Stage& stage : stages) {
    stage.substitute(redirect);
    for (Store& store : stage.stores) {
      if (store.buffer == local) store = {copies, own(store.indices), store.value};
    }
  }
}

Parameters parameters_of(const std::vector<Stage>& stages) {
  Parameters found;
  for (const Stage& stage : stages) {
    std::vector<SymbolId> bound;
    for (const Loop& loop : stage.loops) {
      append(bound, std::array{id_of(loop.axis), id_of(worker_of(loop))});
      for (const Let& let : loop.lets) bound.push_back(id_of(let.symbol));
      if (loop.enters) bound.push_back(id_of(*loop.enters));
    }
    const auto add_sizes = [&](const Index& index) {
      for_each_atom(index, [&](const Atom& atom) {
        const bool is_size = atom->kind == AtomNode::Kind::symbol && !contains(bound, atom->id);
        if (is_size && !contains(found.sizes, index_of(atom)))
          found.sizes.push_back(index_of(atom));
      });
    };
    const auto add_buffer = [&](const Buffer& buffer, std::span<const Index> indices) {
      if (contains(found.buffers, buffer)) return;
      found.buffers.push_back(buffer);
      found.origins.push_back(offset_of(address_of(buffer, indices)));
      for (const Index& stride : buffer.node()->strides) add_sizes(stride);
    };
    for_each_node(stage.expressions(), [&](const Expr& expr, std::span<const Axis>) {
      if (const auto* reduction = as<Reduction>(expr)) {
        for (const Axis& axis : reduction->axes) bound.push_back(id_of(axis));
      }
      if (const auto* load = as<Load>(expr)) add_buffer(load->buffer, load->indices);
      for (const Index& index : indices_in(expr)) add_sizes(index);
    });
    for (const Store& store : stage.stores) add_buffer(store.buffer, store.indices);
  }
  return found;
}

}  // namespace

Index thread_limit() { return "<threads>"; }

Index worker_of(const Loop& loop) {
  return symbol(symbol_id(SymbolKind::worker, static_cast<int64_t>(id_of(loop.axis))), "worker");
}

PreparedNest::PreparedNest(Nest nest) : stages(std::move(nest.stages)) {
  for (Stage& stage : stages) drop_single_iterations(stage);
  for (const Buffer& local : nest.locals) {
    if (const Loop* owner = owning_loop(stages, local)) privatise(stages, local, worker_of(*owner));
  }
  parameters = parameters_of(stages);
}

bool has_parallel_loop(const Statement& statement) {
  return std::visit(
      Overloaded{[](const For& loop) {
                   return loop.kind == LoopKind::parallel || has_parallel_loop(loop.body);
                 },
                 [](const If& branch) {
                   return has_parallel_loop(branch.then) || has_parallel_loop(branch.otherwise);
                 },
                 [](const Tile&) { return false; }},
      statement.what);
}

bool has_parallel_loop(const Block& block) {
  return std::ranges::any_of(block, [](const Statement& each) { return has_parallel_loop(each); });
}

}  // namespace cinter::lang
