#include "hlir/lowering/tasks.h"

#include <set>

#include "hlir/scheduling/iteration.h"

namespace cinter::hlir {
namespace {

using lang::Buffer;
using lang::Stage;
using Stages = std::vector<Stage>;
using Key = std::shared_ptr<const lang::BufferNode>;

/// The tasks that read each buffer.
std::map<Key, std::set<size_t>> find_readers(const std::vector<Task>& tasks) {
  std::map<Key, std::set<size_t>> readers;
  for (size_t n = 0; n < tasks.size(); ++n) {
    const auto note = [&](const Stages& stages) {
      for (const Stage& stage : stages) {
        for (const lang::Read& read : reads_of(stage)) readers[read.load.buffer.node()].insert(n);
      }
    };
    std::visit(Overloaded{note, [&](const RowGroup& group) { note(group.stages); },
                          [&](const ScanKernel& scan) { note(scan.nest.stages); },
                          [&](const RoutineCall& routine) {
                            for (const Buffer& buffer : routine.buffers)
                              readers[buffer.node()].insert(n);
                          }},
               tasks[n].work);
  }
  return readers;
}

class RowGrouper {
 public:
  RowGrouper(std::vector<Task>& tasks, const lang::ModuleBuilder& module,
             const Scheduler& scheduler)
      : tasks_(tasks), module_(module), scheduler_(scheduler), readers_(find_readers(tasks)) {
    for (size_t n = 0; n < tasks.size(); ++n) {
      const auto* stages = std::get_if<Stages>(&tasks[n].work);
      if (stages != nullptr && stages->size() == 1 && !has_contraction(stages->front())) {
        candidates_.emplace(buffer_of(n).node(), n);
      }
    }
  }

  void run() {
    for (size_t leader = tasks_.size(); leader-- > 0;) {
      const auto* stages = std::get_if<Stages>(&tasks_[leader].work);
      if (stages == nullptr || stages->empty() || !candidates_.contains(buffer_of(leader).node()))
        continue;
      const Shape shape = buffer_of(leader).shape();
      for (size_t row_dims = shape.size(); row_dims >= 1; --row_dims) {
        if (lang::product(std::span(shape).first(row_dims)) == 1 || try_group(leader, row_dims))
          break;
      }
    }
    std::erase_if(tasks_, [](const Task& task) {
      return std::holds_alternative<Stages>(task.work) && std::get<Stages>(task.work).empty();
    });
  }

 private:
  Stage& stage_of(size_t task) { return std::get<Stages>(tasks_[task].work).front(); }
  const Buffer& buffer_of(size_t task) { return stage_of(task).stores[0].buffer; }

  bool is_read_by_row(const Buffer& buffer, size_t reader, size_t row_dims) {
    const Stage& stage = stage_of(reader);
    if (buffer.shape().size() < row_dims) return false;
    for (const lang::Read& read : reads_of(stage)) {
      for (size_t d = 0; read.load.buffer == buffer && d < row_dims; ++d) {
        const lang::Axis& row = stage.loops[d].axis;
        if (buffer.shape()[d] != row.extent() || (row.extent() != 1 && read.load.indices[d] != row))
          return false;
      }
    }
    return true;
  }

  bool try_group(size_t leader, size_t row_dims) {
    constexpr size_t kMaxStages = 16;
    std::set<size_t> members;
    std::set<size_t, std::greater<>> waiting = {leader};
    while (!waiting.empty() && members.size() < kMaxStages) {
      const size_t task = waiting.extract(waiting.begin()).value();
      const Buffer& buffer = buffer_of(task);
      const auto reads_in_group = [&](size_t reader) {
        return members.contains(reader) && is_read_by_row(buffer, reader, row_dims);
      };
      if (task != leader && (module_.is_placed(buffer) ||
                             !std::ranges::all_of(readers_[buffer.node()], reads_in_group)))
        continue;
      members.insert(task);
      for (const lang::Read& read : reads_of(stage_of(task))) {
        const auto producer = candidates_.find(read.load.buffer.node());
        if (producer != candidates_.end()) waiting.insert(producer->second);
      }
    }
    const auto reduces_a_row = [&](size_t task) {
      const Shape& shape = buffer_of(task).shape();
      return lang::product(std::span(shape).subspan(row_dims)) == 1 &&
             scheduler_.reduces_rows(stage_of(task));
    };
    if (members.size() < 2 || std::ranges::none_of(members, reduces_a_row)) return false;

    RowGroup group{{}, row_dims};
    std::vector<std::string> labels;
    for (const size_t task : members) {
      candidates_.erase(buffer_of(task).node());
      group.stages.push_back(std::move(stage_of(task)));
      if (!contains(labels, tasks_[task].label)) labels.push_back(tasks_[task].label);
      tasks_[task].work = Stages{};
    }
    tasks_[leader] = {std::move(group), join(labels)};
    return true;
  }

  std::vector<Task>& tasks_;
  const lang::ModuleBuilder& module_;
  const Scheduler& scheduler_;
  std::map<Key, std::set<size_t>> readers_;
  std::map<Key, size_t> candidates_;
};

}  // namespace

void group_rows(std::vector<Task>& tasks, const lang::ModuleBuilder& module,
                const Scheduler& scheduler) {
  RowGrouper(tasks, module, scheduler).run();
}

void update_in_place(std::vector<Task>& tasks, lang::ModuleBuilder& module) {
  auto readers = find_readers(tasks);
  for (size_t n = 0; n < tasks.size(); ++n) {
    auto* stages = std::get_if<Stages>(&tasks[n].work);
    if (stages == nullptr || stages->size() != 2) continue;
    Stage copy = stages->front();
    split_divided_loops(copy, 0);
    const lang::Store& store = copy.stores[0];
    const auto* load = lang::as<lang::Load>(store.value);
    if (load == nullptr || module.is_placed(load->buffer) ||
        load->buffer.node()->elements != store.buffer.node()->elements ||
        load->address() != store.address() || *readers[load->buffer.node()].rbegin() != n ||
        reads(stages->back(), load->buffer)) {
      continue;
    }
    module.share(store.buffer, load->buffer);
    stages->erase(stages->begin());
  }
}

}  // namespace cinter::hlir
