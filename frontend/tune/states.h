// Which inputs of a model are its own outputs from the run before.
#pragma once

#include "frontend/compile/source.h"

namespace cinter::frontend {

/// From an input to the output that it takes.
using States = std::map<std::string, std::string>;

/// The inputs that start a recurrence whose last state is an output.
States recurrent_states(const Source& source, const Tensors& sample);

}  // namespace cinter::frontend
