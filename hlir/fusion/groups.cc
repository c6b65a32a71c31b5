#include "hlir/fusion/groups.h"

namespace cinter::hlir {
namespace {

using Stages = std::vector<Stage>;

/// A tile with more reductions than this would have too few registers for each.
constexpr int kMaxMergedReductions = 4;

class FibreGrouper {
 public:
  FibreGrouper(std::vector<Task>& tasks, const Places& places, const Scheduler& scheduler)
      : tasks_(tasks), places_(places), scheduler_(scheduler), readers_(find_readers(tasks)) {
    for (size_t n = 0; n < tasks.size(); ++n) {
      const auto* stages = std::get_if<Stages>(&tasks[n].work);
      if (stages != nullptr && stages->size() == 1 && stages->front().stores.size() == 1 &&
          !has_contraction(stages->front()))
        candidates_.emplace(buffer_of(n).node(), n);
    }
  }

  void run() {
    for (size_t leader = tasks_.size(); leader-- > 0;) {
      const auto* stages = std::get_if<Stages>(&tasks_[leader].work);
      if (stages == nullptr || stages->empty() || !candidates_.contains(buffer_of(leader).node()))
        continue;
      const Shape shape = buffer_of(leader).shape();
      for (size_t outer_dims = shape.size(); outer_dims >= 1; --outer_dims) {
        if (lang::product(std::span(shape).first(outer_dims)) == 1 || try_group(leader, outer_dims))
          break;
      }
    }
    drop_empty(tasks_);
  }

 private:
  Stage& stage_of(size_t task) { return std::get<Stages>(tasks_[task].work).front(); }
  const Buffer& buffer_of(size_t task) { return stage_of(task).stores[0].buffer; }

  bool is_read_by_fibre(const Buffer& buffer, size_t reader, size_t outer_dims) {
    const Stage& stage = stage_of(reader);
    if (buffer.shape().size() < outer_dims) return false;
    for (const lang::Read& read : reads_of(stage)) {
      for (size_t d = 0; read.load.buffer == buffer && d < outer_dims; ++d) {
        const Axis& outer = stage.loops[d].axis;
        if (buffer.shape()[d] != outer.extent() ||
            (outer.extent() != 1 && read.load.indices[d] != outer))
          return false;
      }
    }
    return true;
  }

  bool try_group(size_t leader, size_t outer_dims) {
    constexpr size_t kMaxStages = 16;
    std::set<size_t> members;
    std::set<size_t, std::greater<>> waiting = {leader};
    while (!waiting.empty() && members.size() < kMaxStages) {
      const size_t task = waiting.extract(waiting.begin()).value();
      const Buffer& buffer = buffer_of(task);
      const auto reads_in_group = [&](size_t reader) {
        return members.contains(reader) && is_read_by_fibre(buffer, reader, outer_dims);
      };
      if (task != leader && (places_.is_placed(buffer) ||
                             !std::ranges::all_of(readers_[buffer.node()], reads_in_group)))
        continue;
      members.insert(task);
      for (const lang::Read& read : reads_of(stage_of(task))) {
        const auto producer = candidates_.find(read.load.buffer.node());
        if (producer != candidates_.end()) waiting.insert(producer->second);
      }
    }
    const auto reduces_a_fibre = [&](size_t task) {
      const Shape& shape = buffer_of(task).shape();
      return lang::product(std::span(shape).subspan(outer_dims)) == 1 &&
             scheduler_.reduces_fibres(stage_of(task));
    };
    if (members.size() < 2 || std::ranges::none_of(members, reduces_a_fibre)) return false;

    FibreGroup group{{}, outer_dims};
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
  const Places& places_;
  const Scheduler& scheduler_;
  std::map<BufferKey, std::set<size_t>> readers_;
  std::map<BufferKey, size_t> candidates_;
};

bool merge_into(Stage& stage, Stage next) {
  const auto extent = [](const lang::Loop& loop) { return loop.axis.extent(); };
  const auto is_plain = [](const Stage& each) { return each.order.empty() && !each.combine; };
  if (!is_plain(stage) || !is_plain(next) || stage.writes(next.stores[0].buffer) ||
      !std::ranges::equal(stage.loops, next.loops, {}, extent, extent)) {
    return false;
  }
  lang::Substitution same_point;
  for (size_t d = 0; d < stage.loops.size(); ++d)
    same_point.bind(next.loops[d].axis, stage.loops[d].axis);
  next.substitute(same_point);
  lang::Substitution zeros;
  for (const lang::Loop& loop : stage.loops) {
    if (loop.axis.extent() == 1) zeros.bind(loop.axis, 0);
  }
  bool possible = true;
  lang::Substitution forward([&](const lang::Load& load) -> std::optional<Expr> {
    for (const lang::Store& store : stage.stores) {
      if (store.buffer != load.buffer) continue;
      if (zeros(store.indices) == zeros(load.indices)) return store.value;
      possible = possible && store.indices[0] != load.indices[0];  // A state's previous step.
    }
    return std::nullopt;
  });
  next.substitute(forward);
  Stage merged = stage;
  append(merged.stores, next.stores);
  if (!possible ||
      count_reductions(merged) > std::max(kMaxMergedReductions, count_reductions(stage)))
    return false;
  stage = std::move(merged);
  return true;
}

}  // namespace

void group_fibres(std::vector<Task>& tasks, const Places& places, const Scheduler& scheduler) {
  FibreGrouper(tasks, places, scheduler).run();
}

std::vector<Stage> merge_step(std::vector<Stage> stages, std::span<const Buffer> temporaries) {
  Stages merged;
  for (Stage& stage : stages) {
    if (merged.empty() || !merge_into(merged.back(), stage)) merged.push_back(std::move(stage));
  }
  for (const Buffer& buffer : temporaries) {
    if (std::ranges::any_of(merged, [&](const Stage& stage) { return reads(stage, buffer); }))
      continue;
    for (Stage& stage : merged)
      std::erase_if(stage.stores, [&](const lang::Store& store) { return store.buffer == buffer; });
  }
  std::erase_if(merged, [](const Stage& stage) { return stage.stores.empty(); });
  return merged;
}

}  // namespace cinter::hlir
