#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// NumPy's einsum, with "..." and diagonals. The operands are contracted from left to right.
Value einsum(const std::string& equation, const Values& operands);

}  // namespace cinter::hlir
