#include "hlir/fusion/scheduled_ops.h"

#include "hlir/ops/custom.h"

namespace cinter::hlir {
namespace {

/// The store that gives `buffer` its final values, if nothing else among `stages` touches it.
lang::Store* only_store(std::vector<Stage>& stages, const Buffer& buffer) {
  lang::Store* found = nullptr;
  for (Stage& stage : stages) {
    if (reads(stage, buffer)) return nullptr;
    if (!stage.writes(buffer)) continue;
    if (found != nullptr || stage.combine) return nullptr;
    found = stage.stores.data();
  }
  return found;
}

/// Makes `store` do what `reader` does, if that needs only the same element of it.
bool take_over(lang::Store& store, const Stage& reader) {
  const Shape extents = transformed(reader.loops, [](const auto& x) { return x.axis.extent(); });
  if (reader.stores.size() != 1 || count_reductions(reader) > 0 || extents != store.buffer.shape())
    return false;
  Indices point = store.indices;
  bool fits = true;
  lang::Substitution forward([&](const lang::Load& load) -> std::optional<Expr> {
    if (load.buffer != store.buffer) return std::nullopt;
    for (size_t d = 0; d < point.size(); ++d)
      fits = fits && (extents[d] == 1 || load.indices[d] == point[d]);
    return store.value;
  });
  for (size_t d = 0; d < point.size(); ++d) forward.bind(reader.loops[d].axis, point[d]);
  const auto& [buffer, indices, value] = reader.stores[0];
  lang::Store both{buffer, forward(indices), forward(value)};
  if (fits) store = std::move(both);
  return fits;
}

}  // namespace

ScheduledKernel kernel_of(const NodePtr& op, const std::vector<Buffer>& results,
                          Elements& elements) {
  const lang::Definitions& definitions = scheduled_op(Value(op))->definitions;
  const auto in_memory = [&](const Buffer& buffer) {
    const auto output = std::ranges::find(definitions.outputs, buffer);
    return output == definitions.outputs.end() ? buffer
                                               : results[output - definitions.outputs.begin()];
  };
  lang::Substitution redirect([&](const lang::Load& load) -> std::optional<Expr> {
    const auto input = std::ranges::find(definitions.inputs, load.buffer);
    return input == definitions.inputs.end()
               ? in_memory(load.buffer).at(load.indices)
               : elements.at(op->operands[input - definitions.inputs.begin()], load.indices);
  });
  ScheduledKernel kernel{{definitions.nest}, 1};
  for (Stage& stage : kernel.work.nest.stages) {
    stage.substitute(redirect);
    for (lang::Store& store : stage.stores) store.buffer = in_memory(store.buffer);
    if (std::ranges::count(stage.loops, lang::LoopKind::parallel, &lang::Loop::kind) > 0)
      kernel.threads = lang::thread_limit();
  }
  if (results.size() == 1) kernel.result = results[0];
  return kernel;
}

void attach_epilogues(std::vector<Task>& tasks, const Places& places) {
  for (Task& task : tasks) {
    auto* kernel = std::get_if<ScheduledKernel>(&task.work);
    if (kernel == nullptr || !kernel->result || places.is_placed(*kernel->result)) continue;
    const std::set<size_t> readers = find_readers(tasks)[kernel->result->node()];
    lang::Store* store = only_store(kernel->work.nest.stages, *kernel->result);
    if (store == nullptr || readers.size() != 1) continue;
    Task& reader = tasks[*readers.begin()];
    const auto* stages = std::get_if<std::vector<Stage>>(&reader.work);
    if (stages == nullptr || stages->size() != 1 || !take_over(*store, stages->front())) continue;
    // It runs in the reader's place, where that one's other operands are ready.
    kernel->result = store->buffer;
    reader = {std::move(*kernel), task.label + ", " + reader.label};
    task.work = std::vector<Stage>();
  }
  drop_empty(tasks);
}

}  // namespace cinter::hlir
