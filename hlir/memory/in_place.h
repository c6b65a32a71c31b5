#pragma once

#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

/// Drops the copy that a scatter starts with, where nothing needs the original any longer.
void update_in_place(std::vector<Task>& tasks, Places& places);

}  // namespace cinter::hlir
