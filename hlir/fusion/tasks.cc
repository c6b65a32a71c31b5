#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

std::map<BufferKey, std::set<size_t>> find_readers(const std::vector<Task>& tasks) {
  std::map<BufferKey, std::set<size_t>> readers;
  for (size_t n = 0; n < tasks.size(); ++n) {
    const auto note = [&](const std::vector<Stage>& stages) {
      for (const Stage& stage : stages) {
        for (const lang::Read& read : reads_of(stage)) readers[read.load.buffer.node()].insert(n);
      }
    };
    const auto note_all = [&](const std::vector<Buffer>& buffers) {
      for (const Buffer& buffer : buffers) readers[buffer.node()].insert(n);
    };
    std::visit(Overloaded{note, [&](const FibreGroup& group) { note(group.stages); },
                          [&](const Chain& chain) { note(chain.stages); },
                          [&](const ScheduledKernel& kernel) { note(kernel.work.nest.stages); },
                          [&](const RoutineCall& routine) { note_all(routine.buffers); },
                          [&](const RegionCall& region) { note_all(region.operands); }},
               tasks[n].work);
  }
  return readers;
}

void drop_empty(std::vector<Task>& tasks) {
  std::erase_if(tasks, [](const Task& task) {
    const auto* stages = std::get_if<std::vector<Stage>>(&task.work);
    return stages != nullptr && stages->empty();
  });
}

}  // namespace cinter::hlir
