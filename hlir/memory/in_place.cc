#include "hlir/memory/in_place.h"

#include "hlir/scheduling/iteration.h"

namespace cinter::hlir {
namespace {

using Stages = std::vector<Stage>;

/// The buffer whose elements the first of a task's several stages copies to the same positions.
std::optional<Buffer> copied_first(const Task& task) {
  const auto* stages = std::get_if<Stages>(&task.work);
  if (stages == nullptr || stages->size() < 2) return std::nullopt;
  Stage copy = stages->front();
  split_divided_loops(copy, 0);
  lang::Substitution single;
  for (const lang::Loop& loop : copy.loops) {
    if (loop.axis.extent() == 1) single.bind(loop.axis, 0);
  }
  const auto* load = lang::as<lang::Load>(copy.stores[0].value);
  if (load == nullptr || single(load->address()) != single(copy.stores[0].address()))
    return std::nullopt;
  return load->buffer;
}

const Buffer& written_by(const Task& task) {
  return std::get<Stages>(task.work).front().stores[0].buffer;
}

void drop_copy(Task& task) {
  auto& stages = std::get<Stages>(task.work);
  stages.erase(stages.begin());
}

/// Whether nothing reads `buffer` after the copy that task `n` starts with.
bool is_last_read(const Buffer& buffer, const std::vector<Task>& tasks, size_t n,
                  std::map<BufferKey, std::set<size_t>>& readers) {
  return *readers[buffer.node()].rbegin() == n &&
         std::ranges::none_of(std::span(std::get<Stages>(tasks[n].work)).subspan(1),
                              [&](const Stage& stage) { return reads(stage, buffer); });
}

}  // namespace

void update_in_place(std::vector<Task>& tasks, Places& places) {
  auto readers = find_readers(tasks);
  for (size_t n = 0; n < tasks.size(); ++n) {
    const auto source = copied_first(tasks[n]);
    if (!source || places.is_placed(*source) || !is_last_read(*source, tasks, n, readers) ||
        source->node()->elements != written_by(tasks[n]).node()->elements) {
      continue;
    }
    places.share(written_by(tasks[n]), *source);
    drop_copy(tasks[n]);
  }
}

void update_state_in_place(std::vector<Task>& tasks, Places& places, const Buffer& state,
                           const Buffer& next) {
  auto readers = find_readers(tasks);
  std::vector<size_t> chain;
  Buffer wanted = next;
  bool overwrites = false;
  for (size_t n = tasks.size(); n-- > 0 && wanted != state;) {
    const auto source = copied_first(tasks[n]);
    if (!source || written_by(tasks[n]) != wanted) continue;
    // A concat leaves what is there alone, if it starts with all of it.
    Index copied = 1;
    for (const lang::Loop& loop : std::get<Stages>(tasks[n].work).front().loops)
      copied = copied * loop.axis.extent();
    overwrites = overwrites || !tasks[n].is_concat || copied != source->node()->elements;
    if ((overwrites && !is_last_read(*source, tasks, n, readers)) ||
        (*source != state && places.is_placed(*source))) {
      return;
    }
    chain.push_back(n);
    wanted = *source;
  }
  if (wanted != state) return;
  for (const size_t n : chain) {
    places.regrow(written_by(tasks[n]), state);
    places.pin(written_by(tasks[n]));
    drop_copy(tasks[n]);
  }
}

}  // namespace cinter::hlir
