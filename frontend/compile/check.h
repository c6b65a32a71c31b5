// Comparing generated code with the reference interpreter.
#pragma once

#include "cinter/model.h"

namespace cinter::frontend {

/// An element passes if `|got - expected| <= tolerance * (1 + |expected|)`, and an integer if it is
/// equal. If an output fails, this says how, and at which node of the model the results first part.
std::optional<std::string> find_difference(const Program& program, const Options& options,
                                           const Tensors& inputs, double tolerance);

}  // namespace cinter::frontend
