#include "hlir/memory/in_place.h"

#include "hlir/scheduling/iteration.h"

namespace cinter::hlir {

void update_in_place(std::vector<Task>& tasks, Places& places) {
  auto readers = find_readers(tasks);
  for (size_t n = 0; n < tasks.size(); ++n) {
    auto* stages = std::get_if<std::vector<Stage>>(&tasks[n].work);
    if (stages == nullptr || stages->size() != 2) continue;
    Stage copy = stages->front();
    split_divided_loops(copy, 0);
    const lang::Store& store = copy.stores[0];
    const auto* load = lang::as<lang::Load>(store.value);
    if (load == nullptr || places.is_placed(load->buffer) ||
        load->buffer.node()->elements != store.buffer.node()->elements ||
        load->address() != store.address() || *readers[load->buffer.node()].rbegin() != n ||
        reads(stages->back(), load->buffer)) {
      continue;
    }
    places.share(store.buffer, load->buffer);
    stages->erase(stages->begin());
  }
}

}  // namespace cinter::hlir
