#pragma once

#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

/// Drops the copy that a scatter starts with, where nothing needs the original any longer.
void update_in_place(std::vector<Task>& tasks, Places& places);

/// If a loop's body makes `next` by appending to `state` and scattering into it, that is done in
/// the state's memory, so that an iteration's time does not grow with the state.
void update_state_in_place(std::vector<Task>& tasks, Places& places, const Buffer& state,
                           const Buffer& next);

}  // namespace cinter::hlir
